"""One task's strips as units of work, and the finished units as its shards and index."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import msgspec
from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, error, info
from robo_assets.core.inputs import Input
from robo_assets.core.manifest import EpisodeRow, Frames, Layout, Origin
from robo_assets.core.names import counted, printable
from robo_assets.core.plan import Outcome, Output, Plan, Result, SharedStep, Unit
from robo_assets.core.recipe import Request
from robo_assets.formats.png.chunks import Header, read_header
from robo_assets.labs.strips import labels
from robo_assets.labs.strips.cutting import FRAME_SIDE, Piece, cut, length_of
from robo_assets.labs.strips.discovery import numbering_fault
from robo_assets.labs.strips.episode import STRIP_FACTS
from robo_assets.labs.strips.jobs import DecodeStrip, SealShard
from robo_assets.labs.strips.settings import StripSettings
from robo_assets.labs.strips.shards import SHARD_FILE, SHARD_KEY, Shard, StripQuality

MAX_STRIP_FRAMES = 20_000
_MAX_NAME_BYTES = 255


class TaskPlanner:
    """Frames are paired with labels by position, so any fault fails the whole task."""

    def __init__(
        self, request: Request[StripSettings], version: int, findings: Sequence[Finding]
    ) -> None:
        self._settings = request.scope.settings
        self._version = version
        self._task = PurePosixPath(request.name).name
        self._strips = [raw for raw in request.inputs if not raw.supporting]
        self._labels = next((raw for raw in request.inputs if raw.supporting), None)
        self._findings = list(findings)
        self._lengths: dict[str, int] = {}  # by episode id, as is the next
        self._faults: dict[str, Finding] = {}

    def plan(self) -> Plan:
        headers = self._read_headers()
        self._findings += self._faults.values()
        self._add(numbering_fault([strip.path for strip in self._strips]))
        self._add(self._name_fault())
        label_units = [] if _first_error(self._findings) else self._check_labels()
        if failure := _first_error(self._findings):
            return Plan((), lambda outcomes, scratch: self._failed(self._findings, failure))
        shards = cut(list(self._lengths.values()), self._settings.shard_size)
        return Plan(
            [*self._shard_units(shards, headers), *label_units],
            lambda outcomes, scratch: self._finish(shards, outcomes, scratch),
            layout=self._layout(),
            claims=["*shard*.pt"],
        )

    def _add(self, finding: Finding | None) -> None:
        if finding:
            self._findings.append(finding)

    def _read_headers(self) -> list[Header]:
        headers = []
        for strip in self._strips:
            try:
                headers.append(_strip_header(strip))
                self._lengths[strip.id] = headers[-1].width // FRAME_SIDE
            except BadInput as bad:
                self._faults[strip.id] = bad.finding.about(strip.id)
        return headers

    def _name_fault(self) -> Finding | None:
        if len(os.fsencode(self._shard_name(0))) <= _MAX_NAME_BYTES:
            return None
        cause = f"The names of its shards would be longer than {_MAX_NAME_BYTES} bytes."
        return error("task_name_too_long", self._strips[0].path, cause, "Shorten the task's name.")

    def _check_labels(self) -> list[Unit]:
        """Compares the rows now, before any decoding, or else returns a unit that counts them."""
        if self._labels is None:
            path = self._strips[0].path.with_name(f"{self._task}.pt")
            self._add(info("labels_missing", path, "No labels lie beside this task's strips."))
            return []
        path = self._labels.path
        rows = self._labels.problem or labels.count_plain_rows(path)
        if rows is not None:
            self._add(self._compare(path, rows))
            return []
        job = labels.CountRows(path, self._labels.files[0].stamp.size)
        key = digest("labels", self._version, self._labels.content_hash)
        return [Unit(key, path, job, self._labels.files, memory_bytes=job.memory_bytes)]

    def _compare(self, path: Path, rows: Mapping[str, int] | Finding) -> Finding | None:
        frames = sum(self._lengths.values())
        return labels.compare(path, rows, frames, may_skip=self._settings.unchecked_labels)

    def _shard_units(self, shards: list[list[Piece]], headers: list[Header]) -> list[Unit]:
        size = self._settings.target_size
        targets: list[list[tuple[Shard, Piece]]] = [[] for _ in self._strips]
        specs = []
        for number, pieces in enumerate(shards):
            content = [
                (self._strips[p.strip].content_hash, p.strip_start, p.frames) for p in pieces
            ]
            key = digest("shard", self._version, number, size, content)
            specs.append(Shard(key, length_of(pieces), size))
            for piece in pieces:
                targets[piece.strip].append((specs[-1], piece))
        jobs = map(DecodeStrip, [strip.path for strip in self._strips], headers, targets)
        shared_steps = [SharedStep(job.path, job, job.memory_bytes) for job in jobs]
        return [
            Unit(
                shard.key,
                self._strips[pieces[0].strip].path,
                SealShard(shard),
                reads=[self._strips[piece.strip].files[0] for piece in pieces],
                shared_steps=[shared_steps[piece.strip] for piece in pieces],
                output_bytes=shard.frames * shard.frame_bytes,
            )
            for shard, pieces in zip(specs, shards, strict=True)
        ]

    def _layout(self) -> Layout:
        strips = [
            f"strip {number} ({counted(length, 'frame')})"
            for number, length in enumerate(self._lengths.values())
        ]
        return Layout([f"shard_size {self._settings.shard_size}", *strips], "append")

    def _shard_name(self, number: int) -> str:
        return f"{self._task}_shard{number:04d}.pt"

    def _finish(
        self, shards: list[list[Piece]], outcomes: Sequence[Outcome], scratch: Path
    ) -> Result:
        total = sum(self._lengths.values())
        built, counts = outcomes[: len(shards)], outcomes[len(shards) :]
        ids = {str(strip.path): strip.id for strip in self._strips}
        for pieces, outcome in zip(shards, built, strict=True):
            if outcome.rejected:
                strip_id = ids.get(outcome.rejected.path, self._strips[pieces[0].strip].id)
                self._faults[strip_id] = outcome.rejected.about(strip_id)
        findings = [*self._findings, *self._faults.values()]
        if self._labels and counts:
            rows = counts[0].rejected or counts[0].data
            findings += filter(None, [self._compare(self._labels.path, rows)])
        if failure := _first_error(findings):
            return self._failed(findings, failure)

        qualities = {
            piece.strip: msgspec.convert(data, StripQuality)
            for pieces, outcome in zip(shards, built, strict=True)
            for piece, data in zip(pieces, outcome.data, strict=True)
        }
        episodes = []
        for number, strip in enumerate(self._strips):
            episodes.append(
                replace(self._episode(strip), facts=STRIP_FACTS | qualities[number].facts)
            )
            findings += [
                replace(finding, path=str(strip.path), episode_id=strip.id)
                for finding in qualities[number].findings
            ]
        size = self._settings.target_size
        summary = {
            "strips": len(self._strips),
            "frames": total,
            "shards": len(shards),
            "frame_shape": [3, size, size],
        }
        outputs = self._outputs(shards, built, scratch / "index")
        return Result(outputs, episodes, findings, self._layout(), summary)

    def _outputs(
        self, shards: list[list[Piece]], built: Sequence[Outcome], index: Path
    ) -> list[Output]:
        lengths = {self._shard_name(i): length_of(pieces) for i, pieces in enumerate(shards)}
        index.write_text(json.dumps(lengths, indent=2))
        origins = [Origin(strip.id, str(strip.path)) for strip in self._strips]
        if self._labels and self._labels.files:
            origins.append(Origin(None, str(self._labels.path)))
        outputs = [
            Output(name, outcome.files[SHARD_FILE], frames=list(map(self._frames, pieces)))
            for name, pieces, outcome in zip(lengths, shards, built, strict=True)
        ]
        return [*outputs, Output(f"{self._task}_index.json", index, origins, entry=True)]

    def _frames(self, piece: Piece) -> Frames:
        strip = self._strips[piece.strip]
        return Frames(
            SHARD_KEY, piece.shard_start, piece.frames, strip.id, str(strip.path), piece.strip_start
        )

    def _failed(self, findings: Sequence[Finding], failure: Finding) -> Result:
        return Result([], list(map(self._episode, self._strips)), findings, failure=failure)

    def _episode(self, strip: Input) -> EpisodeRow:
        fault = self._faults.get(strip.id)
        return EpisodeRow(
            strip.id,
            "strips",
            printable(self._task),
            str(strip.path),
            self._lengths.get(strip.id),
            strip.content_hash if strip.files else None,
            "quarantined" if fault else "ok",
            fault.cause if fault else None,
        )


def _strip_header(strip: Input) -> Header:
    if strip.problem:
        raise BadInput.of(strip.problem)
    header = read_header(strip.path, max_pixels=MAX_STRIP_FRAMES * FRAME_SIDE**2)
    if header.height != FRAME_SIDE or header.width % FRAME_SIDE:
        raise BadInput(
            "strip_shape",
            strip.path,
            f"It is {header.width:,} pixels wide and {header.height:,} high, but a strip is "
            f"{FRAME_SIDE} high and a multiple of {FRAME_SIDE} wide.",
            "Export it again, or rename it if it is not a strip.",
        )
    return header


def _first_error(findings: Sequence[Finding]) -> Finding | None:
    return next((finding for finding in findings if finding.severity == "error"), None)
