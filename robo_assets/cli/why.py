"""`robo-assets why`."""

from pathlib import Path

import click

from robo_assets.cli.options import format_option, home_option


@click.command()
@click.argument("file")
@click.option("--frame", type=int, metavar="N", help="Trace one frame, counted from 0.")
@click.option("--stream", metavar="NAME", help="With --frame: only this camera or demo.")
@format_option
@home_option
def why(file: str, frame: int | None, stream: str | None, format: str, home: Path | None) -> None:
    """Show where an output, or one frame of it, came from.

    FILE is an output, a file in a snapshot, or a copy of either.
    """
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.why import chain, doubt, find_output, frame_origins, origins
    from robo_assets.cli.rows import harmless, print_rows
    from robo_assets.core.home import Home

    if stream is not None and frame is None:
        raise click.UsageError("--stream needs --frame.")
    robo_home = Home.find(home)
    with open_catalog(robo_home) as catalog:
        output = find_output(catalog, robo_home, file)
        if note := doubt(robo_home, output):
            click.echo(f"warning: {harmless(note)}", err=True)
        if frame is not None:
            print_rows(*frame_origins(catalog, output, frame, stream), format)
        elif format == "table":
            click.echo("\n".join(map(harmless, chain(catalog, output))))
        else:
            print_rows(*origins(catalog, output), format)
