"""An episode table that keeps each episode's record in its file, so sets open no raw file."""

import os
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.inputs import Input
from robo_assets.core.manifest import FORMAT_VERSION, EpisodeRow, Fact, Manifest, Origin
from robo_assets.core.names import printable
from robo_assets.core.plan import JobResult, Outcome, Output, Plan, Result, Unit
from robo_assets.core.recipe import Request, S, Scope
from robo_assets.episode.record import Episode, relocated
from robo_assets.episode.version_1 import upgraded_episode
from robo_assets.readers.replay.options import ReplayCamera
from robo_assets.records import manifests
from robo_assets.storage.files import reading
from robo_assets.table.source import EpisodeSource, cached_by_manifest

if TYPE_CHECKING:
    from robo_assets.readers.base import Picture

TABLE_FILE = "episodes.json"
_UNIT_FILE = "episodes"


class Checked(Struct, frozen=True, omit_defaults=True):
    """One episode of a raw file or folder. An error among its findings quarantines it."""

    episode: Episode | None = None  # None if no set can use it
    facts: dict[str, Fact] = {}
    findings: Sequence[Finding] = ()
    part: str = ""  # its name in a file that holds several


class _Table(Struct, frozen=True):
    rows: list[EpisodeRow]
    episodes: dict[str, msgspec.Raw]  # by id; only those that are asked for are parsed
    format_version: int = FORMAT_VERSION


class StoredTable(EpisodeSource[S]):
    """A unit of work for each of a partition's sources, so a new one checks only itself."""

    format = "json"
    is_episode_table = True

    @abstractmethod
    def check(self, path: Path, options: Any) -> Iterable[Checked | Finding]:
        """Runs in a worker. A bare finding is about the whole source; BadInput quarantines it."""

    def options(self, scope: Scope[S], raw: Input) -> Any:
        """All that decides a source's check, besides its content."""

    def placed(self, request: Request[S], raw: Input, checked: Checked) -> Checked:
        """With what depends on the source's name, which a stored check must not."""
        return checked

    def task_name(self, request: Request[S], raw: Input) -> str:
        """For the catalog, where the episode has no task of its own."""
        return printable(request.name)

    def remarks(self, request: Request[S]) -> Sequence[Finding]:
        """Findings of the partition itself. `context` must cover them."""
        return ()

    def folder(self, scope: Scope[S], name: str) -> Path:
        return scope.out(scope.settings.out, self.asset) / name

    def plan(self, request: Request[S]) -> Plan:
        units = {}
        for raw in request.inputs:
            if not raw.problem:
                options = self.options(request.scope, raw)
                key = digest(self.asset, self.version, raw.content_hash, options)
                units[raw.path] = Unit(key, raw.path, _Check(self, raw.path, options), raw.files)

        def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
            return self._finish(request, dict(zip(units, outcomes, strict=True)), scratch)

        return Plan(list(units.values()), finish)

    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        stored = _read(home, _kept_records(home, manifest), [row]) if manifest else {}
        return _recorded(stored.get(row.episode_id, Episode()))

    def episodes(
        self, scope: Scope[S], manifest: Manifest, rows: Sequence[EpisodeRow], *, replay: bool
    ) -> dict[str, Episode]:
        stored = _read(scope.home, _records(scope.home, manifest), rows).items()
        return {name: for_set(scope, episode, replay=replay) for name, episode in stored}

    def pictures(self, scope: Scope[S], manifest: Manifest) -> "Sequence[Picture]":
        from robo_assets.readers.episode_reader import evenly_spread, first_pictures

        rows = [row for row in manifest.episodes if row.status == "ok"]
        spread = evenly_spread(rows)
        return first_pictures(list(self.episodes(scope, manifest, spread, replay=False).values()))

    def _finish(self, request: Request[S], outcomes: dict[Path, Outcome], scratch: Path) -> Result:
        home = request.scope.home
        rows, origins, records, findings = [], [], {}, list(self.remarks(request))
        for raw in request.inputs:
            outcome = outcomes.get(raw.path)
            if outcome:
                findings += [finding for finding in outcome.findings if finding.episode_id is None]
            for unplaced in _results(raw, outcome):
                checked = self.placed(request, raw, unplaced)
                row = self._row(request, raw, checked)
                rows.append(row)
                origins += [Origin(row.episode_id, file.path) for file in raw.files]
                findings += [finding.about(row.episode_id) for finding in checked.findings]
                if checked.episode:
                    episode = relocated(checked.episode, home.relative)
                    episode = replace(episode, id=row.episode_id, content_hash=row.content_hash)
                    records[row.episode_id] = msgspec.Raw(msgspec.json.encode(episode))
        table = _Table([replace(row, path=home.relative(row.path)) for row in rows], records)
        (scratch / "table").write_bytes(msgspec.json.encode(table))
        return Result(
            [Output(TABLE_FILE, scratch / "table", origins)],
            rows,
            findings,
            summary={"episodes": len(rows)},
            memory=self.settings(request.scope, request.name),  # sets turn stale with them
        )

    def _row(self, request: Request[S], raw: Input, checked: Checked) -> EpisodeRow:
        episode = checked.episode or Episode()
        errors = [finding for finding in checked.findings if finding.severity == "error"]
        reason = errors[0].cause if errors else None
        if errors and errors[0].path != str(raw.path):
            reason = f"{printable(os.path.basename(errors[0].path))}: {reason}"
        # A file's hash would make all its bad demos look like copies of each other.
        whole = None if raw.problem or checked.part else raw.content_hash
        return EpisodeRow(
            f"{raw.id}#{checked.part}" if checked.part else raw.id,
            request.scope.namespace.rpartition(":")[2],
            episode.task or self.task_name(request, raw),
            str(raw.path),
            episode.num_steps,
            episode.content_hash or whole,
            "quarantined" if errors else "ok",
            reason,
            checked.facts,
        )


def for_set(scope: Scope[Any], episode: Episode, *, replay: bool) -> Episode:
    """Drops its replayed cameras, or tells them where the config says that meshes lie."""
    if not replay:
        return _recorded(episode)
    folders = [str(scope.path(folder)) for folder in getattr(scope.settings, "asset_folders", ())]
    return episode.with_cameras(
        camera.with_options(ReplayCamera, asset_folders=folders) if camera.is_rendered else camera
        for camera in episode.cameras
    )


def _recorded(episode: Episode) -> Episode:
    return episode.with_cameras(camera for camera in episode.cameras if not camera.is_rendered)


@dataclass(frozen=True)
class _Check:
    """The records go to a file: with a number for each step, they would swell the manifest."""

    table: StoredTable[Any]
    path: Path
    options: Any

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        stored, findings = [], []
        for result in self.table.check(self.path, self.options):
            if isinstance(result, Finding):
                findings.append(result)
                continue
            findings += [finding.about(result.part) for finding in result.findings]
            episode = result.episode and relocated(
                result.episode, lambda path: os.path.relpath(path, self.path)
            )
            stored.append(replace(result, episode=episode, findings=()))
        (folder / _UNIT_FILE).write_bytes(msgspec.json.encode(stored))
        return JobResult(findings=findings)


def _results(raw: Input, outcome: Outcome | None) -> Iterator[Checked]:
    if outcome is None or outcome.rejected:
        problem = outcome.rejected if outcome else raw.problem
        assert problem
        yield Checked(findings=[problem])
        return
    findings = defaultdict(list)
    for finding in outcome.findings:
        findings[finding.episode_id].append(finding)
    for checked in msgspec.json.decode(outcome.files[_UNIT_FILE].read_bytes(), type=list[Checked]):
        episode = checked.episode and relocated(
            checked.episode, lambda path: os.path.normpath(raw.path / path)
        )
        yield replace(checked, episode=episode, findings=findings[checked.part])


def _records(home: Home, manifest: Manifest) -> dict[str, msgspec.Raw]:
    path = home.absolute(manifest.fingerprint.folder) / TABLE_FILE
    with reading(path):
        return manifests.read(path, _Table, _upgraded_table).episodes


def _upgraded_table(stored: dict[str, Any]) -> dict[str, Any]:
    """The JSON of a table of version 1, as version 2 stores it."""
    episodes = {
        name: msgspec.Raw(msgspec.json.encode(upgraded_episode(record)))
        for name, record in stored["episodes"].items()
    }
    return stored | {"episodes": episodes}


_kept_records = cached_by_manifest(_records)


def _read(
    home: Home, records: dict[str, msgspec.Raw], rows: Sequence[EpisodeRow]
) -> dict[str, Episode]:
    return {
        name: relocated(msgspec.json.decode(records[name], type=Episode), home.absolute)
        for name in (row.episode_id for row in rows)
        if name in records
    }
