"""`robo-assets exclude` and `include`."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from robo_assets.cli.choosing import (
    all_option,
    episodes_argument,
    query_option,
    report_change,
    require_some,
)
from robo_assets.cli.options import home_option

if TYPE_CHECKING:
    from robo_assets.core.home import Home


@click.command()
@episodes_argument
@click.option("--reason", required=True, metavar="TEXT", help="Why; kept in exclusions.csv.")
@query_option
@all_option
@home_option
def exclude(
    episodes: Sequence[str], reason: str, query: str | None, several: bool, home: Path | None
) -> None:
    """Take episodes out of every dataset.

    EPISODE is an episode id, a raw path, or FILE#PART for one demo or episode inside a shared
    file. Raw data is left alone; the datasets change at the next build.
    """
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.curation import chosen_episodes
    from robo_assets.catalog.decisions import exclude_episodes, in_turn
    from robo_assets.catalog.impact import holders
    from robo_assets.core.home import Home
    from robo_assets.core.names import counted

    require_some(episodes, query)
    if not reason.strip():
        raise click.UsageError("--reason is blank. Say why, for whoever reads it next year.")
    robo_home = Home.find(home)
    with in_turn(robo_home), open_catalog(robo_home) as catalog:
        unbuilt = partial(_unbuilt_episodes, robo_home)
        chosen = chosen_episodes(
            catalog, robo_home, episodes, query, several=several, unbuilt=unbuilt
        )
        held_in = [snapshot for _, snapshot, *_ in holders(catalog, chosen).rows]
        decision = exclude_episodes(catalog, robo_home, chosen, reason)
    summary = f"Excluded {counted(len(chosen), 'episode')}."
    if None in held_in:
        summary += " Run `robo-assets build` to update the datasets."
    if snapshots := sorted(set(filter(None, held_in))):
        summary += f" Snapshots never change, and these are affected: {', '.join(snapshots)}."
    report_change(robo_home, decision, summary)


@click.command()
@episodes_argument
@query_option
@all_option
@home_option
def include(episodes: Sequence[str], query: str | None, several: bool, home: Path | None) -> None:
    """Put excluded episodes back."""
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.curation import chosen_episodes
    from robo_assets.catalog.decisions import in_turn, include_episodes
    from robo_assets.core.home import Home
    from robo_assets.core.names import counted

    require_some(episodes, query)
    robo_home = Home.find(home)
    with in_turn(robo_home), open_catalog(robo_home) as catalog:
        unbuilt = partial(_unbuilt_episodes, robo_home)
        named = chosen_episodes(
            catalog, robo_home, episodes, query, several=several, unbuilt=unbuilt
        )
        decision = include_episodes(catalog, robo_home, named)
    summary = "No such episode is excluded, so nothing changed."
    if chosen := decision.episode_ids:
        summary = f"Included {counted(len(chosen), 'episode')}. Run `robo-assets build` next."
    report_change(robo_home, decision, summary)


def _unbuilt_episodes(home: "Home", typed: str) -> list[str]:
    """An episode folder can be excluded before any build has read it."""
    from robo_assets.build.planning.inventory import Inventory
    from robo_assets.catalog.assets import SOURCES
    from robo_assets.catalog.lookup import typed_path

    inventory, real = Inventory.of(home), os.path.realpath(typed_path(home, typed))
    episode_ids = {
        source.id
        for asset, recipe in SOURCES.items()
        if recipe.honours_exclusions
        for partition in inventory.partitions(asset)
        if (scope := inventory.scope(asset, partition.variant))
        for source in recipe.inputs(scope, partition.name, None)
        if source.id == typed or os.path.realpath(source.path) == real
    }
    return sorted(episode_ids)
