"""The findings: each rule with its worst examples, and a table of them all."""

from typing import Any

from duckdb import DuckDBPyConnection

from robo_assets.catalog.findings import SEVERITY_ORDER
from robo_assets.checks.registry import with_meanings
from robo_assets.core.home import Home
from robo_assets.review.live_catalog import records
from robo_assets.review.opening import EPISODE_COLUMNS, CatalogEpisode
from robo_assets.review.places import named_camera
from robo_assets.review.statuses import STATUS_ORDER
from robo_assets.review.summaries.previews import Preview, Previewer
from robo_assets.review.summaries.tables import Column, table
from robo_assets.storage import exists

_EXAMPLES_PER_RULE = 2
_MOST_PREVIEWS = 30
_ACTION_RULES = ("action_jump", "mostly_idle", "state_dead")

_FINDINGS = "FROM shown_findings f LEFT JOIN shown e USING (episode_id)"
# Among the findings of one rule. An excluded episode has been dealt with.
_WORST_FIRST = f"""
    status IS NOT DISTINCT FROM 'excluded', f.measure DESC NULLS LAST, {STATUS_ORDER}, f.message
"""
_HAS_PLACE = "episode_id IS NOT NULL AND coalesce(first_frame, first_row) IS NOT NULL"
_COLUMNS = [
    Column("Severity", "tag", "severity"),
    Column("Kind", "rule", "rule"),
    Column("Episode", "episode", "episode_id"),
    Column("Where", "place", f"IF({_HAS_PLACE}, [episode_id, rule], NULL)"),
    Column("Message", "sentence", "message"),
]


def findings(catalog: DuckDBPyConnection, home: Home) -> dict[str, Any]:
    query = f"""
        SELECT rule, severity, count(*) AS count, count(DISTINCT episode_id) AS episodes
        FROM shown_findings GROUP BY rule, severity ORDER BY {SEVERITY_ORDER}, count DESC, rule
    """
    in_order = f"{_FINDINGS} ORDER BY {SEVERITY_ORDER}, rule, {_WORST_FIRST}"
    return {
        "rules": with_meanings(records(catalog, query)),
        "examples": _examples(catalog, home),
        "all": table(catalog, _COLUMNS, in_order),
    }


def _examples(catalog: DuckDBPyConnection, home: Home) -> list[dict[str, Any]]:
    """Each rule's first example gets a preview before any rule's second does."""
    # Two assets that read one episode may each find its fault, in other words.
    worst_of_each_episode = f"""
        SELECT f.* {_FINDINGS}
        QUALIFY episode_id IS NULL OR row_number() OVER (
            PARTITION BY f.rule, f.severity, episode_id ORDER BY {_WORST_FIRST}
        ) = 1
    """
    turn = f"row_number() OVER (PARTITION BY f.rule, f.severity ORDER BY {_WORST_FIRST})"
    query = f"""
        SELECT rule, severity, episode_id, f.path, message, f.camera, first_frame,
            {_HAS_PLACE} AS has_place,
            row({EPISODE_COLUMNS}) AS listed
        FROM ({worst_of_each_episode}) f LEFT JOIN shown e USING (episode_id)
        QUALIFY {turn} <= {_EXAMPLES_PER_RULE} ORDER BY {turn}, {SEVERITY_ORDER}, rule
    """
    examples, previews = records(catalog, query), 0
    for example in examples:
        listed = CatalogEpisode(*example.pop("listed"))
        if listed.episode_id and previews < _MOST_PREVIEWS:
            example["preview"] = _preview(home, listed, example)
            previews += 1
        elif listed.episode_id:
            example["preview"] = Preview(notes=[f"Only {_MOST_PREVIEWS} examples get pictures."])
        example["message"] = example["message"].removeprefix(f"{example['path']}: ")
    return examples


def _preview(home: Home, listed: CatalogEpisode, finding: dict[str, Any]) -> Preview:
    """It shows the camera, the frame and the joint that the finding names."""
    previewer = Previewer(home, listed)
    cameras = [camera for camera in previewer.episode.cameras if exists(camera.path)]
    if cameras:
        named = named_camera(cameras, str(home.absolute(finding["path"])), finding["camera"])
        previewer.add_film(named or cameras[0], including=finding["first_frame"])
    if finding["rule"] in _ACTION_RULES:
        previewer.add_actions(named_in=finding["message"])
    preview = previewer.preview
    preview.notes = [note for note in preview.notes if note not in finding["message"]]
    return preview
