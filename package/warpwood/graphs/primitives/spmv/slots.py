"""The order in which the compiled engines store the vector that they read."""

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array


def hot_first_slots(out_degrees: Array) -> Array:
    """Each node's place in the vector: by falling degree class, then by position.

    An entry is read once per outgoing edge, so this packs the most read ones into the fewest cache
    lines, while a pass over the nodes still writes each class in order.
    """
    xp = arrays.namespace(out_degrees)
    exponents = (out_degrees.astype(np.float32).view(np.int32) >> 23).astype(np.uint8)
    order = xp.argsort(~exponents, kind="stable")
    slots = xp.empty(len(order), dtype=np.int32)
    slots[order] = xp.arange(len(order), dtype=np.int32)
    return slots
