"""The `warpwood` command."""
