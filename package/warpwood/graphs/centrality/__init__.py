"""Scores that rank a graph's nodes."""
