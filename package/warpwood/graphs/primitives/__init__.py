"""The steps that several graph algorithms are made of."""
