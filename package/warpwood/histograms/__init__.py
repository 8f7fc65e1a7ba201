"""Gradient histograms in 64-bit fixed point, and the steps around them."""
