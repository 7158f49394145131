"""A cache's units: the frames of one camera of one episode, and the rows of a run of episodes."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from robo_assets.core.errors import BadInput
from robo_assets.core.plan import JobResult
from robo_assets.episode.stream import Stream
from robo_assets.exports.frame_cache.codecs import (
    decode_picture,
    encode_depth_record,
    encode_picture,
    encode_rows,
)
from robo_assets.exports.frame_cache.records import write_records
from robo_assets.formats.video.colours import RgbConverter
from robo_assets.readers.base import Reader
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.sets.index import Member
from robo_assets.sets.letterbox import letterbox, letterboxed_depth
from robo_assets.sets.reading import Files, member_signals, verifying_unchanged

RECORDS = "records"


class CachedFrames(Struct, omit_defaults=True):
    undecodable: list[int] = []  # records that were left empty
    # Mean squared errors of jpeg:
    summed_error: float = 0
    worst_error: float = 0


@dataclass(frozen=True)
class WriteFrames:
    key: str
    camera: Stream
    positions: range
    size: tuple[int, int]
    codec: str
    files: Files

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        written = CachedFrames()
        with (
            verifying_unchanged(self.camera.paths, self.files),
            closing(EpisodeReader()) as reader,
        ):
            make = self._depth_records if self.camera.depth else self._records
            records = make(reader.of(self.camera), written)
            write_records(folder / RECORDS, self.key, len(self.positions), records)
        return JobResult(written)

    def _depth_records(self, reader: Reader, written: CachedFrames) -> Iterator[bytes]:
        for number, position in enumerate(self.positions):
            try:
                depth = reader.depth(self.camera, position)
            except BadInput:
                written.undecodable.append(number)
                yield b""
                continue
            yield encode_depth_record(letterboxed_depth(depth, self.size))

    def _records(self, reader: Reader, written: CachedFrames) -> Iterator[bytes]:
        picture, converter = np.empty((*self.size, 3), np.uint8), RgbConverter()
        for number, frame in enumerate(reader.frames(self.camera, self.positions)):
            if frame is None:
                written.undecodable.append(number)
                yield b""
                continue
            letterbox(picture.transpose(2, 0, 1), frame, converter)
            yield (record := encode_picture(picture, self.codec))
            if self.codec == "jpeg":
                off = np.subtract(decode_picture(record, self.codec), picture, dtype=np.int32)
                error = float(np.square(off, out=off).sum() / off.size)
                written.summed_error += error
                written.worst_error = max(written.worst_error, error)


@dataclass(frozen=True)
class WriteRows:
    key: str
    members: Sequence[Member]
    files: Files

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        records = map(encode_rows, member_signals(self.members, self.files))
        write_records(folder / RECORDS, self.key, len(self.members), records)
        return JobResult()
