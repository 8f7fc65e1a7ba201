"""Show that more than 2^31 edges, and more than 2^31 bins, give right answers.

Both inputs follow a formula, so the answers are known without another library. It needs about
20 GB of memory and 9 GB of temporary disk; the cuda engine needs a card of 40 GB.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import warpwood as ww
from warpwood import arrays

ROWS_PER_PIECE = 1 << 12


def report(name: str, is_right: Callable[[], object]) -> bool:
    start = time.monotonic()
    right = bool(is_right())
    print(f"{name}: {'right' if right else 'WRONG'} ({time.monotonic() - start:.1f} s)", flush=True)
    return right


def ring(n_nodes: int, reach: int, folder: Path | None) -> ww.Graph:
    """Each node is joined to the `reach` nodes on either side of it."""
    shape = (n_nodes, 2 * reach)
    if folder is None:
        rows = np.empty(shape, np.int32)
    else:
        rows = np.memmap(folder / "indices", np.int32, "w+", shape=shape)
    steps = np.delete(np.arange(-reach, reach + 1, dtype=np.int32), reach)
    for start in range(0, n_nodes, ROWS_PER_PIECE):
        nodes = np.arange(start, min(start + ROWS_PER_PIECE, n_nodes), dtype=np.int32)
        piece = rows[start : start + len(nodes)]
        np.add(nodes[:, None], steps, out=piece)
        if nodes[0] < reach or nodes[-1] + reach >= n_nodes:
            piece[:] = np.sort(piece % n_nodes)
    directed = ww.Graph.from_csr(np.arange(n_nodes + 1) * 2 * reach, rows.reshape(-1))
    # Symmetric by construction. Checking that would take a second copy of the edges.
    return ww.Graph(
        type(directed._adjacency)(directed._adjacency.csr, symmetric=True), directed._labels
    )


def check_graph(graph: ww.Graph, reach: int, engine: str) -> list[bool]:
    n_nodes = graph.n_nodes
    source = n_nodes - 2  # its edges lie beyond offset 2^31
    apart = np.abs(np.arange(n_nodes) - source)
    apart = np.minimum(apart, n_nodes - apart)
    one_step = np.where(apart == 0, 0.15, (apart <= reach) * 0.85 / (2 * reach))

    def search() -> bool:
        return np.array_equal(ww.bfs(graph, source, engine=engine).distances, -(-apart // reach))

    def rank() -> object:
        ranks = ww.pagerank(graph, personalization={source: 1}, iterations=1, engine=engine)
        return np.abs(ranks.scores - one_step).sum() < 1e-12

    size = f"{len(graph.indices):,} entries on {engine}"
    # The NumPy engine's PageRank keeps 16 bytes more per entry, as SciPy needs them.
    checks = {"BFS": search} | ({} if engine == "numpy" else {"PageRank": rank})
    return [report(f"{name}, {size}", check) for name, check in checks.items()]


def check_bins(n_rows: int, engine: str) -> list[bool]:
    """Feature f of row i is in bin (i + f) % 251, and its gradient is i % 7."""
    n_features, n_bins = 256, 251
    pattern = ((np.arange(n_bins)[:, None] + np.arange(n_features)) % n_bins).astype(np.uint8)
    gradients = np.arange(n_rows) % 7.0
    binned = pattern[np.arange(n_rows) % n_bins]
    builder = ww.HistogramBuilder(binned, gradients, n_bins=n_bins, engine=engine)

    def sums_are_right(rows: arrays.HostArray, chosen: object) -> bool:
        first = np.bincount(rows % n_bins, gradients[rows], n_bins)
        expected = [np.roll(first, feature) for feature in range(n_features)]
        return np.array_equal(builder.build(chosen).sum_gradients, expected)

    every, size = np.arange(n_rows), f"{binned.size:,} cells on {engine}"
    left = every[(every + 255) % n_bins <= 9]
    return [
        report(f"histogram, {size}", lambda: sums_are_right(every, None)),
        report(
            f"partition, {size}", lambda: sums_are_right(left, builder.partition(None, 255, 9)[0])
        ),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", nargs="+", default=ww.device.info().engines)
    parser.add_argument(
        "--in-memory", action="store_true", help="use 9 GB more memory, and no disk"
    )
    parser.add_argument("--rehearse", action="store_true", help="the same checks on small input")
    options = parser.parse_args()
    n_nodes, reach, n_rows = (300, 8, 600) if options.rehearse else (1_050_000, 1024, 8_400_000)
    results = [right for engine in options.engines for right in check_bins(n_rows, engine)]
    with tempfile.TemporaryDirectory() as folder:
        graph = ring(n_nodes, reach, None if options.in_memory else Path(folder))
    results += [
        right for engine in options.engines for right in check_graph(graph.to_host(), reach, engine)
    ]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
