"""A set's steps, as the job of an export reads them in a worker.

`Signals` and `Pictures` are small and can be pickled, so a job holds them. Their `content` goes
into the key of the job's unit. It is the same wherever the raw files lie and whatever the episode
is called. Reading fails if a raw file is no longer as it was checked.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.core.findings import Finding
from robo_assets.episode.record import ACTION, TIMESTAMP
from robo_assets.episode.stream import Stamped, Stream
from robo_assets.formats.lerobot.keys import LANGUAGE, NO_LANGUAGE
from robo_assets.readers import reader_class
from robo_assets.readers.base import Picture
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.sets.index import Member, SetIndex, feature_key
from robo_assets.sets.reading import (
    Files,
    camera_content,
    content_key,
    member_signals,
    signals_only,
    verifying_unchanged,
)
from robo_assets.sets.reward_values import TRUNCATED, truncated_column
from robo_assets.sets.subtasks import subtask_rows
from robo_assets.sets.transforms.subtraction import row_by_row

if TYPE_CHECKING:
    from av.video.frame import VideoFrame

Columns = dict[str, NDArray[Any]]  # by a sample's keys, such as "action"; each (steps, D)


class EpisodeRows(NamedTuple):
    columns: Columns
    seconds: NDArray[Any]  # (steps,), by the recording's clock, or evenly spaced if it has none


@dataclass(frozen=True)
class Signals:
    """The state, the action and the further columns of some of a set's episodes."""

    members: Sequence[Member]
    dtypes: Mapping[str, str]  # by signal
    fps: float
    files: Files

    @classmethod
    def of(cls, index: SetIndex, members: Sequence[Member]) -> Self:
        dtypes = {name: feature.dtype for name, feature in index.features.items()}
        bare = [
            replace(signals_only(member, (*dtypes, TIMESTAMP)), subtasks=member.subtasks)
            for member in members
        ]
        files = {path: index.files[path] for member in bare for path in member.episode.paths}
        return cls(bare, dtypes, index.fps, files)

    @property
    def content(self) -> tuple[object, ...]:
        return content_key(self.members, self.files), self.dtypes, self.fps

    def read(self) -> Iterator[EpisodeRows]:
        """Each episode's rows, in the types and units of the set."""
        signals = member_signals(self.members, self.files)
        for member, rows in zip(self.members, signals, strict=True):
            values = row_by_row(member.episode, rows) | subtask_rows(member, rows)
            values.setdefault(TRUNCATED, truncated_column(member))
            for name in LANGUAGE:
                values.setdefault(name, np.full((member.num_steps, 1), NO_LANGUAGE, object))
            columns = {
                feature_key(name): values[name] if dtype == "string" else values[name].astype(dtype)
                for name, dtype in self.dtypes.items()
            }
            yield EpisodeRows(columns, self._seconds(member, values))

    def _seconds(self, member: Member, values: Mapping[str, NDArray[Any]]) -> NDArray[Any]:
        action = member.episode.signals[ACTION]
        if isinstance(action.clock, Stamped):
            return np.asarray(action.clock.seconds)[member.positions(action)]
        if TIMESTAMP in values:
            return values[TIMESTAMP].ravel()
        return np.arange(member.num_steps) / self.fps


@dataclass(frozen=True)
class Pictures:
    """What one camera shows at each step of one of a set's episodes."""

    camera: Stream
    steps: Sequence[int]
    files: Files  # the camera's

    @classmethod
    def of(cls, index: SetIndex, member: Member, camera: Stream) -> Self:
        return cls(camera, member.source_steps, {path: index.files[path] for path in camera.paths})

    @property
    def file_bytes(self) -> int:
        return self.files[self.camera.path][0]

    @property
    def file_hash(self) -> str:
        return self.files[self.camera.path][1]

    @property
    def positions(self) -> list[int]:
        """Of each step, in the camera's file."""
        return [self.camera.position(step) for step in self.steps]

    @property
    def content(self) -> tuple[object, ...]:
        """It says which frames these are. Add the size at which you read them."""
        content, origin = camera_content(self.camera, self.file_hash)
        return content, [position - origin for position in self.positions]

    def verifying(self) -> AbstractContextManager[None]:
        """For a job that opens the raw file itself, as to copy a video."""
        return verifying_unchanged(self.camera.paths, self.files)

    @contextmanager
    def read(
        self, size: tuple[int, int], findings: list[Finding]
    ) -> Iterator[Iterator[NDArray[Any]]]:
        """Each step's RGB picture, (height, width, 3). What is odd in them joins `findings`.

        Of a camera with `depth`, it gives (height, width) in that type and unit.
        """
        with self.verifying(), closing(EpisodeReader()) as reader:
            if self.camera.depth:
                from robo_assets.sets.letterbox import letterboxed_depth

                depths = (reader.of(self.camera).depth(self.camera, at) for at in self.positions)
                yield (letterboxed_depth(depth, size) for depth in depths)
            else:
                yield (_fitted(picture, size) for picture in self._decoded(reader, findings))

    @contextmanager
    def read_to_encode(
        self, size: tuple[int, int], findings: list[Finding]
    ) -> "Iterator[Iterator[NDArray[Any] | VideoFrame]]":
        """As `read`. But a JPEG stays in its own colours, which saves a fifth of the time."""
        camera = self.camera
        if (
            camera.depth
            or camera.size != size
            or not reader_class(camera.data.reader).has_jpeg_frames
        ):
            with self.read(size, findings) as pictures:
                yield pictures
            return
        with self.verifying(), closing(EpisodeReader()) as reader:
            yield (reader.of(camera).frame(camera, position) for position in self.positions)

    def stored_jpegs(self, size: tuple[int, int]) -> list[bytes] | None:
        """Each step's picture as it is stored, if all of them are JPEG files of this size."""
        camera, files = self.camera, []
        if camera.depth or camera.size != size:
            return None
        with self.verifying(), closing(EpisodeReader()) as reader:
            for position in self.positions:
                if (file := reader.of(camera).colour_jpeg(camera, position)) is None:
                    return None
                files.append(file)
        return files

    def _decoded(self, reader: EpisodeReader, findings: list[Finding]) -> Iterator[Picture]:
        """One pass from the start is quickest, but for an episode deep in a packed video."""
        camera, positions = self.camera, self.positions
        if camera.own_frames or positions != sorted(positions):
            yield from (reader.picture(camera, position) for position in positions)
            return
        distinct = reader.pictures(camera, positions, findings)
        for (_, picture), (_, repeats) in zip(distinct, groupby(positions), strict=True):
            yield from (picture for _ in repeats)


def _fitted(picture: Picture, size: tuple[int, int]) -> Picture:
    """Between centred black bars, as the loader fits it."""
    if picture.shape[:2] == size:
        return picture
    import cv2

    from robo_assets.sets.letterbox import placement

    top, left, rows, columns = placement(picture.shape[:2], size)
    shrinks = picture.shape[0] > size[0] or picture.shape[1] > size[1]
    fitted = np.zeros((*size, 3), np.uint8)
    fitted[top : top + rows, left : left + columns] = cv2.resize(
        np.ascontiguousarray(picture),
        (columns, rows),
        interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR,
    )
    return fitted
