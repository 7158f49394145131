"""What became of a raw episode: its status, its findings and what holds it."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass, field, fields

from duckdb import DuckDBPyConnection

from robo_assets.catalog.changed_raw import changed_or_broken
from robo_assets.catalog.findings import BEARING_ON_EPISODES, SEVERITY_ORDER
from robo_assets.catalog.impact import holders_by_episode, impact
from robo_assets.catalog.lookup import at_or_below, episodes_named, raw_path, typed_path
from robo_assets.catalog.queries import Answer, ask, column, listed
from robo_assets.core.home import Home
from robo_assets.core.names import counted

_SHOWN_EPISODES = 20
_SHOWN_LINES = 10  # of each list of an episode
_STATUSES = ("broken", "quarantined", "changed", "gone", "excluded", "ok")  # worst first
_LINE = "severity || ': ' || message || ' [' || rule || ']' AS line"
_IDS = f"episode_id IN {listed('ids')}"


@dataclass
class EpisodeStatus:
    episode_id: str | None  # None for a raw file that is no one episode's
    path: str | None
    status: str
    reason: str | None
    findings: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    snapshots: list[str] = field(default_factory=list)
    listed_in: list[str] = field(default_factory=list)  # tables of episodes, which train nothing
    not_in: list[str] = field(default_factory=list)  # partitions that could have taken it


def episode_statuses(catalog: DuckDBPyConnection, home: Home, typed: str) -> list[EpisodeStatus]:
    """Of each episode that `typed` stands for, the worst first; or else of the file itself."""
    if not (ids := episodes_named(catalog, home, typed) or _former(catalog, home, typed)):
        return [_of_file(catalog, home, typed)]
    gone = "No present build lists it: it was deleted or renamed, or is not built yet."
    by_id = {episode_id: EpisodeStatus(episode_id, None, "gone", gone) for episode_id in ids}
    query = f"SELECT episode_id, path, status, reason FROM episodes WHERE {_IDS}"
    by_id |= {row[0]: EpisodeStatus(*row) for row in ask(catalog, query, ids=ids).rows}
    for episode_id, (status, reason) in changed_or_broken(catalog, home, ids).items():
        by_id[episode_id].status, by_id[episode_id].reason = status, reason

    query = f"""
        SELECT about, line
        FROM (SELECT DISTINCT about, severity, {_LINE} FROM ({BEARING_ON_EPISODES}))
        ORDER BY {SEVERITY_ORDER}, line
    """
    for episode_id, line in ask(catalog, query, ids=ids).rows:
        by_id[episode_id].findings.append(line)
    tables = column(catalog, "SELECT asset FROM stored.assets WHERE is_episode_table")
    for episode_id, path, snapshot, asset in holders_by_episode(catalog, ids).rows:
        _add_holder(by_id[episode_id], path, snapshot, asset in tables)
    for episode_id, line in _passed_over(catalog, ids):
        by_id[episode_id].not_in.append(line)
    return sorted(by_id.values(), key=lambda episode: _STATUSES.index(episode.status))


def _former(catalog: DuckDBPyConnection, home: Home, typed: str) -> list[str]:
    query = (
        f"SELECT DISTINCT episode_id FROM stored.episodes WHERE {at_or_below('path')} ORDER BY 1"
    )
    path = raw_path(catalog, home, typed)
    return column(catalog, query, path=path) if path else []


def _of_file(catalog: DuckDBPyConnection, home: Home, typed: str) -> EpisodeStatus:
    if path := raw_path(catalog, home, typed):
        episode = EpisodeStatus(
            None, path, "read", "A build has read it, but not as one episode's own."
        )
        for output, snapshot, *_ in impact(catalog, home, typed).rows:
            _add_holder(episode, output, snapshot, is_table=False)
    else:
        path = home.relative(typed_path(home, typed))
        reason = "No build has read it. `robo-assets status` shows what waits to be built."
        episode = EpisodeStatus(None, path, "unread", reason)
    query = f"""
        SELECT DISTINCT severity, {_LINE}
        FROM findings WHERE {at_or_below("path")} OR starts_with($path, path || '/')
        ORDER BY {SEVERITY_ORDER}, line
    """
    episode.findings = [line for _, line in ask(catalog, query, path=path).rows]
    return episode


def _add_holder(episode: EpisodeStatus, path: str, snapshot: str | None, is_table: bool) -> None:
    if snapshot is None:
        (episode.listed_in if is_table else episode.outputs).append(path)
    elif not is_table and snapshot not in episode.snapshots:
        episode.snapshots.append(snapshot)


def _passed_over(catalog: DuckDBPyConnection, ids: list[str]) -> Iterator[tuple[str, str]]:
    """Partitions that were built from a usable episode's own, and did not take it."""
    query = f"""
        WITH children AS (
            SELECT DISTINCT child.*, parent.asset AS its_asset, parent.partition_key AS its_key
            FROM (
                SELECT materialization_id, asset, partition_key, settings, summary,
                    unnest(parents) AS parent_id
                FROM materializations WHERE is_current
            ) child JOIN materializations parent ON parent.materialization_id = parent_id
        )
        SELECT DISTINCT e.episode_id, c.asset, c.partition_key, c.settings, c.summary, s.reason
        FROM episodes e JOIN children c ON (its_asset, its_key) = (e.asset, e.partition_key)
        LEFT JOIN (SELECT episode_id, asset, set_name, reason FROM set_episodes WHERE {_IDS}) s
            ON (s.episode_id, s.asset, set_name) = (e.episode_id, c.asset, c.partition_key)
        ANTI JOIN lineage l
            ON (l.episode_id, l.materialization_id) = (e.episode_id, c.materialization_id)
        WHERE status = 'ok' AND e.{_IDS} ORDER BY ALL
    """
    for episode_id, asset, key, settings, summary, reason in ask(catalog, query, ids=ids).rows:
        left_out = json.loads(summary).get("left_out")
        if reason:
            hint = f"left it out: {reason}"
        elif isinstance(left_out, dict) and left_out:
            hint = "left out: " + "; ".join(f"{why} ({count})" for why, count in left_out.items())
        else:
            pairs = json.loads(settings).items()
            hint = "has " + ", ".join(f"{name} = {json.dumps(value)}" for name, value in pairs)
        yield episode_id, f"{asset} [{key}], which {hint}"


def as_rows(answer: list[EpisodeStatus]) -> Answer:
    return Answer([column.name for column in fields(EpisodeStatus)], list(map(astuple, answer)))


def as_lines(answer: list[EpisodeStatus]) -> Iterator[str]:
    if len(answer) > 1:
        counts = Counter(episode.status for episode in answer)
        tally = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        yield f"{counted(len(answer), 'episode')}: {tally}"
    for episode in answer[:_SHOWN_EPISODES]:
        yield episode.episode_id or episode.path or ""
        if episode.episode_id and episode.path:
            yield f"  at {episode.path}"
        yield f"  {episode.status}" + (f": {episode.reason}" if episode.reason else "")
        yield from _section(
            counted(len(episode.findings), "finding"), episode.findings, "no findings"
        )
        held = "held by" if episode.status == "ok" or not episode.episode_id else "still held by"
        title = f"{held} {counted(len(episode.outputs), 'output')}"
        yield from _section(title, episode.outputs, "no output holds it")
        title = f"{held} {counted(len(episode.snapshots), 'snapshot')}"
        yield from _section(title, episode.snapshots, "no snapshot holds it")
        yield from (f"  not in {line}" for line in episode.not_in)
        yield from (f"  listed in {path}" for path in episode.listed_in)
    if (more := len(answer) - _SHOWN_EPISODES) > 0:
        yield f"and {counted(more, 'more episode')}; --format json lists them all"


def _section(title: str, lines: list[str], if_empty: str) -> Iterator[str]:
    yield f"  {title if lines else if_empty}"
    yield from (f"    {line}" for line in lines[:_SHOWN_LINES])
    if more := len(lines[_SHOWN_LINES:]):
        yield f"    and {more:,} more; --format json lists them all"
