"""How tightly a graph holds together."""
