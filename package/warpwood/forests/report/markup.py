"""The pieces of HTML that sections share. Every name from a user passes through `text`."""

import re
from collections.abc import Iterable, Sequence
from html import escape

from warpwood.support.wording import printable

MAX_CHARACTERS = 160
MAX_MESSAGE_CHARACTERS = 2000
ROWS_UNFOLDED = 6


def shortened(words: str, room: int = MAX_CHARACTERS) -> str:
    words = printable(words)
    return words if len(words) <= room else words[: room - 1] + "…"


def text(words: str) -> str:
    return escape(shortened(words))


def with_code(message: str) -> str:
    """A sentence in which names stand between backticks."""
    return re.sub(
        "`([^`]+)`", r"<code>\1</code>", escape(shortened(message, MAX_MESSAGE_CHARACTERS))
    )


def card(title: str, figure: str, note: str, mood: str = "") -> str:
    return f'<div class="card {mood}"><h3>{title}</h3><strong>{figure}</strong><p>{note}</p></div>'


def bar(fraction: float, kind: str = "") -> str:
    return f'<span class="bar {kind}"><span style="width:{100 * fraction:.1f}%"></span></span>'


def section(
    name: str,
    title: str,
    about: str,
    headers: Sequence[str],
    rows: Sequence[Sequence[str]],
    total: int = 0,
) -> str:
    """A titled table. A header starts with # over numbers, and with ~ over the widest column."""
    kinds = [{"#": "number", "~": "wide"}.get(header[:1], "") for header in headers]

    def line(tag: str, cells: Iterable[str]) -> str:
        pairs = zip(kinds, cells, strict=True)
        return (
            f"<tr>{''.join(f'<{tag} class={kind!r}>{cell}</{tag}>' for kind, cell in pairs)}</tr>"
        )

    lines = [line("td", row) for row in rows]
    body = f"<table><thead>{line('th', (header.lstrip('#~') for header in headers))}</thead>"
    body += f"<tbody>{''.join(lines[:ROWS_UNFOLDED])}</tbody>"
    body += f'<tbody class="rest">{"".join(lines[ROWS_UNFOLDED:])}</tbody></table>'
    if len(rows) > ROWS_UNFOLDED:
        extent = f"{len(rows):,} of {total:,}" if total > len(rows) else f"{len(rows):,}"
        body += f'<label class="more"><input type="checkbox"> Show {extent}</label>'
    content = f'<div class="scroll">{body}</div>' if rows else "<p><i>None.</i></p>"
    return f'<section id="{name}"><h2>{title}</h2><p>{about}</p>{content}</section>'
