"""`episode_times`: when each demo of one worker was made, and from which source demo."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from robo_assets.checks.registry import checks_version
from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.findings import Finding, error
from robo_assets.core.home import Home
from robo_assets.core.inputs import InputFiles
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.plan import Plan, Unit
from robo_assets.core.recipe import Request, Upstream
from robo_assets.episode.record import Episode
from robo_assets.labs.mimicgen import campaign
from robo_assets.labs.mimicgen.campaign import MERGED_FILE, TIMES_FILE, MimicGenScope
from robo_assets.labs.mimicgen.clock import worker_times
from robo_assets.labs.mimicgen.jobs import (
    DescribeWorker,
    ScanSource,
    ScanWorker,
)
from robo_assets.labs.mimicgen.settings import MimicGenSettings
from robo_assets.labs.mimicgen.source_rule import CONFIG_FILE, LOG_FILE, read_source_rule
from robo_assets.labs.mimicgen.worker_table import UNFIT_FOR_SETS, WorkerTable, quarantined_worker
from robo_assets.storage import exists, file_status, is_file, is_present
from robo_assets.storage.listing import list_folder, lost, unreadable
from robo_assets.table.source import EpisodeTable, identified

if TYPE_CHECKING:
    from robo_assets.readers.base import Picture


class EpisodeTimes(EpisodeTable[MimicGenSettings]):
    asset = "episode_times"
    description = "Each success of one MimicGen worker, with its true time and its source demo."
    version = 5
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
            if is_present(run / file)
        ]
        source = campaign.source_file(scope)
        has_source = is_file(source)
        return [
            InputFiles(
                scope.episode_id(name),
                run,
                tuple(present) if is_file(run / MERGED_FILE) else (),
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
        unfit = {one.episode_id: one for one in manifest.findings if one.rule == UNFIT_FOR_SETS}
        for row in rows:
            if row.status != "ok" or row.episode_id in episodes:
                continue
            path = scope.home.absolute(row.path)
            if finding := unfit.get(row.episode_id):
                raise BadInput(UNFIT_FOR_SETS, path, finding.cause, finding.remedy)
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
            return Plan([], lambda outcomes, scratch: quarantined_worker(request, problem))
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
        return Plan(units, WorkerTable(request, merged, source.path, rule, run.files[1:]).finish)

    def _refuse_lost_times(self, request: Request[MimicGenSettings]) -> None:
        """Without the file, the worker's demos would take other times, and so other places."""
        path, previous = request.scope.raw / TIMES_FILE, request.previous
        if previous and not request.prune and not exists(path):
            without = digest(self.context(request.scope, request.name)[TIMES_FILE])
            if previous.fingerprint.context[TIMES_FILE] != without:
                cause = "The last build took its times from it, and now it is missing."
                raise TransientError.of(lost(path, cause))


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
            file_status(step)
        except OSError as cause:
            return unreadable(step, cause)
    return None if is_file(merged) else unreadable(merged, OSError(0, "it is not a file"))
