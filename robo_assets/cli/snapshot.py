"""`robo-assets snapshot`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robo_assets.cli.advice import with_home
from robo_assets.cli.options import format_option, home_option

if TYPE_CHECKING:
    from robo_assets.core.home import Home
    from robo_assets.core.manifest import Manifest


@click.group()
def snapshot() -> None:
    """Freeze outputs for a training run, and compare them."""


@snapshot.command()
@click.argument("name")
@click.argument("assets", nargs=-1, metavar="[ASSET]...")
@click.option("--partition", "keys", multiple=True, metavar="KEY", help="Only this partition.")
@click.option("--copy", is_flag=True, help="Copy the bytes even where reflinks could share them.")
@click.option("--with-raw", is_flag=True, help="Also copy the raw files behind the outputs.")
@home_option
def create(
    name: str,
    assets: Sequence[str],
    keys: Sequence[str],
    copy: bool,
    with_raw: bool,
    home: Path | None,
) -> None:
    """Freeze the current outputs under snapshots/NAME/, and print that path.

    The folder holds its own lineage, so `why` and `verify` work on a copy of it anywhere. A set
    is read from raw files: to train on one elsewhere, give --with-raw.
    """
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.queries import column
    from robo_assets.catalog.snapshots import create_snapshot
    from robo_assets.cli.rows import harmless
    from robo_assets.core.errors import UsageError, did_you_mean
    from robo_assets.core.home import Home
    from robo_assets.core.names import counted, human_bytes

    place = Home.find(home)
    with open_catalog(place) as catalog:
        built = column(catalog, "SELECT DISTINCT asset FROM materializations WHERE is_current")
    if unknown := sorted(set(assets) - set(built)):
        raise UsageError(f"No asset {unknown[0]!r} is built. {did_you_mean(unknown[0], built)}")
    outdated = _outdated_partitions(place, assets, keys)
    methods = create_snapshot(
        place,
        name,
        assets,
        lambda manifest: _default_folder(place, manifest),
        partition_keys=keys,
        copy=copy,
        with_raw=with_raw,
    )
    click.echo(harmless(str(place.snapshots / name)))
    sizes_by_method = (f"{human_bytes(size)} by {method}" for method, size in methods.items())
    click.echo(f"Froze {' and '.join(sizes_by_method)}.", err=True)
    with open_catalog(place) as catalog:
        query = """
            SELECT DISTINCT episode_id FROM snapshot_episodes JOIN exclusions USING (episode_id)
            WHERE snapshot = $name
                AND asset NOT IN (SELECT asset FROM stored.assets WHERE is_episode_table)
            ORDER BY 1
        """
        excluded = column(catalog, query, name=name)
    if excluded:
        click.echo(
            f"warning: It holds {counted(len(excluded), 'excluded episode')}, such as "
            f"{harmless(excluded[0])}. Run {with_home('`robo-assets build`')} and make another.",
            err=True,
        )
    _warn_of(outdated)


def _warn_of(outdated: Sequence[str]) -> None:
    from robo_assets.cli.rows import harmless
    from robo_assets.core.names import counted, some

    if outdated:
        click.echo(
            f"warning: {counted(len(outdated), 'partition')} had not been brought up to date: "
            f"{harmless(some(outdated))}. {with_home('`robo-assets status`')} says why.",
            err=True,
        )


def _outdated_partitions(home: "Home", assets: Sequence[str], keys: Sequence[str]) -> list[str]:
    """What a snapshot would lack, or hold as it was before its inputs changed."""
    from robo_assets.build.planning.inventory import Inventory
    from robo_assets.build.planning.status import statuses
    from robo_assets.catalog.assets import RECIPES

    built_in = [asset for asset in assets if asset in RECIPES]
    return [
        f"{status.partition} is {status.state}"
        for status in statuses(Inventory.of(home), built_in, read_limit_bytes=1 << 30)
        if status.state not in ("fresh", "orphaned")
        and (not assets or status.partition.asset in assets)
        and (not keys or status.partition.key in keys)
    ]


def _default_folder(home: "Home", manifest: "Manifest") -> Path:
    from robo_assets.core.recipe import Scope
    from robo_assets.pipelines import PIPELINES

    variant, name = manifest.variant_and_name
    pipeline, recipe = next(
        (pipeline, recipe)
        for pipeline in PIPELINES
        for recipe in pipeline.recipes
        if recipe.asset == manifest.asset
    )
    scope = Scope(home, variant, pipeline.settings(), home.root / "raw", pipeline.source)
    return recipe.folder(scope, name).relative_to(home.out)


@snapshot.command("list")
@format_option
@home_option
def list_snapshots(format: str, home: Path | None) -> None:
    """List the snapshots, oldest first."""
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.queries import ask
    from robo_assets.cli.rows import print_rows

    query = """
        SELECT snapshot, date_trunc('second', created_at) AS created_at, files, bytes, path, assets
        FROM snapshots s ORDER BY s.created_at
    """
    with open_catalog(home) as catalog:
        print_rows(*ask(catalog, query), format)


@snapshot.command()
@click.argument("old", metavar="A")
@click.argument("new", metavar="[B]", required=False)
@format_option
@home_option
def diff(old: str, new: str | None, format: str, home: Path | None) -> None:
    """Say what differs from the snapshot A to B, or to the present outputs."""
    from robo_assets.api.comparing import diff_in_home
    from robo_assets.cli.diff import print_diff
    from robo_assets.core.home import Home

    place = Home.find(home)
    found, assets, keys = diff_in_home(place, old, new)
    print_diff(found, old, new or "the present", format)
    if new is None:
        _warn_of(_outdated_partitions(place, assets, keys))


@snapshot.command()
@click.argument("name")
@home_option
def delete(name: str, home: Path | None) -> None:
    """Delete a snapshot. The outputs stay."""
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.snapshots import delete_snapshot
    from robo_assets.core.home import Home

    place = Home.find(home)
    delete_snapshot(place, name)
    click.echo(f"Deleted the snapshot {name}.", err=True)
    open_catalog(place).close()  # so that a plain DuckDB shell sees the change too
