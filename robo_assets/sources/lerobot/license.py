"""A dataset's licence, from its card or its LICENSE file."""

import re
from contextlib import suppress
from pathlib import Path

from robo_assets.core.regular_files import read_regular

_IN_CARD = re.compile(r"""(?ms)\A\W*?---\s*$(?:(?!^---).)*?^license:[\s-]*["']?([\w.+-]+)""")
_TITLES = {r"Apache License\s+Version 2\.0": "apache-2.0", r"\bMIT License": "mit"}


def dataset_license(dataset: Path) -> str | None:
    """By the Hub's name for it; "other" for a LICENSE file that is not known."""
    with suppress(OSError):
        if named := _IN_CARD.match(read_regular(dataset / "README.md").decode(errors="replace")):
            return named[1]
    with suppress(OSError):
        start = read_regular(dataset / "LICENSE")[:400].decode(errors="replace")
        return next((name for title, name in _TITLES.items() if re.search(title, start)), "other")
    return None
