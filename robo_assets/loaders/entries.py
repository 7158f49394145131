"""A set's episodes as the loader reads them, from either kind of index."""

import os
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Locator, Regular, Stream, camera_stream
from robo_assets.labs.so100.index_format import CAMERAS, Index, IndexedEpisode, indexed_camera
from robo_assets.loaders.packed import Packed
from robo_assets.loaders.raw_files import RawFiles
from robo_assets.readers.video_file import VideoFile
from robo_assets.sets.index import Member, SetIndex
from robo_assets.sources.lerobot.streams import lerobot_signals

_EPISODES_PER_CHUNK = 1000  # LeRobot's default


class Entry(Struct, frozen=True, array_like=True):
    """A *frame* counts the set's steps of an episode, and a *step* those of `episode`."""

    episode: Episode  # its paths start at the data root
    position: int  # in the set
    num_frames: int
    steps: list[int] | int  # at each frame, or the first of consecutive ones
    tasks: list[tuple[int, str, int]]  # from this frame on: the task, and its number
    own_index: int | None = None  # within its dataset, where the index tells
    steps_before: int = 0  # of the raw episode, where `episode` starts within it
    span: tuple[int, int] | None = None  # this and the next are as a Member's
    truncated: bool = False
    is_matched: bool = True  # else its videos' frames are found by the rows' timestamps

    @property
    def member(self) -> Member:
        steps, first = (None, self.steps) if isinstance(self.steps, int) else (self.steps, 0)
        return Member(
            self.episode,
            "",
            self.num_frames,
            steps=steps,
            first_step=first,
            span=self.span,
            truncated=self.truncated,
        )

    def step(self, frame: int) -> int:
        return self.steps + frame if isinstance(self.steps, int) else self.steps[frame]

    def raw_step(self, frame: int) -> int:
        return self.steps_before + self.step(frame)

    def task_at(self, frame: int) -> tuple[str, int]:
        """The task that holds at a frame, and its number in the set."""
        started = [(task, number) for first, task, number in self.tasks if first <= frame]
        return started[-1]


def set_entries(index: SetIndex, positions: Sequence[int]) -> Packed[Entry]:
    task_numbers = {task: number for number, task in enumerate(index.tasks)}

    def entry(position: int) -> Entry:
        member = index.episodes[position]
        steps = member.source_steps if member.episode.task_changes else [0]
        runs = groupby(enumerate(steps), lambda pair: member.task_at(pair[1]))
        tasks = [(next(run)[0], task, task_numbers[task]) for task, run in runs]
        signals = member.episode.signals
        # Samples are timed by the set's rate, and a time for each step would swell the entry.
        episode = member.episode.with_signals(
            replace(signals[name], clock=None) for name in signals if name in index.features
        )
        kept = member.steps or member.source_steps[0]
        return Entry(
            episode,
            position,
            member.num_steps,
            kept,
            tasks,
            span=member.span,
            truncated=member.truncated,
        )

    return Packed(map(entry, positions), Entry)


class So100Entries:
    """Makes each entry when it is asked for, as the index's own records are far smaller."""

    def __init__(self, index: Index, files: RawFiles, positions: Sequence[int]) -> None:
        self._episodes = Packed((index.episodes[place] for place in positions), IndexedEpisode)
        self._positions = np.array(positions, np.int32)
        self._files = files.listed
        self._datasets = index.datasets
        self._tasks = index.tasks
        self._period_seconds = 1 / index.fps
        self._root = files.root

    def __len__(self) -> int:
        return len(self._episodes)

    def __getitem__(self, number: int) -> Entry:
        listed = self._episodes[number]
        dataset = self._datasets.get(listed.dataset)
        if listed.data_file is None:
            table = self._by_convention(listed, "data", ".parquet")
        else:
            table = self._files[listed.data_file].path
        signals = lerobot_signals(table, listed.first_row, dataset.columns if dataset else None)
        cameras = [self._camera(listed, camera) for camera in range(len(CAMERAS))]
        episode = Episode(
            id=f"{dataset.id if dataset else listed.dataset}#{listed.episode_index}",
            num_steps=listed.num_frames,
            streams=[*signals.values(), *cameras],
        )
        tasks = [(0, listed.task, listed.task_index)]
        tasks += [(frame, self._tasks[task], task) for frame, task in listed.task_changes]
        position = int(self._positions[number])
        return Entry(
            episode,
            position,
            listed.num_frames,
            0,
            tasks,
            listed.episode_index,
            listed.first_step,
            is_matched=bool(listed.footage),
        )

    def _camera(self, listed: IndexedEpisode, camera: int) -> Stream:
        if listed.footage:
            file = self._files[listed.footage[camera].file]
            return indexed_camera(listed, camera, file.path, file, self._datasets)
        path = self._by_convention(listed, "videos", ".mp4", CAMERAS[camera])
        data, clock = Locator.of(path, VideoFile()), Regular(0, self._period_seconds)
        return camera_stream(CAMERAS[camera], data, count=listed.num_frames, clock=clock)

    def _by_convention(self, listed: IndexedEpisode, top: str, suffix: str, key: str = "") -> str:
        """An index with only the script's keys names no files: they lie as in LeRobot v2."""
        name = f"episode_{listed.episode_index:06d}{suffix}"
        first, usual = (
            os.path.join(listed.dataset, top, f"chunk-{chunk:03d}", key, name)
            for chunk in (0, listed.episode_index // _EPISODES_PER_CHUNK)
        )
        return first if first == usual or os.path.exists(os.path.join(self._root, first)) else usual
