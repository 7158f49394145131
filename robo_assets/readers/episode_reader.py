"""The one reader of episodes, so that checks, the report and trainers all see the same picture."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import takewhile
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.core.findings import Finding
from robo_assets.episode.record import Episode, PictureFormat
from robo_assets.episode.stream import Stream
from robo_assets.readers import reader_class
from robo_assets.readers.base import MessageRun, Picture, Reader

if TYPE_CHECKING:
    from robo_assets.readers.video import VideoReader

T = TypeVar("T")
_PICTURED_EPISODES = 3


class EpisodeReader:
    """Hands each stream to its container's reader, which is made when it is first needed.

    Readers keep files open, so use one of these for each series of requests, in one thread of one
    process. `readers` are ready-made ones, by name.
    """

    def __init__(self, readers: Mapping[str, Reader] | None = None) -> None:
        self._readers = dict(readers or {})

    def of(self, stream: Stream) -> Reader:
        return self._named(stream.data.reader)

    @property
    def videos(self) -> "VideoReader":
        """For a source that matches the frames of videos to steps by their timestamps."""
        return cast("VideoReader", self._named("video"))

    def close(self) -> None:
        for reader in self._readers.values():
            reader.close()

    def signals(self, episode: Episode, *names: str) -> dict[str, NDArray[Any]]:
        """The named signals, or all: each (steps, D) in its `dtype`, and a clock (steps,)."""
        signals = episode.signals
        together: dict[tuple[str, str, int, int | None], list[Stream]] = defaultdict(list)
        for stream in (signals[name] for name in names or signals):
            together[stream.data.reader, stream.path, *_span(stream, episode)].append(stream)
        values = {}
        for (reader, _, start, stop), streams in together.items():
            read = self._named(reader).rows(list(map(_as_recorded, streams)), start, stop)
            for stream, rows in zip(streams, read, strict=True):
                if stream.positions is not None:
                    wanted = _up_to_the_end(
                        stream.positions[: episode.num_steps], start + len(rows)
                    )
                    rows = rows[[position - start for position in wanted]]
                values[stream.name] = _converted(stream, rows)
        return values

    def positions(self, camera: Stream) -> Sequence[int]:
        """The position that each step shows, or all that the file has if steps were not matched."""
        if camera.positions is not None:
            return camera.positions
        if camera.count is None:
            return range(camera.first, self.of(camera).num_frames(camera))
        return range(camera.first, camera.first + camera.count)

    def picture(self, camera: Stream, position: int) -> Picture:
        """One frame, in any order. `camera.position(step)` gives a step's position."""
        return self.of(camera).picture(camera, position)

    def pictures(
        self, camera: Stream, positions: Sequence[int], findings: list[Finding]
    ) -> Iterator[tuple[int, Picture]]:
        """Each distinct position, ascending, with its frame."""
        return self.of(camera).pictures(camera, positions, findings)

    def picture_format(self, camera: Stream) -> PictureFormat:
        return self.of(camera).picture_format(camera)

    def _named(self, name: str) -> Reader:
        if name not in self._readers:
            self._readers[name] = reader_class(name).among(self.of)
        return self._readers[name]


def files_of(stream: Stream, positions: Sequence[int]) -> list[str]:
    """Those that reading these positions opens."""
    return reader_class(stream.data.reader).files(stream, positions)


def places_of(stream: Stream, positions: Sequence[int]) -> list[tuple[str, int]]:
    """For each position the raw file, and the frame or row by which a user finds it there."""
    return reader_class(stream.data.reader).places(stream, positions)


def messages_of(stream: Stream, positions: Sequence[int]) -> list[MessageRun]:
    """Those that these positions take, if the stream lies in a bag."""
    return reader_class(stream.data.reader).messages(stream, positions)


def rows_of(signal: Stream, steps: Sequence[int]) -> list[int]:
    """The row of its file that each of these steps has."""
    return [row for _, row in places_of(signal, [signal.position(step) for step in steps])]


def first_pictures(episodes: Sequence[Episode]) -> list[Picture]:
    """The first step of each episode, from up to two cameras."""
    with closing(EpisodeReader()) as reader:
        cameras = (camera for episode in episodes for camera in episode.cameras[:2])
        return [reader.picture(camera, camera.position(0)) for camera in cameras]


def evenly_spread(episodes: Sequence[T]) -> Sequence[T]:
    """The few whose first pictures stand for all."""
    return episodes[:: max(1, len(episodes) // _PICTURED_EPISODES)][:_PICTURED_EPISODES]


def _span(signal: Stream, episode: Episode) -> tuple[int, int | None]:
    """From which position to which its rows must be read."""
    if signal.positions is not None:
        return min(signal.positions, default=0), max(signal.positions, default=-1) + 1
    return signal.first, None if episode.num_steps is None else signal.first + episode.num_steps


def _up_to_the_end(positions: Sequence[int], count: int) -> list[int]:
    """A file that ends early gives fewer steps, as it does for consecutive ones. Checks see it."""
    return list(takewhile(lambda position: position < count, positions))


def _as_recorded(signal: Stream) -> Stream:
    """A reader checks a file against the shape that it is given."""
    if signal.conversion and signal.conversion.recorded_dim:
        return replace(signal, shape=(signal.conversion.recorded_dim,))
    return signal


def _converted(signal: Stream, values: NDArray[Any]) -> NDArray[Any]:
    """The one place that converts, so that statistics, exports and the loader agree."""
    if not (conversion := signal.conversion):
        return values
    if conversion.order:
        values = values[:, list(conversion.order)]
    with np.errstate(over="ignore"):  # what does not fit becomes infinite, which sets look for
        if conversion.scale:
            values = values * np.array(conversion.scale) + np.array(conversion.offset)
        if conversion.padded_to:
            values = np.pad(values, ((0, 0), (0, conversion.padded_to - values.shape[1])))
        return np.ascontiguousarray(values, signal.dtype)
