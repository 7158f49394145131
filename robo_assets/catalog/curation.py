"""Which episodes a user means to exclude, include or edit, and whether they can be."""

from collections.abc import Callable, Sequence
from typing import Literal

from duckdb import DuckDBPyConnection

from robo_assets.catalog.lookup import episodes_named, unknown_episode
from robo_assets.catalog.queries import ask, column, listed, users_query
from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.core.home import Home
from robo_assets.core.names import counted, printable


def chosen_episodes(
    catalog: DuckDBPyConnection,
    home: Home,
    names: Sequence[str],
    query: str | None,
    *,
    several: bool,
    unbuilt: Callable[[str], list[str]] = lambda name: [],
) -> list[str]:
    """The ids that `names` and the rows of `query` stand for, sorted.

    `unbuilt` looks in the raw folders for a name that the catalog does not know.
    """
    chosen = set() if query is None else set(_from_query(catalog, query))
    for name in names:
        named = sorted(set(episodes_named(catalog, home, name) or unbuilt(name)))
        if not named:
            raise unknown_episode(catalog, name)
        if len(named) > 1 and not several:
            raise UsageError(
                f"{printable(name)} stands for {counted(len(named), 'episode')}, from {named[0]} "
                f"to {named[-1]}. Name one by its id, or pass --all."
            )
        chosen.update(named)
    episode_ids = sorted(chosen)
    _refuse_former_ids(catalog, episode_ids)
    return episode_ids


def _refuse_former_ids(catalog: DuckDBPyConnection, episode_ids: list[str]) -> None:
    """A line may still list the id that its episode had. A decision on that id would miss it."""
    query = f"""
        SELECT listed_as, episode_id
        FROM (SELECT listed_as, episode_id FROM exclusions
            UNION SELECT listed_as, episode_id FROM edits)
        WHERE listed_as IN {listed("ids")} AND episode_id <> listed_as
            AND listed_as NOT IN (SELECT episode_id FROM episodes)
        ORDER BY 1 LIMIT 1
    """
    if renamed := ask(catalog, query, ids=episode_ids).rows:
        former, present = renamed[0]
        raise UsageError(f"{former} is now {present}. Name it by that id. Nothing was changed.")


def moved_lines(
    catalog: DuckDBPyConnection, view: Literal["exclusions", "edits"]
) -> dict[tuple[str, str | None], str]:
    """The present id of each line, by its id and hash, that has followed its episode."""
    query = f"""
        SELECT listed_as, trajectory_hash, episode_id FROM {view} WHERE episode_id <> listed_as
    """
    return {(listed_as, content): now for listed_as, content, now in ask(catalog, query).rows}


def trajectory_hashes_of(catalog: DuckDBPyConnection, episode_ids: list[str]) -> dict[str, str]:
    query = f"SELECT episode_id, trajectory_hash FROM episodes WHERE episode_id IN {listed('ids')}"
    return dict(ask(catalog, query, ids=episode_ids).rows)


def _from_query(catalog: DuckDBPyConnection, query: str) -> list[str]:
    with users_query(catalog, query) as result:
        names = [entry[0].lower() for entry in result.description]
        if "episode_id" not in names:
            raise UsageError(f"The query needs a column episode_id, and has {', '.join(names)}.")
        place = names.index("episode_id")
        ids = [str(row[place]) for row in result.fetchall() if row[place] is not None]
    unknown = f"""
        FROM {listed("ids")} EXCEPT SELECT episode_id FROM stored.episodes
        EXCEPT SELECT episode_id FROM exclusions EXCEPT SELECT episode_id FROM edits
        ORDER BY 1 LIMIT 1
    """
    if missing := column(catalog, unknown, ids=ids):
        raise unknown_episode(catalog, missing[0])
    return ids


def require_excludable(catalog: DuckDBPyConnection, episode_ids: list[str]) -> None:
    query = f"""
        SELECT path || ' ' || why FROM stored.episodes JOIN stored.unexcludable USING (source)
        WHERE episode_id IN {listed("ids")} ORDER BY 1 LIMIT 1
    """
    if refusals := column(catalog, query, ids=episode_ids):
        raise RoboAssetsError(f"{refusals[0]} Nothing was excluded.")
    query = f"""
        SELECT episode_id FROM episodes
        WHERE source = 'mimicgen' AND t IS NULL AND episode_id IN {listed("ids")} ORDER BY 1
    """
    if workers := column(catalog, query, ids=episode_ids):
        raise RoboAssetsError(
            f"{workers[0]} is a whole worker whose demos could not be read, so none can be named. "
            "Nothing was excluded. Mend its file, or move its folder out of the campaign."
        )


def editable_lengths(
    catalog: DuckDBPyConnection, episode_ids: list[str], *, trims: bool
) -> dict[str, int | None]:
    """Each episode's number of steps, where known. Raises UsageError if one cannot be edited."""
    query = f"SELECT episode_id, num_frames FROM episodes WHERE episode_id IN {listed('ids')}"
    lengths = dict(ask(catalog, query, ids=episode_ids).rows)
    for episode_id in episode_ids:
        if episode_id not in lengths:
            raise UsageError(f"No present episode has the id {episode_id}. Nothing was edited.")
    query = f"""
        SELECT min(episode_id) FROM episodes JOIN stored.unexcludable USING (source)
        WHERE episode_id IN {listed("ids")}
    """
    [whole] = column(catalog, query, ids=episode_ids)
    if whole and trims:
        raise UsageError(
            f"{whole} cannot be trimmed, as every later frame would get the wrong label. Nothing "
            "was edited. Leave its whole task out with `tasks` under [strips]."
        )
    return lengths


def outdated_edits(catalog: DuckDBPyConnection) -> list[str]:
    return column(catalog, "SELECT episode_id FROM edits WHERE is_outdated")


def missing_exclusion_hashes(catalog: DuckDBPyConnection) -> dict[str, str]:
    """Of the episodes whose line in exclusions.csv has none, and is in no doubt."""
    query = """
        SELECT episode_id, e.trajectory_hash
        FROM stored.exclusions x JOIN episodes e USING (episode_id)
        WHERE x.trajectory_hash IS NULL AND e.trajectory_hash IS NOT NULL
            AND severity IS DISTINCT FROM 'warning'
    """
    return dict(ask(catalog, query).rows)


def missing_hashes(catalog: DuckDBPyConnection) -> dict[str, str]:
    """Of the episodes whose line in edits.csv was typed without one."""
    query = """
        SELECT episode_id, e.trajectory_hash FROM edits d JOIN episodes e USING (episode_id)
        WHERE d.trajectory_hash IS NULL AND NOT is_outdated AND e.trajectory_hash IS NOT NULL
    """
    return dict(ask(catalog, query).rows)
