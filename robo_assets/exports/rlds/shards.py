"""The unit of one episode: a shard that holds its record alone."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from msgspec import Struct

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.names import human_bytes
from robo_assets.core.plan import JobResult
from robo_assets.exports.clock import clock_distance
from robo_assets.exports.named_arrays import SOURCE_STEP, by_signal
from robo_assets.exports.rlds.schema import Schema
from robo_assets.exports.steps import Pictures, Signals
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.depth.images import encode_depth, encode_float_png
from robo_assets.formats.depth.values import converted
from robo_assets.formats.rlds import keys
from robo_assets.formats.rlds.episode_record import put_values
from robo_assets.formats.rlds.example import Example, new_example
from robo_assets.formats.rlds.features import STEPS
from robo_assets.formats.rlds.tfrecord import MAX_RECORD_BYTES, write_record
from robo_assets.sets.index import Feature, Member

SHARD = "shard"
JPEG_QUALITY = 95  # as tensorflow-datasets encodes

_FRAMING_BYTES = 64  # of a picture within the record, at most


class EpisodeLabels(Struct, frozen=True):
    """What a record holds beside its streams."""

    source_steps: Sequence[int]
    tasks: Sequence[str]  # of each step
    fields: dict[str, Any]  # by the keys of the schema's

    @classmethod
    def of(cls, member: Member, schema: Schema) -> "EpisodeLabels":
        episode = member.episode
        own = {keys.SOURCE_EPISODE: episode.id, keys.LICENSE: episode.license or ""}
        plain = schema.fields.keys() - {*own, keys.OTHER_FIELDS}
        others = {name: value for name, value in episode.metadata.items() if name not in plain}
        own[keys.OTHER_FIELDS] = json.dumps(others, ensure_ascii=False)
        fields = {name: episode.metadata[name] for name in sorted(plain)} | own
        return cls(
            list(member.source_steps), list(map(member.task_at, member.source_steps)), fields
        )


class WrittenShard(Struct, frozen=True):
    record_bytes: int
    clock_distance: float
    copied: list[str]  # the cameras whose pictures are their source's own files


@dataclass(frozen=True)
class WriteShard:
    schema: Schema
    features: Mapping[str, Feature]  # the set's
    depth: Mapping[str, DepthFormat]
    signals: Signals
    cameras: Mapping[str, Pictures]
    labels: EpisodeLabels

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        example, findings = new_example(), list[Finding]()
        distance = self._put_signals(example)
        for name, feature in self.schema.fields.items():
            put_values(example, feature, [self.labels.fields[name]])
        copied, num_bytes = [], example.ByteSize()
        for name, pictures in self.cameras.items():
            feature = self.schema.cameras[name]
            size = feature.shape[0], feature.shape[1]
            stored = pictures.stored_jpegs(size) if feature.encoding == "jpeg" else None
            copied += [name] * bool(stored)
            for file in stored or self._encoded(name, size, findings):
                num_bytes += len(file) + _FRAMING_BYTES
                if num_bytes > MAX_RECORD_BYTES:
                    raise _too_large(pictures)
                put_values(example, feature, [file])
        content = example.SerializeToString(deterministic=True)
        with open(folder / SHARD, "wb") as shard:
            write_record(shard, content)
        return JobResult(WrittenShard(len(content), distance, copied), findings)

    def _put_signals(self, example: Example) -> float:
        """Gives the distance of the recorded clock from an even one."""
        schema, labels, fps = self.schema, self.labels, self.signals.fps
        [(columns, seconds)] = self.signals.read()
        steps = np.arange(len(seconds))
        arrays: dict[str, Any] = {keys.IS_TERMINAL: np.zeros(len(steps), bool)}
        signals = by_signal(self.features, columns, fps)
        arrays |= {schema.names.signals[name]: values for name, values in signals.items()}
        arrays |= {
            keys.IS_FIRST: steps == 0,
            keys.IS_LAST: steps == steps[-1],
            keys.INSTRUCTION: labels.tasks,
            SOURCE_STEP: labels.source_steps,
        }
        for feature in (*schema.signals.values(), *schema.added.values()):
            put_values(example, feature, arrays[feature.key.removeprefix(STEPS)])
        for name, feature in schema.rounded.items():
            put_values(example, feature, signals[name])
        return clock_distance(seconds, fps)

    def _encoded(
        self, name: str, size: tuple[int, int], findings: list[Finding]
    ) -> Iterator[bytes]:
        pictures, depth = self.cameras[name], self.depth.get(name)
        recorded_unit = pictures.camera.depth.unit if pictures.camera.depth else None
        with pictures.read(size, findings) as read:
            for picture in map(np.ascontiguousarray, read):
                if depth:
                    encode = encode_depth if depth.dtype == "uint16" else encode_float_png
                    yield encode(converted(picture, recorded_unit, depth))
                elif self.schema.cameras[name].encoding == "jpeg":
                    yield bytes(imagecodecs.jpeg8_encode(picture, level=JPEG_QUALITY))
                else:
                    yield bytes(imagecodecs.png_encode(picture, level=1))


def _too_large(pictures: Pictures) -> BadInput:
    cause = f"The episode needs over {human_bytes(MAX_RECORD_BYTES)}, the most that a record holds."
    remedy = "Give a smaller `size` or a lower `fps`, or keep a shorter range."
    return BadInput("episode_too_long", pictures.camera.path, cause, remedy)
