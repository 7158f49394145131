"""The list of episodes: its facets, its SQL condition and its orders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import Any, NamedTuple

import duckdb
from cachetools import TTLCache, cached
from duckdb import DuckDBPyConnection

from robo_assets.catalog.changed_raw import RawStatus, changed_or_broken
from robo_assets.catalog.queries import ask, column
from robo_assets.core.errors import UsageError, did_you_mean
from robo_assets.core.home import Home
from robo_assets.core.names import sql_literal
from robo_assets.review.live_catalog import SUMMARY_SECONDS, records
from robo_assets.review.seen import as_now
from robo_assets.review.statuses import NATURAL_ORDER, WORST_FIRST, create_shown
from robo_assets.sets.where import one_line, verdicts

PAGE = 60
_MOST_VALUES = 1000  # of one facet


class Facet(NamedTuple):
    values: str  # SQL for an episode's, as a list
    condition: str  # the same choice over the catalog's `episodes`, with {} for the chosen values


_LABELS = "[entry.key || '=' || entry.value FOR entry IN map_entries(labels)]"
# As a set names it.
DATASET = "coalesce(dataset, url_decode(regexp_replace(partition_key, '^.*:', '')))"
FACETS = {
    "status": Facet("[status]", "status IN ({})"),
    "finding": Facet("rules", "episode_id IN (SELECT episode_id FROM findings WHERE rule IN ({}))"),
    "source": Facet("[source]", "source IN ({})"),
    "dataset": Facet(f"[{DATASET}]", f"{DATASET} IN ({{}})"),
    "robot": Facet("[robot]", "robot IN ({})"),
    "task": Facet("[task]", "task IN ({})"),
    "label": Facet(_LABELS, f"list_has_any({_LABELS}, [{{}}])"),
    "set": Facet(
        "sets",
        "episode_id IN (SELECT episode_id FROM set_episodes "
        "WHERE reason IS NULL AND set_name IN ({}))",
    ),
    "output": Facet(
        "list_distinct([asset || '/' || partition_key] || coalesce(outputs, []))",
        "episode_id IN (SELECT episode_id FROM lineage "
        "WHERE asset || '/' || partition_key IN ({}))",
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


def _builds(catalog: DuckDBPyConnection, home: Home) -> tuple[object, ...]:
    query = "SELECT record FROM stored.heads UNION SELECT record FROM stored.setbacks ORDER BY 1"
    return home, *column(catalog, query)


# It looks at every raw file, which is too slow to do again after each decision.
cached_changed_or_broken = cached(
    TTLCache[object, dict[str, RawStatus]](1, SUMMARY_SECONDS), _builds, Lock()
)(changed_or_broken)


def summarise(catalog: DuckDBPyConnection, home: Home) -> None:
    """`memory.cards`: a row for each episode, with all that the list needs."""
    create_shown(catalog, cached_changed_or_broken(catalog, home))
    facets = ", ".join(f"{facet.values} AS facet_{name}" for name, facet in FACETS.items())
    catalog.execute(
        f"""
        CREATE OR REPLACE TABLE memory.cards AS
        SELECT e.*, ranges, num_subtasks, {facets},
            row_number() OVER (ORDER BY {NATURAL_ORDER}) AS place
        FROM shown e
        LEFT JOIN (
            SELECT episode_id, list(DISTINCT set_name) AS sets
            FROM set_episodes WHERE reason IS NULL GROUP BY episode_id
        ) USING (episode_id)
        LEFT JOIN (
            SELECT episode_id, list(asset || '/' || partition_key) AS outputs
            FROM (SELECT DISTINCT episode_id, asset, partition_key FROM lineage) GROUP BY episode_id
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
            f"list_has_any(facet_{name}, [{', '.join(map(sql_literal, values))}])"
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
        return f"{self.rows()} ORDER BY {ORDERS[self.order].sql}, place"


def listing(catalog: DuckDBPyConnection, wanted: Filter, page: int) -> dict[str, Any]:
    _apply_where(catalog, wanted.where)
    ordered, order = wanted.ordered, ORDERS[wanted.order]
    [(count, seconds)] = ask(catalog, f"SELECT count(*), sum(duration_s) {wanted.rows()}").rows
    page = max(1, min(page, -(-count // PAGE)))
    cards = f"""
        SELECT episode_id, task, status, reason, num_frames, duration_s, num_cameras, content_hash,
            flags, ranges, num_subtasks, facet_label AS labels, {order.measure} AS measure
        {ordered} LIMIT {PAGE} OFFSET {(page - 1) * PAGE}
    """
    # Also of other pages, as "Select all" may overwrite only what had been decided by now.
    decided = f"""
        SELECT episode_id {wanted.rows()}
        INTERSECT (SELECT episode_id FROM exclusions UNION SELECT episode_id FROM edits)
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
    query = f"""
        SELECT value, count(*) FROM (SELECT unnest(facet_{facet}) AS value {wanted.rows(but=facet)})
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
