"""The NetworkX backend. `import networkx` runs this file and `info.py`, so they import little."""
