"""Turns an SO-100 index, ours or one made for the original script, into a set's contents."""

import os
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from robo_assets.core.manifest import Manifest
from robo_assets.core.names import counted, some
from robo_assets.core.recipe import Scope
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Stream
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.labs.so100.index_format import CAMERAS, Index, IndexedEpisode, LeftOutGroup
from robo_assets.labs.so100.settings import INDEX_ASSET, So100Settings
from robo_assets.records import manifests
from robo_assets.sets.contents import Entry, SetContents
from robo_assets.sets.index import INDEX_FILE, Feature, Member
from robo_assets.sets.indexed_files import IndexedFiles
from robo_assets.sets.packed import Packed, Records
from robo_assets.sources.lerobot.arms import JOINTS
from robo_assets.sources.lerobot.streams import lerobot_camera, lerobot_signals
from robo_assets.storage import exists

_EPISODES_PER_CHUNK = 1000  # LeRobot's default
_CAMERA_NAMES = [short_name(key) for key in CAMERAS]


def read_built(scope: Scope[So100Settings], built: Manifest) -> Index:
    """The index that a build published, with absolute paths."""
    index = manifests.read(scope.home.absolute(built.fingerprint.folder) / INDEX_FILE, Index)
    files = [replace(file, path=os.path.join(scope.raw, file.path)) for file in index.files]
    return replace(index, files=files)


def so100_contents(index: Index, data_root: str = "") -> SetContents:
    """`data_root` is needed only for the script's index, whose files must be looked for."""
    files = IndexedFiles(index.files)
    arm = Feature("float32", len(JOINTS), [f"{joint}.pos" for joint in JOINTS])
    return SetContents(
        asset=INDEX_ASSET if index.format_version else None,
        name=index.name,
        fps=index.fps,
        robot_type="so100",
        sizes=dict.fromkeys(_CAMERA_NAMES, (index.height, index.width)),
        features={STATE: arm, ACTION: arm},
        tasks=index.tasks,
        files=files,
        lengths=[episode.num_frames for episode in index.episodes],
        weights=[1.0] * len(index.episodes),
        splits=[episode.split for episode in index.episodes],
        entries=partial(_Entries, index, files, data_root),
        left_out=[_describe(group) for group in index.left_out or ()],
    )


def _describe(group: LeftOutGroup) -> str:
    episodes = f"{counted(group.episodes, 'episode')} of {some(group.datasets)}"
    return f"It leaves out {episodes}, as {group.reason}."


class _Entries(Records[Entry]):
    """Makes each entry when it is asked for, as the index's own records are far smaller."""

    def __init__(
        self, index: Index, files: IndexedFiles, data_root: str, positions: Sequence[int]
    ) -> None:
        self._episodes = Packed((index.episodes[place] for place in positions), IndexedEpisode)
        self._positions = np.array(positions, np.int32)
        self._files = files.listed
        self._datasets = index.datasets
        self._tasks = index.tasks
        self._period_seconds = 1 / index.fps
        self._root = data_root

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
        cameras = [self._camera(listed, place) for place in range(len(CAMERAS))]
        episode = Episode(
            id=f"{dataset.id if dataset else listed.dataset}#{listed.episode_index}",
            num_steps=listed.num_frames,
            streams=[*signals.values(), *cameras],
        )
        tasks = [(0, listed.task, listed.task_index)]
        tasks += [(frame, self._tasks[task], task) for frame, task in listed.task_changes]
        member = Member(episode, listed.dataset, listed.num_frames, listed.split)
        position = int(self._positions[number])
        return Entry(member, position, tasks, listed.first_step, is_matched=bool(listed.footage))

    def _camera(self, listed: IndexedEpisode, place: int) -> Stream:
        name, key, count = _CAMERA_NAMES[place], CAMERAS[place], listed.num_frames
        if not listed.footage:
            path = self._by_convention(listed, "videos", ".mp4", key)
            return lerobot_camera(name, path, None, count, 0, None, (0, self._period_seconds))
        footage = listed.footage[place]
        file = self._files[footage.file]
        is_in_table = footage.file == listed.data_file
        column = self._datasets[listed.dataset].cameras[key] if is_in_table else None
        return lerobot_camera(
            name, file.path, column, count, footage.first, footage.positions, file.clock
        )

    def _by_convention(self, listed: IndexedEpisode, top: str, suffix: str, key: str = "") -> str:
        """An index with only the script's keys names no files: they lie as in LeRobot v2."""
        name = f"episode_{listed.episode_index:06d}{suffix}"
        first, usual = (
            os.path.join(listed.dataset, top, f"chunk-{chunk:03d}", key, name)
            for chunk in (0, listed.episode_index // _EPISODES_PER_CHUNK)
        )
        return first if first == usual or exists(os.path.join(self._root, first)) else usual
