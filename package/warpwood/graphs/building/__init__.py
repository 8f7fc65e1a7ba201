"""Turn edges, frames, matrices and NetworkX graphs into CSR arrays and labels."""
