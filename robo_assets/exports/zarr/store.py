"""The last step of a Zarr export: puts each episode in its place, and names every file."""

import dataclasses
import json
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import msgspec
import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.core.manifest import Frames, Origin
from robo_assets.core.plan import Output
from robo_assets.episode.record import ACTION
from robo_assets.exports.lineage import camera_frames, signal_frames
from robo_assets.exports.named_arrays import (
    SOURCE_STEP,
    ArrayNames,
    card_text,
    description_of,
    exported_features,
)
from robo_assets.exports.request import ExportRequest
from robo_assets.exports.steps import Columns
from robo_assets.exports.zarr.chunks import ChunkedArray
from robo_assets.formats.export_description import DESCRIPTION_KEY, DescribedEpisode, actions_hash
from robo_assets.formats.zarr.files import EPISODE_ENDS
from robo_assets.sets.index import Member, feature_key

_GROUP = {"zarr_format": 2}
_LAYOUT = (
    f"The arrays lie in `data`, and `{EPISODE_ENDS}` says where each episode ends. The attribute "
    f"`{DESCRIPTION_KEY}` has the rate, the names of the joints, and each episode's task, fields "
    f"and raw episode. `{SOURCE_STEP}` has each row's step there. Pictures keep every pixel."
)


class Store:
    """One split's. Its episodes are added in order, and only a chunk of each signal is held."""

    def __init__(
        self,
        request: ExportRequest,
        split: str,
        names: ArrayNames,
        cameras: Mapping[str, ChunkedArray],
        scratch: Path,
    ) -> None:
        self._request, self._split, self._scratch = request, split, scratch
        self._names, self._cameras, self._members = names, cameras, request.shares[split]
        self._ends = np.cumsum([member.num_steps for member in self._members]).tolist()
        rows = self._ends[-1]
        self._signals = {
            names.signals[name]: ChunkedArray.of_signal(feature.dtype, feature.shape, rows)
            for name, feature in exported_features(request.index).items()
        }
        self._signals[SOURCE_STEP] = ChunkedArray.of_signal("int64", (), rows)
        self._pending: dict[str, list[NDArray[Any]]] = {name: [] for name in self._signals}
        self._rows_written = dict.fromkeys(self._signals, 0)
        self._frames: dict[str, list[Frames]] = {}  # by array
        self._outputs: list[Output] = []
        self._episodes: list[DescribedEpisode] = []
        self._rows = 0

    def add(self, member: Member, signals: Columns, chunks: Sequence[Mapping[str, Path]]) -> None:
        """`chunks` are those of each of its cameras, by step."""
        start, index = self._rows, self._request.index
        self._rows += member.num_steps
        self._episodes.append(_described(member, signals[ACTION]))
        arrays = {feature_key(name): array for name, array in self._names.signals.items()}
        for frames in signal_frames(index, member, start):
            self._frames.setdefault(arrays[frames.stream], []).append(frames)
        rows = {self._names.signals[name]: values for name, values in signals.items()}
        for array, values in (rows | {SOURCE_STEP: np.asarray(member.source_steps)}).items():
            self._pending[array].append(values)
            self._write_full_chunks(array)
        for camera, files in zip(member.episode.cameras, chunks, strict=True):
            array, origins = (
                self._names.cameras[camera.name],
                [Origin(member.episode.id, camera.path)],
            )
            self._frames.setdefault(array, []).extend(camera_frames(member, camera, start))
            for step in range(member.num_steps):
                name = f"data/{array}/{self._cameras[camera.name].chunk_name(start + step)}"
                self._outputs.append(
                    self._request.output(self._split, name, files[str(step)], origins=origins)
                )

    def finish(self, content_hash: str, clock_distance: float) -> list[Output]:
        index, members = self._request.index, self._members
        cameras = {self._names.cameras[name]: array for name, array in self._cameras.items()}
        for name, array in (self._signals | cameras).items():
            # An array's metadata stands for its chunks, so a frame is traced by its row.
            metadata = _as_json(array.metadata(self._rows))
            self._publish(f"data/{name}/.zarray", metadata, self._frames.get(name, ()))
        ends = ChunkedArray("int64", (), len(members))
        self._publish(f"{EPISODE_ENDS}/0", ends.encode(np.array(self._ends)))
        self._publish(f"{EPISODE_ENDS}/.zarray", _as_json(ends.metadata(len(members))))
        description = description_of(index, self._names, [SOURCE_STEP])
        card = card_text(
            index,
            members,
            kind="A Zarr replay buffer",
            description=description,
            layout=[_LAYOUT],
            changes=[],
            clock_distance=clock_distance,
        )
        self._publish("README.md", card.encode())
        split = None if self._split == "train" else self._split
        description = replace(
            description, split=split, content_hash=content_hash, episodes=self._episodes
        )
        self._publish(".zattrs", _as_json({DESCRIPTION_KEY: description}))
        for group in ("data/", "meta/", ""):
            self._publish(f"{group}.zgroup", _as_json(_GROUP))
        self._outputs[-1] = dataclasses.replace(self._outputs[-1], entry=True)  # zarr needs it
        return self._outputs

    def _write_full_chunks(self, name: str) -> None:
        """After the last episode, it writes the rest too."""
        array, is_last = self._signals[name], self._rows == self._ends[-1]
        least = 1 if is_last else array.rows_per_chunk
        if self._rows - self._rows_written[name] < least:
            return
        rows = np.concatenate(self._pending[name])
        while len(rows) >= least:
            start, chunk = self._rows_written[name], rows[: array.rows_per_chunk]
            stop, rows = start + len(chunk), rows[len(chunk) :]
            held = self._members[
                bisect_left(self._ends, start + 1) : bisect_left(self._ends, stop) + 1
            ]
            origins = [Origin(one.episode.id, one.episode.streams[0].path) for one in held]
            file = f"data/{name}/{array.chunk_name(start // array.rows_per_chunk)}"
            self._publish(file, array.encode(chunk), origins=origins)
            self._rows_written[name] = stop
        self._pending[name] = [rows]

    def _publish(
        self,
        name: str,
        content: bytes,
        frames: Sequence[Frames] = (),
        origins: Sequence[Origin] = (),
    ) -> None:
        (path := self._scratch / uuid4().hex).write_bytes(content)
        self._outputs.append(self._request.output(self._split, name, path, frames, origins))


def _described(member: Member, actions: NDArray[Any]) -> DescribedEpisode:
    episode, tasks = member.episode, list(map(member.task_at, member.source_steps))
    changes = [(row, task) for row, task in enumerate(tasks) if row and task != tasks[row - 1]]
    return DescribedEpisode(
        episode.id, actions_hash(actions), tasks[0], changes, episode.metadata, episode.license
    )


def _as_json(value: object) -> bytes:
    """In ASCII, as zarr 2 reads it."""
    return (json.dumps(msgspec.to_builtins(value), indent=2) + "\n").encode()
