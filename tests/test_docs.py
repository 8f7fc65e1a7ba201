"""The manual's code runs and prints what the manual says, and its generated tables are current."""

import gzip
import json
import re

import pytest

from tests.workload import ROOT, output_of, python
from tools import performance_pages

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OPTIONAL = (
    "xgboost", "lightgbm", "treelite", "dask", "sklearn", "polars", "numba", "shap", "matplotlib",
)  # fmt: skip

# Runs each block, and keeps what each line of it printed.
RUNNER = """
import builtins, collections, io, json, sys

def noting(*values, **options):
    text = io.StringIO()
    builtins.print(*values, **options | {"file": text})
    caller = sys._getframe(1)
    printed.append([int(caller.f_code.co_filename), caller.f_lineno, text.getvalue()])

if __name__ == "__main__":
    printed, print = [], noting
    for _number, _code in enumerate(json.load(open("blocks.json"))):
        exec(compile(_code, str(_number), "exec"))
    json.dump(printed, open("printed.json", "w"))
"""


def blocks_of(text):
    """Blocks marked `python` run in order, and a `text` block right after one is its output.

    Those marked `py` are fragments.
    """
    return re.findall(r"^```python\n(.*?)^```(?:\s*```text\n(.*?)^```)?", text, re.S | re.M)


def run(code, script, folder):
    for name in OPTIONAL:
        if re.search(rf"^\s*(import|from) {name}", code, re.M):
            pytest.importorskip(name)
    return output_of(python(script, cwd=folder))


def misprints(text, folder):
    """Where the page shows one output and its code prints another. `...` stands for any text."""
    blocks = blocks_of(text)
    (folder / "blocks.json").write_text(json.dumps([code for code, _ in blocks]))
    (folder / "page.py").write_text(RUNNER)
    assert "Traceback" not in run("\n".join(code for code, _ in blocks), folder / "page.py", folder)
    printed = json.loads((folder / "printed.json").read_text())
    claims = []
    for number, (code, shown) in enumerate(blocks):
        lines = [(line, output) for block, line, output in printed if block == number]
        claims += [(shown, "".join(output for _, output in lines))] * bool(shown)
        for line, source in enumerate(code.splitlines(), 1):
            if comment := re.fullmatch(r"\s*print\(.*\)  # (.*)", source):
                claims.append((comment[1], "".join(output for at, output in lines if at == line)))
    return [(shown, found) for shown, found in claims if not matches(shown, found)]


def matches(shown, found):
    pattern = ".*".join(map(re.escape, " ".join(shown.split()).split("...")))
    return re.fullmatch(pattern, " ".join(found.split()))


def lay_out_downloads(data, folder):
    """The files that the tutorials read, as their publishers name them."""
    for name in ("graphs/wiki-Vote.txt", "forests/california/housing.csv"):
        (folder / name.rpartition("/")[2]).symlink_to(data / name)
    ratings = gzip.decompress((data / "events/bitcoin-otc.csv.gz").read_bytes())
    without_header = gzip.compress(ratings.partition(b"\n")[2], 1)
    (folder / "soc-sign-bitcoinotc.csv.gz").write_bytes(without_header)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks_of(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_a_page_prints_what_it_shows(page, tmp_path, request, monkeypatch):
    if page.name.startswith("tutorial"):
        pytest.importorskip("numba")  # NumPy alone takes minutes on these
        lay_out_downloads(request.getfixturevalue("public_data"), tmp_path)
        monkeypatch.setenv("NETWORKX_BACKEND_PRIORITY", "warpwood")
    assert misprints(page.read_text("utf-8"), tmp_path) == []


def test_a_misprint_is_noticed(tmp_path):
    page = "```python\nprint(1 / 3)  # 0.33...\nprint(2)  # 3\n```\n\n```text\n0.5\n2\n```\n"
    assert [shown for shown, _ in misprints(page, tmp_path)] == ["0.5\n2\n", "3"]


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_an_example_runs(example, tmp_path):
    assert run(example.read_text("utf-8"), example, tmp_path).strip()


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("name", performance_pages.PAGES)
def test_generated_tables_are_current(name):
    """`make bench ARGS=--page-only` rewrites them."""
    assert (ROOT / name).read_text("utf-8") == performance_pages.regenerated(ROOT / name)
