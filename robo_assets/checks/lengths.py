"""The check of lengths: of one episode's streams, and of an episode and others of its task."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import log
from statistics import median

from robo_assets.checks.check import QUALITY, Check, EpisodeData
from robo_assets.checks.result import QualityResult
from robo_assets.core.findings import AnyPath, Finding, warning
from robo_assets.core.manifest import EpisodeRow
from robo_assets.core.names import counted, some
from robo_assets.core.rules import Rule

FEWEST_EPISODES = 5
RATIO = 3
DEVIATIONS = 5  # median absolute deviations of the lengths' logarithms


def _of_signals(data: EpisodeData) -> QualityResult:
    episode = data.episode
    if episode.num_steps is None:
        return QualityResult()
    signals = episode.signals
    counts = [(signals[name], len(rows)) for name, rows in data.values.items()]
    counts += [(camera, camera.count) for camera in episode.cameras if camera.count is not None]
    remedy = "Copy the file again, or exclude the episode."
    findings: list[Finding] = []
    for stream, count in counts:
        findings += unequal_lengths(
            stream.path, {stream.name: count}, episode.num_steps, "step", remedy
        )
    return QualityResult(findings=findings)


def unequal_lengths(
    path: AnyPath, lengths: Mapping[str, int], steps: int, unit: str, remedy: str
) -> list[Finding]:
    """`lengths` holds each array's rows. The episode has `steps` of `unit`, such as "action".

    Sources call it too, for arrays that they do not read and rows that they leave out.
    """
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


CHECK = Check(
    version=1,
    rules=[
        Rule(
            QUALITY,
            "signal_lengths_differ",
            "varies",
            "A state, reward or other array has another number of rows than its episode has "
            "steps. The message gives both. An error for a signal that ends early, and for a "
            "MimicGen demo's `states`, which may have only one row more.",
        ),
        Rule(
            QUALITY,
            "length_outlier",
            "warning",
            "An episode is over 3 times longer or shorter than its task's median, and over 5 "
            "median absolute deviations from it on a log scale.",
        ),
    ],
    of_signals=_of_signals,
    of_partition=length_outliers,
)
