"""Four plain NetworkX programs, and what times them. Each runs alone, given its graph's file."""
