"""Gathers the page's parts from the catalog and writes it."""

import base64
import hashlib
import os
from collections import Counter
from datetime import UTC, datetime
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from robo_assets import __version__
from robo_assets.catalog import open_catalog
from robo_assets.catalog.changed_raw import changed_or_broken
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.names import counted, human_bytes, printable
from robo_assets.pipelines import PIPELINES
from robo_assets.records.atomic_io import write_atomically
from robo_assets.review.report import charts, examples, listings, source_summary, statuses

# Every report starts with this, and no other file is ever replaced.
_OPENING = b'<!doctype html>\n<html lang="en" data-generator="robo-assets report">\n'


def write_report(home: Home, output: Path) -> None:
    _require_free(output)
    page = _OPENING + _render(home).encode()
    _require_free(output)  # time has passed
    write_atomically(output.resolve(), page)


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
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "bytes": human_bytes, "number": _number}
    environment.globals |= {"charts": charts, "most_rows": listings.MOST_ROWS}
    base, style, script = (
        (files(__package__) / "page" / name).read_text("utf-8")
        for name in ("base.css", "style.css", "tables.js")
    )
    with open_catalog(home) as catalog:
        statuses.create_shown(catalog, changed_or_broken(catalog, home))
        holdings = [
            holding
            for pipeline in PIPELINES
            if (holding := source_summary.holding(catalog, pipeline))
        ]
        [(file_count, size)] = catalog.execute(
            "SELECT count(*), coalesce(sum(bytes), 0) FROM files"
        ).fetchall()
        return environment.get_template("report.html").render(
            name=printable(home.root.name),
            written=datetime.now(UTC),
            version=__version__,
            style=base + style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            file_count=file_count,
            size=size,
            holdings=holdings,
            statuses=sum((Counter(holding.statuses) for holding in holdings), Counter[str]()),
            most_tasks=source_summary.MOST_TASKS,
            rules=examples.rules(home, catalog),
            close_ups={h.source: examples.close_ups(home, catalog, h.source) for h in holdings},
            episode_listing=listings.episodes(catalog),
            finding_listing=listings.findings(catalog),
            partition_listing=listings.partitions(catalog),
        )


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 6) + 0:.3g}"
