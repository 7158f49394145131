"""A dataset's licence, from its card and its LICENSE file."""

import os
import re

from robo_assets.core.findings import AnyPath
from robo_assets.storage.regular_files import read_regular

_FRONT_MATTER = re.compile(r"\s*---[ \t\r]*\n(.*?)^---", re.DOTALL | re.MULTILINE)
# How each starts, and how it ends. A file that adds terms of its own is neither.
_KNOWN_TEXTS = {
    "apache-2.0": r"Apache License Version 2\.0.*"
    r"(END OF TERMS AND CONDITIONS|limitations under the License\.)",
    "mit": r"(The )?MIT License.{0,400}Permission is hereby granted, free of charge, "
    r".{0,1000}DEALINGS IN THE SOFTWARE\.",
}
_FILES = ("LICENSE", "LICENSE.md", "LICENSE.txt", "LICENCE", "LICENCE.md", "LICENCE.txt")


def dataset_license(dataset: AnyPath) -> str | None:
    """By the Hub's names, joined by commas where there are several."""
    in_card = _in_card(_text(dataset, "README.md"))
    texts = filter(None, (" ".join(_text(dataset, name).split()) for name in _FILES))
    in_files = [name for text in texts for name in _in_file(text.lstrip("# "), in_card)]
    return ", ".join(dict.fromkeys([*in_card, *in_files])) or None


def _in_file(text: str, in_card: list[str]) -> list[str]:
    if known := [name for name, pattern in _KNOWN_TEXTS.items() if re.fullmatch(pattern, text)]:
        return known
    # A text that is not known here is that of the card's licence, unless it cannot be.
    possible = [name for name in in_card if name not in _KNOWN_TEXTS]
    if re.search(r"non-?commercial", text[:500], re.IGNORECASE):
        possible = [name for name in possible if "-nc" in name or name == "other"]
    return [] if possible else ["other"]


def _text(dataset: AnyPath, name: str) -> str:
    try:
        return read_regular(os.path.join(dataset, name)).decode("utf-8-sig", errors="replace")
    except OSError:
        return ""


def _in_card(card: str) -> list[str]:
    if not (front_matter := _FRONT_MATTER.match(card)):
        return []
    import yaml

    try:
        fields = yaml.load(front_matter[1], yaml.BaseLoader)  # every value stays text
    except (yaml.YAMLError, RecursionError):
        return ["unknown"]
    stated = fields.get("license", []) if isinstance(fields, dict) else []
    names = stated if isinstance(stated, list) else [stated]
    texts = (name.strip().lower() if isinstance(name, str) else "other" for name in names)
    return [text for text in texts if text not in ("", "~", "null")]
