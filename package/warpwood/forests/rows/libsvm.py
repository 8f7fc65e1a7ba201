"""LibSVM text: a label, then `index:value` pairs. Indices count from 0, as XGBoost's do."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.io.files import Source
from warpwood.io.lines.blocks import Block, read_blocks
from warpwood.io.lines.words import BLOCK_BYTES, split_words
from warpwood.io.signatures import ARROW_SIGNATURES
from warpwood.io.tables import MISSING, TableOptions
from warpwood.support.progress import progress_bar
from warpwood.support.wording import quoted

FORMATS = ("libsvm", "libsvm-unlabeled")

_SUFFIXES = (".svm", ".libsvm", ".svmlight")
_LINE = re.compile(
    rb"\s*(?:[-+.,\deE]+(?::[-+.\deE]+)?\s+)?(?:qid:\S+\s+)?(?:\d+:[^\s,;:]+(?:\s+|$))+"
)
_LABEL = r"^[-+.,\deE]+$"
_WEIGHTED_LABEL = r"^[-+.\deE]+:[-+.\deE]+$"
_OPENING_PAIRS = re.compile(rb"^[ \t]*([-+.\deE]+):\S+[ \t]*(?:(qid|\d{1,18}):)?", re.MULTILINE)
_SNIFF_BYTES = 1 << 16
_SNIFF_LINES = 100


def is_libsvm(source: Source, options: TableOptions) -> bool:
    """Whether the options or the name say so, or the first line with more than a label does."""
    if options.format is not None:
        return options.format in FORMATS
    if source.signature in ARROW_SIGNATURES or options.delimiter is not None:
        return False
    if source.suffix in _SUFFIXES:
        return True
    for block in read_blocks(source, options.encoding, _SNIFF_BYTES):
        for line in block.data.split(b"\n", _SNIFF_LINES)[:_SNIFF_LINES]:
            content = line.partition(b"#")[0]
            if b":" in content or len(content.split()) > 1:
                return bool(_LINE.fullmatch(content))
        break
    return False


def read_csr(
    source: Source, options: TableOptions, n_features: int, library: str, progress: bool
) -> Iterator[Any]:
    """Consecutive rows, as CSR matrices of float64."""
    from scipy.sparse import csr_matrix

    pairs_are_labels = partial(_pairs_are_labels, source.name, options.format, library)
    with progress_bar(f"Reading {source.name}", source.size, enabled=progress) as advance:
        done = 0
        for block in read_blocks(source, options.encoding, BLOCK_BYTES):
            offsets, features, values = _parse(block, source.name, n_features, pairs_are_labels)
            yield csr_matrix((values, features, offsets), (len(offsets) - 1, n_features))
            advance(source.file.tell() - done)
            done = source.file.tell()


def _pairs_are_labels(name: str, named_format: str | None, library: str, text: bytes) -> bool:
    """To XGBoost, a pair that opens a line is a label and its weight; to LightGBM, a feature."""
    if named_format is not None:
        return named_format == "libsvm"
    are_labels = any(
        not first.isdigit() or second == b"qid" or (second and float(first) >= int(second))
        for first, second in _OPENING_PAIRS.findall(text)
    )
    if are_labels != (library == "xgboost"):
        raise InputError(
            f"{name} has lines that open with a pair. Pass format='libsvm' (--format) "
            "if it is a label and its weight, or format='libsvm-unlabeled' if it is a feature"
        )
    return are_labels


def _parse(
    block: Block, name: str, n_features: int, pairs_are_labels: Callable[[bytes], bool]
) -> tuple[HostArray, HostArray, HostArray]:
    text = re.sub(rb"#[^\n]*", b"", block.data) if b"#" in block.data else block.data
    tokens, line = split_words(text)

    opens_line = np.diff(line, prepend=-1) > 0
    row = np.cumsum(opens_line) - 1
    is_label = opens_line.copy()
    openers = tokens.filter(opens_line)
    labels = _flags(pc.match_substring_regex(openers, _LABEL))
    if not labels.all():
        weighted = _flags(pc.match_substring_regex(openers, _WEIGHTED_LABEL))
        labels = labels | (weighted & (weighted.any() and pairs_are_labels(text)))
    is_label[opens_line] = labels
    is_pair = ~is_label & ~_flags(pc.starts_with(tokens, "qid:"))
    pairs, line, row = tokens.filter(is_pair), line[is_pair], row[is_pair]

    def refuse(wrong: int, fault: str) -> InputError:
        found = quoted(pairs[wrong].as_py())
        return InputError(f"{name}, line {block.first_line + line[wrong]:,}: {found} {fault}")

    halves = pc.split_pattern(pairs, ":", max_splits=1)
    if (lone := np.asarray(halves.value_lengths()) != 2).any():
        raise refuse(int(lone.argmax()), "is not an index:value pair")
    features = _cast(pc.list_element(halves, 0), pa.uint64(), refuse, "has no whole index")
    cells = pc.list_element(halves, 1)
    cells = pc.if_else(pc.is_in(cells, pa.array(sorted(MISSING - {""}))), "nan", cells)
    values = _cast(cells, pa.float64(), refuse, "has no number after its colon")
    if (beyond := features >= n_features).any():
        wrong = int(beyond.argmax())
        hint = " Renumber a file that counts from 1." if features[wrong] == n_features else ""
        raise refuse(wrong, f"is beyond the model's features, 0 to {n_features - 1:,}.{hint}")
    features = features.astype(np.int32)
    cell = row * n_features + features
    if not arrays.ascends(cell):
        order = np.argsort(cell, kind="stable")
        if len(repeats := order[1:][np.diff(cell[order]) == 0]):
            raise refuse(int(repeats.min()), "repeats an index of that line")
    return np.searchsorted(row, np.arange(np.count_nonzero(opens_line) + 1)), features, values


def _flags(mask: Any) -> HostArray:
    return np.asarray(mask.to_numpy(zero_copy_only=False))


def _cast(
    cells: Any, wanted: Any, refuse: Callable[[int, str], InputError], fault: str
) -> HostArray:
    try:
        return np.asarray(cells.cast(wanted))
    except pa.ArrowInvalid:
        low, high = 0, len(cells)  # Arrow does not say which cell it was
    while high - low > 1:
        middle = (low + high) // 2
        try:
            cells[low:middle].cast(wanted)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    raise refuse(low, fault)
