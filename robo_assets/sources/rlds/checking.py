"""Reads every episode of one shard. Only jobs and `inspect` import it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from xxhash import xxh3_128

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.names import counted
from robo_assets.episode.stream import Locator, Stream, as_depth, camera_stream
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.picture_arrays import picture_form
from robo_assets.formats.rlds.episode_record import EpisodeRecord
from robo_assets.formats.rlds.features import STEPS, Feature
from robo_assets.formats.rlds.info import INFO_FILE
from robo_assets.formats.rlds.keys import IS_LAST
from robo_assets.formats.rlds.tfrecord import damaged, record_offsets
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.rlds import RldsReader, RldsSteps
from robo_assets.sources.rlds.fields import record_fields
from robo_assets.sources.rlds.layouts import layout_of
from robo_assets.sources.rlds.request import ShardRequest
from robo_assets.table.arrays.checking import check_recording, inspect_recording
from robo_assets.table.arrays.recording import ArrayRecording, StepArray
from robo_assets.table.arrays.roles import roles_of
from robo_assets.table.file_table import Checked
from robo_assets.table.inspection import Inspection
from robo_assets.table.mapping import ITS_TABLE


def check_shard(path: Path, request: ShardRequest) -> Iterator[Checked]:
    """Its parts count from 0. Raises BadInput for a fault that all of them share."""
    offsets, fault = _offsets(path, request.episodes)
    for number in range(request.episodes):
        if number >= len(offsets):
            yield Checked(findings=[fault], part=str(number))
            continue
        try:
            recording = _open(str(path), offsets[number], request)
        except BadInput as failure:
            yield Checked(findings=[failure.finding], part=str(number))
            continue
        if not number:
            roles_of(recording)  # a mapping that does not fit is told once
        with closing(recording.reader):
            yield check_recording(recording, str(number))


def inspect_shard(path: Path, request: ShardRequest, found: Inspection) -> Inspection:
    return inspect_recording(found, partial(_open, str(path), 0, request))


def _offsets(path: Path, listed: int) -> tuple[list[int], Finding]:
    """Also why there are no more. A damaged record costs only those that cannot be found."""
    offsets: list[int] = []
    try:
        for offset in record_offsets(path):
            offsets.append(offset)
            if len(offsets) > listed:
                break
    except BadInput as failure:
        if len(offsets) in (0, listed):
            raise
        return offsets, failure.finding
    if len(offsets) > listed:
        cause = f"It has more episodes than the {listed:,} that {INFO_FILE} lists for it."
        remedy = f"Check that {INFO_FILE} is this shard's own."
        raise BadInput("rlds_metadata", path, cause, remedy)
    cause = f"It ends after {counted(len(offsets), 'episode')}, and {INFO_FILE} lists {listed:,}."
    return offsets, damaged(path, cause).finding


def _open(path: str, offset: int, request: ShardRequest) -> "_RldsRecording":
    reader = RldsReader()
    record = reader.record(path, offset)
    features = {one.key.removeprefix(STEPS): one for one in request.features if one.is_by_step}
    arrays = {name: _step_array(feature) for name, feature in features.items()}
    findings: list[Finding] = []
    known = record_fields(record, request, findings)
    ragged = [name for name, one in features.items() if one.dtype and -1 in one.lengths]
    changes = [f"{name} varies in length, so each row is a JSON text." for name in ragged]
    return _RldsRecording(
        path=path,
        reader=EpisodeReader({RldsSteps.reader: reader}),
        mapping=request.mapping,
        arrays=arrays,
        rows=record.num_steps(request.features),
        layout=layout_of(arrays),
        description=request.description,
        known=replace(known, changes=changes),
        findings=findings,
        record=record,
        offset=offset,
        features=features,
        last_action_valid=request.last_action_valid,
    )


def _step_array(feature: Feature) -> StepArray:
    if feature.dtype and -1 in feature.lengths:
        return StepArray("string")
    # Without an encoding, only the precision of float32 has been stored.
    dtype = "float32" if (feature.dtype, feature.encoding) == ("float64", "none") else feature.dtype
    return StepArray(dtype, (*feature.lengths, *feature.shape), feature.is_picture)


@dataclass(kw_only=True)
class _RldsRecording(ArrayRecording):
    source = "rlds"
    about_rate = "RLDS has no place for it."

    record: EpisodeRecord
    offset: int
    features: Mapping[str, Feature]  # by array
    last_action_valid: bool | None

    def locate(self, arrays: Sequence[str]) -> Locator:
        features = [self.features[name] for name in arrays]
        return Locator.of(self.path, RldsSteps(self.offset, self.rows, features))

    def camera(self, array: str, steps: int, depth: DepthFormat | None) -> Stream:
        feature, content = self.features[array], xxh3_128()
        options = RldsSteps(self.offset, self.rows, [feature])
        for stored in self._stored(feature, steps):
            content.update(stored)
        if not depth:
            options = replace(options, bgr=self.mapping.is_bgr(array))
        if not (depth or feature.is_picture):
            shape = self.rows, *self.arrays[array].shape
            rows = (
                self.record.at_steps(feature, range(at, at + 1), self.rows) for at in range(steps)
            )
            form = picture_form(self.path, feature.key, np.dtype(feature.dtype), shape, rows)
            options = replace(options, form=form)
        data = Locator.of(self.path, options)
        camera = camera_stream(array, data, count=steps, content_hash=content.hexdigest())
        return as_depth(camera, depth) if depth else camera

    def _stored(self, feature: Feature, steps: int) -> Iterator[bytes]:
        for step in range(steps):
            if feature.is_picture:
                yield self.record.picture(feature, step, self.rows)
            else:
                yield self.record.at_steps(feature, range(step, step + 1), self.rows).tobytes()

    def final_rows(self) -> int:
        if self.last_action_valid:
            return 0
        has_flag = IS_LAST in self.arrays and self.arrays[IS_LAST].is_numeric
        marked = np.flatnonzero(self.values(IS_LAST).any(axis=1)) if has_flag else np.empty(0)
        if len(marked) and marked[0] != self.rows - len(marked):
            cause = f"It has {IS_LAST} at step {marked[0]:,}, and then steps without it."
            remedy = (
                "Exclude the episode. If all of its actions are valid, add this line "
                f"{ITS_TABLE}.last_action_valid = true"
            )
            raise BadInput("episode_steps", self.path, cause, remedy)
        return max(len(marked), int(self.last_action_valid is False))
