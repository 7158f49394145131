"""Excluding, including and editing the episodes that a user names."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from duckdb import DuckDBPyConnection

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
from robo_assets.core.errors import WrongArguments
from robo_assets.core.home import Home
from robo_assets.core.names import counted

SNAPSHOTS_STAY = "Snapshots never change"

Named = Sequence[str] | None  # a program may name an empty list, which changes nothing


def exclude(
    home: Home, episodes: Named, query: str | None, reason: str, *, several: bool
) -> tuple[Decision, str]:
    """Also gives a summary in words."""
    if not reason.strip():
        raise WrongArguments("--reason is blank. Say why, for whoever reads it next year.")
    with _deciding(home, episodes, query) as catalog:
        unbuilt = partial(_unbuilt_episodes, home)
        chosen = chosen_episodes(
            catalog, home, episodes or (), query, several=several, unbuilt=unbuilt
        )
        held_in = [snapshot for _, snapshot, *_ in holders(catalog, chosen).rows]
        decision = exclude_episodes(catalog, home, chosen, reason)
    summary = f"Excluded {counted(len(chosen), 'episode')}."
    if None in held_in:
        summary += " Run `robo-assets build` to update the datasets."
    if snapshots := sorted(set(filter(None, held_in))):
        summary += f" {SNAPSHOTS_STAY}, and these are affected: {', '.join(snapshots)}."
    return decision, summary


def include(
    home: Home, episodes: Named, query: str | None, *, several: bool
) -> tuple[Decision, str]:
    """Also gives a summary in words."""
    with _deciding(home, episodes, query) as catalog:
        unbuilt = partial(_unbuilt_episodes, home)
        named = chosen_episodes(
            catalog, home, episodes or (), query, several=several, unbuilt=unbuilt
        )
        decision = include_episodes(catalog, home, named)
    summary = "No such episode is excluded, so nothing changed."
    if chosen := decision.episode_ids:
        summary = f"Included {counted(len(chosen), 'episode')}. Run `robo-assets build` next."
    return decision, summary


def edit(
    home: Home,
    episodes: Named,
    query: str | None,
    *,
    several: bool,
    keep: Sequence[slice],
    task: str | None,
    labels: Sequence[str],
    subtasks: Sequence[tuple[slice, str]],
    undo: bool,
) -> Decision:
    if undo == (task is not None or bool(keep or subtasks or labels)):
        raise WrongArguments("Give --keep, --subtask, --task or --label; or else --undo alone.")
    change = None if undo else typed_edit(keep, task, labels, subtasks)
    with _deciding(home, episodes, query) as catalog:
        chosen = chosen_episodes(catalog, home, episodes or (), query, several=several)
        if change is None:
            return take_edits_back(catalog, home, chosen)
        return edit_episodes(catalog, home, chosen, change)


@contextmanager
def _deciding(home: Home, episodes: Named, query: str | None) -> Iterator[DuckDBPyConnection]:
    if episodes is None and query is None:
        raise WrongArguments("Name an episode, or give --query.")
    with in_turn(home), open_catalog(home) as catalog:
        yield catalog
    open_catalog(home).close()  # so that a plain DuckDB shell sees the change too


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
