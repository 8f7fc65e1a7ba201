"""Groups of nodes with more edges among them than chance would give."""
