"""Brings partitions up to date, one commit at a time, and records how that went."""

import errno
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from robo_assets.building import drafting
from robo_assets.building.attempt import Attempt, Held, Unpublished, Watcher
from robo_assets.building.policy import Policy
from robo_assets.building.staleness import Assessment, State, assess, with_hold
from robo_assets.building.survey import Partition, Survey, group_name
from robo_assets.core.errors import BadInput, Cancelled, FindingError, RoboAssetsError
from robo_assets.core.findings import Finding, error
from robo_assets.core.manifest import Episode, Manifest, Setback
from robo_assets.engine import Engine, EngineUnusable
from robo_assets.store import journal, records, staging
from robo_assets.store.locks import Busy, give_up, lock
from robo_assets.store.unit_calls import INPUT_CHANGED

_TRIES = 3  # when inputs change under the build


@dataclass(frozen=True)
class Report:
    """What became of one partition: what was done to it, or else the state it was left in."""

    partition: Partition
    outcome: State | Literal["built", "removed"]
    reasons: Sequence[str] = ()
    manifest: Manifest | None = None  # the current one
    findings: Sequence[Finding] = ()
    attempted: bool = False
    units_run: int = 0  # for the whole commit, on its first partition

    @classmethod
    def of(cls, found: Assessment) -> "Report":
        record = found.setback if found.state == "failed" else found.previous
        findings = record.findings if record else ()
        return cls(found.partition, found.state, found.reasons, found.previous, findings)


def assess_group(
    survey: Survey, partitions: Sequence[Partition], policy: Policy
) -> list[Assessment]:
    group = [assess(survey, partition, policy) for partition in partitions]
    return [with_hold(survey, found) for found in group] if policy.automatic else group


def is_due(group: Sequence[Assessment], policy: Policy) -> bool:
    return any(found.is_due(policy) for found in group)


class Quiet:
    def planned(self, asset: str, units: int) -> None: ...
    def advanced(self, asset: str) -> None: ...
    def note(self, text: str) -> None: ...


@dataclass
class Builder:
    survey: Survey
    policy: Policy
    engine: Engine
    run_id: Callable[[], str]
    watcher: Watcher = field(default_factory=Quiet)
    starting: Callable[[], None] = lambda: None  # called once there is work to do

    def build(self, group: Sequence[Assessment]) -> list[Report]:
        """Builds one commit's partitions if they are due. Raises Cancelled or EngineUnusable."""
        if not self._has_work(group):
            return self._leave(group)
        self.starting()
        waited = False

        def waiting() -> None:
            nonlocal waited
            self._check_cancelled()
            if not waited:
                self.watcher.note(f"waiting for another build of {group[0].partition}")
            waited = True

        try:
            with lock(self.survey.home, group_name(group[0].partition), waiting):
                return self._build_locked(group)
        except OSError as cause:  # without the lock, no setback may be written
            _, findings, _ = _explained(cause, self._folder(group))
            return _unbuilt(group, "failed", drafting.recorded_findings(self.survey.home, findings))

    def sweep(self, asset: str, settled: Sequence[Partition]) -> None:
        """Clears the staging folders that no build will resume: of `settled` or of none at all.

        They are left by a build that was killed after its commit, or whose inputs then went.
        """
        home = self.survey.home
        left = {name for name in staging.leftovers(home) if name.rpartition("-")[0] == asset}
        if left:
            left -= set(map(group_name, set(self.survey.partitions(asset)).difference(settled)))
        for name in left:
            with suppress(Busy, OSError), lock(home, name, give_up):
                if not any(unfinished == asset for unfinished, _ in journal.pending(home)):
                    staging.discard(home, name)

    def _has_work(self, group: Sequence[Assessment]) -> bool:
        return is_due([found for found in group if not _is_void(found)], self.policy)

    def _leave(self, group: Sequence[Assessment]) -> list[Report]:
        home = self.survey.home
        for found in filter(_is_void, group):
            with suppress(OSError):
                records.setback_path(home, found.partition.asset, found.partition.key).unlink()
        return [Report.of(found) for found in group if not _is_void(found)]

    def _build_locked(self, group: Sequence[Assessment]) -> list[Report]:
        home, survey = self.survey.home, self.survey
        partitions = [found.partition for found in group]
        tries_left, outdated = _TRIES, False
        while True:
            try:
                journal.require_finished(home, partitions[0].asset, [one.key for one in partitions])
                if outdated or any(
                    survey.current(one.partition) is not one.previous for one in group
                ):
                    survey = Survey(survey.config)
                    partitions = survey.with_siblings(partitions)
                    group = assess_group(survey, partitions, self.policy)
                    if not self._has_work(group):
                        return self._leave(group)
                return self._attempt(survey, group)
            except EngineUnusable:
                self._remove_staging(group, keep_finished_units=True)
                raise
            except Exception as cause:
                self._check_cancelled()
                tries_left -= 1
                outdated = isinstance(cause, FindingError) and cause.finding.rule == INPUT_CHANGED
                if not (outdated and tries_left):
                    return self._record(group, cause)

    def _attempt(self, survey: Survey, group: Sequence[Assessment]) -> list[Report]:
        attempt = Attempt(survey, self.policy, self.engine, self.watcher, self.run_id)
        published = attempt.carry_out(group, self._folder(group))
        self._remove_staging(group)
        assessments = {found.partition.key: found for found in group}
        return [
            Report(
                (found := assessments[manifest.partition_key]).partition,
                "removed" if manifest.retired else "built",
                found.reasons,
                None if manifest.retired else manifest,
                manifest.findings,
                attempted=True,
                units_run=attempt.units_run if manifest is published[0] else 0,
            )
            for manifest in published
        ]

    def _record(self, group: Sequence[Assessment], cause: Exception) -> list[Report]:
        """Keeps why nothing was published, for `status`, the catalog and the sensors."""
        home = self.survey.home
        kind, raw_findings, episodes = _explained(cause, self._folder(group))
        findings = drafting.recorded_findings(home, raw_findings)
        for found in group:
            repeated = found.setback and found.setback.basis_hash == found.basis_hash
            setback = Setback(
                asset=found.partition.asset,
                partition_key=found.partition.key,
                kind=kind,
                basis_hash=found.basis_hash,
                attempts=found.setback.attempts + 1 if found.setback and repeated else 1,
                at=time.time(),
                findings=findings,
                episodes=drafting.recorded_episodes(home, episodes),
            )
            with suppress(OSError):  # a full disk; the report still tells of it
                records.write_setback(home, setback)
        self._remove_staging(group, keep_finished_units=True)
        return _unbuilt(group, "held" if kind == "held" else "failed", findings)

    def _remove_staging(
        self, group: Sequence[Assessment], *, keep_finished_units: bool = False
    ) -> None:
        home, partitions = self.survey.home, [found.partition for found in group]
        with suppress(OSError):  # a later build sweeps it up
            if not journal.pending(home) & {(p.asset, records.slot(p.key)) for p in partitions}:
                name = group_name(partitions[0])
                staging.discard(home, name, keep_finished_units=keep_finished_units)

    def _folder(self, group: Sequence[Assessment]) -> Path:
        home, partition = self.survey.home, group[0].partition
        bases = [found.basis for found in group if found.basis]
        bases += [found.previous.basis for found in group if found.previous]
        if bases:
            return home.absolute(bases[0].folder)
        scope = self.survey.scope(partition.asset, partition.variant)
        return partition.recipe.folder(scope, partition.name) if scope else home.root

    def _check_cancelled(self) -> None:
        if self.survey.stop.is_set():
            raise Cancelled


def _is_void(found: Assessment) -> bool:
    """Whether it never built and is gone now, so that only its setback is left."""
    gone = found.state in ("orphaned", "stale")
    return gone and not (found.previous or found.request or found.refusal)


def _unbuilt(
    group: Sequence[Assessment], outcome: State, findings: Sequence[Finding]
) -> list[Report]:
    return [
        Report(found.partition, outcome, [findings[0].message], found.previous, findings, True)
        for found in group
    ]


def _explained(
    cause: Exception, folder: Path
) -> tuple[Literal["failed", "transient", "held"], Sequence[Finding], Sequence[Episode]]:
    if isinstance(cause, Unpublished):
        return "held" if isinstance(cause, Held) else "failed", cause.findings, cause.episodes
    if isinstance(cause, FindingError):
        return "failed" if isinstance(cause, BadInput) else "transient", [cause.finding], ()
    if isinstance(cause, OSError):
        path = cause.filename if isinstance(cause.filename, str) else folder
        said = f"The system refused a read or write: {cause.strerror or cause}."
        if cause.errno in (errno.ENOSPC, errno.EDQUOT):
            finding = error("disk_full", folder, said, "Free some space and build again.")
        else:
            finding = error("io_error", path, said, "Check its permissions and its disk.")
    elif isinstance(cause, MemoryError):
        finding = error("out_of_memory", folder, "Memory ran out.", "Use fewer workers.")
    elif isinstance(cause, RoboAssetsError):
        finding = error("build_error", folder, str(cause), "")
    else:
        trace = "".join(traceback.format_exception(cause))
        said = f"robo-assets has a fault: {cause!r}."
        finding = error("internal_error", folder, said, f"Please report it, with this:\n{trace}")
    return "transient", [finding], ()
