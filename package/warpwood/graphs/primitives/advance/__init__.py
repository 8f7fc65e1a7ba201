"""Frontier advance: visit every edge that leaves a set of nodes, with the work spread by edges.

Each engine has its own form, which an algorithm's engine imports. The GPU's is in advance.cuh.
"""
