"""One thing that was recorded, and where it lies. A stream holds none of its samples."""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.findings import AnyPath
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.video.format import VideoFormat

CAMERA_KINDS = ("image", "depth")


class ReaderOptions(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a reader needs besides the URI to find a stream. Each reader declares its own."""

    reader: ClassVar[str]  # the name under which that reader is registered


Options = TypeVar("Options", bound=ReaderOptions)


class Locator(Struct, frozen=True, omit_defaults=True, gc=False):
    """Where a stream's samples lie. The options are stored as plain values, so any reader fits."""

    uri: str
    reader: str
    options: dict[str, Any] = {}
    further_uris: tuple[str, ...] = ()  # the files in which it goes on, as in a split bag

    @classmethod
    def of(cls, uri: AnyPath, options: ReaderOptions, further: Sequence[str] = ()) -> "Locator":
        return cls(str(uri), options.reader, msgspec.to_builtins(options), tuple(further))


class Regular(Struct, frozen=True, tag=True, gc=False):
    """The sample at position `i` was taken at `start_seconds + i * period_seconds`."""

    start_seconds: float
    period_seconds: float


class Stamped(Struct, frozen=True, tag=True):
    """Each sample has a time of its own."""

    seconds: Sequence[float]  # by position


class Conversion(Struct, frozen=True, omit_defaults=True):
    """Joint `i` is read as `recorded[order[i]] * scale[i] + offset[i]`. Empty: no such change."""

    order: tuple[int, ...] = ()  # it may leave joints out
    scale: tuple[float, ...] = ()
    offset: tuple[float, ...] = ()  # given wherever `scale` is
    padded_to: int = 0  # zeros follow the joints, up to this many numbers
    recorded_dim: int = 0  # given wherever the stream's `shape` may not be the recorded one


class Stream(Struct, frozen=True, kw_only=True, omit_defaults=True, gc=False):
    """A camera, a vector of joints, a reward or a text.

    A *position* counts the samples in the stream's file from 0. A *step* counts those of the
    episode, which all of its streams share.
    """

    name: str
    data: Locator
    # A tensor has several axes. `language` is the JSON of one of lerobot's two language columns.
    kind: Literal["vector", "tensor", "text", "language", "image", "depth"] = "vector"
    recorded_as: Sequence[str] = ()  # its arrays or columns, as the recording names them
    dtype: str = "float32"  # as it is read: numpy's name, or "string"
    shape: tuple[int, ...] | None = None  # of one sample; None where only reading it would tell
    names: Sequence[str] = ()  # of a vector's dimensions, if they are known
    clock: Regular | Stamped | None = None  # None where only the file or the episode's rate tells

    # Which sample each step shows.
    first: int = 0  # the position of step 0
    positions: Sequence[int] | None = None  # of each step, where they are not consecutive
    count: int | None = None  # of a camera's steps; None if its frames could not be matched to any

    # What a vector means.
    side: Literal["action", "observation"] | None = None  # that it stays with in another pairing
    # Of an action. A "relative" one has had its row's state subtracted, as by an export.
    control: Literal["absolute", "delta", "relative", "unknown"] = "unknown"
    parts: dict[str, tuple[int, int]] = {}  # named slices, such as an arm and its gripper
    absolute_parts: Sequence[str] = ()  # of a delta or relative action, the slices that are not
    conversion: Conversion | None = None  # by a set's `convert`; `names` stay in the recorded order
    # By a set's `relative_actions`: a joint of this action and its joint of the state, by their
    # places. It is read as absolute, since exports and the loader subtract different states.
    relative_to: tuple[tuple[int, int], ...] = ()

    # Of a column of numbers that stand for texts, such as GR00T's annotations.
    text_list: str = ""  # the dataset's list that they point into: "tasks" or "subtasks"
    texts: dict[str, str] = {}  # by number, which JSON has as text

    # Of a text that repeats the task: the new wording, which a set gives in place of each row's.
    # Language loses its rephrasings of the task instead.
    wording: str = ""

    cameras: Sequence[str] = ()  # of language: the keys of those that it speaks of
    depth: DepthFormat | None = None  # of the kind `depth`

    # Where the file also holds other episodes, and may grow.
    own_frames: tuple[int, int] | None = None  # the positions that are this episode's, from and to
    content_hash: str | None = None  # of its own samples; elsewhere the file's hash counts

    video_format: VideoFormat | None = None  # of a checked video file, which an export may copy
    is_rendered: bool = False  # its pictures are not stored, but drawn at any size when read

    def position(self, step: int) -> int:
        return self.first + step if self.positions is None else self.positions[step]

    @property
    def path(self) -> str:
        return self.data.uri

    @property
    def paths(self) -> tuple[str, ...]:
        return self.data.uri, *self.data.further_uris

    @property
    def dim(self) -> int | None:
        """How many numbers a signal has at each step. Readers give them in one row."""
        return math.prod(self.shape) if self.shape else None

    @property
    def recorded_dim(self) -> int | None:
        """Before a set has chosen joints or padded them."""
        return (self.conversion and self.conversion.recorded_dim) or self.dim

    @property
    def real_dim(self) -> int | None:
        """Without padding."""
        return (self.conversion and len(self.conversion.order)) or self.recorded_dim

    @property
    def is_camera(self) -> bool:
        return self.kind in CAMERA_KINDS

    @property
    def size(self) -> tuple[int, int] | None:
        """A picture's height and width."""
        return (self.shape[0], self.shape[1]) if self.shape else None

    def sized(self, size: tuple[int, int] | None) -> "Stream":
        """A camera with pictures of this height and width."""
        return replace(self, shape=(*size, 1 if self.depth else 3) if size else None)

    def options(self, kind: type[Options]) -> Options:
        """For its reader, and for a source that knows its own container."""
        return msgspec.convert(self.data.options, kind)

    def with_options(self, kind: type[ReaderOptions], **changes: Any) -> "Stream":
        options = replace(self.options(kind), **changes)
        return replace(self, data=Locator.of(self.path, options, self.data.further_uris))

    def relocated(self, move: Callable[[str], AnyPath]) -> "Stream":
        uri, *further = (str(move(path)) for path in self.paths)
        return replace(self, data=replace(self.data, uri=uri, further_uris=tuple(further)))


def camera_stream(
    name: str, data: Locator, size: tuple[int, int] | None = None, **fields: Any
) -> Stream:
    """Of colour pictures. `size` is their height and width, and `fields` are those of Stream."""
    return Stream(name=name, data=data, kind="image", dtype="uint8", **fields).sized(size)


def as_depth(camera: Stream, depth: DepthFormat) -> Stream:
    return replace(camera, kind="depth", dtype=depth.dtype, depth=depth).sized(camera.size)
