"""One stream of an episode, read when it is indexed."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import DTypeLike, NDArray

from robo_assets.core.errors import BadInput
from robo_assets.episode.stream import Stream
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.sets.index import Member
from robo_assets.sets.reward_values import at_steps, combination, steps_to_read
from robo_assets.storage import file_status
from robo_assets.storage.files import reading


class OpenFiles:
    """The reader that one collection's episodes share. A copy or a fork opens its own files."""

    def __init__(self) -> None:
        self._reader, self._turn, self._process = EpisodeReader(), threading.Lock(), os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        return OpenFiles, ()

    @contextmanager
    def reader(self) -> Iterator[EpisodeReader]:
        if self._process != os.getpid():
            self._reader, self._turn, self._process = EpisodeReader(), threading.Lock(), os.getpid()
        with self._turn:
            yield self._reader

    def close(self) -> None:
        with self.reader() as reader:
            reader.close()
            self._reader = EpisodeReader()


class Samples:
    """One stream of an episode, with a sample for each step. Index it as a numpy array.

    `samples[3]` is one step's, and `samples[:]`, `samples[10:20:2]` or `samples[[0, -1]]` a stack.
    A picture is (H, W, 3) of uint8 in RGB, a depth map (H, W), and a vector (D,).

    Attributes:
        key: Its key in the episode.
        kind: "vector", "tensor", "text", "language", "image" or "depth".
        names: Of a vector's dimensions, if they are known.
        control: Of an action: "absolute", "delta" or "unknown".
    """

    def __init__(self, key: str, stream: Stream, member: Member, files: OpenFiles) -> None:
        self.key, self.names, self.control = key, tuple(stream.names), stream.control
        self.kind = "text" if stream.text_list else stream.kind
        self.stream, self._member, self._files = stream, member, files
        self._stamps = _stamps(stream)
        self._rows: NDArray[Any] | None = None

    def __len__(self) -> int:
        return self._member.num_steps

    @property
    def shape(self) -> tuple[int, ...]:
        """With the steps as its first axis."""
        if not self.stream.is_camera:
            return self._all_rows().shape
        size = self.stream.size or self[0].shape[:2]
        return (len(self), *size) if self.stream.depth else (len(self), *size, 3)

    @property
    def dtype(self) -> np.dtype[Any]:
        """Texts are objects."""
        return np.dtype(self.stream.dtype) if self.stream.is_camera else self._all_rows().dtype

    def __getitem__(self, index: Any) -> Any:
        """Raises IndexError for a step that it lacks, and BadInput for a damaged sample."""
        steps, *within = index if isinstance(index, tuple) and index else (index,)
        if isinstance(steps, int | np.integer) and not -len(self) <= steps < len(self):
            raise IndexError(
                f"{self.key} of {self._member.episode.id} has no step {steps}. It has the steps "
                f"0 to {len(self) - 1}, or -{len(self)} to -1."
            )
        if not self.stream.is_camera:
            chosen = self._all_rows()[index]
            return chosen.copy() if isinstance(chosen, np.ndarray) else chosen
        if steps is Ellipsis or steps is None or not all(map(_is_plain, within)):
            return self[:][index]  # numpy alone knows what such an index does to the first axis
        wanted = np.arange(len(self))[steps]
        pictures = self._pictures(np.ravel(wanted).tolist())
        pictures = pictures.reshape(*np.shape(wanted), *pictures.shape[1:])
        return pictures[(*[slice(None)] * np.ndim(wanted), *within)]

    def __iter__(self) -> Iterator[Any]:
        return (self[step] for step in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"<Samples {self.key}: {self.kind}, {self.shape}, {self.dtype}>"

    def _all_rows(self) -> NDArray[Any]:
        if self._rows is None:
            stream, member = self.stream, self._member
            is_joined = member.joins_steps and combination(stream.name) is not None
            episode = replace(
                member.episode, num_steps=steps_to_read(member) if is_joined else len(self)
            )
            with self._reading() as reader:
                rows = reader.signals(episode, stream.name)[stream.name]
            if len(rows) < len(self):
                cause = f"{self.key} has {len(rows):,} of the episode's {len(self):,} steps."
                raise BadInput("signal_missing", stream.path, cause, "Copy the file again.")
            if is_joined:
                rows = at_steps(member, {stream.name: rows})[stream.name]
            if stream.text_list:
                rows = np.frompyfunc(stream.texts.get, 1, 1)(rows.astype(str))
            is_tensor = stream.shape and len(stream.shape) > 1
            self._rows = rows.reshape(len(rows), *stream.shape or ()) if is_tensor else rows
        return self._rows

    def _pictures(self, steps: Sequence[int]) -> NDArray[Any]:
        if not steps:
            return np.empty((0, *self.shape[1:]), self.dtype)
        stream, pictures = self.stream, None
        with self._reading() as reader:
            own = reader.of(stream)
            for place in np.argsort(steps):  # a decoder is quickest forwards
                position = stream.position(steps[place])
                picture = (own.depth if stream.depth else own.picture)(stream, position)
                if pictures is None:
                    pictures = np.empty((len(steps), *picture.shape), picture.dtype)
                pictures[place] = picture
        assert pictures is not None
        return pictures

    @contextmanager
    def _reading(self) -> Iterator[EpisodeReader]:
        # After an export to the same folder, the same positions would be other episodes' samples.
        if _stamps(self.stream) != self._stamps:
            cause = "It has changed since this episode was read."
            raise BadInput("input_changed", self.stream.path, cause, "Call `read` again.")
        with self._files.reader() as reader, reading(self.stream.path):
            yield reader


def _is_plain(index: object) -> bool:
    return index is None or index is Ellipsis or isinstance(index, int | slice)


def _stamps(stream: Stream) -> list[tuple[int | str, ...] | None]:
    def stamp(path: str) -> tuple[int | str, ...] | None:
        try:
            status = file_status(path)
        except OSError:
            return None
        # Without the ctime, which a new hard link changes.
        return status.stamp.size, status.stamp.mtime_ns, status.identity[-1]

    return list(map(stamp, stream.paths))
