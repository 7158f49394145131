"""`robo-assets inspect`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robo_assets.cli.options import LocalPath, format_option, recordings_argument

if TYPE_CHECKING:
    from robo_assets.table.inspection import Inspection


@click.command()
@recordings_argument("PATH...")
@click.option(
    "--config",
    type=LocalPath(exists=True, dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Read them with these settings, as `export --config` would.",
)
@format_option
def inspect(paths: Sequence[Path], config: Path | None, format: str) -> None:
    """Show what recordings hold, and draft a config for them.

    It lists the streams of each one's first episode, what each would become, and what is unknown.
    All of that is in comments, so the output is a file for `export --config`. It writes nothing.
    """
    from robo_assets.cli.config_draft import print_draft
    from robo_assets.cli.rows import print_rows
    from robo_assets.cli.summary import print_findings
    from robo_assets.table.inspection import StreamRow, stream_rows

    found = list(_inspections(list(dict.fromkeys(path.resolve() for path in paths)), config))
    if format == "table":
        print_draft(found)
    else:
        rows = ((one.recording, *row) for _, one in found for row in stream_rows(one))
        print_rows(("recording", *StreamRow._fields), rows, format)
    findings = [finding for _, one in found for finding in one.findings]
    placeholders = {own.why for _, one in found for own in one.draft.values() if own.is_placeholder}
    for why in placeholders if format == "table" else ():
        click.echo(f"note: {why}", err=True)
    print_findings((one for one in findings if one.severity != "info"), are_recorded=False)
    sys.exit(int(any(not (one.episode or one.likely_mapping or one.draft) for _, one in found)))


def _inspections(paths: Sequence[Path], config: Path | None) -> Iterator[tuple[str, "Inspection"]]:
    """Each with its source's table in the config."""
    from robo_assets.api.homeless import find_partitions
    from robo_assets.core.errors import BadInput
    from robo_assets.table.inspection import Inspection

    for source, table, scope, name in find_partitions(paths, config):
        try:
            yield from ((source, one) for one in table.inspect(scope, name))
        except BadInput as failure:
            yield source, Inspection(scope.named(name), 0, None, findings=[failure.finding])
