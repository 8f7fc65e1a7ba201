"""Programs on other people's libraries, which call NetworkX for them. Each builds its own graph.

A module's `run(scale)` gives the text that the program would print. A scale of 1 is the full size.
"""
