"""Plans an RLDS export: a shard for each episode, so that no change writes another again."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

import msgspec
from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.plan import Outcome, Output, Plan, Result, Unit
from robo_assets.episode.record import ACTION, EXTRA
from robo_assets.exports.card import RELATIVE
from robo_assets.exports.clock import uneven_clock
from robo_assets.exports.lineage import camera_frames, signal_frames
from robo_assets.exports.named_arrays import (
    SOURCE_STEP,
    card_text,
    description_of,
    exported_features,
)
from robo_assets.exports.request import EpisodeUnit, ExportRequest
from robo_assets.exports.rlds.schema import Schema, schema_of
from robo_assets.exports.rlds.shards import (
    JPEG_QUALITY,
    SHARD,
    EpisodeLabels,
    WriteShard,
    WrittenShard,
)
from robo_assets.exports.steps import Pictures, Signals
from robo_assets.formats.export_description import DESCRIPTION_KEY
from robo_assets.formats.rlds import keys
from robo_assets.formats.rlds.features import FEATURES_FILE, STEPS, features_json
from robo_assets.formats.rlds.info import INFO_FILE, METADATA_FILE, DatasetInfo, Split
from robo_assets.sets.index import Member, SetIndex

_VERSION = 1
_SPLITS = {"train": "train", "validation": "val"}  # as OpenVLA and Octo look for them
# Without the number of shards, so that a new episode renames no other.
_SHARD_NAMES = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_INDEX}"
_BYTES_PER_PIXEL = {"jpeg": 0.4, "png": 2}
_COPIES_IN_MEMORY = 4
_MEANINGS = {
    STEPS + keys.IS_LAST: "True on the last step, whose action is valid.",
    STEPS + SOURCE_STEP: "The step of the recording that episode_metadata names.",
}
_LAYOUT = (
    f"Each episode names its raw episode in `{keys.EPISODE_METADATA}{keys.SOURCE_EPISODE}`, and "
    f"each step its step there in `{SOURCE_STEP}`. The task is `{keys.INSTRUCTION}`. A field "
    f"that is not a single value in every episode is in the JSON of `{keys.OTHER_FIELDS}`. "
    f"{METADATA_FILE} has the rate and the names of the joints."
)


class _Episode(NamedTuple):
    member: Member
    key: str
    path: Path
    shard: WrittenShard


def plan_rlds(request: ExportRequest) -> Plan:
    index = request.index
    schema = schema_of(index, request.settings.image_format)
    units = [_unit(index, schema, member) for member in index.episodes]

    def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
        episodes = [
            _Episode(member, unit.key, done.files[SHARD], msgspec.convert(done.data, WrittenShard))
            for member, unit, done in zip(index.episodes, units, outcomes, strict=True)
        ]
        outputs: list[Output] = []
        for split in request.shares:
            share = [episode for episode in episodes if episode.member.split == split]
            outputs += _dataset(request, schema, split, share, scratch)
        distances = [episode.shard.clock_distance for episode in episodes]
        return Result(outputs, findings=list(uneven_clock(index, distances)))

    return Plan(units, finish)


def _unit(index: SetIndex, schema: Schema, member: Member) -> Unit:
    signals, labels = Signals.of(index, [member]), EpisodeLabels.of(member, schema)
    cameras = {one.name: Pictures.of(index, member, one) for one in member.episode.cameras}
    filmed = {name: pictures.content for name, pictures in cameras.items()}
    step_bytes = 4 * sum(feature.dim for feature in index.features.values()) + sum(
        one.shape[0] * one.shape[1] * _BYTES_PER_PIXEL[one.encoding]
        for one in schema.cameras.values()
    )
    num_bytes = int(step_bytes * member.num_steps)
    return EpisodeUnit(
        episode_id=member.episode.id,
        key=digest("rlds", _VERSION, signals.content, filmed, labels, schema, index.depth),
        base=Path(member.episode.streams[0].path),
        job=WriteShard(schema, exported_features(index), index.depth, signals, cameras, labels),
        output_bytes=num_bytes,
        memory_bytes=_COPIES_IN_MEMORY * num_bytes,
    )


def _dataset(
    request: ExportRequest, schema: Schema, split: str, share: Sequence[_Episode], scratch: Path
) -> Iterator[Output]:
    index, members = request.index, [episode.member for episode in share]
    content_hash = digest([episode.key for episode in share])
    num_bytes = sum(episode.shard.record_bytes for episode in share)
    words = [f"Exported by robo-assets at {index.fps:g} fps. Content {content_hash}."]
    words += [RELATIVE] * (index.features[ACTION].control == "relative")
    info = DatasetInfo(
        name=_dataset_name(index.name),
        version="1.0.0",
        # OpenVLA and Octo keep their statistics under a hash of this, and would use stale ones.
        description=" ".join(words),
        splits=[Split(_SPLITS[split], [1] * len(share), num_bytes, _SHARD_NAMES)],
    )
    for episode, shard in zip(share, info.shards(), strict=True):
        frames = signal_frames(index, episode.member)
        for camera in episode.member.episode.cameras:
            frames += camera_frames(episode.member, camera)
        yield request.output(split, shard.file, episode.path, frames)

    description = description_of(index, schema.names, [*schema.added, *_rounded_arrays(schema)])
    description = replace(description, content_hash=content_hash)
    card = card_text(
        index,
        members,
        kind="An RLDS dataset",
        description=description,
        layout=[_LAYOUT],
        changes=list(_changes(schema, share)),
        clock_distance=max(episode.shard.clock_distance for episode in share),
    )
    files = {
        FEATURES_FILE: _as_json(features_json(schema.features, _MEANINGS)),
        METADATA_FILE: _as_json({DESCRIPTION_KEY: description}),
        "README.md": card,
        INFO_FILE: _as_json(info),
    }
    for name, text in files.items():
        (path := scratch / uuid4().hex).write_bytes(text.encode())
        yield request.output(split, name, path)


def _dataset_name(set_name: str) -> str:
    """tensorflow-datasets takes only letters, digits and _, with a letter first."""
    name = re.sub(r"[^a-z0-9_]", "_", set_name.lower())
    return name if name[0].isalpha() else f"set_{name}"


def _as_json(value: object) -> str:
    return json.dumps(msgspec.to_builtins(value), indent=2) + "\n"


def _rounded_arrays(schema: Schema) -> list[str]:
    return [feature.key.removeprefix(STEPS) for feature in schema.rounded.values()]


def _changes(schema: Schema, share: Sequence[_Episode]) -> Iterator[str]:
    copied: Mapping[str, int] = Counter(name for one in share for name in one.shard.copied)
    jpegs = [name for name, feature in schema.cameras.items() if feature.encoding == "jpeg"]
    if encoded := [name for name in jpegs if copied[name] < len(share)]:
        yield (
            f"{', '.join(encoded)}: encoded as JPEG of quality {JPEG_QUALITY}. "
            'image_format = "png" keeps every pixel.'
        )
    if rounded := _rounded_arrays(schema):
        yield f"{' and '.join(rounded)}: rounded to float32 for trainers, beside the exact values."
    flags = [flag for flag in (keys.IS_FIRST, keys.IS_LAST) if EXTRA + flag in schema.signals]
    if flags:
        yield f"{' and '.join(flags)}: true on just the first or the last step, as RLDS requires."
    if keys.IS_TERMINAL in schema.added:
        yield f"{keys.IS_TERMINAL}: false at every step, as no flag says that an episode ended so."
