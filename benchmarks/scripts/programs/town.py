"""A made-up town: a street grid with crooked blocks, missing streets and some that are one-way."""

import math
import random

BLOCK_METRES = 100


def junctions_and_streets(side):
    """Each junction's place in metres, and each street's ends, length and whether it is one-way."""
    draw = random.Random(0)
    places = {
        row * side + column: tuple(
            BLOCK_METRES * (each + draw.uniform(-0.3, 0.3)) for each in (column, row)
        )
        for row in range(side)
        for column in range(side)
    }
    streets = [
        (start, end, math.dist(places[start], places[end]), draw.random() < 0.1)
        for start in places
        for end in (start + 1, start + side)
        if end in places and (end % side or end == start + side) and draw.random() < 0.92
    ]
    return places, streets
