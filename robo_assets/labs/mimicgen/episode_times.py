"""`episode_times`: when each demo of one worker was made, and from which source demo."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from robo_assets.checks.registry import checks_version
from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.findings import Finding, error, info, warning
from robo_assets.core.home import Home
from robo_assets.core.inputs import InputFiles, RawFile
from robo_assets.core.manifest import EpisodeRow, Manifest, Origin
from robo_assets.core.names import printable, some
from robo_assets.core.plan import Outcome, Output, Plan, Result, Unit
from robo_assets.core.recipe import Request, Upstream
from robo_assets.episode.record import Episode
from robo_assets.labs.mimicgen import campaign
from robo_assets.labs.mimicgen.campaign import MERGED_FILE, TIMES_FILE, MimicGenScope
from robo_assets.labs.mimicgen.clock import worker_times
from robo_assets.labs.mimicgen.jobs import (
    DescribeWorker,
    ScanSource,
    ScanWorker,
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
from robo_assets.labs.mimicgen.source_rule import CONFIG_FILE, LOG_FILE, read_source_rule
from robo_assets.storage.listing import list_folder, lost, unreadable
from robo_assets.table.reading import rows_of_values
from robo_assets.table.source import EpisodeTable, identified
from robo_assets.table.writing import write_parquet, write_shards

if TYPE_CHECKING:
    from robo_assets.readers.base import Picture

_UNKNOWN = "unknown"
_UNFIT = "demo_unfit_for_sets"


class EpisodeTimes(EpisodeTable[MimicGenSettings]):
    asset = "episode_times"
    description = "Each success of one MimicGen worker, with its true time and its source demo."
    version = 3
    partitioned_by = "worker"
    uses = ("source", "filter_key", "timezone", "worker_prefixes")

    def partitions(self, scope: MimicGenScope, upstream: Upstream) -> Sequence[str]:
        """A worker that has not merged has nothing to build yet; `selection` reports it."""
        return campaign.find_workers(scope).finished

    def folder(self, scope: MimicGenScope, name: str) -> Path:
        return campaign.out_folder(scope) / "episode_times"

    def inputs(
        self, scope: MimicGenScope, name: str, previous: Manifest | None
    ) -> Sequence[InputFiles]:
        run = campaign.run_folder(scope.raw, name)
        present = [
            str(run / file)
            for file in (MERGED_FILE, CONFIG_FILE, LOG_FILE)
            if os.path.lexists(run / file)
        ]
        source = campaign.source_file(scope)
        has_source = os.path.isfile(source)
        return [
            InputFiles(
                scope.episode_id(name),
                run,
                tuple(present) if os.path.isfile(run / MERGED_FILE) else (),
                complete=not list_folder(run).arriving,
                problem=_access_problem(run / MERGED_FILE),
            ),
            InputFiles(
                scope.episode_id("source.hdf5"),
                source,
                (str(source),) if has_source else (),
                problem=None if has_source else _no_source(source),
                supporting=True,
            ),
        ]

    def recognised(self, scope: MimicGenScope) -> list[Path]:
        workers = campaign.find_workers(scope)
        names = (*workers.finished, *workers.unfinished, *workers.unprefixed, TIMES_FILE)
        return [campaign.source_file(scope), *(scope.raw / name for name in names)]

    def context(self, scope: MimicGenScope, name: str) -> Mapping[str, Any]:
        times = msgspec.to_builtins(worker_times(scope, name))
        return {TIMES_FILE: times, "whether a set reads it": scope.feeds_sets}

    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        from robo_assets.labs.mimicgen.episode import read_episode

        demo = row.episode_id.rpartition("#")[2]
        return identified(read_episode(home.absolute(row.path), demo), row)

    def episodes(
        self, scope: MimicGenScope, manifest: Manifest, rows: Sequence[EpisodeRow], *, replay: bool
    ) -> dict[str, Episode]:
        episodes = super().episodes(scope, manifest, rows, replay=replay)
        unfit = {one.episode_id: one for one in manifest.findings if one.rule == _UNFIT}
        for row in rows:
            if row.status != "ok" or row.episode_id in episodes:
                continue
            path = scope.home.absolute(row.path)
            if finding := unfit.get(row.episode_id):
                raise BadInput(_UNFIT, path, finding.cause, finding.remedy)
            cause = "It was last checked while the config had no set."
            raise TransientError("changed_since_check", path, cause, f"Build {self.asset} again.")
        return episodes

    def pictures(self, scope: MimicGenScope, manifest: Manifest) -> "Sequence[Picture]":
        """Most campaigns have none until `previews` renders them."""
        return ()

    def plan(self, request: Request[MimicGenSettings]) -> Plan:
        run, source = sorted(request.inputs, key=lambda raw: raw.supporting)
        if source.problem:
            raise BadInput.of(source.problem)
        self._refuse_lost_times(request)
        if problem := run.problem:
            return Plan([], lambda outcomes, scratch: _quarantined(request, problem))
        merged = run.files[0]
        files = {os.path.basename(file.path): file.path for file in run.files}
        rule = read_source_rule(files, request.scope.settings.filter_key)
        units = [
            Unit(
                digest("worker", self.version, checks_version(), merged.hash),
                Path(merged.path),
                ScanWorker(Path(merged.path)),
                [merged],
            ),
            Unit(
                digest("source", self.version, source.content_hash, rule),
                source.path,
                ScanSource(source.path, rule),
                source.files,
            ),
        ]
        if request.scope.feeds_sets:  # the selection needs no streams, and is faster without
            key, path = digest("streams", self.version, merged.hash), Path(merged.path)
            units.append(Unit(key, path, DescribeWorker(path), [merged]))
        return Plan(units, _Worker(request, merged, source.path, rule, run.files[1:]).finish)

    def _refuse_lost_times(self, request: Request[MimicGenSettings]) -> None:
        """Without the file, the worker's demos would take other times, and so other places."""
        path, previous = request.scope.raw / TIMES_FILE, request.previous
        if previous and not request.prune and not os.path.exists(path):
            without = digest(self.context(request.scope, request.name)[TIMES_FILE])
            if previous.fingerprint.context[TIMES_FILE] != without:
                cause = "The last build took its times from it, and now it is missing."
                raise TransientError.of(lost(path, cause))


@dataclass(frozen=True)
class _Worker:
    request: Request[MimicGenSettings]
    merged: RawFile
    source: Path
    rule: SourceRule
    rule_files: Sequence[RawFile]

    def finish(self, outcomes: Sequence[Outcome], scratch: Path) -> Result:
        scanned, listed, *described = outcomes
        if scanned.rejected:
            return _quarantined(self.request, scanned.rejected)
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
            row.episode_id: replace(for_sets.get(row.episode_id, Episode()), metadata=demo.metadata)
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
        findings.append(warning(_UNFIT, path, cause, remedy).about(success.episode_id))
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


def _quarantined(request: Request[MimicGenSettings], problem: Finding) -> Result:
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


def _no_source(path: Path) -> Finding:
    return error(
        "source_missing",
        path,
        "The source demos are not here, so the source of each episode cannot be named.",
        "Copy or link them here, or set `source` under [mimicgen] (for `convert`, --source).",
    )


def _access_problem(merged: Path) -> Finding | None:
    for step in (merged.parents[1], merged.parent, merged):
        try:
            step.stat()
        except OSError as cause:
            return unreadable(step, cause)
    return None if merged.is_file() else unreadable(merged, OSError(0, "it is not a file"))


def _table_name(worker: str) -> str:
    """A folder's name may fill the 255 bytes that the suffix needs too."""
    fits = len(worker.encode()) <= 240
    return f"{worker if fits else worker[:50] + digest(worker)}.parquet"


def _write_table(path: Path, run: Run, successes: list[Success]) -> None:
    columns = dict.fromkeys([*Success.__struct_fields__, "target"], "VARCHAR")
    columns |= {"t": "DOUBLE", "num_frames": "BIGINT"}
    rows = [msgspec.structs.asdict(success) | {"target": run.target} for success in successes]
    write_parquet(rows_of_values(rows, columns), path)
