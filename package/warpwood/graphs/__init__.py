"""Graphs in CSR form, and the algorithms that run on them."""
