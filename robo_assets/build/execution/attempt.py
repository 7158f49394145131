"""One try at partitions that are committed together: run their units, and stage the outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from robo_assets.build.engine import Engine, EngineUnusable
from robo_assets.build.execution import drafts
from robo_assets.build.execution.progress import ProgressListener
from robo_assets.build.execution.units import UnitRunner
from robo_assets.build.planning.holds import hold_findings, moved_frames
from robo_assets.build.planning.inventory import Inventory, group_name
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.staleness import Assessment
from robo_assets.build.planning.work import Work, output_folder, plan_work
from robo_assets.core.errors import Cancelled
from robo_assets.core.findings import Finding, error, info
from robo_assets.core.home import relative_findings
from robo_assets.core.manifest import EpisodeRow, Manifest, UnitRecord
from robo_assets.core.names import counted
from robo_assets.core.plan import Outcome, Result, Unit
from robo_assets.records.publish import Draft, StagedOutputs
from robo_assets.records.staging import Staging, require_space
from robo_assets.records.unit_calls import at_base, require_unchanged
from robo_assets.records.unit_timeouts import has_more_time
from robo_assets.table.writing import write_shards


class Unpublished(Exception):
    """The work was done, and its result must not be published."""

    def __init__(self, findings: Sequence[Finding], episodes: Sequence[EpisodeRow]) -> None:
        self.findings, self.episodes = findings, episodes  # the first finding is the reason


class Held(Unpublished):
    """Only the finished result showed that a sensor may not publish it."""


@dataclass
class Attempt:
    """The caller holds the partitions' lock."""

    inventory: Inventory
    policy: Policy
    engine: Engine
    progress: ProgressListener
    units_run: int = 0

    def stage(self, group: Sequence[Assessment]) -> StagedOutputs:
        home, first = self.inventory.home, group[0].partition
        folder = output_folder(self.inventory, group)
        building = [assessment for assessment in group if assessment.request]
        use = first.recipe.trainer_use
        shared = folder / use.shared_folder if use.shared_folder else None
        inputs = [
            source
            for assessment in building
            if assessment.request
            for source in assessment.request.inputs
        ]
        reads = [file for source in inputs for file in source.files]
        try:
            work = plan_work(self.inventory, group, self.policy)
            is_named = not str(folder).endswith(f"/{first.name}")
            staging = Staging.open(home, group_name(first), folder, keep_empty=is_named)
            folders = [folder, shared] if shared else [folder]
            resumed = staging.resume(set() if self.policy.force else set(work.missing))
            units = self._run_units(building, work, resumed, staging, folders)
            if unfinished := [one for one in building if one.plan.next_round]:
                for one in unfinished:
                    one.plan = one.plan.continued(_outcomes(one, units))
                work = plan_work(self.inventory, group, self.policy)
                units = self._run_units(building, work, units, staging, folders)
            staged = [self._draft(assessment, units, staging, folder) for assessment in building]
        except (Cancelled, EngineUnusable):
            raise
        except Exception:
            require_unchanged(reads)  # a file that changes can fail a build in any way
            raise
        staged += [
            drafts.retirement(home, assessment.previous, folder)
            for assessment in group
            if assessment.previous and not assessment.request and assessment.is_due(self.policy)
        ]
        return StagedOutputs(
            home,
            staged,
            staging,
            reads,
            shared,
            self.policy.replace,
            use.derived_files,
            stop=self.inventory.stop,
        )

    def _run_units(
        self,
        building: Sequence[Assessment],
        work: Work,
        finished: dict[str, UnitRecord],
        staging: Staging,
        folders: Sequence[Path],
    ) -> dict[str, UnitRecord]:
        done = work.reusable | finished
        timeout_seconds = self.inventory.config.general.decoder_timeout_seconds
        missing = [
            unit
            for key, unit in work.missing.items()
            if key not in done or has_more_time(done[key], timeout_seconds)
        ]
        needed = sum(unit.output_bytes for unit in missing)
        for folder in folders if building else ():
            require_space(
                needed + sum(assessment.plan.finish_bytes for assessment in building), folder
            )
        if missing:
            asset, request = building[0].partition.asset, building[0].request
            assert request
            self.engine.require_access(staging.root, request.scope.raw)
            self.progress.planned(asset, len(missing))
            runner = UnitRunner(
                missing,
                staging,
                self.engine,
                lambda: self.progress.advanced(asset),
                timeout_seconds,
            )
            done |= runner.run()
            self.units_run += len(missing)
        return done

    def _finish(
        self,
        assessment: Assessment,
        units: Mapping[str, UnitRecord],
        staging: Staging,
        folder: Path,
    ) -> tuple[Result, list[Finding]]:
        assert assessment.request
        result = assessment.plan.finish(_outcomes(assessment, units), staging.new_folder())
        findings = [*result.findings, *drafts.common_findings(result, assessment.previous, folder)]
        if reason := self._fault(assessment, result, folder, findings):
            raise Unpublished([reason, *findings], result.episodes)
        guarded = self.policy.automatic and not self.inventory.config.general.publish_held
        if guarded:
            hold = hold_findings(assessment.request, result.layout, result.findings)
            hold = hold or moved_frames(assessment.request, result.outputs, folder)
            if hold:
                raise Held([*hold, *result.findings], ())
        return result, findings + _dropped_overrides(assessment, folder)

    def _fault(
        self, assessment: Assessment, result: Result, folder: Path, findings: Sequence[Finding]
    ) -> Finding | None:
        assert assessment.request
        if result.failure:
            return result.failure
        parents = [parent for group in assessment.request.upstream.values() for parent in group]
        withdrawn = parents and all(
            parent.manifest and not parent.manifest.files for parent in parents
        )
        emptied = assessment.request.excluded and not _has_broken(assessment.previous, result)
        if not (result.outputs or emptied or withdrawn or result.may_be_empty):
            cause = "Nothing usable was found to put here."
            return error("nothing_usable", folder, cause, "Mend what the other findings name.")
        serious = sum(finding.severity != "info" for finding in set(findings))
        if self.policy.strict and serious:
            cause = f"Not published: the build was strict, and had {counted(serious, 'warning')}."
            return error("strict", folder, cause, "Mend them, or build without --strict.")
        return None

    def _draft(
        self,
        assessment: Assessment,
        units: Mapping[str, UnitRecord],
        staging: Staging,
        folder: Path,
    ) -> Draft:
        home, request = self.inventory.home, assessment.request
        assert request and assessment.fingerprint
        result, findings = self._finish(assessment, units, staging, folder)
        if result.episodes and not result.shards:
            shards = write_shards(home, staging.new_folder(), result.episodes, {})
            result = replace(result, shards=shards)
        parents = [parent.manifest for group in request.upstream.values() for parent in group]
        started = drafts.new_manifest(
            assessment.partition.asset,
            assessment.partition.key,
            assessment.fingerprint,
            overrides=dict(assessment.overrides),
            configured=assessment.configured,
            parents=[manifest.materialization_id for manifest in parents if manifest],
            inputs=drafts.recorded_inputs(home, request.inputs),
            claims=list(assessment.plan.claims),
            roots=[home.relative(root) for root in assessment.plan.roots],
            findings=relative_findings(home, findings),
        )
        plan_units = {unit.key: units[unit.key] for unit in assessment.plan.units}
        trusted = {} if self.policy.force else assessment.intact
        draft = drafts.draft(home, started, result, plan_units, assessment.previous, trusted)
        # Without all that is intact, --force would set touched files aside.
        return replace(draft, intact=assessment.intact)


def _dropped_overrides(assessment: Assessment, folder: Path) -> list[Finding]:
    earlier = assessment.previous.overrides if assessment.previous else {}
    dropped = [
        f"{name} = {earlier[name]!r}" for name in earlier if name not in assessment.overrides
    ]
    if not dropped:
        return []
    cause = f"The config's settings apply again, in place of the Launchpad's {', '.join(dropped)}."
    return [info("launchpad_dropped", folder, cause, "Put a setting in the config to keep it.")]


def _has_broken(previous: Manifest | None, result: Result) -> bool:
    """Whether an episode of the last build is now quarantined."""
    good = (
        {episode.episode_id for episode in previous.episodes if episode.status == "ok"}
        if previous
        else ()
    )
    return any(
        episode.status == "quarantined" and episode.episode_id in good
        for episode in result.episodes
    )


def _outcomes(assessment: Assessment, units: Mapping[str, UnitRecord]) -> list[Outcome]:
    return [_outcome(unit, units[unit.key]) for unit in assessment.plan.units]


def _outcome(unit: Unit, record: UnitRecord) -> Outcome:
    return Outcome(
        None if record.rejected else record.data,
        {name: Path(file.path) for name, file in record.files.items()},
        [at_base(finding, unit.base) for finding in record.findings],
        record.rejected and at_base(record.rejected, unit.base),
    )
