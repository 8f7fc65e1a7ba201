"""How far the traffic through a forest moved between two sets of counts."""
