"""Finds a bag's messages by their numbers, without reading all that lies before them."""

from bisect import bisect_right
from collections.abc import Generator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from cachetools import LRUCache

from robo_assets.core.errors import BadInput
from robo_assets.formats.bags.bag_file import BagFile
from robo_assets.formats.bags.decoding import Decoders, Definitions
from robo_assets.formats.bags.images import image_in
from robo_assets.formats.bags.opening import open_bag_file
from robo_assets.readers.bag_options import Messages, Start

if TYPE_CHECKING:
    from av.video.frame import VideoFrame

    from robo_assets.formats.bags.video import VideoDecoder

Series = Generator[tuple[str, int, Any], None, None]  # each message's topic, number and fields

_KNOWN_FILES = 256


class BagFiles:
    """Remembers each file's topics and their decoders."""

    def __init__(self) -> None:
        self._known: LRUCache[str, tuple[BagFile, Decoders]] = LRUCache(_KNOWN_FILES)

    def series(
        self,
        paths: Sequence[str],
        definitions: Definitions,
        starts: Mapping[str, Start],
        wanted: Mapping[str, Mapping[int, Any]] | None = None,
    ) -> Series:
        """These topics' messages from their starts on. Only the `wanted` numbers are decoded."""
        numbers = {topic: number for topic, (number, *_) in starts.items()}
        first_file, address = min(start[1:] for start in starts.values())
        for place in range(first_file, len(paths)):
            if paths[place] not in self._known:
                file = open_bag_file(paths[place])
                self._known[paths[place]] = file, Decoders(file, definitions)
            file, decoders = self._known[paths[place]]
            for message in file.messages(starts, address if place == first_file else 0):
                topic = message.connection.topic
                if (place, message.address) >= starts[topic][1:]:
                    number, numbers[topic] = numbers[topic], numbers[topic] + 1
                    if wanted is None or number in wanted[topic]:
                        yield topic, number, decoders.decode(message)


class Cursor:
    """On one topic. It reads on where that is shorter than to start again."""

    def __init__(
        self, files: BagFiles, paths: Sequence[str], definitions: Definitions, part: Messages
    ) -> None:
        self._files, self._paths, self._definitions, self._part = files, paths, definitions, part
        self._series: Series | None = None
        self._number, self._fields = -1, None

    def close(self) -> None:
        if self._series:
            self._series.close()
        self._series = None

    def fields(self, number: int) -> Any:
        """Of this message. None if the topic ends before it."""
        start = self._part.start_before(number)
        if not (self._series and start[0] - 1 <= self._number <= number):
            self.close()
            starts = {self._part.topic: start}
            self._series, self._number = (
                self._files.series(self._paths, self._definitions, starts),
                -1,
            )
        while self._number < number:
            _, self._number, self._fields = next(self._series, ("", number, None))
        return self._fields


class VideoCursor:
    """Decodes from the keyframe before a message, or on from the last one."""

    def __init__(self, cursor: Cursor, keyframes: Sequence[int]) -> None:
        self._cursor, self._keyframes = cursor, keyframes
        self._decoder: VideoDecoder | None = None
        self._fed = -1
        self._ready: dict[int | None, VideoFrame] = {}

    def frame(self, number: int) -> "VideoFrame | None":
        from robo_assets.formats.bags.video import VideoDecoder

        keyframe = self._keyframes[bisect_right(self._keyframes, number) - 1]
        is_damaged = self._decoder and self._decoder.is_damaged
        can_go_on = keyframe - 1 <= self._fed < number and not is_damaged
        if number not in self._ready and not can_go_on:
            self._decoder, self._fed, self._ready = None, keyframe - 1, {}
        self._fed = max(self._fed, keyframe - 1)
        # A decoder may hold a frame back until it has seen some more.
        while not any(pts is not None and pts >= number for pts in self._ready):
            self._fed += 1
            if (image := image_in(self._cursor.fields(self._fed))) and image.form == "video":
                self._decoder = self._decoder or VideoDecoder(image)
                frames = self._decoder.frames(image, self._fed)
                self._ready = {frame.pts: frame for frame in frames}
                if self._decoder.is_damaged:
                    break
            else:
                frames = self._decoder.last_frames() if self._decoder else []
                self._decoder, self._ready = None, {frame.pts: frame for frame in frames}
                break
        return self._ready.get(number)


def missing(path: str, topic: str, number: int) -> BadInput:
    cause = f"Message {number:,} of {topic} is not what it was when the bag was checked."
    return BadInput("bag_message", path, cause, "Copy the bag again.")
