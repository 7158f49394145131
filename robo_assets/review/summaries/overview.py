"""What each source holds, some typical episodes, and the way from raw to output."""

import os
from collections import defaultdict
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection

from robo_assets.catalog.queries import ask, column, listed
from robo_assets.core.home import Home
from robo_assets.core.recipe import Pipeline
from robo_assets.pipelines import PIPELINES
from robo_assets.review.live_catalog import records
from robo_assets.review.opening import EPISODE_COLUMNS, CatalogEpisode
from robo_assets.review.statuses import STATUS_ORDER
from robo_assets.review.summaries.charts import Histogram, histogram
from robo_assets.review.summaries.previews import Previewer

_MOST_TASKS = 8
_CLOSE_UPS_PER_SOURCE = 2
_MOST_CAMERAS = 3
_MOST_OUTPUTS = 4
_HISTOGRAMS = (  # title, unit, column
    ("Length", " frames", "num_frames"),
    ("Idle", "%", "100 * idle_share"),
    ("Frozen", "%", "100 * frozen_share"),
    ("Skew", " ms", "max_skew_ms"),
)
# A changed episode counts as usable until a build finds otherwise.
_USABLE = "FROM shown WHERE source = $source AND status IN ('ok', 'changed')"


def overview(catalog: DuckDBPyConnection, home: Home) -> dict[str, Any]:
    present = column(catalog, "SELECT DISTINCT source FROM shown")
    outputs = "SELECT count(*) AS files, coalesce(sum(bytes), 0) AS bytes FROM files"
    findings = "SELECT severity, count(*) FROM shown_findings GROUP BY severity"
    return {
        "sources": [_source(catalog, home, one) for one in PIPELINES if one.source in present],
        "outputs": records(catalog, outputs)[0],
        "findings": dict(ask(catalog, findings).rows),
    }


def _source(catalog: DuckDBPyConnection, home: Home, pipeline: Pipeline) -> dict[str, Any]:
    """Its tasks, frames and histograms count only the usable episodes."""
    source = pipeline.source
    statuses = f"""
        SELECT status, count(*) FROM shown WHERE source = $source
        GROUP BY status ORDER BY {STATUS_ORDER}
    """
    query = f"""
        SELECT task AS name, count(*) AS episodes, coalesce(sum(num_frames), 0) AS frames
        {_USABLE} GROUP BY task ORDER BY frames DESC, name
    """
    tasks = records(catalog, query, source=source)
    return {
        "source": source,
        "statuses": dict(ask(catalog, statuses, source=source).rows),
        "frames": sum(task["frames"] for task in tasks),
        "tasks": len(tasks),
        "largest_tasks": tasks[:_MOST_TASKS],
        "histograms": _histograms(catalog, source),
        "flows": _flows(catalog, pipeline),
        "close_ups": [_close_up(catalog, home, one) for one in _typical(catalog, source)],
    }


def _histograms(catalog: DuckDBPyConnection, source: str) -> list[Histogram]:
    selected = ", ".join(sql for _, _, sql in _HISTOGRAMS)
    rows = ask(catalog, f"SELECT {selected} {_USABLE}", source=source).rows
    measures = np.array(rows, np.float64).reshape(len(rows), len(_HISTOGRAMS)).T
    return [
        histogram(title, unit, values[np.isfinite(values)])
        for (title, unit, _), values in zip(_HISTOGRAMS, measures, strict=True)
        if np.any(values > 0)
    ]


def _flows(catalog: DuckDBPyConnection, pipeline: Pipeline) -> list[dict[str, Any]]:
    """For each variant: the raw files, then the assets that read those, and so on."""
    depths = {"raw": 0}
    for recipe in pipeline.recipes:
        depths[recipe.asset] = 1 + max((depths[name] for name in recipe.upstream), default=0)
    query = f"""
        SELECT variant, name, min(path), max(path), count(*), sum(bytes) FROM (
            SELECT DISTINCT variant, name, path, bytes FROM (
                SELECT 'raw' AS name, materialization_id, path, bytes FROM raw_files
                UNION ALL SELECT asset, materialization_id, path, bytes FROM files
            ) JOIN materializations USING (materialization_id)
            WHERE asset IN {listed("assets")}
        ) GROUP BY ALL ORDER BY variant, name
    """
    stages: dict[str, dict[int, list[object]]] = defaultdict(lambda: defaultdict(list))
    for variant, name, first, last, files, size in ask(catalog, query, assets=list(depths)).rows:
        is_mixed = os.path.isabs(first) != os.path.isabs(last)
        folder = "several folders" if is_mixed else os.path.commonpath([first, last])
        place = {"name": name, "folder": folder, "files": files, "bytes": size}
        stages[variant][depths[name]].append(place)
    return [
        {"variant": variant, "stages": [by_depth[depth] for depth in sorted(by_depth)]}
        for variant, by_depth in stages.items()
    ]


def _typical(catalog: DuckDBPyConnection, source: str) -> list[CatalogEpisode]:
    """From each of the largest tasks, the episode of median length.

    Changed episodes are taken only if the source has no other.
    """
    query = f"""
        SELECT {EPISODE_COLUMNS}
        FROM ({_USABLE} QUALIFY status = 'ok' OR NOT bool_or(status = 'ok') OVER ()) e
        QUALIFY row_number() OVER (PARTITION BY task ORDER BY num_frames, episode_id)
            = (count(*) OVER (PARTITION BY task) + 1) // 2
        ORDER BY sum(num_frames) OVER (PARTITION BY task) DESC, task LIMIT {_CLOSE_UPS_PER_SOURCE}
    """
    return [CatalogEpisode(*row) for row in ask(catalog, query, source=source).rows]


def _close_up(catalog: DuckDBPyConnection, home: Home, episode: CatalogEpisode) -> dict[str, Any]:
    previewer = Previewer(home, episode)
    cameras = previewer.episode.cameras
    for camera in cameras[:_MOST_CAMERAS]:
        previewer.add_film(camera)
    previewer.add_actions()
    query = "SELECT DISTINCT output_path FROM lineage WHERE episode_id = $id ORDER BY output_path"
    outputs = column(catalog, query, id=episode.episode_id)
    return {
        "episode_id": episode.episode_id,
        "task": episode.task,
        "path": episode.path,
        "frames": episode.num_frames or 0,
        "preview": previewer.preview,
        "more_cameras": len(cameras[_MOST_CAMERAS:]),
        "outputs": outputs[:_MOST_OUTPUTS],
        "more_outputs": len(outputs[_MOST_OUTPUTS:]),
    }
