"""One task's episodes as units of work, and the finished units as its clips."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, pairwise
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.edit import EDIT_INVALID, Edit
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.inputs import Input
from robo_assets.core.limits import MAX_PNG_PIXELS
from robo_assets.core.manifest import EpisodeRow, Frames
from robo_assets.core.names import counted, printable
from robo_assets.core.plan import Outcome, Output, Plan, Result, Unit
from robo_assets.core.recipe import Request
from robo_assets.formats.png.chunks import read_header
from robo_assets.labs.clips.jobs import ExtractClips
from robo_assets.labs.clips.naming import first_name
from robo_assets.labs.clips.numbering import Numbering, number_frames
from robo_assets.labs.clips.sampling import choose_starts, possible_starts
from robo_assets.labs.clips.settings import ClipSettings

_STREAM = "frames"
_WORKER_BYTES = 100 << 20
_BYTES_PER_PIXEL = 20  # of a frame as decoded and as float32


@dataclass
class _Entry:
    """An episode, with a job unless it is excluded or already known to be unusable."""

    source: Input
    episode: EpisodeRow
    findings: list[Finding] = field(default_factory=list)
    job: ExtractClips | None = None

    def quarantine(self, reason: Finding) -> None:
        self.episode = replace(self.episode, status="quarantined", reason=reason.cause)
        self.findings.append(reason)


def plan_task(request: Request[ClipSettings], version: int) -> Plan:
    entries = [_prepare(request, source) for source in request.inputs]
    clip_bytes = request.scope.settings.clip_bytes
    units = [_unit(entry.source, entry.job, clip_bytes, version) for entry in entries if entry.job]
    return Plan(units, lambda outcomes, scratch: _finish(request, entries, outcomes))


def _prepare(request: Request[ClipSettings], source: Input) -> _Entry:
    settings = request.scope.settings
    episode = EpisodeRow(
        source.id,
        "keygrip",
        printable(request.name),
        str(source.path),
        len(source.files),
        source.content_hash if source.files else None,
    )
    if source.id in request.excluded:
        return _Entry(
            source, replace(episode, status="excluded", reason=request.excluded[source.id])
        )
    entry, edit = _Entry(source, episode), request.edits.get(source.id, Edit())
    try:
        if source.problem:
            raise BadInput.of(source.problem)
        numbering = number_frames(source.path, [os.path.basename(f.path) for f in source.files])
        frames = list(chain.from_iterable(numbering.runs))
        entry.episode = replace(episode, num_frames=len(frames))
        entry.findings += _numbering_findings(source.path, numbering)
        if problem := edit.problem(len(frames)):
            raise edit.refusal(request.scope.home.edits_file, problem)
        kept = [range(len(frames))[steps] for steps in edit.ranges or [slice(None)]]
        possible = _possible_starts(source.path, numbering, settings.num_frames, kept)
        starts = choose_starts(
            possible,
            settings.clips_per_episode,
            seed=settings.seed,
            episode=_place(request, source),
        )
    except BadInput as bad:
        if bad.finding.rule == EDIT_INVALID:  # no fault of the episode's
            raise
        entry.quarantine(bad.finding)
        return entry
    for steps in kept:
        if not any(start in steps for start in possible):
            cause = (
                f"No clip of {counted(settings.num_frames, 'frame')} fits in its kept range "
                f"{steps.start}:{steps.stop}."
            )
            remedy = "Keep a longer range, or lower num_frames."
            entry.findings.append(warning("fewer_clips", source.path, cause, remedy))
    if len(starts) < settings.clips_per_episode:
        num_kept = sum(map(len, kept))
        cause = (
            f"Its {counted(num_kept, 'frame')} give only {counted(len(starts), 'distinct clip')}"
            f" of the {settings.clips_per_episode:,} asked for."
        )
        remedy = "Lower clips_per_episode or num_frames if episodes must weigh the same."
        entry.findings.append(warning("fewer_clips", source.path, cause, remedy))
    entry.job = ExtractClips(source.path, frames, starts, settings.num_frames, settings.size)
    return entry


def _place(request: Request[ClipSettings], source: Input) -> str:
    """`task/episode`, which stays the same when the data moves."""
    return printable(f"{request.name}/{source.path.name}")


def _possible_starts(
    folder: Path, numbering: Numbering, num_frames: int, kept: Sequence[range]
) -> list[int]:
    """No clip crosses a gap in the numbering, or the end of a kept range."""
    ends = [0, *accumulate(map(len, numbering.runs))]
    starts: list[int] = []
    lengths: list[int] = []
    for steps in kept:
        runs = [len(range(max(a, steps.start), min(b, steps.stop))) for a, b in pairwise(ends)]
        starts += [steps.start + start for start in possible_starts(runs, num_frames)]
        lengths += runs
    if starts:
        return starts
    where = " in a row" if len(lengths) > 1 else ""
    if kept != [range(ends[-1])]:
        where += " after its edit"
    raise BadInput(
        "episode_too_short",
        folder,
        f"It has only {counted(max(lengths), 'frame')}{where}, but a clip needs {num_frames:,}.",
        "Copy the missing frames, lower num_frames, or exclude the episode.",
    )


def _numbering_findings(folder: Path, numbering: Numbering) -> list[Finding]:
    findings = []
    if len(runs := numbering.runs) > 1:
        cause = (
            f"Its numbering has {counted(len(runs) - 1, 'gap')}, the first between "
            f"{runs[0][-1]!r} and {runs[1][0]!r}. No clip crosses a gap."
        )
        findings.append(warning("frame_gap", folder, cause, "Copy the missing frames, if any."))
    if unnumbered := numbering.unnumbered:
        cause = f"Left out for want of a frame number: {counted(len(unnumbered), 'picture')}."
        remedy = "Move them away, or set frame_glob to match only the frames."
        findings.append(warning("picture_unnumbered", folder / unnumbered[0], cause, remedy))
    return findings


def _unit(source: Input, job: ExtractClips, clip_bytes: int, version: int) -> Unit:
    return Unit(
        digest("clips", version, source.content_hash, job.starts, job.num_frames, job.size),
        source.path,
        job,
        source.files,
        output_bytes=len(job.starts) * clip_bytes,
        memory_bytes=_WORKER_BYTES + 2 * clip_bytes + _BYTES_PER_PIXEL * _frame_pixels(job),
    )


def _frame_pixels(job: ExtractClips) -> int:
    try:
        header = read_header(job.episode / job.frames[0], max_pixels=MAX_PNG_PIXELS)
    except BadInput:  # the job will say why
        return 0
    return header.width * header.height


def _finish(
    request: Request[ClipSettings], entries: list[_Entry], outcomes: Sequence[Outcome]
) -> Result:
    names: dict[str, str] = dict(
        request.previous.memory.get("names", {}) if request.previous else {}
    )
    outputs: list[Output] = []
    jobs = [(entry, entry.job) for entry in entries if entry.job]
    for (entry, job), outcome in zip(jobs, outcomes, strict=True):
        if outcome.rejected:
            entry.quarantine(outcome.rejected)
            continue
        entry.episode = replace(entry.episode, facts=outcome.data)
        entry.findings += outcome.findings
        place = _place(request, entry.source)
        if place not in names:
            names[place] = first_name(request.scope, request.name, job.episode.name)
        outputs += _clips(names[place], entry.source.id, job, outcome)
    settings = request.scope.settings
    return Result(
        outputs,
        [entry.episode for entry in entries],
        [finding.about(entry.source.id) for entry in entries for finding in entry.findings],
        summary={
            "episodes": sum(entry.episode.status == "ok" for entry in entries),
            "clips": len(outputs),
            "clip_shape": [1, 3, settings.num_frames, settings.size, settings.size],
        },
        memory={"names": names},
    )


def _clips(name: str, episode_id: str, job: ExtractClips, outcome: Outcome) -> list[Output]:
    return [
        Output(
            f"{name}_{number:03d}.pt",
            outcome.files[str(number)],
            frames=[
                Frames(_STREAM, i, 1, episode_id, os.path.join(job.episode, frame))
                for i, frame in enumerate(job.frames[start : start + job.num_frames])
            ],
        )
        for number, start in enumerate(job.starts)
    ]
