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
from robo_assets.review.live_catalog import records
from robo_assets.review.seen import as_now
from robo_assets.review.statuses import NATURAL_ORDER_STEM, WORST_FIRST, create_shown
from robo_assets.sets.where import one_line, verdicts

PAGE = 60
_MOST_VALUES = 1000  # of one facet


class Facet(NamedTuple):
    values: str  # SQL for an episode's
    condition: str  # the same choice over the catalog's `episodes`, with {} for the chosen values
    is_list: bool = True  # else it has one value, which is quicker to keep and to count


def _single(value: str) -> Facet:
    return Facet(value, f"{value} IN ({{}})", is_list=False)


_LABELS = "[entry.key || '=' || entry.value FOR entry IN map_entries(labels)]"
_OUTPUT = "asset || '/' || partition_key"
# As a set names it.
DATASET = "coalesce(dataset, url_decode(regexp_replace(partition_key, '^.*:', '')))"
FACETS = {
    "status": _single("status"),
    "finding": Facet("rules", "episode_id IN (SELECT episode_id FROM findings WHERE rule IN ({}))"),
    "source": _single("source"),
    "dataset": _single(DATASET),
    "robot": _single("robot"),
    "task": _single("task"),
    "label": Facet(_LABELS, f"list_has_any({_LABELS}, [{{}}])"),
    "set": Facet(
        "sets",
        "episode_id IN (SELECT episode_id FROM set_episodes "
        "WHERE reason IS NULL AND set_name IN ({}))",
    ),
    "output": Facet(
        f"IF(list_contains(outputs, {_OUTPUT}), outputs, list_prepend({_OUTPUT}, outputs))",
        f"episode_id IN (SELECT episode_id FROM lineage WHERE {_OUTPUT} IN ({{}}))",
    ),
}


class Order(NamedTuple):
    title: str
    sql: str
    measure: str = "NULL"  # shown on each card
    unit: str = ""


def _most(title: str, measure: str, unit: str) -> Order:
    return Order(title, f"{measure} DESC NULLS LAST", measure, unit)


ORDERS = {
    "worst": Order("Worst first", WORST_FIRST),
    "idle_share": _most("Most idle", "100 * idle_share", "% idle"),
    "frozen_share": _most("Most frozen", "100 * frozen_share", "% frozen"),
    "black_share": _most("Most black", "100 * black_share", "% black"),
    "jumps": _most("Most jumps", "jumps", " jumps"),
    "dropped_frames": _most("Most dropped frames", "dropped_frames", " dropped"),
    "max_gap_ms": _most("Longest clock gap", "max_gap_ms", " ms gap"),
    "max_skew_ms": _most("Largest camera skew", "max_skew_ms", " ms skew"),
    "constant_dims": _most("Most constant joints", "len(constant_dims)", " constant"),
    "longest": Order("Longest", "num_frames DESC NULLS LAST"),
    "shortest": Order("Shortest", "num_frames"),
    "recorded": Order("As recorded", "source"),
}
_CARD = """
    episode_id, task, status, reason, num_frames, duration_s, num_cameras, content_hash, flags,
    ranges, num_subtasks
"""
_ORDERED_BY = """
    source, warnings, idle_share, frozen_share, black_share, jumps, dropped_frames, max_gap_ms,
    max_skew_ms, constant_dims
"""


def summarise(catalog: DuckDBPyConnection, resized: Mapping[str, str]) -> None:
    """`memory.cards`: a row for each episode, with just what the list needs.

    It is made again after each decision, and takes as long as it has columns.
    """
    create_shown(catalog, raw_statuses(catalog, resized), kind="VIEW")
    facets = ", ".join(f"{facet.values} AS facet_{name}" for name, facet in FACETS.items())
    catalog.execute(
        f"""
        CREATE OR REPLACE TABLE memory.cards AS
        SELECT {_CARD}, {_ORDERED_BY}, {facets}, {NATURAL_ORDER_STEM} AS stem
        FROM shown e
        LEFT JOIN (
            SELECT episode_id, list(DISTINCT set_name) AS sets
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
        """
    )


@dataclass(frozen=True)
class Filter:
    chosen: Mapping[str, Sequence[str]]  # by facet
    where: str
    order: str

    @property
    def condition(self) -> str:
        """All of it as one condition over `episodes`."""
        parts = [
            FACETS[name].condition.format(", ".join(map(sql_literal, values)))
            for name, values in self.chosen.items()
            if values
        ]
        if self.where:
            parts.append(f"({self.where}{chr(10) * ('--' in self.where)})" if parts else self.where)
        return " AND ".join(parts)

    def rows(self, *, but: str = "") -> str:
        """A FROM clause, after `_apply_where`."""
        parts = [
            f"{'list_has_any' if FACETS[name].is_list else 'list_contains'}"
            f"([{', '.join(map(sql_literal, values))}], facet_{name})"
            for name, values in self.chosen.items()
            if values and name != but
        ]
        parts += ["episode_id IN (FROM matched)"] * bool(self.where)
        return f"FROM memory.cards WHERE {' AND '.join(parts) or 'true'}"

    @property
    def ordered(self) -> str:
        if self.order not in ORDERS:
            raise UsageError(
                f"There is no order {self.order!r}. {did_you_mean(self.order, ORDERS)}"
            )
        order = f"{ORDERS[self.order].sql}, stem, length(episode_id), episode_id"
        return f"{self.rows()} ORDER BY {order}"


def listing(catalog: DuckDBPyConnection, wanted: Filter, page: int) -> dict[str, Any]:
    _apply_where(catalog, wanted.where)
    ordered, order = wanted.ordered, ORDERS[wanted.order]
    [(count, seconds)] = ask(catalog, f"SELECT count(*), sum(duration_s) {wanted.rows()}").rows
    page = max(1, min(page, -(-count // PAGE)))
    cards = f"""
        SELECT {_CARD}, facet_label AS labels, {order.measure} AS measure
        {ordered} LIMIT {PAGE} OFFSET {(page - 1) * PAGE}
    """
    # Also of other pages, as "Select all" may overwrite only what had been decided by now.
    decided = f"""
        SELECT episode_id {wanted.rows()}
            AND episode_id IN (SELECT episode_id FROM exclusions UNION SELECT episode_id FROM edits)
    """
    return {
        "count": count,
        "seconds": seconds,
        "total": column(catalog, "SELECT count(*) FROM memory.cards")[0],
        "page": page,
        "page_size": PAGE,
        "episodes": records(catalog, cards),
        "decided": as_now(catalog, column(catalog, decided)),
        "unit": order.unit,
        "orders": {name: order.title for name, order in ORDERS.items()},
        "facets": {name: _counts(catalog, wanted, name) for name in FACETS},
    }


def matching_ids(catalog: DuckDBPyConnection, wanted: Filter) -> list[str]:
    _apply_where(catalog, wanted.where)
    return column(catalog, f"SELECT episode_id {wanted.ordered}")


def matching_contents(catalog: DuckDBPyConnection, wanted: Filter) -> dict[str, str | None]:
    """The content hash of each, by its id."""
    _apply_where(catalog, wanted.where)
    return dict(ask(catalog, f"SELECT episode_id, content_hash {wanted.ordered}").rows)


def _counts(catalog: DuckDBPyConnection, wanted: Filter, facet: str) -> list[tuple[Any, ...]]:
    """Under the other facets' choices, so that a second value can be added to this one."""
    values = f"unnest(facet_{facet})" if FACETS[facet].is_list else f"facet_{facet}"
    query = f"""
        SELECT value, count(*) FROM (SELECT {values} AS value {wanted.rows(but=facet)})
        WHERE value <> '' GROUP BY value ORDER BY 2 DESC, 1 LIMIT {_MOST_VALUES}
    """
    return ask(catalog, query).rows


def _apply_where(catalog: DuckDBPyConnection, where: str) -> None:
    if not where:
        return
    try:
        verdicts(catalog, where)
        catalog.execute(
            f"CREATE TEMP TABLE matched AS SELECT episode_id FROM episodes WHERE ({where}\n)"
        )
    except duckdb.InterruptException:
        raise
    except duckdb.Error as failure:
        raise UsageError(
            f"The condition cannot be used. {one_line(failure)} Write one condition on the columns "
            "of `episodes`, with text in 'quotes', such as: idle_share > 0.3 AND task ILIKE '%mug%'"
        ) from None
