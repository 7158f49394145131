"""The streams of one episode of a bag: for each step, the messages that it takes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.digest import digest
from robo_assets.episode.record import TopicTiming
from robo_assets.episode.stream import Locator, Stream, as_depth, camera_stream
from robo_assets.formats.bags.decoding import Definitions
from robo_assets.readers.bag_options import BagOptions, Messages, Start
from robo_assets.sources.bags.alignment import Alignment
from robo_assets.sources.bags.cameras import Camera
from robo_assets.sources.bags.clocks import offset_ns
from robo_assets.sources.bags.scanning import BagLog, TopicLog
from robo_assets.sources.bags.signals import Signal
from robo_assets.sources.bags.tracks import SECOND, Times, Track

_PICTURES_BETWEEN_STARTS = 4  # the most that are read in vain, where each message has an address


class EpisodeStreams:
    def __init__(
        self, bag: BagLog, alignment: Alignment, steps: Times, definitions: Definitions
    ) -> None:
        self._bag, self._alignment, self._steps = bag, alignment, steps
        self._definitions = dict(definitions)
        self._latest = {track: alignment.latest(track, steps) for track in alignment.tracks}

    def signal(
        self, name: str, signal: Signal, tracks: Sequence[Track], *, is_order_free: bool
    ) -> Stream:
        """`tracks` are those of all signals, which get the same files so as to be read together."""
        files = _files_between((track.log, self._numbers(track)) for track in tracks)
        places: dict[tuple[Track, str], list[int]] = defaultdict(list)
        for place, value in enumerate(signal.values):
            places[value.track, value.reference.field].append(place)
        parts = []
        for (track, field), own in places.items():
            numbers = self._numbers(track)
            firsts = np.unique(numbers) if track.holds else [numbers.min()]
            keys = [signal.values[place].key for place in own]
            parts.append(self._messages(track, files, firsts, field=field, keys=keys))
        order = np.argsort([place for own in places.values() for place in own]).tolist()
        options = BagOptions(
            parts,
            self._definitions,
            order=order if order != sorted(order) else (),
            is_order_free=is_order_free and bool(signal.names),
        )
        return Stream(
            name=name,
            data=self._locator(files, options),
            kind="text" if signal.dtype == "string" else "vector",
            recorded_as=[reference.text for reference in signal.references],
            dtype=signal.dtype,
            shape=(len(signal.values),),
            names=signal.names,
        )

    def camera(self, camera: Camera, count: int) -> Stream:
        track, numbers = camera.track, self._numbers(camera.track)
        keyframes = np.array(track.log.keyframes, np.int64)
        if len(keyframes):
            keyframes = np.unique(keyframes[np.searchsorted(keyframes, numbers, "right") - 1])
        firsts = keyframes if len(keyframes) else np.unique(numbers)[::_PICTURES_BETWEEN_STARTS]
        files = _files_between([(track.log, firsts), (track.log, numbers)])
        part = self._messages(track, files, firsts)
        options = BagOptions(
            [part], self._definitions, keyframes=keyframes.tolist(), bgr=camera.bgr
        )
        data = self._locator(files, options)
        content = digest(self._bag.identity, track.topic, part.numbers)
        stream = camera_stream(
            camera.name, data, recorded_as=[track.topic], count=count, content_hash=content
        )
        return as_depth(stream, camera.depth) if camera.depth else stream

    def timing(self, track: Track) -> TopicTiming:
        latest, offset = self._latest[track], offset_ns(track)
        ages = np.maximum(self._steps - track.times[latest], 0)
        return TopicTiming(
            topic=track.name,
            type=track.log.connection.type,
            messages=int(latest[-1] - latest[0]) + 1,
            rate=round(SECOND / track.period_ns, 3)
            if track.period_ns and not track.holds
            else None,
            offset_ms=None if offset is None else round(offset / 1e6, 3),
            worst_age_ms=round(float(ages.max()) / 1e6, 3),
            worst_step=int(ages.argmax()),
            repeats=int(np.count_nonzero(np.diff(latest) == 0)),
            holds=track.holds,
        )

    def _numbers(self, track: Track) -> NDArray[np.int64]:
        return track.numbers[self._latest[track]]

    def _messages(
        self,
        track: Track,
        files: range,
        firsts: Iterable[int],
        field: str = "",
        keys: Sequence[str] = (),
    ) -> Messages:
        """It can be read from each of the numbers `firsts` on."""
        stamps = (track.stamps if track.by_stamps else track.log_times)[self._latest[track]]
        return Messages(
            topic=track.topic,
            numbers=self._numbers(track).tolist(),
            stamp_intervals_ns=np.diff(stamps, prepend=0).tolist(),
            starts=sorted({_start_before(track.log, int(number), files) for number in firsts}),
            first_numbers=track.log.first_numbers[files.start : files.stop],
            field=field,
            keys=keys,
            holds=track.holds,
        )

    def _locator(self, files: range, options: BagOptions) -> Locator:
        first, *further = self._bag.paths[files.start : files.stop]
        return Locator.of(first, options, further)


def _file_of(log: TopicLog, number: int) -> int:
    return int(np.searchsorted(log.first_numbers, number, "right")) - 1


def _files_between(messages: Iterable[tuple[TopicLog, NDArray[np.int64]]]) -> range:
    files = [_file_of(log, end) for log, own in messages for end in (own.min(), own.max())]
    return range(min(files), max(files) + 1)


def _start_before(log: TopicLog, number: int, files: range) -> Start:
    """At the topic's first message in the same chunk."""
    file, address = _file_of(log, number), log.addresses[number]
    while number > log.first_numbers[file] and log.addresses[number - 1] == address:
        number -= 1
    return number, file - files.start, address
