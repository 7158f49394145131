"""`robo-assets settings`."""

import click

from robo_assets.cli.options import format_option
from robo_assets.cli.rows import print_rows
from robo_assets.core.errors import UsageError, did_you_mean


@click.command()
@click.argument("table", required=False)
@format_option
def settings(table: str | None, format: str) -> None:
    """Explain each key of robo_assets.toml.

    TABLE is such as sets, lerobot or hdf5, or top for the keys above the first table.
    """
    from robo_assets.config.reference import TABLES, keys_of

    names = {heading: heading.partition(".")[0] for heading in TABLES}
    chosen = [heading for heading, name in names.items() if table in (None, name)]
    if table is not None and not chosen:
        raise UsageError(f"There is no table {table!r}. {did_you_mean(table, {*names.values()})}")
    rows = [(heading, *key) for heading in chosen for key in keys_of(heading)]
    print_rows(("table", "key", "default", "meaning"), rows, format)
