"""Makes the rows, findings and table of one worker from its scanned demos."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from robo_assets.checks.registry import checks_version
from robo_assets.core.digest import digest
from robo_assets.core.findings import Finding, error, info, warning
from robo_assets.core.inputs import RawFile
from robo_assets.core.manifest import EpisodeRow, Origin
from robo_assets.core.names import printable, some
from robo_assets.core.plan import Outcome, Output, Result
from robo_assets.core.recipe import Request
from robo_assets.episode.record import Episode
from robo_assets.labs.mimicgen import campaign
from robo_assets.labs.mimicgen.campaign import MERGED_FILE, TIMES_FILE
from robo_assets.labs.mimicgen.clock import worker_times
from robo_assets.labs.mimicgen.jobs import (
    described_demos,
    scanned_demos,
)
from robo_assets.labs.mimicgen.pairing import pair
from robo_assets.labs.mimicgen.records import (
    Run,
    ScannedDemo,
    SourceDemo,
    SourceRule,
    Success,
    WorkerMemory,
    recall,
)
from robo_assets.labs.mimicgen.settings import MimicGenSettings
from robo_assets.table.reading import rows_of_values
from robo_assets.table.writing import write_parquet, write_shards

_UNKNOWN = "unknown"
UNFIT_FOR_SETS = "demo_unfit_for_sets"


@dataclass(frozen=True)
class WorkerTable:
    request: Request[MimicGenSettings]
    merged: RawFile
    source: Path
    rule: SourceRule
    rule_files: Sequence[RawFile]

    def finish(self, outcomes: Sequence[Outcome], scratch: Path) -> Result:
        scanned, listed, *described = outcomes
        if scanned.rejected:
            return quarantined_worker(self.request, scanned.rejected)
        if listed.rejected:
            return Result([], findings=[listed.rejected], failure=listed.rejected)
        scope, worker, path = self.request.scope, self.request.name, self.merged.path
        demos = scanned_demos(scanned)
        drawn_from = msgspec.convert(listed.data, list[SourceDemo])
        previous = self.request.previous
        seconds, nanoseconds = divmod(self.merged.stamp.mtime_ns, 10**9)
        paired = pair(
            Path(path),
            [f"{demo.name} {demo.content_hash}" for demo in demos],
            worker_times(scope, worker),
            seconds + nanoseconds * 1e-9,
            recall(previous, WorkerMemory).pinned if previous else {},
        )
        run = Run(
            worker,
            campaign.target_of(worker, scope.settings.worker_prefixes),
            scope.home.relative(path),
            self.merged.hash,
            self.merged.stamp.size // max(1, sum(demo.num_frames or 0 for demo in demos)),
            scope.home.relative(self.source),
            scope.home.relative(scope.raw / TIMES_FILE),
            [scope.home.relative(file.path) for file in self.rule_files],
        )
        findings = [*scanned.findings, *listed.findings, *paired.findings]
        findings += _unnamed_sources(path, self.source, demos, drawn_from)
        episodes, successes = [], []
        for demo, time in zip(demos, paired.times, strict=True):
            episode_id = scope.episode_id(f"{worker}#{demo.name}")
            facts: dict[str, Any] = {"target": run.target, "t": time}
            if not demo.problem:
                sources = [_source_at(index, drawn_from) for index in demo.source_indices]
                name, source_object = sources[0]
                frames = demo.num_frames or 0
                successes.append(
                    Success(episode_id, worker, demo.name, time, name, source_object, frames)
                )
                facts["source_demo"] = [name for name, _ in sources]
                facts |= {"source_object": source_object, "source_path": run.source_path}
            episodes.append(_episode(episode_id, run.target, path, demo, facts))
            findings += [
                replace(finding, path=path, episode_id=episode_id)
                for finding in ([demo.problem] if demo.problem else demo.findings)
            ]
        if demos and not successes:
            remedy = "See each demo's finding."
            failure = error("no_usable_demo", path, "None of its demos can be used.", remedy)
            return Result([], episodes, [failure, *findings], failure=failure)

        for_sets: dict[str, Episode] = {}
        for outcome in described:
            for_sets, faults = _for_sets(outcome, path, run.target, successes)
            findings += faults
        records = {
            row.episode_id: for_sets.get(row.episode_id, Episode(metadata=demo.metadata))
            for row, demo in zip(episodes, demos, strict=True)
        }
        _write_table(scratch / "table", run, successes)
        origins = [Origin(success.episode_id, path) for success in successes] or [
            Origin(None, path)
        ]
        origins += [Origin(None, shared) for shared in run.shared_paths]
        memory = WorkerMemory(run, successes, paired.pinned, self.rule.dataset_path)
        return Result(
            [Output(_table_name(worker), scratch / "table", origins)],
            episodes,
            findings,
            summary={"target": run.target, "demos": len(successes), "padded": len(paired.pinned)},
            # Its output holds no measure, and yet a set must turn stale with them.
            memory=msgspec.to_builtins(memory) | {"checks": checks_version()},
            shards=write_shards(scope.home, scratch, episodes, records),
        )


def _for_sets(
    outcome: Outcome, path: str, target: str, successes: Sequence[Success]
) -> tuple[dict[str, Episode], list[Finding]]:
    """The usable demos' streams by episode id, and a warning for each that has none."""
    demos = {} if outcome.rejected else described_demos(outcome, path)
    episodes, findings = {}, []
    for success in successes:
        if episode := demos.get(success.demo):
            episodes[success.episode_id] = replace(episode, task=episode.task or target)
            continue
        fault = outcome.rejected.cause if outcome.rejected else outcome.data[success.demo]
        cause = f"{success.demo}: No set can take it. {fault}"
        remedy = "The selection can. Mend it, or leave it out of the sets."
        findings.append(warning(UNFIT_FOR_SETS, path, cause, remedy).about(success.episode_id))
    return episodes, findings


def _episode(
    episode_id: str, target: str, path: str, demo: ScannedDemo, facts: dict[str, Any]
) -> EpisodeRow:
    return EpisodeRow(
        episode_id,
        "mimicgen",
        target,
        path,
        demo.num_frames,
        demo.content_hash,
        "quarantined" if demo.problem else "ok",
        demo.problem.cause if demo.problem else None,
        facts | demo.facts,
    )


def quarantined_worker(request: Request[MimicGenSettings], problem: Finding) -> Result:
    """Its demos are not known, so the worker stands in the catalog as one episode."""
    scope, worker = request.scope, request.name
    episode_id = scope.episode_id(worker)
    problem = problem.about(episode_id)
    target = campaign.target_of(printable(worker), scope.settings.worker_prefixes)
    path = str(campaign.run_folder(scope.raw, worker) / MERGED_FILE)
    episode = _episode(episode_id, target, path, ScannedDemo(worker, problem=problem), {})
    return Result([], [episode], [problem], failure=problem)


def _source_at(index: int, drawn_from: list[SourceDemo]) -> tuple[str, str]:
    if not 0 <= index < len(drawn_from):
        return f"idx{index}", _UNKNOWN
    return drawn_from[index].name, drawn_from[index].object or _UNKNOWN


def _unnamed_sources(
    path: str, source: Path, demos: list[ScannedDemo], drawn_from: list[SourceDemo]
) -> list[Finding]:
    indices = {demo.name: demo.source_indices for demo in demos if not demo.problem}
    known = range(len(drawn_from))
    findings = []
    if lost := [
        name
        for name, demo_indices in indices.items()
        if any(index not in known for index in demo_indices)
    ]:
        findings.append(
            warning(
                "source_demo_unknown",
                path,
                f"In {some(lost)}, `src_demo_inds` is absent or points past the {len(known):,} "
                "source demos. Such an episode is named by its index alone.",
                "Check `source` and `filter_key`: if either is wrong, so are the other names.",
            )
        )
    firsts = sorted({demo_indices[0] for demo_indices in indices.values()})
    used = [drawn_from[index] for index in firsts if index in known]
    if unnamed := [demo.name for demo in used if not demo.object]:
        cause = f"No `ep_meta` names the object of {some(unnamed)}, so it is called {_UNKNOWN!r}."
        findings.append(info("source_object_unknown", source, cause))
    return findings


def _table_name(worker: str) -> str:
    """A folder's name may fill the 255 bytes that the suffix needs too."""
    fits = len(worker.encode()) <= 240
    return f"{worker if fits else worker[:50] + digest(worker)}.parquet"


def _write_table(path: Path, run: Run, successes: list[Success]) -> None:
    columns = dict.fromkeys([*Success.__struct_fields__, "target"], "VARCHAR")
    columns |= {"t": "DOUBLE", "num_frames": "BIGINT"}
    rows = [msgspec.structs.asdict(success) | {"target": run.target} for success in successes]
    write_parquet(rows_of_values(rows, columns), path)
