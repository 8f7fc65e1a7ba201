"""Write rows of cells in the ways that people and their programs do."""

import bz2
import csv
import gzip
import io
import lzma
from contextlib import nullcontext

import pyarrow as pa
import pytest


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


def decimal_commas(rows):
    return [[str(c).replace(".", ",") if isinstance(c, float) else c for c in row] for row in rows]


def aligned(rows):
    quoted = [[f'"{c}"' if " " in str(c) else str(c) for c in row] for row in rows]
    return "".join("".join(f"{cell:>24}" for cell in row) + "  \n" for row in quoted)


def _recased(rows, change):
    return [list(map(change, rows[0])), *rows[1:]]


PACKERS = {
    "gzip": gzip.compress,
    "bzip2": bz2.compress,
    "xz": lzma.compress,
    "Zstandard": lambda data: pa.compress(data, "zstd", asbytes=True),
    "LZ4": lambda data: pa.compress(data, "lz4", asbytes=True),
}

# Each takes rows whose first is the header, and gives text or bytes with the same meaning.
WAYS = {
    "clean": as_csv,
    "semicolons": lambda rows: as_csv(rows, delimiter=";"),
    "tabs": lambda rows: as_csv(rows, delimiter="\t"),
    "bars": lambda rows: as_csv(rows, delimiter="|"),
    "spaces": lambda rows: as_csv(rows, delimiter=" "),
    "aligned": aligned,
    "comma and space": lambda rows: as_csv(
        rows, delimiter="\1", quoting=csv.QUOTE_NONNUMERIC
    ).replace("\1", ", "),
    "crlf": lambda rows: as_csv(rows, lineterminator="\r\n"),
    "cr": lambda rows: as_csv(rows, lineterminator="\r"),
    "cr cr lf": lambda rows: as_csv(rows, lineterminator="\r\r\n"),
    "no last line ending": lambda rows: as_csv(rows).rstrip(),
    "bom": lambda rows: as_csv(rows).encode("utf-8-sig"),
    "utf-16": lambda rows: as_csv(rows, delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "utf-16 without bom": lambda rows: as_csv(rows).encode("utf-16-be"),
    "utf-32": lambda rows: as_csv(rows).encode("utf-32"),
    "windows-1252": lambda rows: as_csv(rows).encode("cp1252"),
    "all quoted": lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL),
    "upper-case header": lambda rows: as_csv(_recased(rows, str.upper)),
    "padded header": lambda rows: as_csv(_recased(rows, lambda name: f" {name.title()} ")),
    "title": lambda rows: "Report for May, second draft\n\n" + as_csv(rows),
    "spreadsheet title": lambda rows: as_csv([["Report", *[""] * (len(rows[0]) - 1)], *rows]),
    "two-word title": lambda rows: "My data\n" + as_csv(rows, delimiter="\t"),
    "blank lines": lambda rows: "\n\n" + as_csv(rows, lineterminator="\n \n"),
    "comments": lambda rows: f"# made today\n{as_csv(rows[:2])}# more, later\n{as_csv(rows[2:])}",
    "commented header": lambda rows: "# " + as_csv(rows),
    "excel hint": lambda rows: "sep=;\n" + as_csv(rows, delimiter=";"),
    "margin": lambda rows: as_csv([["", *row] for row in rows]),
    "trailing delimiter": lambda rows: as_csv([rows[0], *[[*row, ""] for row in rows[1:]]]),
    "extra column": lambda rows: as_csv([[*rows[0], "note"], *[[*r, "x; y"] for r in rows[1:]]]),
    "pandas index": lambda rows: as_csv([[i - 1 if i else "", *r] for i, r in enumerate(rows)]),
    "r row numbers": lambda rows: as_csv([rows[0], *[[i, *r] for i, r in enumerate(rows[1:], 1)]]),
    "columns reversed": lambda rows: as_csv([row[::-1] for row in rows]),
    "decimal commas": lambda rows: as_csv(decimal_commas(rows), delimiter=";"),
    "quoted decimal commas": lambda rows: as_csv(decimal_commas(rows)),
    "spaced decimal commas": lambda rows: as_csv(decimal_commas(rows), delimiter=" "),
    "two files joined": lambda rows: as_csv(rows[:3]) + "\ufeff" + as_csv(rows[:1] + rows[3:]),
    **{name: lambda rows, pack=pack: pack(as_csv(rows).encode()) for name, pack in PACKERS.items()},
    "gzip and zeros": lambda rows: gzip.compress(as_csv(rows).encode()) + bytes(512),
    "gzip utf-16": lambda rows: gzip.compress(as_csv(rows).encode("utf-16")),
}


def decoding(way, *, is_ascii=False):
    """What reading a file saved that way takes: chardet, and the warning about Windows-1252."""
    if any(encoding in way for encoding in ("utf-16", "utf-32", "1252")):
        pytest.importorskip("chardet")
    if "1252" in way and not is_ascii:
        return pytest.warns(UserWarning, match="Windows-1252 was assumed.*encoding=")
    return nullcontext()


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path
