"""`robo-assets du`."""

from pathlib import Path

import click

from robo_assets.cli.options import format_option, home_option


@click.command()
@format_option
@home_option
def du(format: str, home: Path | None) -> None:
    """Show what holds the disk space.

    A file with several names counts once, in the first row that holds it. Later rows show it as
    linked. So a snapshot's size is what it keeps beyond the present outputs and older rows.
    """
    from robo_assets.build.planning.disk_usage import Usage, disk_usage
    from robo_assets.cli.rows import print_rows
    from robo_assets.config.loading import load_config
    from robo_assets.core.home import Home
    from robo_assets.core.names import human_bytes

    usage = list(disk_usage(load_config(Home.find(home))))
    if format != "table":
        print_rows(Usage._fields, usage, format)
        return
    rows = [
        (kind, name, files, human_bytes(size), human_bytes(linked) if linked else "", note)
        for kind, name, files, size, linked, note in usage
    ]
    print_rows(("kind", "name", "files", "size", "linked", "note"), rows, format)
    click.echo(f"{human_bytes(sum(row.bytes for row in usage))} in all.")
    if kept := sum(row.bytes for row in usage if row.kind == "snapshot"):
        click.echo(f"Snapshots keep {human_bytes(kept)} that no present output shares.")
