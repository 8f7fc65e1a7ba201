"""Compiled code that takes NetworkX's steps in its order, and so gives its very answers."""
