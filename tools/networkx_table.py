"""The manual's table of functions. Running this module rewrites it in docs/networkx.md."""

import re
from pathlib import Path

from warpwood.integrations.networkx.info import FUNCTIONS

_HEADER = "| Family | Functions |\n|---|---|\n"


def with_current_table(page: str) -> str:
    rows = [
        f"| {module.replace('_', ' ').capitalize()} | {', '.join(map('`{}`'.format, names))} |\n"
        for module, names in FUNCTIONS.items()
    ]
    before, after = re.split(re.escape(_HEADER) + r"(?:\|.*\n)*", page)
    return before + _HEADER + "".join(rows) + after


if __name__ == "__main__":
    path = Path("docs/networkx.md")
    path.write_text(with_current_table(path.read_text(encoding="utf-8")), encoding="utf-8")
