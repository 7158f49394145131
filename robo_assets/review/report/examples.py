"""Chooses the few episodes that the page shows: those behind findings, and typical ones."""

import os
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from robo_assets.catalog.findings import SEVERITY_ORDER
from robo_assets.core.home import Home
from robo_assets.review.report.opening import EPISODE_COLUMNS, CatalogEpisode
from robo_assets.review.report.places import named_camera
from robo_assets.review.report.statuses import USABLE, WORST_FIRST
from robo_assets.review.report.thumbnails import Preview, Viewer

EXAMPLES_PER_RULE = 2
MOST_PICTURED_FINDINGS = 30
CLOSE_UPS_PER_SOURCE = 2
MOST_CAMERAS = 3
MOST_OUTPUTS = 4

_ACTION_RULES = ("action_jump", "mostly_idle", "state_dead")


@dataclass(frozen=True)
class Example:
    episode_id: str | None
    path: str
    text: str
    preview: Preview


@dataclass(frozen=True)
class Rule:
    name: str
    severity: str
    count: int
    episodes: int
    examples: list[Example] = field(default_factory=list)


@dataclass(frozen=True)
class CloseUp:
    episode: CatalogEpisode
    preview: Preview
    outputs: list[str]  # the first few that hold it
    output_count: int


def rules(home: Home, catalog: DuckDBPyConnection) -> list[Rule]:
    """The gravest first. Each rule's first example gets its pictures before any second one."""
    groups = catalog.execute(
        "SELECT rule, severity, count(*), count(DISTINCT episode_id) FROM shown_findings "
        f"GROUP BY rule, severity ORDER BY {SEVERITY_ORDER}, count(*) DESC, rule"
    ).fetchall()
    by_name = {group[:2]: Rule(*group) for group in groups}
    turn = f"row_number() OVER (PARTITION BY f.rule, f.severity ORDER BY {WORST_FIRST})"
    chosen = catalog.execute(
        f"""
        SELECT f.rule, f.severity, f.path, f.message, f.camera, f.first_frame, {EPISODE_COLUMNS}
        FROM shown_findings f LEFT JOIN shown e USING (episode_id)
        QUALIFY {turn} <= {EXAMPLES_PER_RULE}
        ORDER BY {turn}, {SEVERITY_ORDER}, f.rule
        """
    ).fetchall()
    pictured = 0
    for rule, severity, path, message, camera, frame, *columns in chosen:
        text, preview = message.removeprefix(f"{path}: "), Preview()
        if columns[0] and pictured < MOST_PICTURED_FINDINGS:
            pictured += 1
            viewer = Viewer(home, CatalogEpisode(*columns))
            _show_camera(viewer, str(home.absolute(path)), camera, frame)
            if rule in _ACTION_RULES:
                viewer.add_actions(named_in=text)
            preview = viewer.preview
            preview.notes = [note for note in preview.notes if note not in message]
        by_name[rule, severity].examples.append(Example(columns[0], path, text, preview))
    return list(by_name.values())


def _show_camera(viewer: Viewer, path: str, name: str | None, frame: int | None) -> None:
    """Shows the camera and the frame that a finding speaks of, where it names them."""
    if cameras := [camera for camera in viewer.episode.cameras if os.path.exists(camera.path)]:
        viewer.add_film(named_camera(cameras, path, name) or cameras[0], including=frame)


def close_ups(home: Home, catalog: DuckDBPyConnection, source: str) -> list[CloseUp]:
    """From each of the largest tasks, the episode of median length. Changed ones come last."""
    chosen = catalog.execute(
        f"""
        SELECT {EPISODE_COLUMNS} FROM (
            FROM shown WHERE source = ? AND {USABLE}
            QUALIFY status = 'ok' OR NOT bool_or(status = 'ok') OVER ()
        ) e
        QUALIFY row_number() OVER (PARTITION BY task ORDER BY num_frames, episode_id)
            = (count(*) OVER (PARTITION BY task) + 1) // 2
        ORDER BY sum(num_frames) OVER (PARTITION BY task) DESC, task LIMIT {CLOSE_UPS_PER_SOURCE}
        """,
        [source],
    ).fetchall()
    return [_close_up(home, catalog, CatalogEpisode(*columns)) for columns in chosen]


def _close_up(home: Home, catalog: DuckDBPyConnection, episode: CatalogEpisode) -> CloseUp:
    viewer = Viewer(home, episode)
    for camera in viewer.episode.cameras[:MOST_CAMERAS]:
        viewer.add_film(camera)
    viewer.add_actions()
    query = "SELECT DISTINCT output_path FROM lineage WHERE episode_id = ? ORDER BY output_path"
    outputs = [path for (path,) in catalog.execute(query, [episode.episode_id]).fetchall()]
    return CloseUp(episode, viewer.preview, outputs[:MOST_OUTPUTS], len(outputs))
