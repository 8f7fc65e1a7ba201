"""Split a block into words at once, for formats whose lines differ in length."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from warpwood.io.columns import Column

BLOCK_BYTES = 1 << 20  # parsing takes some forty times the text's size


def split_words(data: bytes) -> tuple[Column, NDArray[np.int64]]:
    """The words of whole lines of UTF-8, and the line of each, counted from 0."""
    import pyarrow.compute as pc

    lines = pc.split_pattern(pa.array([data[:-1]], pa.binary()).cast(pa.string()), "\n").flatten()
    split = pc.utf8_split_whitespace(lines)
    words, line = split.flatten(), np.asarray(split.value_parent_indices(), np.int64)
    written = np.asarray(pc.binary_length(words)) > 0
    return words.filter(written), line[written]
