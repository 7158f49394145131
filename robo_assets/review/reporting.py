"""Writes the report: the page's own style and scripts, and the answers that they would ask for."""

import base64
import gzip
import hashlib
import html
import os
import re
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path
from string import Template

import msgspec

from robo_assets import __version__
from robo_assets.catalog import open_catalog
from robo_assets.catalog.changed_raw import changed_or_broken
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.names import printable
from robo_assets.records.atomic_io import write_atomically
from robo_assets.review.statuses import create_shown
from robo_assets.review.summaries import SUMMARIES
from robo_assets.review.trims import Trims

# Every report starts with this, and no other file is ever replaced.
_OPENING = b'<!doctype html>\n<html lang="en" data-generator="robo-assets report">\n'
_IMPORT = re.compile(r'^import \{[\w\s,]+\} from "\./(.+)";\n', re.MULTILINE)


def write_report(home: Home, output: Path) -> None:
    _require_free(output)
    report = _render(home).encode()
    _require_free(output)  # time has passed
    write_atomically(output.resolve(), report)


def _require_free(output: Path) -> None:
    if not os.path.lexists(output):
        return
    if output.is_file():
        with open(output, "rb") as file:
            if file.read(len(_OPENING)) == _OPENING:
                return
    raise RoboAssetsError(
        f"{output} exists and is not an earlier report, so it was left alone. "
        "Name another file with --output."
    )


def _render(home: Home) -> str:
    with open_catalog(home) as catalog:
        trimmed = Trims(home).dealt_with(catalog, wait=True).rules
        create_shown(catalog, changed_or_broken(catalog, home), trimmed)
        sections = [
            f'<section id="{name}" data-answer="{_packed(answer(catalog, home))}"></section>'
            for name, answer in SUMMARIES.items()
        ]
    style, script = _page_file("review.css"), _with_imports("report.js", set())
    return Template(_page_file("report.html")).substitute(
        name=html.escape(printable(home.root.name)),
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        version=__version__,
        sections="\n".join(sections),
        style=style,
        style_hash=_sha256(style),
        script=script,
        script_hash=_sha256(script),
    )


def _packed(answer: object) -> str:
    """Base64 of gzipped JSON, which is small, and in which no text can act as markup."""
    packed = gzip.compress(msgspec.json.encode(answer), compresslevel=6, mtime=0)
    return base64.b64encode(packed).decode()


def _with_imports(module: str, included: set[str]) -> str:
    """A module's code, after that of all which it imports, since one file can import nothing.

    The modules then share one scope, so their top-level names must differ.
    """
    if module in included:
        return ""
    included.add(module)
    code = _page_file(module)
    imported = [_with_imports(name, included) for name in _IMPORT.findall(code)]
    return "".join(imported) + _IMPORT.sub("", code)


def _page_file(name: str) -> str:
    return (files("robo_assets.review") / "page" / name).read_text("utf-8")


def _sha256(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
