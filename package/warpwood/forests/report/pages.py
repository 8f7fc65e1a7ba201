"""Fill the Jinja templates in `templates/`, each of which extends `base.html`.

Whatever a template prints is escaped, cut short and stripped of control characters, so users' names
stay text. A page loads nothing, and may run only the one script that it is rendered with.
"""

import base64
import hashlib
from functools import cache
from importlib.resources import files
from typing import Any

import warpwood
from warpwood.forests.branches import wording
from warpwood.io.files import PathLike, write_whole
from warpwood.support.wording import counted, listed, printable

MAX_CHARACTERS = 160
MAX_SENTENCE_CHARACTERS = 2000


def shortened(words: str, room: int = MAX_CHARACTERS) -> str:
    words = printable(words)
    return words if len(words) <= room else words[: room - 1] + "…"


def render(template: str, *, script: str = "", **context: object) -> str:
    """`script` names a file in `templates/` for the page to run."""
    code = _asset(script) if script else ""
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return str(_environment().get_template(template).render(context, code=code, digest=digest))


def write_page(path: PathLike, page: str) -> None:
    with write_whole(path) as file:
        file.write(page.encode())


def _asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")


@cache
def _environment() -> Any:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        # Markup, which macros and the `safe` filter give, is a subclass of str.
        finalize=lambda value: shortened(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(version=warpwood.__version__, counted=counted)
    for name in ("aligned", "brief", "p_value", "percent", "signed", "whole_percent"):
        environment.filters[name] = getattr(wording, name)
    environment.filters.update(
        listed=listed,
        thousands="{:,}".format,
        sentence=lambda words: shortened(words, MAX_SENTENCE_CHARACTERS),
    )
    return environment
