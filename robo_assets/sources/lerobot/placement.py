"""Where each listed episode's rows and videos really are."""

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.errors import BadInput, FindingError
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.inputs import Input, RawFile
from robo_assets.core.limits import MAX_STEPS
from robo_assets.core.names import counted
from robo_assets.formats.lerobot.info import DatasetInfo, read_info
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.formats.lerobot.lists import ListedEpisode, read_episodes
from robo_assets.formats.lerobot.spans import VideoSpan, with_counted_ranges
from robo_assets.formats.parquet import integers, read_rows
from robo_assets.storage.files import check_file

_LISTS = re.compile(r"meta/(info\.json|(episodes|tasks)[./].*)")
_MEND_LIST = "Mend the list of episodes: LeRobot itself would read the wrong rows."


class PlacedEpisode(Struct, frozen=True):
    """All that checking an episode takes. Paths are relative to the dataset."""

    index: int
    data_file: str
    rows: tuple[int, int] | None  # from and to; None: the whole file
    videos: dict[str, VideoSpan]  # by feature

    @property
    def files(self) -> list[str]:
        return [self.data_file, *(span.file for span in self.videos.values())]


@dataclass
class Placement:
    """Each listed episode is in `placed` or in `problems`."""

    videos: list[str]  # the features that have video files
    placed: dict[int, PlacedEpisode] = field(default_factory=dict)
    problems: dict[int, Finding] = field(default_factory=dict)
    notes: dict[int, Finding] = field(default_factory=dict)
    camera_faults: dict[int, list[Finding]] = field(
        default_factory=dict
    )  # videos that are not there


class _Run(NamedTuple):
    file: str
    start: int
    stop: int


def place_episodes(
    dataset: Path,
    declared: DatasetInfo,
    episodes: Sequence[ListedEpisode],
    files: Mapping[str, RawFile],
    findings: list[Finding],
) -> Placement:
    """`files` are those that could be read, by their paths below `dataset`."""
    placement = Placement(_recorded_cameras(declared, episodes, files, findings))
    listed_files = {episode.data_file for episode in episodes}
    data_files = sorted(name for name in files if name in listed_files or _is_data(name))
    search = _RowSearch(dataset, data_files) if declared.packed else None
    for episode in episodes:
        spans = {key: span for key, span in episode.videos.items() if key in placement.videos}
        placement.camera_faults[episode.index] = [
            replace(_unavailable(dataset / span.file).finding, camera=short_name(key))
            for key, span in spans.items()
            if span.file not in files
        ]
        try:
            if episode.problem:
                raise BadInput.of(episode.problem)
            run = search.find(episode, placement.notes) if search else None
            placed = PlacedEpisode(
                episode.index,
                run.file if run else episode.data_file,
                (run.start, run.stop) if run else None,
                {key: span for key, span in spans.items() if span.file in files},
            )
            if placed.data_file not in files:
                raise _unavailable(dataset / placed.data_file)
            placement.placed[episode.index] = placed
        except FindingError as refusal:
            placement.problems[episode.index] = refusal.finding
    if search:
        findings += search.oddities(episodes)
        _add_counted_ranges(placement, episodes, declared.fps)
    elif strays := [name for name in data_files if name not in listed_files]:
        findings.append(_unlisted(dataset / strays[0], counted(len(strays), "data file")))
    findings += _unlisted_videos(dataset, episodes, files)
    if declared.total_episodes not in (None, len(episodes)):
        cause = f"It counts {declared.total_episodes:,} episodes, but {len(episodes):,} are listed."
        findings.append(info("episode_total", declared.path, cause))
    return placement


def _add_counted_ranges(
    placement: Placement, episodes: Sequence[ListedEpisode], fps: float
) -> None:
    """An episode whose rows were not found still has its frames in the video, so it counts."""
    rows = {episode.index: episode.length or 0 for episode in episodes}
    for index, placed in placement.placed.items():
        if placed.rows:
            rows[index] = placed.rows[1] - placed.rows[0]
    by_video: dict[tuple[str, str], dict[int, VideoSpan]] = defaultdict(dict)
    for episode in episodes:
        for key, span in episode.videos.items():
            by_video[key, span.file][episode.index] = span
    for (key, _), spans in by_video.items():
        indices = [index for _, index in sorted((one.start, index) for index, one in spans.items())]
        counts = [rows[index] for index in indices]
        ranged = with_counted_ranges([spans[index] for index in indices], counts, fps)
        for index, span in zip(indices, ranged, strict=True):
            if index in placement.placed and key in placement.placed[index].videos:
                placement.placed[index].videos[key] = span


def require_sane_length(path: Path, rows: int) -> None:
    """Of one episode. A tiny file can hold millions of equal rows."""
    if rows > MAX_STEPS:
        cause = f"The episode has {rows:,} rows; the limit is {MAX_STEPS:,}."
        raise BadInput("parquet_too_large", path, cause, "Split it into shorter episodes.")


def still_listed(source: Input, gone: Sequence[str], *, changed: bool) -> list[str]:
    """Those of these absent files that the dataset's metadata consists of, or names.

    lerobot's tools change the metadata when they take an episode or a camera out.
    """
    dataset = source.path
    names = {os.path.relpath(path, dataset): path for path in gone}
    lists = [path for name, path in names.items() if _LISTS.fullmatch(name)]
    try:
        declared = read_info(dataset, [])
        episodes = read_episodes(dataset, declared, [])
    except BadInput:
        return lists
    listed = {span.file for episode in episodes for span in episode.videos.values()}
    listed |= {episode.data_file for episode in episodes}
    if not all(episode.names_its_files for episode in episodes):
        listed |= {name for name in names if not name.startswith("meta/")}  # it may mean any
    is_whole = changed and declared.total_episodes in (None, len(episodes))
    return [path for name, path in names.items() if name in listed] + ([] if is_whole else lists)


def _unlisted_videos(
    dataset: Path, episodes: Sequence[ListedEpisode], files: Mapping[str, RawFile]
) -> list[Finding]:
    listed = {span.file for episode in episodes for span in episode.videos.values()}
    strays = [name for name in files if name.startswith("videos/") and name not in listed]
    if not strays or any(episode.problem for episode in episodes):
        return []
    cause = f"No listed episode and camera has {counted(len(strays), 'video')}, the first here."
    return [info("video_unlisted", dataset / strays[0], cause, "Such videos are not used.")]


def _is_data(name: str) -> bool:
    return name.startswith("data/") and name.endswith(".parquet")


def _recorded_cameras(
    declared: DatasetInfo,
    episodes: Sequence[ListedEpisode],
    files: Mapping[str, RawFile],
    findings: list[Finding],
) -> list[str]:
    """A camera that was declared and never recorded does not spoil the others."""
    present = {
        key for episode in episodes for key, span in episode.videos.items() if span.file in files
    }
    if not present and not declared.images:
        return list(declared.videos)
    for key in declared.videos:
        if key not in present:
            cause = f"It declares {key}, but no episode has a video of it. It is left out."
            remedy = "Copy its videos, or take it out of `features`."
            findings.append(warning("camera_without_files", declared.path, cause, remedy))
    return [key for key in declared.videos if key in present]


def _unavailable(path: Path) -> FindingError:
    try:
        check_file(path)
    except FindingError as reason:
        return reason
    cause = "It is hidden, or not named as a Parquet file or a video is."
    return BadInput("file_not_listed", path, cause, "Lay the dataset out as LeRobot does.")


def _unlisted(path: Path, amount: str) -> Finding:
    cause = f"The list of episodes lacks {amount}, the first here. What it lacks is not used."
    return warning("data_unlisted", path, cause, "Add the missing entries, or remove the data.")


class _RowSearch:
    """Finds v3.0's episodes by the `episode_index` of the rows, as their metadata may be wrong."""

    def __init__(self, dataset: Path, data_files: Sequence[str]) -> None:
        self._dataset = dataset
        self._runs: dict[int, list[_Run]] = defaultdict(list)
        self._unreadable: dict[str, Finding] = {}
        self._rows_before: dict[str, int] = {}
        self._run_of_episode: dict[int, _Run] = {}
        total = 0
        for name in data_files:
            path = dataset / name
            try:
                indices = integers(read_rows(path, ["episode_index"]), "episode_index", path)
            except BadInput as bad:
                self._unreadable[name] = bad.finding
                continue
            self._rows_before[name], total = total, total + len(indices)
            starts = np.flatnonzero(np.diff(indices, prepend=indices[:1] - 1)).tolist()
            for start, stop in pairwise([*starts, len(indices)]):
                self._runs[int(indices[start])].append(_Run(name, start, stop))

    def find(self, episode: ListedEpisode, notes: dict[int, Finding]) -> _Run:
        listed_file, all_runs = episode.data_file, self._runs.get(episode.index, [])
        path = self._dataset / (listed_file or "data")
        if listed_file in self._unreadable:
            raise BadInput.of(self._unreadable[listed_file])
        runs = [run for run in all_runs if run.file == listed_file] or all_runs
        if not runs and not listed_file and self._unreadable:
            raise BadInput.of(next(iter(self._unreadable.values())))
        if not runs and listed_file and listed_file not in self._rows_before:
            raise _unavailable(path)
        if not runs:
            cause = "No row here or in another data file belongs to it."
            raise BadInput("rows_absent", path, cause, "Copy the dataset again.")
        if len(runs) > 1:
            cause = f"Its rows lie in {len(runs):,} separate places."
            remedy = "Give each episode its own episode_index, and keep its rows together."
            raise BadInput("rows_scattered", self._dataset / runs[0].file, cause, remedy)
        require_sane_length(self._dataset / runs[0].file, runs[0].stop - runs[0].start)
        if listed_file and runs[0].file != listed_file:
            cause = f"It is listed in {listed_file}, but is read from {runs[0].file}, where it is."
            notes[episode.index] = warning("wrong_data_file", episode.listed_in, cause, _MEND_LIST)
        self._run_of_episode[episode.index] = runs[0]
        return runs[0]

    def oddities(self, episodes: Sequence[ListedEpisode]) -> list[Finding]:
        """Once all have been looked for."""
        listed_files = {episode.data_file for episode in episodes}
        findings = [bad for name, bad in self._unreadable.items() if name not in listed_files]
        refused = {episode.index for episode in episodes} - self._run_of_episode.keys()
        strays = [
            run
            for index, runs in self._runs.items()
            for run in runs
            if index not in refused and run != self._run_of_episode.get(index)
        ]
        if strays:
            rows = counted(sum(run.stop - run.start for run in strays), "row")
            findings.append(_unlisted(self._dataset / strays[0].file, rows))
        for episode in () if refused else episodes:
            run = self._run_of_episode[episode.index]
            actual = tuple(self._rows_before[run.file] + row for row in (run.start, run.stop))
            if episode.global_rows and episode.global_rows != actual:
                cause = (
                    f"Episode {episode.index} is rows {actual[0]:,} to {actual[1]:,} of the "
                    f"dataset, not {episode.global_rows[0]} to {episode.global_rows[1]}; later "
                    "ones may be off too. Rows are found by their episode_index."
                )
                return [*findings, warning("row_indices", episode.listed_in, cause, _MEND_LIST)]
        return findings
