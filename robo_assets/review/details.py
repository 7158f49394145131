"""What the catalog knows of one episode: its state, its findings and all that holds it."""

from collections.abc import Collection
from typing import Any

from duckdb import DuckDBPyConnection

from robo_assets.catalog.changed_raw import changed_or_broken
from robo_assets.catalog.findings import SEVERITY_ORDER
from robo_assets.core.home import Home
from robo_assets.review.footage import NotFound, Recording
from robo_assets.review.live_catalog import records
from robo_assets.review.reviewed import read_marks
from robo_assets.review.seen import as_now
from robo_assets.review.statuses import DISTINCT_FINDINGS
from robo_assets.review.timeline import finding_span
from robo_assets.review.tracing import holders


def details(
    catalog: DuckDBPyConnection, home: Home, recording: Recording, trimmed: Collection[str]
) -> dict[str, Any]:
    """`trimmed` are the rules that its trim has dealt with."""
    episode_id = recording.listed.episode_id
    query = """
        SELECT episode_id, source, task, path, status, reason, robot_type, num_frames, duration_s,
            jitter, action_lag_s, tracking_error, pause_share, outlier
        FROM episodes WHERE episode_id = $id
    """
    if not (rows := records(catalog, query, id=episode_id)):
        raise NotFound(f"This home no longer has an episode {episode_id}.")
    episode = rows[0] | {"seen": as_now(catalog, [episode_id])[episode_id]}
    if state := changed_or_broken(catalog, home, [episode_id]).get(episode_id):
        episode |= state._asdict()
    query = f"""
        SELECT * EXCLUDE (episode_id) FROM ({DISTINCT_FINDINGS})
        WHERE episode_id = $id AND rule <> 'episode_edited' ORDER BY {SEVERITY_ORDER}, rule, message
    """
    findings = records(catalog, query, id=episode_id)
    for finding in findings:
        finding["message"] = finding["message"].removeprefix(f"{finding['path']}: ")
        finding["is_trimmed"] = finding["rule"] in trimmed
        path = str(home.absolute(finding["path"]))
        finding["span"] = finding_span(recording.episode, recording.positions, finding, path)
    query = """
        SELECT set_name, asset, split, first_step, num_steps, reason FROM set_episodes
        WHERE episode_id = $id ORDER BY reason NULLS FIRST, set_name
    """
    return episode | {
        "is_seen": (episode_id, recording.listed.content_hash) in read_marks(home).items(),
        "findings": findings,
        "sets": records(catalog, query, id=episode_id),
        "holders": holders(catalog, episode_id),
    }
