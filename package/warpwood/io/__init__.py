"""Tables as people save them, whole-file writes and versioned archives."""
