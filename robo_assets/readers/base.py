"""What a reader does. A new one overrides `rows` for signals, and `pixels` for cameras.

It overrides `depth` too if its container can hold depth maps.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.episode.record import PictureFormat
from robo_assets.episode.stream import Stream
from robo_assets.formats.depth.values import DepthMap, false_colours

if TYPE_CHECKING:
    from av.video.frame import VideoFrame

Picture = NDArray[np.uint8]  # (H, W, 3), RGB

_LEAST_CHECKED_SIDE = 60


class MessageRun(NamedTuple):
    """The messages of one topic in one file that consecutive positions take."""

    topic: str
    path: str
    offset: int  # of the first, among the positions that were asked about
    numbers: list[int]  # among the topic's messages in the file
    stamps_ns: list[int]


class Reader:
    """Gives the samples of streams by position. It may keep files open, so one thread uses it.

    A stream's path is a URI, which only `robo_assets.storage` opens. Every method raises BadInput
    rather than give a damaged sample, or another in its place.
    """

    why_slow: ClassVar[str | None] = (
        None  # why shuffled reads of its pictures are slow, if they are
    )
    decodes_in_parallel: ClassVar[bool] = False  # whether a thread for each camera saves time
    has_jpeg_frames: ClassVar[bool] = False  # `frame` may give a JPEG's planes, for an encoder
    reads_outputs: ClassVar[bool] = False  # its pictures come from what a build made of the file

    @classmethod
    def among(cls, reader_of: "Callable[[Stream], Reader]") -> "Reader":
        """A new one. A reader that wraps others gets them from `reader_of`."""
        return cls()

    def rows(self, streams: Sequence[Stream], start: int, stop: int | None) -> list[NDArray[Any]]:
        """The samples from `start` to `stop` of signals that share a file: each (N, D), typed."""
        raise NotImplementedError(f"{type(self).__name__} reads no signals")

    def pixels(self, stream: Stream, position: int) -> NDArray[Any]:
        """One RGB picture, in any order: (H, W, 3) of uint8, or of uint16 if it is stored so."""
        raise NotImplementedError(f"{type(self).__name__} reads no pictures")

    def depth(self, stream: Stream, position: int) -> DepthMap:
        """One depth map, in any order: (H, W), in the stream's type and unit."""
        raise NotImplementedError(f"{type(self).__name__} reads no depth")

    def close(self) -> None:
        """Closes the files that it has kept open."""

    def picture(self, stream: Stream, position: int) -> Picture:
        """A depth map comes in false colours, which are only for people to look at."""
        if stream.depth:
            return false_colours(self.depth(stream, position), stream.depth)
        return eight_bits(self.pixels(stream, position))

    def pictures(
        self, stream: Stream, positions: Sequence[int], findings: list[Finding]
    ) -> Iterator[tuple[int, Picture]]:
        """Each distinct position, ascending, with its picture."""
        return ((position, self.picture(stream, position)) for position in sorted(set(positions)))

    def pictures_to_check(
        self, stream: Stream, positions: Sequence[int], findings: list[Finding]
    ) -> Iterator[tuple[int, Picture]]:
        """As `pictures`, but they may be smaller. Then its source must hash the camera itself."""
        if not self.has_jpeg_frames:
            yield from self.pictures(stream, positions, findings)
            return
        assert stream.size
        halvings = min(3, max(0, (min(stream.size) // _LEAST_CHECKED_SIDE).bit_length() - 1))
        smaller = tuple(-(-side >> halvings) for side in stream.size)
        for position in sorted(set(positions)):
            pixels = self.smaller_pixels(stream, position, halvings)
            if pixels.shape[:2] not in (smaller, stream.size):
                pixels = self.pixels(stream, position)  # which says what its size is
            yield position, eight_bits(pixels)

    def smaller_pixels(self, stream: Stream, position: int, halvings: int) -> NDArray[Any]:
        """As `pixels`, but a JPEG comes with its sides halved so often, which is quicker."""
        return self.pixels(stream, position)

    def colour_jpeg(self, stream: Stream, position: int) -> bytes | None:
        """The stored file, if it is a JPEG that any decoder shows as `picture` does."""
        return None

    def frame(self, stream: Stream, position: int) -> "VideoFrame":
        """A picture that is about to be scaled. A decoder gives it in its own colours."""
        return as_frame(self.picture(stream, position))

    def frames(self, stream: Stream, positions: range) -> Iterator["VideoFrame | None"]:
        """None stands for a frame that cannot be decoded, where later ones still can."""
        return (self.frame(stream, position) for position in positions)

    def num_frames(self, stream: Stream) -> int:
        """How many pictures a camera's file has, or 0 if its reader does not count them."""
        return 0

    def codec(self, stream: Stream) -> str:
        return "raw"

    def picture_format(self, stream: Stream) -> PictureFormat:
        height, width, _ = self.picture(stream, stream.position(0)).shape
        return PictureFormat(width, height, self.codec(stream))

    def measured(self, stream: Stream, picture: PictureFormat) -> Stream:
        """The camera with all that a set must know of it."""
        return stream.sized((picture.height, picture.width))

    @classmethod
    def files(cls, stream: Stream, positions: Sequence[int]) -> list[str]:
        """Those that reading these positions opens."""
        return list(stream.paths)

    @classmethod
    def places(cls, stream: Stream, positions: Sequence[int]) -> list[tuple[str, int]]:
        """For each position the raw file, and the frame or row by which a user finds it there."""
        return [(stream.path, position) for position in positions]

    @classmethod
    def messages(cls, stream: Stream, positions: Sequence[int]) -> list[MessageRun]:
        """Where a container holds messages, all that these positions take. Else none."""
        return []

    @classmethod
    def in_order(cls, stream: Stream, names: Sequence[str]) -> Stream | None:
        """The signal with its joints in this order. None if it has an order of its own."""
        return None

    @classmethod
    def name_in_file(cls, stream: Stream) -> str | None:
        """For messages, where the file holds the same signal of several episodes apart."""
        return None

    @classmethod
    def with_asset_folders(cls, stream: Stream, folders: Sequence[str]) -> Stream:
        """The camera, told where the meshes and textures lie from which it may be rendered."""
        return stream


def eight_bits(pixels: NDArray[Any]) -> Picture:
    return pixels if pixels.itemsize == 1 else (pixels >> 8).astype(np.uint8)


def as_frame(pixels: Picture) -> "VideoFrame":
    from av.video.frame import VideoFrame

    return VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")


def signal_rows(stream: Stream, parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Arrays of equal length, side by side in the stream's type."""
    values = np.hstack([part.reshape(len(part), math.prod(part.shape[1:])) for part in parts])
    if stream.dtype == "string":
        try:
            return np.asarray(np.frompyfunc(_as_text, 1, 1)(values.astype(object)))
        except (UnicodeDecodeError, TypeError):
            cause = f"{stream.name} holds something that is no UTF-8 text."
            raise BadInput("signal_missing", stream.path, cause, "Name it in `ignore`.") from None
    with np.errstate(over="ignore"):  # what does not fit becomes infinite, which sources look for
        return np.ascontiguousarray(values, stream.dtype)


def _as_text(value: Any) -> str:
    return str(value) if isinstance(value, str) else str(value, "utf-8")


def require_size(stream: Stream, shape: tuple[int, ...], place: str) -> None:
    if stream.size and shape[:2] != stream.size:
        cause = (
            f"{place} is {shape[1]} x {shape[0]}, but the first is "
            f"{stream.size[1]} x {stream.size[0]}."
        )
        raise BadInput("camera_unusable", stream.path, cause, "Write the file again.")


def absent(path: str, name: str) -> BadInput:
    return BadInput("signal_missing", path, f"It has no {name!r}.", "Copy the file again.")


def keep(cache: LRUCache[Any, Any], key: Any, value: Any) -> None:
    """Caches the value unless it alone is larger than the cache."""
    if cache.getsizeof(value) <= cache.maxsize:
        cache[key] = value
