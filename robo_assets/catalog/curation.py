"""Which episodes a user means to exclude or include, and whether they can be."""

from collections.abc import Callable, Sequence

from duckdb import DuckDBPyConnection

from robo_assets.catalog.exclusion_targets import present_ids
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
    chosen = set(_as_named_now(catalog, _from_query(catalog, query)) if query is not None else ())
    for name in names:
        named = _as_named_now(catalog, episodes_named(catalog, home, name)) or unbuilt(name)
        if not named:
            raise unknown_episode(catalog, name)
        if len(named) > 1 and not several:
            raise UsageError(
                f"{printable(name)} stands for {counted(len(named), 'episode')}, from {named[0]} "
                f"to {named[-1]}. Name one by its id, or pass --all."
            )
        chosen.update(named)
    return sorted(chosen)


def _as_named_now(catalog: DuckDBPyConnection, episode_ids: list[str]) -> list[str]:
    """Replaces the ids that an earlier release gave."""
    query = """
        SELECT episode_id FROM episodes
        WHERE first_seen_as = $path OR list_contains($ids, episode_id)
        ORDER BY coalesce(first_seen_as = $path, false) DESC, list_position($ids, episode_id) DESC
        LIMIT 1
    """
    named: set[str] = set()
    for episode_id in episode_ids:
        spellings, path = present_ids(episode_id), episode_id.partition("/")[2]
        named.update(
            (spellings and column(catalog, query, ids=spellings, path=path)) or [episode_id]
        )
    return sorted(named)


def moved_lines(catalog: DuckDBPyConnection) -> dict[tuple[str, str | None], str]:
    """The present id of each line, by its id and hash, that has followed its episode."""
    query = """
        SELECT listed_as, trajectory_hash, episode_id FROM exclusions WHERE episode_id <> listed_as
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
        EXCEPT SELECT episode_id FROM exclusions ORDER BY 1 LIMIT 1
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
