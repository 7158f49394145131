"""Reads the steps of RLDS episodes. A record is verified and parsed whole, and then kept."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from av.video.frame import VideoFrame
from cachetools import LRUCache
from numpy.typing import NDArray

from robo_assets.episode.stream import ReaderOptions, Stream
from robo_assets.formats.depth.images import decode_depth, decode_float_png
from robo_assets.formats.depth.values import DepthMap
from robo_assets.formats.lerobot.images import decode_image, image_codec
from robo_assets.formats.picture_arrays import PictureForm, as_rgb
from robo_assets.formats.rlds.episode_record import EpisodeRecord
from robo_assets.formats.rlds.features import Feature
from robo_assets.formats.video.colours import RgbConverter
from robo_assets.readers.base import Reader, require_size, signal_rows

_KEPT_BYTES = 128 << 20


class RldsSteps(ReaderOptions, frozen=True):
    """A position is a step of the record."""

    reader = "rlds"

    offset: int  # of the record, in its shard
    steps: int  # that it has
    features: Sequence[Feature]  # side by side; a camera has one
    form: PictureForm = PictureForm()
    bgr: bool = False


class RldsReader(Reader):
    why_slow = "a whole episode is read for each picture"
    has_jpeg_frames = True

    def __init__(self) -> None:
        self._converter = RgbConverter()
        self._records: LRUCache[tuple[str, int], EpisodeRecord] = LRUCache(
            _KEPT_BYTES, lambda record: min(record.num_bytes, _KEPT_BYTES)
        )

    def close(self) -> None:
        self._records.clear()

    def record(self, path: str, offset: int) -> EpisodeRecord:
        if (path, offset) not in self._records:
            self._records[path, offset] = EpisodeRecord(path, offset)
        return self._records[path, offset]

    def rows(self, streams: Sequence[Stream], start: int, stop: int | None) -> list[NDArray[Any]]:
        signals = []
        for stream in streams:
            options = stream.options(RldsSteps)
            record, wanted = self.record(stream.path, options.offset), range(options.steps)
            parts = [
                record.at_steps(one, wanted[start:stop], options.steps) for one in options.features
            ]
            signals.append(signal_rows(stream, parts))
        return signals

    def pixels(self, stream: Stream, position: int) -> NDArray[Any]:
        pixels = self.smaller_pixels(stream, position, 0)
        require_size(stream, pixels.shape, _place(stream, position))
        return pixels

    def smaller_pixels(self, stream: Stream, position: int, halvings: int) -> NDArray[Any]:
        options, stored = stream.options(RldsSteps), self._stored(stream, position)
        if isinstance(stored, bytes):
            frame = decode_image(stream.path, stored, _place(stream, position), halvings=halvings)
            stored = self._converter.picture(frame)
        return np.ascontiguousarray(as_rgb(stored, options.form, bgr=options.bgr))

    def frame(self, stream: Stream, position: int) -> VideoFrame:
        stored, place = self._stored(stream, position), _place(stream, position)
        if stream.depth or stream.options(RldsSteps).bgr or not isinstance(stored, bytes):
            return super().frame(stream, position)
        frame = decode_image(stream.path, stored, place)
        require_size(stream, (frame.height, frame.width), place)
        return frame

    def colour_jpeg(self, stream: Stream, position: int) -> bytes | None:
        options, stored = stream.options(RldsSteps), self._stored(stream, position)
        if options.bgr or options.features[0].shape[-1] != 3 or not isinstance(stored, bytes):
            return None
        return stored if image_codec(stream.path, stored) == "jpeg" else None

    def depth(self, stream: Stream, position: int) -> DepthMap:
        stored, place = self._stored(stream, position), _place(stream, position)
        if isinstance(stored, bytes):
            is_float = stream.options(RldsSteps).features[0].dtype == "float32"
            stored = (decode_float_png if is_float else decode_depth)(stream.path, stored, place)
        require_size(stream, stored.shape, place)
        return np.array(stored.reshape(stored.shape[:2]), stream.dtype)

    def codec(self, stream: Stream) -> str:
        return "image" if stream.options(RldsSteps).features[0].is_picture else "raw"

    def _stored(self, stream: Stream, position: int) -> bytes | NDArray[Any]:
        options = stream.options(RldsSteps)
        record, [feature] = self.record(stream.path, options.offset), options.features
        if feature.is_picture:
            return record.picture(feature, position, options.steps)
        return np.asarray(record.at_steps(feature, range(position, position + 1), options.steps)[0])


def _place(stream: Stream, position: int) -> str:
    return f"Step {position:,} of {stream.data.options['features'][0]['key']}"
