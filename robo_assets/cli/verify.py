"""`robo-assets verify`."""

from pathlib import Path

import click

from robo_assets.cli.options import format_option, home_option

_COLUMNS = ("severity", "rule", "owner", "path", "message")


@click.command()
@click.option("--skip-raw", is_flag=True, help="Read only outputs and snapshots.")
@format_option
@home_option
def verify(skip_raw: bool, format: str, home: Path | None) -> None:
    """Check outputs, snapshots and raw inputs against their hashes.

    Reads every byte, and exits 1 if a file is damaged, missing, stray or changed. The next build
    mends what it can.
    """
    from rich.console import Console
    from rich.progress import FileSizeColumn, Progress, SpinnerColumn, TransferSpeedColumn

    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.queries import column
    from robo_assets.catalog.verify import Verifier
    from robo_assets.cli.rows import print_rows
    from robo_assets.core.errors import RoboAssetsError
    from robo_assets.core.home import Home
    from robo_assets.core.names import counted, human_bytes

    robo_home = Home.find_to_read(home)
    console = Console(stderr=True)
    columns = (SpinnerColumn(), "Verifying", FileSizeColumn(), TransferSpeedColumn())
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    with open_catalog(robo_home) as catalog, progress:
        task = progress.add_task("", total=None)
        verifier = Verifier(robo_home, lambda size: progress.advance(task, size))
        built = column(catalog, "SELECT DISTINCT asset FROM materializations ORDER BY 1")
        problems = [
            problem
            for asset in ([] if robo_home.is_snapshot else built)
            for problem in verifier.outputs(asset, raw=not skip_raw)
        ]
        problems += verifier.snapshots(catalog, raw=not skip_raw)
    rows = [
        (finding.severity, finding.rule, owner, finding.path, f"{finding.cause} {finding.remedy}")
        for owner, finding in problems
    ]
    if rows or format != "table":
        print_rows(_COLUMNS, rows, format)
    read = f"Read {counted(verifier.files_read, 'file')} ({human_bytes(verifier.bytes_read)})"
    if errors := sum(finding.severity == "error" for _, finding in problems):
        raise RoboAssetsError(f"{read} and found {counted(errors, 'problem')}.")
    click.echo(f"{read} and found no damage.", err=True)
