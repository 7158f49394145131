"""Excluding, including and editing the episodes that a user names."""

import os
from collections.abc import Sequence
from functools import partial

from robo_assets.build.planning.inventory import Inventory
from robo_assets.catalog import open_catalog
from robo_assets.catalog.assets import SOURCES
from robo_assets.catalog.curation import chosen_episodes
from robo_assets.catalog.decisions import (
    Decision,
    edit_episodes,
    exclude_episodes,
    in_turn,
    include_episodes,
    take_edits_back,
    typed_edit,
)
from robo_assets.catalog.impact import holders
from robo_assets.catalog.lookup import typed_path
from robo_assets.core.home import Home
from robo_assets.core.names import counted

SNAPSHOTS_STAY = "Snapshots never change"


def exclude(
    home: Home, episodes: Sequence[str], query: str | None, reason: str, *, several: bool
) -> tuple[Decision, str]:
    """Also gives a summary in words."""
    with in_turn(home), open_catalog(home) as catalog:
        unbuilt = partial(_unbuilt_episodes, home)
        chosen = chosen_episodes(catalog, home, episodes, query, several=several, unbuilt=unbuilt)
        held_in = [snapshot for _, snapshot, *_ in holders(catalog, chosen).rows]
        decision = exclude_episodes(catalog, home, chosen, reason)
    summary = f"Excluded {counted(len(chosen), 'episode')}."
    if None in held_in:
        summary += " Run `robo-assets build` to update the datasets."
    if snapshots := sorted(set(filter(None, held_in))):
        summary += f" {SNAPSHOTS_STAY}, and these are affected: {', '.join(snapshots)}."
    return decision, summary


def include(
    home: Home, episodes: Sequence[str], query: str | None, *, several: bool
) -> tuple[Decision, str]:
    """Also gives a summary in words."""
    with in_turn(home), open_catalog(home) as catalog:
        unbuilt = partial(_unbuilt_episodes, home)
        named = chosen_episodes(catalog, home, episodes, query, several=several, unbuilt=unbuilt)
        decision = include_episodes(catalog, home, named)
    summary = "No such episode is excluded, so nothing changed."
    if chosen := decision.episode_ids:
        summary = f"Included {counted(len(chosen), 'episode')}. Run `robo-assets build` next."
    return decision, summary


def edit(
    home: Home,
    episodes: Sequence[str],
    query: str | None,
    *,
    several: bool,
    keep: Sequence[slice],
    task: str | None,
    labels: Sequence[str],
    subtasks: Sequence[tuple[slice, str]],
) -> Decision:
    change = typed_edit(keep, task, labels, subtasks)
    with in_turn(home), open_catalog(home) as catalog:
        chosen = chosen_episodes(catalog, home, episodes, query, several=several)
        return edit_episodes(catalog, home, chosen, change)


def undo_edits(
    home: Home, episodes: Sequence[str], query: str | None, *, several: bool
) -> Decision:
    with in_turn(home), open_catalog(home) as catalog:
        chosen = chosen_episodes(catalog, home, episodes, query, several=several)
        return take_edits_back(catalog, home, chosen)


def _unbuilt_episodes(home: Home, typed: str) -> list[str]:
    """An episode folder can be excluded before any build has read it."""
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
