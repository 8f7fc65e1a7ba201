"""The functions of NetworkX that the backend offers, a family to a module."""
