"""Reads the messages of a bag that its source has chosen for each step."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from cachetools import LRUCache
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.episode.stream import Stream
from robo_assets.formats.bags import images
from robo_assets.formats.bags.fields import parsed_path, values_at
from robo_assets.formats.depth.values import DepthMap
from robo_assets.readers.bag_messages import BagFiles, Cursor, VideoCursor, missing
from robo_assets.readers.bag_options import BagOptions, Messages
from robo_assets.readers.base import MessageRun, Reader, as_frame, eight_bits, require_size

if TYPE_CHECKING:
    from av.video.frame import VideoFrame

    from robo_assets.formats.video.colours import RgbConverter

_OPEN_CAMERAS = 8  # each holds a file and a chunk of it


class _Camera(NamedTuple):
    stream: Stream
    options: BagOptions
    cursor: Cursor
    video: VideoCursor


class _Cameras(LRUCache[tuple[str, str, int], _Camera]):
    def popitem(self) -> Any:
        _, camera = item = super().popitem()
        camera.cursor.close()
        return item


class _Columns(NamedTuple):
    """Those of a signal's rows that one part fills."""

    part: Messages
    rows: NDArray[Any]


class BagReader(Reader):
    why_slow = "pictures lie in bags"
    decodes_in_parallel = True
    has_jpeg_frames = True

    def __init__(self) -> None:
        self._files = BagFiles()
        self._cameras = _Cameras(_OPEN_CAMERAS)

    def close(self) -> None:
        while self._cameras:
            self._cameras.popitem()

    def rows(self, streams: Sequence[Stream], start: int, stop: int | None) -> list[NDArray[Any]]:
        """All in one pass, as an episode's signals have the same files."""
        options = [stream.options(BagOptions) for stream in streams]
        columns = [
            [_empty_columns(part, slice(start, stop), stream.dtype) for part in own.parts]
            for stream, own in zip(streams, options, strict=True)
        ]
        self._fill([one for own in columns for one in own], streams[0], options[0])
        signals = (np.hstack([one.rows for one in own]) for own in columns)
        return [
            np.ascontiguousarray(rows[:, list(own.order)]) if own.order else rows
            for rows, own in zip(signals, options, strict=True)
        ]

    def pixels(self, stream: Stream, position: int) -> NDArray[Any]:
        pixels = self._as_rgb(stream, self._decoded(stream, position))
        require_size(stream, pixels.shape, self._place(stream, position)[1])
        return pixels

    def frame(self, stream: Stream, position: int) -> "VideoFrame":
        is_plain = not (stream.depth or self._camera(stream).options.bgr)
        if not is_plain or self._camera(stream).options.keyframes:
            return super().frame(stream, position)
        if isinstance(frame := self._decoded(stream, position), np.ndarray):
            frame = as_frame(eight_bits(frame))
        require_size(stream, (frame.height, frame.width), self._place(stream, position)[1])
        return frame

    def smaller_pixels(self, stream: Stream, position: int, halvings: int) -> NDArray[Any]:
        return self._as_rgb(stream, self._decoded(stream, position, halvings))

    def depth(self, stream: Stream, position: int) -> DepthMap:
        path, place = self._place(stream, position)
        depth = images.depth_map(path, self._image(stream, position), place)
        require_size(stream, depth.shape, place)
        return depth

    def codec(self, stream: Stream) -> str:
        image = self._image(stream, 0)
        return {"raw": "raw", "compressed": "image"}.get(image.form, image.format)

    @classmethod
    def places(cls, stream: Stream, positions: Sequence[int]) -> list[tuple[str, int]]:
        """Those of its first topic."""
        part, paths = stream.options(BagOptions).parts[0], stream.paths
        return [(paths[file], number) for file, number in map(part.place, positions)]

    @classmethod
    def messages(cls, stream: Stream, positions: Sequence[int]) -> list[MessageRun]:
        runs = []
        for part in stream.options(BagOptions).parts:
            stamps, offset = part.stamps_ns, 0
            for file, group in groupby(positions, lambda at: part.place(at)[0]):  # noqa: B023
                own = list(group)
                numbers, path = [part.place(at)[1] for at in own], stream.paths[file]
                run = MessageRun(part.topic, path, offset, numbers, [stamps[at] for at in own])
                runs += [] if run in runs else [run]  # two fields may come from one message
                offset += len(own)
        return runs

    @classmethod
    def in_order(cls, stream: Stream, names: Sequence[str]) -> Stream | None:
        if not (options := stream.options(BagOptions)).is_order_free:
            return None
        places = dict(zip(stream.names, options.order or range(len(names)), strict=True))
        ordered = stream.with_options(BagOptions, order=[places[name] for name in names])
        return replace(ordered, names=names)

    def _fill(self, columns: Sequence[_Columns], stream: Stream, options: BagOptions) -> None:
        steps: dict[str, dict[int, list[tuple[_Columns, slice]]]] = defaultdict(dict)
        for one in columns:
            if one.part.holds:
                cursor = Cursor(self._files, stream.paths, options.definitions, one.part)
                with closing(cursor):
                    for number, rows in _runs(one.part.numbers):
                        _put(stream, one, rows, number, cursor.fields(number))
                continue
            for number, rows in _runs(one.part.numbers):
                steps[one.part.topic].setdefault(number, []).append((one, rows))
        if not steps:
            return
        parts = [one.part for one in columns if not one.part.holds]
        starts = {t: min(part.starts[0] for part in parts if part.topic == t) for t in steps}
        with closing(
            self._files.series(stream.paths, options.definitions, starts, steps)
        ) as series:
            for topic, number, fields in series:
                for one, rows in steps[topic].pop(number):
                    _put(stream, one, rows, number, fields)
                if not any(steps.values()):
                    return
        topic = next(topic for topic in steps if steps[topic])
        raise missing(stream.paths[-1], topic, min(steps[topic]))

    def _camera(self, stream: Stream) -> _Camera:
        [part] = stream.data.options["parts"]
        key = stream.path, part["topic"], part["numbers"][0]
        camera = self._cameras.get(key)
        if not camera or (camera.stream is not stream and camera.stream.data != stream.data):
            options = stream.options(BagOptions)
            cursor = Cursor(self._files, stream.paths, options.definitions, options.parts[0])
            camera = _Camera(stream, options, cursor, VideoCursor(cursor, options.keyframes))
            self._cameras[key] = camera
        return camera

    def _decoded(
        self, stream: Stream, position: int, halvings: int = 0
    ) -> "VideoFrame | NDArray[Any]":
        camera, (path, place) = self._camera(stream), self._place(stream, position)
        if camera.options.keyframes:
            if frame := camera.video.frame(camera.options.parts[0].numbers[position]):
                return frame
            cause = f"{place} gives no picture: the video is damaged, or has B-frames."
            raise BadInput("image_unreadable", path, cause, "Exclude the episode.")
        if (image := self._image(stream, position)).form == "raw":
            return images.raw_picture(path, image, place)
        return images.compressed_frame(path, image, place, halvings)

    def _as_rgb(self, stream: Stream, decoded: "VideoFrame | NDArray[Any]") -> NDArray[Any]:
        pixels = decoded if isinstance(decoded, np.ndarray) else self._converter.picture(decoded)
        is_swapped = self._camera(stream).options.bgr
        return np.ascontiguousarray(pixels[..., ::-1]) if is_swapped else pixels

    def _place(self, stream: Stream, position: int) -> tuple[str, str]:
        """A camera's file, and the words for its message there."""
        [part] = self._camera(stream).options.parts
        file, number = part.place(position)
        return stream.paths[file], f"Message {number:,} of {part.topic}"

    def _image(self, stream: Stream, position: int) -> images.Image:
        camera = self._camera(stream)
        [part] = camera.options.parts
        if not (image := images.image_in(camera.cursor.fields(part.numbers[position]))):
            raise missing(stream.path, part.topic, part.numbers[position])
        return image

    @cached_property
    def _converter(self) -> "RgbConverter":
        from robo_assets.formats.video.colours import RgbConverter

        return RgbConverter()


def _empty_columns(part: Messages, positions: slice, dtype: str) -> _Columns:
    part = replace(part, numbers=part.numbers[positions])
    shape = len(part.numbers), len(part.keys)
    return _Columns(part, np.empty(shape, object if dtype == "string" else dtype))


def _runs(numbers: Sequence[int]) -> Iterator[tuple[int, slice]]:
    """Each message's number, with the rows in which it is repeated."""
    row = 0
    for number, repeats in groupby(numbers):
        first, row = row, row + sum(1 for _ in repeats)
        yield number, slice(first, row)


def _put(stream: Stream, columns: _Columns, rows: slice, number: int, fields: Any) -> None:
    part = columns.part
    try:
        found = values_at(fields, parsed_path(part.field))
        by_key = dict(zip(found.keys, found.values, strict=True))
        with np.errstate(over="ignore"):  # what does not fit becomes infinite, which checks find
            columns.rows[rows] = [by_key[key] for key in part.keys]
    except (KeyError, ValueError, TypeError, OverflowError) as cause:
        raise missing(stream.path, part.topic, number) from cause
