"""A forest's branches: what lies above and below each, what it demands, and who takes it."""
