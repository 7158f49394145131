"""`robo-assets impact`."""

from pathlib import Path

import click

from robo_assets.cli.options import format_option, home_option


@click.command()
@click.argument("episode")
@format_option
@home_option
def impact(episode: str, format: str, home: Path | None) -> None:
    """List every output and snapshot that holds an episode.

    EPISODE is an episode id, a raw file or folder, or FILE#PART for one demo or episode inside a
    shared file.
    """
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.findings import untraced_snapshots
    from robo_assets.catalog.impact import impact as find_holders
    from robo_assets.cli.rows import harmless, print_rows
    from robo_assets.core.home import Home

    robo_home = Home.find_to_read(home)
    with open_catalog(robo_home) as catalog:
        for problem in untraced_snapshots(catalog).values():
            click.echo(f"warning: {harmless(problem.message)}", err=True)
        answer = find_holders(catalog, robo_home, episode)
    print_rows(*answer, format)
    if not answer.rows:
        click.echo("No output or snapshot holds it.", err=True)
