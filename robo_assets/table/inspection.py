"""What `inspect` learns of a recording, and what each of its streams would become."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import Struct

from robo_assets.core.findings import Finding
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Stream
from robo_assets.formats.lerobot import keys

UNKNOWN = "unknown"


class RecordedArray(NamedTuple):
    """As its file stores it."""

    dtype: str
    shape: tuple[int, ...]  # of one row
    count: int | None  # type: ignore[assignment]
    # Of a topic, which has a clock of its own.
    rate: float | None = None
    kind: str | None = None


class Suggestion(NamedTuple):
    """For one key of a mapping."""

    value: Any
    why: str
    is_chosen: bool = True  # else the user must decide, and it stays in a comment
    is_placeholder: bool = False  # it lets an export run, but is not what the user wants


class Inspection(Struct, frozen=True):
    recording: str  # its name in ids
    episodes: int
    episode: Episode | None  # the first; None if it cannot be read, or needs a mapping
    first_part: str = ""  # that episode's name, in a file that holds several
    layout: str = ""
    pattern: str = ""  # the key of `files` that maps it, if its source has such a table
    arrays: dict[str, RecordedArray] = {}  # where the episode's streams do not tell all of them
    task_array: str | None = None
    likely_mapping: dict[str, Any] = {}  # by their names alone, for a layout that is not known
    draft: dict[str, Suggestion] = {}  # for a bag without a mapping; `episode` is read by it
    findings: Sequence[Finding] = ()


class StreamRow(NamedTuple):
    stream: str
    kind: str | None
    dtype: str | None
    shape: list[int] | None
    count: int | None  # type: ignore[assignment]
    rate: float | None
    becomes: str


def stream_rows(found: Inspection) -> Iterator[StreamRow]:
    """One for each array, and for each field."""
    episode = found.episode or Episode()
    readers: dict[str, list[Stream]] = {name: [] for name in found.arrays}
    for stream in episode.streams:
        for name in stream.recorded_as or [stream.name]:
            readers.setdefault(_array_of(name, found), []).append(stream)
    for name in dict.fromkeys([*readers, *episode.left_out, *episode.metadata]):
        streams = readers.get(name, [])
        own = streams[0] if streams else None
        array = found.arrays.get(name)
        dtype, shape, count = (array and array[:3]) or (
            (own.dtype, own.shape or (1,), own.count or episode.num_steps) if own else (None,) * 3
        )
        kind = own.kind if own else "field" if name in episode.metadata else array and array.kind
        # A camera's file may have spare frames, but only a listed array can have another rate.
        pace = count / episode.num_steps if count and episode.num_steps else 0
        rate = episode.fps if own and episode.fps and 0.9 < pace < 1.1 else None
        if (
            own
            and episode.fps
            and own.positions
            and len(own.positions) > 1
            and name in found.arrays
        ):
            rate = round(episode.fps * pace, 3)
        rate = array.rate if array and array.rate else rate
        becomes = " and ".join(dict.fromkeys(map(_key, streams))) or _fate(name, episode)
        becomes = "the task" if name == found.task_array else becomes
        yield StreamRow(
            name, kind, dtype, None if shape is None else [*shape], count, rate, becomes
        )


def _array_of(name: str, found: Inspection) -> str:
    """A mapping names a topic with a field of it, and may add a slash."""
    if name in found.arrays or not (found.episode and found.episode.topics):
        return name
    topics = (
        one for one in found.arrays if f"{name}.".lstrip("/").startswith(f"{one.lstrip('/')}.")
    )
    return max(topics, key=len, default=name)


def _key(stream: Stream) -> str:
    if stream.is_camera:
        return keys.camera_key(stream.name)
    return {STATE: keys.STATE, ACTION: keys.ACTION}.get(stream.name, stream.name)


def _fate(name: str, episode: Episode) -> str:
    if name in episode.left_out:
        return f"left out, as {episode.left_out[name]}"
    if name not in episode.metadata:
        return "the task, or the episode's start and end" if episode.topics else UNKNOWN
    if left_out.holds_private_path(episode.metadata[name]):
        return f"left out, as {left_out.PRIVATE_PATH}"
    return "a field of the episode"
