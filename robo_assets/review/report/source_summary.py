"""What each kind of recording holds, and the way that it takes from raw to output."""

import os
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from duckdb import DuckDBPyConnection

from robo_assets.core.recipe import Pipeline
from robo_assets.review.report.charts import Histogram, histogram
from robo_assets.review.report.statuses import STATUS_ORDER, USABLE

MOST_TASKS = 8
_DISTRIBUTIONS = (  # title, unit, column
    ("Length", " frames", "num_frames"),
    ("Idle", "%", "100 * idle_share"),
    ("Frozen", "%", "100 * frozen_share"),
    ("Skew", " ms", "max_skew_ms"),
)


@dataclass(frozen=True)
class Place:
    """Raw data, or one asset's outputs."""

    name: str
    folder: str
    files: int
    bytes: int


@dataclass(frozen=True)
class Task:
    name: str
    episodes: int
    frames: int


@dataclass(frozen=True)
class Holding:
    """Tasks, frames and distributions count the usable episodes."""

    source: str
    statuses: dict[str, int]
    frames: int
    tasks: list[Task]  # the largest first
    distributions: list[Histogram]
    flows: dict[str, list[list[Place]]]  # by variant: the steps, each with its places


def holding(catalog: DuckDBPyConnection, pipeline: Pipeline) -> Holding | None:
    """None for a pipeline that has seen no episode."""
    source = [pipeline.source]
    query = (
        f"SELECT status, count(*) FROM shown WHERE source = ? GROUP BY 1 ORDER BY {STATUS_ORDER}"
    )
    if not (statuses := dict(catalog.execute(query, source).fetchall())):
        return None
    usable = f"FROM shown WHERE source = ? AND {USABLE}"
    query = f"SELECT task, count(*), coalesce(sum(num_frames), 0) {usable} GROUP BY ALL"
    tasks = [
        Task(*row) for row in catalog.execute(f"{query} ORDER BY 3 DESC, 1", source).fetchall()
    ]

    selected = ", ".join(column for _, _, column in _DISTRIBUTIONS)
    rows = catalog.execute(f"SELECT {selected} {usable}", source).fetchall()
    table = np.array(rows, np.float64).reshape(len(rows), len(_DISTRIBUTIONS))
    distributions = [
        histogram(title, unit, values[np.isfinite(values)])
        for (title, unit, _), values in zip(_DISTRIBUTIONS, table.T, strict=True)
        if np.any(values > 0)
    ]
    frames = sum(task.frames for task in tasks)
    return Holding(
        pipeline.source, statuses, frames, tasks, distributions, _flows(catalog, pipeline)
    )


def _flows(catalog: DuckDBPyConnection, pipeline: Pipeline) -> dict[str, list[list[Place]]]:
    depths = {"raw": 0}
    for recipe in pipeline.recipes:
        depths[recipe.asset] = 1 + max((depths[name] for name in recipe.upstream), default=0)
    rows = catalog.execute(
        """
        SELECT variant, name, min(path), max(path), count(*), sum(bytes) FROM (
            SELECT DISTINCT variant, name, path, bytes FROM (
                SELECT 'raw' AS name, materialization_id, path, bytes FROM raw_files
                UNION ALL SELECT asset, materialization_id, path, bytes FROM files
            ) JOIN materializations USING (materialization_id)
            WHERE list_contains(?, asset)
        ) GROUP BY ALL ORDER BY variant, name
        """,
        [list(depths)],
    ).fetchall()
    steps: dict[str, dict[int, list[Place]]] = defaultdict(lambda: defaultdict(list))
    for variant, name, first, last, files, size in rows:
        is_mixed = os.path.isabs(first) != os.path.isabs(last)
        folder = "several folders" if is_mixed else os.path.commonpath([first, last])
        steps[variant][depths[name]].append(Place(name, folder, files, size))
    return {
        variant: [by_depth[depth] for depth in sorted(by_depth)]
        for variant, by_depth in steps.items()
    }
