"""Turns the list's filter, or its ticked episodes, into the `where` of a set."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from duckdb import DuckDBPyConnection

from robo_assets.catalog.curation import trajectory_hashes_of
from robo_assets.catalog.queries import ask, column, listed
from robo_assets.core.errors import BadInput, UsageError
from robo_assets.core.home import Home
from robo_assets.core.names import counted, some, sql_literal
from robo_assets.review import browsing
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import grouped
from robo_assets.sets.id_literals import IdLiteral, id_literals, with_literals
from robo_assets.sets.unit_rules import only_these
from robo_assets.sets.where import matching_ids

_DATASETS = 50  # the largest
_BARRED = "PNG episodes and strips cannot be in a set."


def where_of_filter(
    catalog: DuckDBPyConnection, home: Home, wanted: browsing.Filter
) -> dict[str, Any]:
    """A set sees only the columns of `episodes`. Any other filter becomes a list of ids."""
    ids = browsing.matching_ids(catalog, wanted)
    if not ids:
        raise UsageError("No episode matches the filter, so the set would be empty. Widen it.")
    words = f"The filter shows {counted(len(ids), 'episode')}."
    with suppress(UsageError):
        is_stored = {"changed", "broken"}.isdisjoint(wanted.chosen.get("status", ()))
        if is_stored and wanted.hits is None and not (wanted.where and _await_a_set(catalog, ids)):
            require_usable(home, wanted.condition)
            # A filter may narrow the list by more than its condition says.
            if _chooses_just(catalog, wanted.condition, ids):
                words += " New episodes that match will join the set."
                return _proposal(catalog, wanted.condition, ids, words)
    words += " A set cannot ask what this filter asks, so it keeps to these very recordings."
    return _proposal(catalog, _among(ids), ids, words)


def where_of_ticked(
    catalog: DuckDBPyConnection, ticked: Mapping[str, str | None]
) -> dict[str, Any]:
    """`ticked` has each id's content hash, since a build may have given it to another recording."""
    if not (ids := list(ticked)):
        raise UsageError("No episode is ticked, so the set would be empty.")
    query = f"SELECT episode_id, content_hash FROM episodes WHERE episode_id IN {listed('ids')}"
    if gone := sorted(name for name, _ in ticked.items() - ask(catalog, query, ids=ids).rows):
        raise UsageError(
            f"This home no longer has what was ticked as {some(gone)}. Tick the episodes again."
        )
    words = f"You ticked {counted(len(ids), 'episode')}. The set keeps to these very recordings."
    return _proposal(catalog, _among(ids), ids, words)


def with_hashes(catalog: DuckDBPyConnection, where: str, before: str = "") -> str:
    """Each id then says which recording it means. Those of `before` keep the meaning they had."""
    new = {*id_literals(where)} - {*id_literals(before)}
    hashes = trajectory_hashes_of(catalog, [literal.episode_id for literal in new])

    def hashed(literal: IdLiteral) -> IdLiteral:
        if literal.trajectory_hash or literal not in new:
            return literal
        return IdLiteral(literal.episode_id, hashes.get(literal.episode_id))

    return with_literals(where, hashed)


def datasets(candidates: Sequence[Candidate]) -> list[dict[str, Any]]:
    """Each with the condition by which a rule of `convert` can mean it."""
    return [
        {"name": name, "count": len(group), "where": only_these(group, candidates)}
        for name, group in islice(grouped(candidates, lambda one: one.dataset).items(), _DATASETS)
    ]


def require_usable(home: Home, where: str) -> None:
    try:
        matching_ids(where.strip() or "true", [], {}, home.config_file)
    except BadInput as failure:
        raise UsageError(f"{failure.finding.cause} {failure.finding.remedy}") from None


def _await_a_set(catalog: DuckDBPyConnection, ids: Sequence[str]) -> bool:
    """Whether some get their table only once a set exists. It may measure them otherwise."""
    tables = "FROM stored.assets WHERE is_episode_table"
    query = f"""
        SELECT count(*) FROM episodes WHERE episode_id IN {listed("ids")}
            AND source IN (SELECT source {tables}) AND asset NOT IN (SELECT asset {tables})
    """
    return bool(column(catalog, query, ids=list(ids))[0])


def _chooses_just(catalog: DuckDBPyConnection, condition: str, ids: Sequence[str]) -> bool:
    chosen = column(catalog, f"SELECT episode_id FROM episodes WHERE ({condition or 'true'}\n)")
    return {*chosen} == {*ids}


def _among(ids: Sequence[str]) -> str:
    return f"episode_id IN ({', '.join(map(sql_literal, ids))})"


def _proposal(
    catalog: DuckDBPyConnection, where: str, ids: Sequence[str], words: str
) -> dict[str, Any]:
    query = f"""
        SELECT count(*) FROM episodes WHERE episode_id IN {listed("ids")}
            AND source NOT IN (SELECT source FROM stored.assets WHERE is_episode_table)
    """
    [barred] = column(catalog, query, ids=list(ids))
    if barred == len(ids):
        raise UsageError(f"{_BARRED} Choose episodes of another source.")
    if barred:
        words += f" {_BARRED} That leaves out {barred:,} of them."
    return {"where": with_hashes(catalog, where), "words": words}
