"""Lengths that disagree: of one episode's signals, and of an episode and others of its task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import log
from statistics import median

from robo_assets.core.findings import AnyPath, Finding, warning
from robo_assets.core.manifest import EpisodeRow
from robo_assets.core.names import counted, some

FEWEST_EPISODES = 5
RATIO = 3
DEVIATIONS = 5  # median absolute deviations of the lengths' logarithms


def unequal_lengths(
    path: AnyPath, lengths: Mapping[str, int], steps: int, unit: str, remedy: str
) -> list[Finding]:
    """`lengths` holds each signal's rows. The episode has `steps` of `unit`, such as "action"."""
    others = [
        f"{counted(rows, 'row')} of {name}" for name, rows in lengths.items() if rows != steps
    ]
    cause = f"It has {counted(steps, unit)}, but {some(others)}, so its steps may not line up."
    return [warning("signal_lengths_differ", path, cause, remedy)] if others else []


def length_outliers(episodes: Sequence[EpisodeRow]) -> list[Finding]:
    """Judges the episodes in use, task by task."""
    by_task: dict[str, list[tuple[EpisodeRow, int]]] = defaultdict(list)
    for episode in episodes:
        # A strip's length says where its file was cut, not how long an attempt took.
        if episode.status == "ok" and episode.num_frames and episode.source != "strips":
            by_task[episode.task].append((episode, episode.num_frames))
    groups = (group for group in by_task.values() if len(group) >= FEWEST_EPISODES)
    return [finding for group in groups for finding in _outliers(group)]


def _outliers(group: Sequence[tuple[EpisodeRow, int]]) -> Iterator[Finding]:
    usual = median(length for _, length in group)
    distances = [abs(log(length / usual)) for _, length in group]
    limit = max(log(RATIO), DEVIATIONS * median(distances))
    for (episode, length), distance in zip(group, distances, strict=True):
        if distance > limit:
            suspicion = "was cut short" if length < usual else "ran on after the task"
            finding = warning(
                "length_outlier",
                episode.path,
                f"The episode has {counted(length, 'frame')}; "
                f"the median of its task's {len(group):,} is {usual:,.0f}.",
                f"Exclude it if the recording {suspicion}.",
            )
            yield finding.about(episode.episode_id).measuring(distance)
