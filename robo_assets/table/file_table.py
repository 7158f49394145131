"""An episode table whose raw files or folders are each checked by themselves."""

import dataclasses
import os
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from robo_assets.checks.registry import checks_version
from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.inputs import Input, RawFile
from robo_assets.core.manifest import TRAJECTORY_HASH, EpisodeRow, Fact, Origin
from robo_assets.core.names import printable
from robo_assets.core.plan import JobResult, Outcome, Plan, Result, Unit
from robo_assets.core.recipe import Request, S, Scope
from robo_assets.episode.record import Episode, relocated
from robo_assets.storage.files import reading
from robo_assets.table.described import Described, require_unchanged, unhashed
from robo_assets.table.inspection import Inspection
from robo_assets.table.source import EpisodeTable, identified
from robo_assets.table.writing import with_table

_UNIT_FILE = "episodes"


class Checked(Struct, frozen=True, omit_defaults=True):
    """One episode of a raw file or folder. An error among its findings quarantines it."""

    episode: Episode | None = None  # None, or without streams, if no set can use it
    facts: dict[str, Fact] = {}
    findings: Sequence[Finding] = ()
    part: str = ""  # its name in a file that holds several


class Piece(NamedTuple):
    """As much of an input as one unit of work checks."""

    options: Any  # for `check`
    content: object  # all else that decides the result
    files: Sequence[RawFile]
    part: str = ""  # the name of its episode, if it is one of several


class FileTable(EpisodeTable[S]):
    """A unit of work for each of a partition's inputs, so a new one checks only itself."""

    @abstractmethod
    def check(self, path: Path, options: Any) -> Iterable[Checked | Finding]:
        """Runs in a worker. A bare finding is about the whole input; BadInput quarantines it."""

    def options(self, scope: Scope[S], raw: Input) -> Any:
        """All that decides an input's check, besides its content."""

    def pieces(self, scope: Scope[S], raw: Input) -> Sequence[Piece]:
        """Of an input that grows, so that only what is new is checked. May raise BadInput."""
        return [Piece(self.options(scope, raw), raw.content_hash, raw.files)]

    def listed_parts(self, scope: Scope[S], raw: Input) -> Sequence[str]:
        """The episodes of an input that cannot be read, where another file lists them."""
        return ()

    def part_id(self, request: Request[S], raw: Input, part: str) -> str:
        return f"{raw.id}#{part}"

    def placed(self, request: Request[S], raw: Input, checked: Checked) -> Checked:
        """With what depends on the input's name, which a stored check must not."""
        return checked

    def together(self, episodes: Sequence[Checked]) -> Sequence[Checked]:
        """All of a partition's, in the same order, with what depends on the others."""
        return episodes

    def peers(self, request: Request[S], checked: Checked) -> Sequence[Checked]:
        """For `read`: enough others that `together` treats this one as it would among all."""
        return ()

    def task_name(self, request: Request[S], raw: Input) -> str:
        """For the catalog, where the episode has no task of its own."""
        return printable(request.name)

    def remarks(self, request: Request[S]) -> Sequence[Finding]:
        """Findings of the partition itself. `context` must cover them."""
        return ()

    def inspect(self, scope: Scope[S], name: str) -> Iterable[Inspection]:
        """Checks the first input, which stands for all."""
        sources = self.inputs(scope, name, None)
        raw = Input(sources[0].id, sources[0].path, (), "")
        results = list(self.check(raw.path, self.options(scope, raw)))
        checked = next(result for result in results if isinstance(result, Checked))
        request = Request(scope, name, [raw], {}, {}, None)
        episode = self.placed(request, raw, checked).episode
        return [Inspection(scope.named(name), len(sources), episode, findings=checked.findings)]

    def read(self, scope: Scope[S], name: str) -> Iterator[Described | Finding]:
        inputs = [unhashed(source) for source in self.inputs(scope, name, None)]
        request = Request(scope, name, inputs, {}, {}, None)
        yield from self.remarks(request)
        for raw, piece in (pair for one in inputs for pair in self._pieces_of(scope, one)):
            for result in self._checked_here(raw, piece):
                if isinstance(result, Finding):
                    yield result
                    continue
                checked = self.placed(request, raw, result)
                checked = self.together([checked, *self.peers(request, checked)])[0]
                row = self._row(request, raw, checked)
                episode = checked.episode and identified(checked.episode, row)
                yield Described(row.episode_id, episode, checked.findings)

    def _checked_here(self, raw: Input, piece: Piece) -> Iterator[Checked | Finding]:
        try:
            if raw.problem:
                raise BadInput.of(raw.problem)
            require_unchanged(piece.files)
            with reading(raw.path):
                yield from self.check(raw.path, piece.options)
        except BadInput as failure:
            yield Checked(findings=[failure.finding], part=piece.part)

    def folder(self, scope: Scope[S], name: str) -> Path:
        return scope.out(scope.settings.out, self.asset) / name

    def plan(self, request: Request[S]) -> Plan:
        pieces = [pair for raw in request.inputs for pair in self._pieces_of(request.scope, raw)]
        units = [self._unit(raw, piece) for raw, piece in pieces if not raw.problem]
        return Plan(units, partial(self._finish, request, pieces))

    def _pieces_of(self, scope: Scope[S], raw: Input) -> list[tuple[Input, Piece]]:
        if not raw.problem:
            try:
                return [(raw, piece) for piece in self.pieces(scope, raw)]
            except BadInput as failure:
                raw = dataclasses.replace(raw, problem=failure.finding)
        parts = self.listed_parts(scope, raw) or [""]
        return [(raw, Piece(None, None, raw.files, part)) for part in parts]

    def _unit(self, raw: Input, piece: Piece) -> Unit:
        key = digest(self.asset, self.version, checks_version(), piece.content, piece.options)
        return Unit(key, raw.path, _Check(self, raw.path, piece.options), piece.files)

    def _finish(
        self,
        request: Request[S],
        pieces: Sequence[tuple[Input, Piece]],
        outcomes: Sequence[Outcome],
        scratch: Path,
    ) -> Result:
        rows, origins, episodes, findings = [], [], {}, list(self.remarks(request))
        sources: list[tuple[Input, Piece]] = []
        placed: list[Checked] = []
        remaining = iter(outcomes)
        for raw, piece in pieces:
            outcome = None if raw.problem else next(remaining)
            if outcome:
                findings += [finding for finding in outcome.findings if finding.episode_id is None]
            for unplaced in _results(raw, piece, outcome):
                sources.append((raw, piece))
                placed.append(self.placed(request, raw, unplaced))
        for (raw, piece), checked in zip(sources, self.together(placed), strict=True):
            row = self._row(request, raw, checked)
            rows.append(row)
            origins += [Origin(row.episode_id, file.path) for file in piece.files]
            findings += [finding.about(row.episode_id) for finding in checked.findings]
            if checked.episode:
                episodes[row.episode_id] = checked.episode
        for episode_id, count in Counter(row.episode_id for row in rows).items():
            if count > 1:
                raise ValueError(f"{count} episodes have the id {episode_id}. Give each a `part`.")
        settings = self.settings(request.scope, request.name)  # sets turn stale with them
        result = Result([], rows, findings, summary={"episodes": len(rows)}, memory=settings)
        return with_table(result, request, episodes, origins, scratch)

    def _row(self, request: Request[S], raw: Input, checked: Checked) -> EpisodeRow:
        episode = checked.episode or Episode()
        errors = [finding for finding in checked.findings if finding.severity == "error"]
        reason = errors[0].cause if errors else None
        if errors and errors[0].path != str(raw.path):
            reason = f"{printable(os.path.basename(errors[0].path))}: {reason}"
        return EpisodeRow(
            self.part_id(request, raw, checked.part) if checked.part else raw.id,
            request.scope.namespace.rpartition(":")[2],
            episode.task or self.task_name(request, raw),
            str(raw.path),
            episode.num_steps,
            episode.content_hash or _content_hash(raw, checked),
            "quarantined" if errors else "ok",
            reason,
            checked.facts,
        )


def _content_hash(raw: Input, checked: Checked) -> str | None:
    """A file's hash would make all of its parts look like copies of each other."""
    if not checked.part:
        return None if raw.problem else raw.content_hash
    if not (checked.episode and (trajectory := checked.facts.get(TRAJECTORY_HASH))):
        return None
    return digest(trajectory, [camera.content_hash for camera in checked.episode.cameras])


@dataclass(frozen=True)
class _Check:
    """The records go to a file: with a number for each step, they would swell the manifest."""

    table: FileTable[Any]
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


def _results(raw: Input, piece: Piece, outcome: Outcome | None) -> Iterator[Checked]:
    if outcome is None or outcome.rejected:
        problem = outcome.rejected if outcome else raw.problem
        assert problem
        yield Checked(findings=[problem], part=piece.part)
        return
    findings = defaultdict(list)
    for finding in outcome.findings:
        findings[finding.episode_id].append(finding)
    for checked in msgspec.json.decode(outcome.files[_UNIT_FILE].read_bytes(), type=list[Checked]):
        episode = checked.episode and relocated(
            checked.episode, lambda path: os.path.normpath(raw.path / path)
        )
        yield replace(checked, episode=episode, findings=findings[checked.part])
