"""The part of an export's plan that is the same in every format."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.manifest import Layout
from robo_assets.core.plan import Outcome, Output, Plan, Result, Unit
from robo_assets.core.recipe import Request
from robo_assets.exports import refusals
from robo_assets.exports.changes import episode_changes
from robo_assets.exports.request import Destination, EpisodeUnit, ExportRequest
from robo_assets.sets.index import STATS_FILE, Member, read_set
from robo_assets.sets.settings import SetsSettings


def plan_export(
    request: Request[SetsSettings],
    destination: Destination,
    plan_files: Callable[[ExportRequest], Plan],
) -> Plan:
    """Reads the set, refuses what no format can hold, and completes the format's own plan."""
    home, settings = request.scope.home, request.scope.settings.sets[request.name]
    root = destination.roots["train"]
    built = next((p.manifest for parents in request.upstream.values() for p in parents), None)
    if built is None:
        raise BadInput("set_empty", root, "Its set has not been built.", "Build training_set.")
    changes = episode_changes(request, built, root)
    if not built.files:  # exclusions have emptied it
        return Plan([], lambda outcomes, scratch: Result([], findings=changes))
    index = read_set(home, built)
    refusals.require_no_feedback(index, destination.roots.values())
    refusals.require_plain_camera_names(index, by_flags=home.embedded)
    if not settings.without_weights:
        refusals.require_no_weights(index, root, by_flags=home.embedded)

    stats_file = home.absolute(built.fingerprint.folder) / STATS_FILE
    export = ExportRequest(
        index, stats_file, settings, home, destination, request.previous, request.prune
    )
    plan = plan_files(export)
    # Trainers open files by an episode's position, and `why --episode` counts by this list.
    layout = Layout(list(map(_listed, index.episodes)), "append")
    frames = sum(member.num_steps for member in index.episodes)

    def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
        faults, findings = _reported(plan.units, outcomes)
        if faults:
            return Result([], findings=faults, failure=faults[0])
        result = plan.finish(outcomes, scratch)
        return replace(
            result,
            outputs=[*result.outputs, *_ignore_file(export, scratch)],
            findings=[*changes, *findings, *result.findings],
            layout=layout,
            summary={"episodes": len(index.episodes), "frames": frames, **result.summary},
        )

    return replace(plan, finish=finish, layout=layout, claims=destination.claims)


def _listed(member: Member) -> str:
    return f"{member.episode.id} {member.split}{member.segment or ''}"


def _reported(
    units: Sequence[Unit], outcomes: Sequence[Outcome]
) -> tuple[list[Finding], list[Finding]]:
    """Why units have failed, and what the others have found."""
    faults: list[Finding] = []
    findings: list[Finding] = []
    for unit, outcome in zip(units, outcomes, strict=True):
        fault, found = outcome.rejected, outcome.findings
        if isinstance(unit, EpisodeUnit):
            fault = fault and fault.or_exclude(unit.episode_id)
            found = [finding.about(unit.episode_id) for finding in found]
        if fault:
            faults.append(fault)
        findings += found
    return faults, findings


def _ignore_file(export: ExportRequest, scratch: Path) -> list[Output]:
    """The records of the `export` command lie in the dataset, and name this machine's folders."""
    if export.root != export.home.root:
        return []
    content = scratch / "gitignore"
    content.write_text(f"{export.home.records.name}/\n")
    return [Output(os.path.normpath(f"{export.destination.places['train']}/.gitignore"), content)]
