"""A separate search from each of many sources, with several sharing every pass over the edges.

Without weights a source is one bit (Then et al., "The More the Merrier: Efficient Multi-Source
Graph Traversal"). With weights it is a lane of a vector on the CPU, and a block on the GPU.
Each engine has its own form, which an algorithm's engine imports.
"""

from collections.abc import Callable
from typing import TypeAlias

# The rows of an array of totals, which has a column for each source.
REACHED, SUM, RECIPROCALS, GREATEST = range(4)

Advance: TypeAlias = Callable[[int], None]  # is told how many more sources are done
