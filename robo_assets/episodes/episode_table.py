"""A whole source for recordings laid out as `<task>/<episode>`, given only how to describe one."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.listing import list_folder, walk
from robo_assets.core.manifest import EpisodeRow, Manifest, Origin
from robo_assets.core.names import printable
from robo_assets.core.plan import JobResult, Outcome, Output, Plan, Result, Unit
from robo_assets.core.recipe import Request, S, Scope, Upstream
from robo_assets.episodes.record import Episode
from robo_assets.episodes.source import EpisodeSource, identified


class EpisodeTable(EpisodeSource[S]):
    """Checks each file or folder of a task as one episode, and lists them in `episodes.json`."""

    format = "json"
    partitioned_by = "task"
    is_episode_table = True

    @abstractmethod
    def describe(self, path: Path) -> Episode:
        """Where the episode's signals and pictures lie. Raises BadInput to quarantine it."""

    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        return identified(self.describe(home.absolute(row.path)), row)

    def partitions(self, scope: Scope[S], upstream: Upstream) -> Sequence[str]:
        return list_folder(scope.raw).folders

    def recognised(self, scope: Scope[S]) -> list[Path]:
        return [scope.raw / name for name in list_folder(scope.raw).folders]

    def folder(self, scope: Scope[S], name: str) -> Path:
        return scope.out(scope.settings.out, self.asset) / name

    def sources(
        self, scope: Scope[S], name: str, previous: Manifest | None
    ) -> Sequence[InputFiles]:
        task, episodes = list_folder(scope.raw / name), []
        for entry in sorted(task.files + task.folders + task.broken):
            path = scope.raw / name / entry
            below = list(walk(path)) if entry in task.folders else []
            files = [f"{folder}/{file}" for folder, listing in below for file in listing.files]
            arriving = any(listing.arriving for _, listing in below)
            episode_id = scope.episode_id(f"{name}/{entry}")
            episodes.append(
                InputFiles(episode_id, path, tuple(files) if below else (str(path),), not arriving)
            )
        return episodes

    def plan(self, request: Request[S]) -> Plan:
        units = {
            raw.id: Unit(
                digest(self.asset, self.version, raw.content_hash),
                raw.path,
                _CheckEpisode(self, raw.path),
                raw.files,
            )
            for raw in request.inputs
            if not raw.problem
        }

        def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
            outcome_of = dict(zip(units, outcomes, strict=True))
            checked = [_row(request, raw, outcome_of.get(raw.id)) for raw in request.inputs]
            rows = [row for row, _ in checked]
            recorded = [replace(row, path=request.scope.home.relative(row.path)) for row in rows]
            (scratch / "table").write_bytes(msgspec.json.encode(recorded))
            origins = [Origin(raw.id, file.path) for raw in request.inputs for file in raw.files]
            findings = [
                finding.about(row.episode_id)
                for row, row_findings in checked
                for finding in row_findings
            ]
            return Result([Output("episodes.json", scratch / "table", origins)], rows, findings)

        return Plan(list(units.values()), finish)


@dataclass(frozen=True)
class _CheckEpisode:
    source: EpisodeTable[Any]
    path: Path

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        from robo_assets.episodes.checking import check_episode
        from robo_assets.episodes.reader import EpisodeReader

        episode = self.source.describe(self.path)
        with closing(EpisodeReader()) as reader:
            result = check_episode(reader, episode)
        return JobResult([episode.task, episode.num_steps, result.facts], result.findings)


def _row(
    request: Request[Any], raw: Input, outcome: Outcome | None
) -> tuple[EpisodeRow, Sequence[Finding]]:
    source, task = request.scope.namespace.rpartition(":")[2], printable(request.name)
    row = EpisodeRow(raw.id, source, task, str(raw.path), None, raw.content_hash)
    if outcome and not outcome.rejected:
        own_task, num_steps, facts = outcome.data
        return replace(
            row, task=own_task or task, num_frames=num_steps, facts=facts
        ), outcome.findings
    problem = outcome.rejected if outcome else raw.problem
    assert problem
    return replace(row, status="quarantined", reason=problem.cause), [problem]
