"""The last step of an export: numbers its episodes and rows, and names every file."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pyarrow as pa

from robo_assets.core.manifest import Frames
from robo_assets.core.plan import Output
from robo_assets.exports.lerobot import card, metadata
from robo_assets.exports.lerobot.depth import StoredImages
from robo_assets.exports.lerobot.metadata import LAYOUTS, ListedEpisode, exported_shape
from robo_assets.exports.lerobot.packing import StoredVideo, packed
from robo_assets.exports.lerobot.rows import as_table, with_images, write_tables
from robo_assets.exports.lerobot.statistics import (
    ColumnTallies,
    Stats,
    episode_statistics,
    in_shapes,
    picture_statistics,
    without_padding,
)
from robo_assets.exports.lerobot.text_lists import TASKS, Numbers, numbered, text_numbers
from robo_assets.exports.lineage import camera_frames, signal_frames
from robo_assets.exports.request import ExportRequest
from robo_assets.exports.steps import Columns
from robo_assets.formats.lerobot.keys import LANGUAGE, SOURCE_EPISODE, SOURCE_STEP
from robo_assets.formats.lerobot.language import language_array
from robo_assets.sets.index import Member, camera_key

_CAMERAS_AT_ONCE = 4


@dataclass(frozen=True)
class ExportedEpisode:
    member: Member
    videos: Sequence[StoredVideo]  # in the order of the set's cameras
    images: Mapping[str, StoredImages]  # by camera, for those that are no videos
    clock_distance: float  # the most seconds between a row's recorded time and its even one
    video_files: Sequence[int] = ()  # their numbers in the dataset, once they are placed


def place_videos(
    episodes: Sequence[ExportedEpisode], version: str, fps: float, scratch: Path
) -> list[ExportedEpisode]:
    """With each video in the file that its dataset will publish."""
    placed: list[list[tuple[StoredVideo, int]]] = [[] for _ in episodes]

    def in_files(videos: Sequence[StoredVideo]) -> list[tuple[StoredVideo, int]]:
        is_packed = LAYOUTS[version].packs_videos
        files = packed(videos, fps, scratch) if is_packed else [[video] for video in videos]
        return [(video, number) for number, file in enumerate(files) for video in file]

    # The workers have finished by now, so each camera can have a core.
    with ThreadPoolExecutor(_CAMERAS_AT_ONCE) as pool:
        for split in {episode.member.split for episode in episodes}:
            numbers = [at for at, episode in enumerate(episodes) if episode.member.split == split]
            cameras = zip(*(episodes[at].videos for at in numbers), strict=True)
            for camera in pool.map(in_files, cameras):
                for at, pair in zip(numbers, camera, strict=True):
                    placed[at].append(pair)
    return [
        replace(episode, videos=[video for video, _ in own], video_files=[file for _, file in own])
        for episode, own in zip(episodes, placed, strict=True)
    ]


def write_datasets(
    request: ExportRequest,
    set_stats: Stats,
    version: str,
    episodes: Sequence[ExportedEpisode],
    values: Iterable[Columns],
    scratch: Path,
) -> tuple[list[Output], dict[str, Member]]:
    """One dataset for each split.

    Also gives the columns that are not finite, each with the first episode in which it is not.
    """
    numbers = text_numbers(request.index)
    datasets = {
        split: _Dataset(request, split, version, numbers, set_stats, scratch)
        for split in request.shares
    }
    tallies = ColumnTallies(set_stats, scratch)
    not_finite: dict[str, Member] = {}
    for episode, signals in zip(episodes, values, strict=True):
        columns = datasets[episode.member.split].add(episode, signals)
        for name, own in signals.items():
            if own.dtype.kind == "f" and not np.isfinite(own).all():
                not_finite.setdefault(name, episode.member)
        if episode.member.split == "train":
            tallies.add({name: columns[name] for name in columns if name not in not_finite})
    stats = in_shapes(tallies.statistics(), request.index.features)
    for own_stats in (stats, *(entry.stats for one in datasets.values() for entry in one.listed)):
        for name in not_finite:
            own_stats.pop(name, None)
    for key in map(camera_key, request.index.cameras):
        stats[key] = picture_statistics([entry.cameras[key] for entry in datasets["train"].listed])
    outputs = [output for dataset in datasets.values() for output in dataset.finish(stats)]
    return outputs, not_finite


@dataclass
class _Dataset:
    request: ExportRequest
    split: str
    version: str
    numbers: Numbers
    set_stats: Stats
    scratch: Path
    listed: list[ListedEpisode] = field(default_factory=list)
    _outputs: list[Output] = field(default_factory=list)
    _footage: dict[tuple[str, Path], list[Frames]] = field(
        default_factory=lambda: defaultdict(list)
    )
    # Of the data file that is being filled:
    _tables: list[pa.Table] = field(default_factory=list)
    _frames: list[Frames] = field(default_factory=list)
    _rows: int = 0
    _bytes: int = 0
    _file_number: int = 0

    def __post_init__(self) -> None:
        self.index = self.request.index

    def add(self, episode: ExportedEpisode, signals: Columns) -> Columns:
        """Gives all of its columns."""
        member, number, layout = episode.member, len(self.listed), LAYOUTS[self.version]
        first_row = self.listed[-1].first_row + self.listed[-1].member.num_steps if number else 0
        steps = np.arange(member.num_steps)
        tasks = [member.task_at(step) for step in member.source_steps]
        counters: dict[str, Any] = {
            "timestamp": (steps / self.index.fps).astype(np.float32),
            "frame_index": steps,
            "episode_index": np.full_like(steps, number),
            "index": first_row + steps,
            "task_index": np.array([self.numbers[TASKS][task] for task in tasks]),
            SOURCE_EPISODE: np.full(len(steps), member.episode.id, object),
            SOURCE_STEP: np.asarray(member.source_steps),
        }
        columns = numbered(signals, self.index, self.numbers)
        columns |= {name: values[:, None] for name, values in counters.items()}
        filmed = [camera for camera in member.episode.cameras if camera.name not in episode.images]
        keys = [camera_key(camera.name) for camera in filmed]
        videos = {key: one.video for key, one in zip(keys, episode.videos, strict=True)}
        images = {camera_key(camera): stored.images for camera, stored in episode.images.items()}
        files = dict(zip(keys, episode.video_files, strict=True))
        annotations = [name for name, one in self.index.features.items() if one.text_list == TASKS]
        tasks += (text for name in annotations for text in signals[name].flat if text is not None)
        stats = episode_statistics(columns, videos | images)
        stats = without_padding(stats, member.episode, self.set_stats)
        self.listed.append(
            ListedEpisode(
                member=member,
                tasks=list(dict.fromkeys(tasks)),
                first_row=first_row,
                data_file=self._file_number,
                videos=videos,
                video_files=files,
                images=images,
                stats=in_shapes(stats, self.index.features),
                clock_distance=episode.clock_distance,
            )
        )

        for camera, key, stored in zip(filmed, keys, episode.videos, strict=True):
            name = layout.file(layout.video_path, files[key], key)
            shown = camera_frames(member, camera, stored.video.first_shown)
            self._footage[name, stored.path] += shown
        self._frames += signal_frames(self.index, member, self._rows)
        in_rows = (camera for camera in member.episode.cameras if camera not in filmed)
        for camera in in_rows:
            self._frames += camera_frames(member, camera, self._rows)
        self._tables.append(self._table(episode, columns))
        self._rows, self._bytes = self._rows + len(steps), self._bytes + self._tables[-1].nbytes
        if self._bytes >= layout.data_file_bytes:
            self._close_data_file()
        return columns

    def _table(self, episode: ExportedEpisode, columns: Columns) -> pa.Table:
        shapes = {name: exported_shape(one) for name, one in self.index.features.items()}
        table = as_table(columns, {name: own for name, own in shapes.items() if len(own) > 1})
        # v2.1 has no type for language, so there it stays JSON.
        for name in columns.keys() & LANGUAGE if self.version == "v3.0" else ():
            place = table.column_names.index(name)
            table = table.set_column(place, name, language_array(name, columns[name]))
        images = {camera_key(camera): stored.column() for camera, stored in episode.images.items()}
        return with_images(table, images)

    def _close_data_file(self) -> None:
        if self._tables:
            layout, path = LAYOUTS[self.version], self.scratch / uuid4().hex
            write_tables(path, self._tables)
            self._publish(layout.file(layout.data_path, self._file_number), path, self._frames)
            self._tables, self._frames, self._rows, self._bytes = [], [], 0, 0
            self._file_number += 1

    def _publish(self, name: str, path: Path, frames: Sequence[Frames] = ()) -> None:
        self._outputs.append(self.request.output(self.split, name, path, frames))

    def finish(self, stats: Stats) -> list[Output]:
        for (name, path), frames in self._footage.items():
            self._publish(name, path, frames)
        self._close_data_file()
        held_out = self.split == "validation"
        files = metadata.files(
            self.index, self.version, self.listed, self.numbers, stats, held_out=held_out
        )
        files["README.md"] = card.text(self.index, self.version, self.listed, held_out).encode()
        for name, content in files.items():
            (path := self.scratch / uuid4().hex).write_bytes(content)
            self._publish(name, path)
        return self._outputs
