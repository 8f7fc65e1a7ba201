"""The README's code, the manual's and every example run, and every link leads somewhere."""

import re

import pytest

from tests.workload import ROOT, output_of, python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OPTIONAL = ("xgboost", "lightgbm", "treelite", "dask", "sklearn", "polars", "numba")


def code_of(page):
    """Blocks marked `python` run in order; those marked `py` are fragments."""
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M))


def run(code, script, folder):
    for name in OPTIONAL:
        if re.search(rf"^\s*(import|from) {name}", code, re.M):
            pytest.importorskip(name)
    return output_of(python(script, cwd=folder))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda p: p.name)
def test_the_code_on_a_page_runs(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text(code_of(page), encoding="utf-8")
    assert "Traceback" not in run(code_of(page), script, tmp_path)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_an_example_runs(example, tmp_path):
    assert run(example.read_text("utf-8"), example, tmp_path).strip()


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
