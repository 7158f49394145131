"""Brings one commit's partitions up to date under their lock, and records how that went."""

import errno
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from robo_assets.build.engine import Engine, EngineUnusable
from robo_assets.build.execution.attempt import Attempt, Held, Unpublished
from robo_assets.build.execution.progress import ProgressListener
from robo_assets.build.planning import holds
from robo_assets.build.planning.inventory import Inventory, Partition, group_name
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.staleness import Assessment, assess_group, failure_reasons, is_due
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.build.planning.work import output_folder
from robo_assets.core.errors import BadInput, Cancelled, FindingError, RoboAssetsError
from robo_assets.core.findings import Finding, error
from robo_assets.core.home import Home, relative_findings
from robo_assets.core.manifest import EpisodeRow, FailedAttempt
from robo_assets.records import journal, manifests, staging
from robo_assets.records.locks import Busy, give_up, lock
from robo_assets.records.publish import StagedOutputs
from robo_assets.records.unit_calls import INPUT_CHANGED
from robo_assets.table.writing import recorded_row

Commit = Callable[[StagedOutputs], None]  # hands them to the asset's IO manager

_TRIES = 3  # when inputs change under the build


@dataclass
class PartitionBuilder:
    inventory: Inventory
    policy: Policy
    engine: Engine
    commit: Commit
    progress: ProgressListener = field(default_factory=ProgressListener)
    starting: Callable[[], None] = lambda: None  # called once there is work to do

    def look(self, partitions: Sequence[Partition]) -> list[Assessment]:
        return assess_group(self.inventory, partitions, self.policy)

    def build(self, group: Sequence[Assessment]) -> list[PartitionStatus]:
        """Builds one commit's partitions if they are due. Raises Cancelled or EngineUnusable."""
        if not self.has_work(group):
            return self._leave(group)
        partitions = [assessment.partition for assessment in group]
        self.starting()
        waited = False

        def waiting() -> None:
            nonlocal waited
            self._check_cancelled()
            if not waited:
                self.progress.note(f"waiting for another build of {partitions[0]}")
            waited = True

        try:
            with lock(self.inventory.home, group_name(partitions[0]), waiting):
                return self._build_locked(group)
        except OSError as cause:  # without the lock, no failed attempt may be written
            _, findings, _ = _describe_failure(cause, output_folder(self.inventory, group))
            return _unbuilt(group, relative_findings(self.inventory.home, findings))

    def has_work(self, group: Sequence[Assessment]) -> bool:
        return is_due(
            [assessment for assessment in group if not _is_gone_unbuilt(assessment)], self.policy
        )

    def _leave(self, group: Sequence[Assessment]) -> list[PartitionStatus]:
        for assessment in filter(_is_gone_unbuilt, group):
            self.inventory.clear_failed_attempt(assessment.partition)
        return [
            PartitionStatus.of(assessment)
            for assessment in group
            if not _is_gone_unbuilt(assessment)
        ]

    def _build_locked(self, group: Sequence[Assessment]) -> list[PartitionStatus]:
        home, inventory = self.inventory.home, self.inventory
        partitions = [assessment.partition for assessment in group]
        tries_left, outdated = _TRIES, False
        while True:
            try:
                keys = [partition.key for partition in partitions]
                with staging_turn(home, partitions[0].asset, keys, group_name(partitions[0])):
                    if outdated or any(
                        inventory.current(assessment.partition) is not assessment.previous
                        for assessment in group
                    ):
                        inventory = Inventory(inventory.config)
                        inventory.stop = self.inventory.stop  # the one that Ctrl-C sets
                        partitions = inventory.with_siblings(partitions) or partitions
                        group = assess_group(inventory, partitions, self.policy)
                        if not self.has_work(group):
                            return self._leave(group)
                    return self._attempt(inventory, group)
            except EngineUnusable:
                raise
            except Exception as cause:
                self._check_cancelled()
                tries_left -= 1
                outdated = isinstance(cause, FindingError) and cause.finding.rule == INPUT_CHANGED
                if not (outdated and tries_left):
                    return self._record(group, cause)

    def _attempt(self, inventory: Inventory, group: Sequence[Assessment]) -> list[PartitionStatus]:
        attempt = Attempt(inventory, self.policy, self.engine, self.progress)
        self.commit(staged := attempt.stage(group))
        assessments = {assessment.partition.key: assessment for assessment in group}
        return [
            PartitionStatus(
                (assessment := assessments[manifest.partition_key]).partition,
                "removed" if manifest.retired else "built",
                assessment.reasons,
                inventory.current(assessment.partition),  # the copy that all others share
                manifest.findings,
                attempted=True,
                units_run=attempt.units_run if manifest is staged.published[0] else 0,
            )
            for manifest in staged.published
        ]

    def _record(self, group: Sequence[Assessment], cause: Exception) -> list[PartitionStatus]:
        """Keeps why nothing was published, for `status`, the catalog and the sensors."""
        home = self.inventory.home
        kind, raw_findings, episodes = _describe_failure(
            cause, output_folder(self.inventory, group)
        )
        findings = relative_findings(home, raw_findings)
        for assessment in group:
            failed_attempt = FailedAttempt(
                asset=assessment.partition.asset,
                partition_key=assessment.partition.key,
                kind=kind,
                fingerprint_hash=assessment.fingerprint_hash,
                findings=findings,
                episodes=[recorded_row(home, row) for row in episodes],
            )
            with suppress(OSError):  # a full disk; the status still tells of it
                manifests.write_failed_attempt(home, failed_attempt)
        return _unbuilt(group, findings, held=kind == "held")

    def _check_cancelled(self) -> None:
        if self.inventory.stop.is_set():
            raise Cancelled


@contextmanager
def staging_turn(home: Home, asset: str, keys: Sequence[str], group: str) -> Iterator[None]:
    """Finishes an interrupted commit first, and clears the staging folder after. Needs the lock."""

    def clear(*, keep_finished_units: bool) -> None:
        with suppress(OSError):  # a later build sweeps it up
            if not journal.pending(home) & {(asset, manifests.slot(key)) for key in keys}:
                staging.discard(home, group, keep_finished_units=keep_finished_units)

    try:
        journal.require_finished(home, asset, keys)
        yield
    except Exception:
        clear(keep_finished_units=True)
        raise
    clear(keep_finished_units=False)


def sweep_staging(inventory: Inventory, asset: str, settled: Sequence[Partition]) -> None:
    """Clears the staging folders that no build will resume: of `settled` or of none at all.

    They are left by a build that was killed after its commit, or whose inputs then went.
    """
    home = inventory.home
    left = {name for name in staging.leftovers(home) if staging.asset_of(name) == asset}
    if left:
        left -= set(map(group_name, set(inventory.partitions(asset)).difference(settled)))
    for name in left:
        with suppress(Busy, OSError), lock(home, name, give_up):
            if not any(unfinished == asset for unfinished, _ in journal.pending(home)):
                staging.discard(home, name)


def _is_gone_unbuilt(assessment: Assessment) -> bool:
    """Whether it never built and is gone now, so that only its failed attempt is left."""
    gone = assessment.state in ("orphaned", "stale")
    return gone and not (assessment.previous or assessment.request or assessment.refusal)


def _unbuilt(
    group: Sequence[Assessment], findings: Sequence[Finding], *, held: bool = False
) -> list[PartitionStatus]:
    return [
        PartitionStatus(
            assessment.partition,
            "held" if held else "failed",
            [holds.reason(findings[0]), *assessment.reasons] if held else failure_reasons(findings),
            assessment.previous,
            findings,
            attempted=True,
            unbuilt_inputs=assessment.inputs,
        )
        for assessment in group
    ]


def _describe_failure(
    cause: Exception, folder: Path
) -> tuple[Literal["failed", "transient", "held"], Sequence[Finding], Sequence[EpisodeRow]]:
    if isinstance(cause, Unpublished):
        return "held" if isinstance(cause, Held) else "failed", cause.findings, cause.episodes
    if isinstance(cause, FindingError):
        return "failed" if isinstance(cause, BadInput) else "transient", [cause.finding], ()
    if isinstance(cause, OSError):
        path = cause.filename if isinstance(cause.filename, str) else folder
        message = f"The system refused a read or write: {cause.strerror or cause}."
        if cause.errno in (errno.ENOSPC, errno.EDQUOT):
            finding = error("disk_full", folder, message, "Free some space and build again.")
        else:
            finding = error("io_error", path, message, "Check its permissions and its disk.")
    elif isinstance(cause, MemoryError):
        finding = error("out_of_memory", folder, "Memory ran out.", "Use fewer workers.")
    elif isinstance(cause, RoboAssetsError):
        finding = error("build_error", folder, str(cause), "")
    else:
        trace = "".join(traceback.format_exception(cause))
        message = f"robo-assets has a fault: {cause!r}."
        finding = error("internal_error", folder, message, f"Please report it, with this:\n{trace}")
    return "transient", [finding], ()
