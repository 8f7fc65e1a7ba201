"""Damaged and hostile files give a sound graph or an InputError, in bounded memory."""

import gzip
import io
import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

import warpwood as ww
from tests.io.saving import saved


def as_parquet(**columns):
    content = io.BytesIO()
    parquet.write_table(pa.table(columns), content)
    return content.getvalue()


SEEDS = {
    "csv": b'Title\nsource;target;weight\n"a b";c;1,5\nc;007;2\n# note\n;;\n',
    "snap": b"# Nodes: 3 Edges: 3\n# FromNodeId\tToNodeId\n1\t2\r\n2\t3\r\n3\t1\r\n",
    "konect": b"% bip posweighted\n% 2 2 2\n1 2  0.5\n2 1  1\n",
    "mtx": b"%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 3 1\n",
    "dense": b"%%MatrixMarket matrix array real skew-symmetric\n3 3\n1\n0\n2\n",
    "utf-16": "a,b\nb,é\n".encode("utf-16"),
    "gzip": gzip.compress(b"1 2\n2 3\n", mtime=0),
    "parquet": as_parquet(source=["a", "b"], target=[1, 2], weight=[0.5, 1.0]),
}
SPLINTERS = [bytes([byte]) for byte in b'\n\r\t ,;"#%-.09e\0\xff\xc3'] + [b""] * 4


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", SEEDS)
def test_damage_never_gets_past_the_reader(tmp_path, seed):
    random, n_refused = np.random.default_rng(0), 0
    assert ww.read_graph(saved(tmp_path, SEEDS[seed])).n_edges >= 2
    for _ in range(120):
        content = bytearray(SEEDS[seed])
        for at in random.integers(len(content), size=random.integers(1, 4)):
            content[at : at + random.integers(3)] = SPLINTERS[random.integers(len(SPLINTERS))]
        try:
            graph = ww.read_graph(saved(tmp_path, bytes(content)))
        except ww.InputError:
            n_refused += 1
        else:
            graph.to_scipy().check_format(full_check=True)
    assert n_refused


READ_UNDER_A_CAP = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))
import warpwood as ww
for path in sys.argv[1:]:
    try:
        print(ww.read_graph(path))
    except ww.InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
def test_bombs_and_lying_headers_are_refused_under_a_2_gb_cap(tmp_path):
    def bomb(unit):
        return gzip.compress(unit * (2**22 // len(unit))) * 2000

    banner = b"%%MatrixMarket matrix coordinate pattern general\n"
    endless = io.BytesIO()
    ones = pa.table(dict.fromkeys("ab", np.ones(2**20, np.int8)))
    cases = [
        *((bomb(unit), "gzip bomb") for unit in (b"1 2\n", b"\n", b"#\n", b"a", b"\0")),
        (banner + b"2000000000 2000000000 1\n1 2\n", "MB of memory"),
        (banner + b"3 3 1000000000\n1 2\n", "MB of memory"),
        (b"%%MatrixMarket matrix array real general\n900000 900000\n1\n", "MB of memory"),
        (b"a" * 20_000_000, "a line of over 16 MB"),
        (b"1," * 3_000_000, "more than 100,000 columns"),
        (b"\n" * 20_000_000, "no row in its first 100,000 lines"),
        (b'a,b\n"c,d\n' + b"e,f\n" * 6_000_000, "line 2: a cell opens with a quote"),
    ]
    with parquet.ParquetWriter(endless, ones.schema, write_statistics=False) as writer:
        for _ in range(110):
            writer.write_table(ones)
    cases += [(endless.getvalue(), "MB of memory"), (b"1 2\n" * 3_000_000, "2 nodes, 1 edge")]
    paths = [saved(tmp_path, content, str(index)) for index, (content, _) in enumerate(cases)]
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    finished = subprocess.run(
        [sys.executable, "-c", READ_UNDER_A_CAP, *paths],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert finished.returncode == 0, finished.stderr
    for line, (_, message) in zip(finished.stdout.splitlines(), cases, strict=True):
        assert message in line
