"""Tree ensembles: one node format for every library, and what is computed over it."""
