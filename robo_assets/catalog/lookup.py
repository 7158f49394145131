"""From what a user types to the paths and episode ids that the catalog holds."""

import os

from duckdb import DuckDBPyConnection

from robo_assets.catalog.queries import column
from robo_assets.core.errors import UsageError, did_you_mean
from robo_assets.core.home import Home
from robo_assets.core.named_paths import named_path
from robo_assets.core.names import printable

_RAW_PATHS = """
    SELECT path FROM stored.inputs
    UNION ALL SELECT path FROM stored.episodes
    UNION ALL SELECT source_path FROM stored.origins
"""


def typed_path(home: Home, typed: str) -> str:
    """A relative path starts at the current folder if it exists there, else at the home."""
    return os.path.abspath(typed if os.path.lexists(typed) else home.root / named_path(typed))


def recorded_path(catalog: DuckDBPyConnection, home: Home, typed: str, paths: str) -> str | None:
    """How the query `paths` spells a file, or a folder above some of its files."""
    path = typed_path(home, typed)
    real = os.path.realpath(path)
    for spelling in dict.fromkeys(map(home.relative, (path, real))):
        query = f"SELECT 1 FROM ({paths}) t(path) WHERE {at_or_below('path')} LIMIT 1"
        if column(catalog, query, path=spelling):
            return spelling
    # The home may reach it through a link.
    namesakes = f"""
        SELECT DISTINCT path[:strpos(path || '/', $name || '/') + length($name) - 1]
        FROM ({paths}) t(path) WHERE contains(path || '/', $name || '/') ORDER BY 1
    """
    for spelling in column(catalog, namesakes, name=f"/{printable(os.path.basename(real))}"):
        if os.path.realpath(home.absolute(spelling)) == real:
            return str(spelling)
    return None


def at_or_below(name: str) -> str:
    """A condition on the column `name`, for the parameter $path."""
    return f"({name} = $path OR starts_with({name}, $path || '/'))"


def raw_path(catalog: DuckDBPyConnection, home: Home, typed: str) -> str | None:
    return recorded_path(catalog, home, typed, _RAW_PATHS) if typed else None


def episodes_by_name(catalog: DuckDBPyConnection, home: Home, typed: str) -> list[str]:
    """For an episode id, present or past, or for `path#part` inside a shared file."""
    query = """
        SELECT episode_id FROM stored.episodes WHERE episode_id = $id
        UNION SELECT listed_as FROM exclusions WHERE listed_as = $id
        UNION SELECT listed_as FROM edits WHERE listed_as = $id
    """
    if episode_ids := column(catalog, query, id=printable(typed).rstrip("/")):
        return episode_ids
    shared, mark, part = typed.rpartition("#")
    if not mark or not (path := raw_path(catalog, home, shared)):
        return []
    query = f"""
        SELECT DISTINCT episode_id FROM stored.episodes
        WHERE ({at_or_below("path")} AND ends_with(episode_id, '#' || $part))
            OR (source_path = $path AND list_contains(source_demo, $part))
        ORDER BY 1
    """
    return column(catalog, query, path=path, part=printable(part))


def episodes_named(catalog: DuckDBPyConnection, home: Home, typed: str) -> list[str]:
    """The episodes that an id, a raw folder or a raw file stands for."""
    if episode_ids := episodes_by_name(catalog, home, typed):
        return episode_ids
    path = raw_path(catalog, home, typed)
    if path is None:
        return []
    query = f"""
        SELECT episode_id FROM episodes
        WHERE {at_or_below("path")} OR starts_with($path, path || '/') OR source_path = $path
        UNION
        SELECT episode_id FROM lineage
        WHERE {at_or_below("source_path")} AND episode_id IS NOT NULL
        ORDER BY 1
    """
    return column(catalog, query, path=path)


def unknown_episode(catalog: DuckDBPyConnection, typed: str) -> UsageError:
    typed = printable(typed)
    query = """
        SELECT name FROM (SELECT episode_id FROM episodes UNION SELECT path FROM episodes) t(name)
        ORDER BY jaro_winkler_similarity(name, $typed) DESC, name LIMIT 5
    """
    return UsageError(
        f"The catalog knows no episode as {typed}. "
        f"{did_you_mean(typed, column(catalog, query, typed=typed))}"
    )
