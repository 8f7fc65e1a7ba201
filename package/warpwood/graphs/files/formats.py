"""Choose a graph file's format: as it is named, as its header states, or by its extension."""

import re
from collections.abc import Iterator
from itertools import dropwhile, islice

from warpwood.errors import InputError
from warpwood.io import arrow_files, tables
from warpwood.io.files import Source
from warpwood.io.lines.blocks import read_lines
from warpwood.io.tables import TableOptions
from warpwood.io.tables.sampling import MAX_LEADING_LINES

EDGE_LIST = "edgelist"
FORMATS = (
    *(EDGE_LIST, "mtx", "smat", "dimacs", "metis", "adjlist", "adjacency"),
    *("graphml", "gexf", "gml", "pajek", "npz"),
)
OTHER_NAMES = {
    **dict.fromkeys((*tables.FORMATS, "snap", "konect", "ldbc"), EDGE_LIST),
    **{"matrixmarket": "mtx", "gr": "dimacs", "net": "pajek"},
}

_SUFFIXES = {f".{name}": name for name in FORMATS if name != EDGE_LIST}
_SUFFIXES |= {".paj": "pajek", ".graph": "metis", ".gr": "dimacs"}
_REFUSED_SUFFIXES = {
    ".lgl": "LGL",
    ".dot": "DOT",
    ".gv": "DOT",
    ".dl": "UCINET's DL",
    ".tgf": "TGF",
}
_START_BYTES = 4096
_XML = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?=<)(?s:.*?)<(graphml|gexf)[\s>]")
_GML = re.compile(r"(?:(?:Creator|Version)\s.*\s+|#.*\s+)*+graph\s*\[\s")
_PAJEK = re.compile(r"(?:%.*\s+)*+\*(?:vertices|network)\s", re.IGNORECASE)
_MATRIX_MARKET = re.compile(r".*%%MatrixMarket|%+\s*MatrixMarket\b", re.IGNORECASE)
_DIMACS = re.compile(r"p\s+(?:sp|max|min|asn|edges?|col|tw|td|ds)\s+\d+\s+\d+$")
# Read as tables, these would give nonsense or a puzzling message.
_REFUSED = {
    "JSON": r'(\[\s*)?\{\s*"[^"\n]*"\s*:|\[\s*\[\s*["\d]',
    "DOT": r"(?i)(/\*(?s:.*?)\*/\s*|//.*\s+)*+(strict )?(di)?graph( [^\n{]*)?\s*\{\s",
    "UCINET's DL": r"(?i)dl(\n|[\s,]+((n[rcm]?|format)\s*=|n[rcm]?\s+\d|format\s+\w|labels\s+emb))",
    "GDF, LEDA, VNA or Tulip": r"(?i)nodedef>|(#.*\s+)*+LEDA\.GRAPH|\*(node|tie) data|\(tlp\s",
}


def stated_format(source: Source, options: TableOptions) -> str | None:
    """The format that the caller or the file states. Skipping lines leaves an edge list."""
    if options.format is not None:
        return OTHER_NAMES.get(options.format, options.format)
    if source.signature in arrow_files.SIGNATURES:
        return EDGE_LIST
    if options.skip_rows is not None:
        return None
    if xml := _XML.match(source.start(_START_BYTES)):
        return xml[1].decode()
    named = _SUFFIXES.get(source.suffix)
    if named in ("npz", "graphml", "gexf") and source.signature in ("ZIP", "XML"):
        return named
    return _format_in_text(source, options) or named


def _format_in_text(source: Source, options: TableOptions) -> str | None:
    def lines() -> Iterator[str]:
        numbered = islice(read_lines(source, options.encoding), MAX_LEADING_LINES)
        return filter(None, (line[:_START_BYTES].strip() for _, line in numbered))

    top = "".join(f"{line}\n" for line in islice(lines(), 20))
    if _MATRIX_MARKET.match(top):
        return "mtx"
    if _DIMACS.match(next(dropwhile(lambda line: line.split()[0] == "c", lines()), "")):
        return "dimacs"
    if options.delimiter is not None:
        return None
    stated = (name for name, pattern in _REFUSED.items() if re.match(pattern, top))
    if name := next(stated, _REFUSED_SUFFIXES.get(source.suffix)):
        raise InputError(
            f"{source.name} looks like {name}, not an edge list. Save it as GraphML, or call "
            "Graph.from_networkx; if it is a table, pass delimiter= (--delimiter)"
        )
    return "gml" if _GML.match(top) else "pajek" if _PAJEK.match(top) else None
