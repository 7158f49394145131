"""The list of episodes: its facets, its SQL condition and its orders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import duckdb
from duckdb import DuckDBPyConnection

from robo_assets.catalog.changed_raw import raw_statuses
from robo_assets.catalog.queries import ask, column
from robo_assets.core.errors import UsageError, did_you_mean
from robo_assets.core.names import sql_literal
from robo_assets.review import reviewed
from robo_assets.review.live_catalog import records
from robo_assets.review.orders import MEASURES, ORDERS
from robo_assets.review.seen import as_now
from robo_assets.review.statuses import NATURAL_ORDER_STEM, create_shown
from robo_assets.sets.where import one_line, verdicts

PAGE = 60
BEST_MATCH = "match"  # the order of a search by pictures
_MOST_VALUES = 100  # of one facet, until all are asked for
_MOST_CAMERAS = 30
_SEARCHED = "lower(concat_ws(' ', episode_id, task, robot, labels::VARCHAR))"


class Facet(NamedTuple):
    values: str  # SQL for an episode's
    condition: str  # the same choice over the catalog's `episodes`, with {} for the chosen values
    is_list: bool = True  # else it has one value, which is quicker to keep and to count


def _single(value: str) -> Facet:
    return Facet(value, f"{value} IN ({{}})", is_list=False)


_LABELS = "[entry.key || '=' || entry.value FOR entry IN map_entries(labels)]"
_OUTPUT = "asset || '/' || partition_key"
# An SO-100 index may have the name of a set.
_SET = """IF(
    asset <> 'training_set' AND set_name IN (
        SELECT partition_key FROM materializations WHERE asset = 'training_set' AND is_current
    ),
    set_name || ' (SO-100 index)', set_name
)"""
# As a set names it.
DATASET = "coalesce(dataset, url_decode(regexp_replace(partition_key, '^.*:', '')))"
FACETS = {
    "status": _single("status"),
    "review": Facet(
        "IF(seen_id IS NULL, 'not seen', 'seen')",
        "episode_id IN (SELECT episode_id FROM memory.cards WHERE facet_review IN ({}))",
        is_list=False,
    ),
    "finding": Facet("rules", "episode_id IN (SELECT episode_id FROM findings WHERE rule IN ({}))"),
    "source": _single("source"),
    "dataset": _single(DATASET),
    "robot": _single("robot"),
    "task": _single("task"),
    "label": Facet(_LABELS, f"list_has_any({_LABELS}, [{{}}])"),
    "set": Facet(
        "sets",
        "episode_id IN (SELECT episode_id FROM set_episodes "
        f"WHERE reason IS NULL AND {_SET} IN ({{}}))",
    ),
    "output": Facet(
        f"IF(list_contains(outputs, {_OUTPUT}), outputs, list_prepend({_OUTPUT}, outputs))",
        f"episode_id IN (SELECT episode_id FROM lineage WHERE {_OUTPUT} IN ({{}}))",
    ),
}


_CARD = """
    episode_id, task, status, reason, num_frames, duration_s, cameras, content_hash, flags, ranges,
    num_subtasks
"""
_ORDERED_BY = f"source, warnings, has_trimmed_warnings, {', '.join(MEASURES)}"


class Marks(NamedTuple):
    """What the list shows beyond the catalog."""

    resized: Mapping[str, str]  # see `resized_files`
    trimmed: Mapping[str, Sequence[str]]  # see `DealtWith`
    seen: reviewed.Marks


def summarise(catalog: DuckDBPyConnection, marks: Marks) -> None:
    """`memory.cards`: a row for each episode, with just what the list needs.

    It is made again after each decision, and takes as long as it has columns.
    """
    create_shown(catalog, raw_statuses(catalog, marks.resized), marks.trimmed, kind="VIEW")
    pairs = """SELECT unnest(from_json($seen, '[["VARCHAR"]]')) AS cells"""
    ask(catalog, f"CREATE TEMP TABLE marked AS {pairs}", seen=list(marks.seen.items()))
    facets = ", ".join(f"{facet.values} AS facet_{name}" for name, facet in FACETS.items())
    catalog.execute(
        f"""
        CREATE OR REPLACE TABLE memory.cards AS
        SELECT {_CARD}, {_ORDERED_BY}, {facets}, {NATURAL_ORDER_STEM} AS stem
        FROM shown e
        LEFT JOIN (
            SELECT episode_id, list(DISTINCT {_SET}) AS sets
            FROM set_episodes WHERE reason IS NULL GROUP BY episode_id
        ) USING (episode_id)
        LEFT JOIN (
            -- The table that an episode's own row comes from is known without the lineage.
            SELECT episode_id, list({_OUTPUT}) AS outputs FROM (
                SELECT episode_id, asset, partition_key FROM lineage
                WHERE asset NOT IN (SELECT asset FROM stored.assets WHERE is_episode_table)
                UNION
                SELECT episode_id, asset, partition_key FROM lineage
                WHERE episode_id IN (SELECT episode_id FROM stored.episodes WHERE is_overruled)
            ) GROUP BY episode_id
        ) USING (episode_id)
        LEFT JOIN (
            SELECT episode_id, ranges, len(subtasks) AS num_subtasks
            FROM edits WHERE NOT is_outdated
        ) USING (episode_id)
        LEFT JOIN (SELECT cells[1] AS seen_id, cells[2] AS seen_hash FROM marked)
            ON seen_id = e.episode_id AND seen_hash IS NOT DISTINCT FROM e.content_hash
        """
    )


@dataclass(frozen=True)
class Filter:
    chosen: Mapping[str, Sequence[str]]  # by facet
    where: str
    order: str
    is_reversed: bool = False
    words: str = ""
    hits: Sequence[str] | None = None  # of a search by pictures: their ids, best first

    @property
    def condition(self) -> str:
        """All of it as one condition over `episodes`."""
        parts = [
            FACETS[name].condition.format(", ".join(map(sql_literal, values)))
            for name, values in self.chosen.items()
            if values
        ]
        parts += self.searches
        if self.where:
            parts.append(f"({self.where}{chr(10) * ('--' in self.where)})" if parts else self.where)
        return " AND ".join(parts)

    @property
    def searches(self) -> list[str]:
        """The conditions that its words and its hits come to."""
        conditions = [
            f"contains({_SEARCHED}, lower({sql_literal(word)}))" for word in self.words.split()
        ]
        if self.hits is not None:
            conditions.append(f"list_contains({_as_list(self.hits)}, episode_id)")
        return conditions

    def rows(self, *, but: str = "") -> str:
        """A FROM clause, after `_apply_conditions`."""
        parts = [
            f"{'list_has_any' if FACETS[name].is_list else 'list_contains'}"
            f"({_as_list(values)}, facet_{name})"
            for name, values in self.chosen.items()
            if values and name != but
        ]
        parts += ["episode_id IN (FROM matched)"] * bool(self.where or self.searches)
        return f"FROM memory.cards WHERE {' AND '.join(parts) or 'true'}"

    @property
    def ordered(self) -> str:
        if self.order == BEST_MATCH and self.hits is not None:
            return f"{self.rows()} ORDER BY list_position({_as_list(self.hits)}, episode_id)"
        if self.order not in ORDERS:
            raise UsageError(
                f"There is no order {self.order!r}. {did_you_mean(self.order, ORDERS)}"
            )
        order = ORDERS[self.order]
        first = order.reversed_sql if self.is_reversed and order.reversed_sql else order.sql
        return f"{self.rows()} ORDER BY {first}, stem, length(episode_id), episode_id"


def _as_list(texts: Sequence[str]) -> str:
    return f"[{', '.join(map(sql_literal, texts))}]::VARCHAR[]"


def listing(catalog: DuckDBPyConnection, wanted: Filter, page: int) -> dict[str, Any]:
    _apply_conditions(catalog, wanted)
    totals = "count(*), sum(duration_s), count(duration_s), count(*) FILTER (facet_review = 'seen')"
    [(count, seconds, timed, seen)] = ask(catalog, f"SELECT {totals} {wanted.rows()}").rows
    page = max(1, min(page, -(-count // PAGE)))
    measures = ", ".join(f"{name}: {measure.sql}" for name, measure in MEASURES.items())
    cards = f"""
        SELECT {_CARD}, facet_label AS labels, facet_review = 'seen' AS is_seen,
            {{{measures}}} AS measures
        {wanted.ordered} LIMIT {PAGE} OFFSET {(page - 1) * PAGE}
    """
    cameras = f"""
        SELECT DISTINCT unnest(cameras) FROM (SELECT DISTINCT cameras {wanted.rows()})
        ORDER BY 1 LIMIT {_MOST_CAMERAS}
    """
    orders = {BEST_MATCH: "Best match"} if wanted.hits is not None else {}
    # Also of other pages, as "Select all" may overwrite only what had been decided by now.
    decided = f"""
        SELECT episode_id {wanted.rows()}
            AND episode_id IN (SELECT episode_id FROM exclusions UNION SELECT episode_id FROM edits)
    """
    return {
        "count": count,
        "seconds": seconds,
        "untimed": count - timed,
        "total": column(catalog, "SELECT count(*) FROM memory.cards")[0],
        "page": page,
        "page_size": PAGE,
        "episodes": records(catalog, cards),
        "decided": as_now(catalog, column(catalog, decided)),
        "seen": seen,
        "cameras": column(catalog, cameras),
        "orders": orders | {name: order.title for name, order in ORDERS.items()},
        "measures": {name: (one.heading, one.unit) for name, one in MEASURES.items()},
        "facets": {name: _counts(catalog, wanted, name, _MOST_VALUES) for name in FACETS},
    }


def matching_ids(catalog: DuckDBPyConnection, wanted: Filter) -> list[str]:
    _apply_conditions(catalog, wanted)
    return column(catalog, f"SELECT episode_id {wanted.ordered}")


def matching_contents(catalog: DuckDBPyConnection, wanted: Filter) -> dict[str, str | None]:
    """The content hash of each, by its id."""
    _apply_conditions(catalog, wanted)
    return dict(ask(catalog, f"SELECT episode_id, content_hash {wanted.ordered}").rows)


def all_values(catalog: DuckDBPyConnection, wanted: Filter, facet: str) -> dict[str, Any]:
    if facet not in FACETS:
        raise UsageError(f"There is no facet {facet!r}. {did_you_mean(facet, FACETS)}")
    _apply_conditions(catalog, wanted)
    return _counts(catalog, wanted, facet, None)


def _counts(
    catalog: DuckDBPyConnection, wanted: Filter, facet: str, most: int | None
) -> dict[str, Any]:
    """Under the other facets' choices, so that a second value can be added to this one."""
    values = f"unnest(facet_{facet})" if FACETS[facet].is_list else f"facet_{facet}"
    query = f"""
        SELECT value, count(*), count(*) OVER ()
        FROM (SELECT {values} AS value {wanted.rows(but=facet)})
        WHERE value <> '' GROUP BY value ORDER BY 2 DESC, 1 LIMIT {most or "ALL"}
    """
    rows = ask(catalog, query).rows
    return {"counts": [row[:2] for row in rows], "total": rows[0][2] if rows else 0}


def _apply_conditions(catalog: DuckDBPyConnection, wanted: Filter) -> None:
    conditions = [*wanted.searches, *([f"({wanted.where}\n)"] if wanted.where else [])]
    if not conditions:
        return
    try:
        if wanted.where:
            verdicts(catalog, wanted.where)
        matched = f"SELECT episode_id FROM episodes WHERE {' AND '.join(conditions)}"
        catalog.execute(f"CREATE OR REPLACE TEMP TABLE matched AS {matched}")
    except duckdb.InterruptException:
        raise
    except duckdb.Error as failure:
        raise UsageError(
            f"The condition cannot be used. {one_line(failure)} Write one condition on the columns "
            "of `episodes`, with text in 'quotes', such as: idle_share > 0.3 AND task ILIKE '%mug%'"
        ) from None
