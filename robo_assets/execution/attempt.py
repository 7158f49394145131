"""One try at partitions that are committed together: run their units, and stage the outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from robo_assets.core.errors import Cancelled
from robo_assets.core.findings import Finding, error, info
from robo_assets.core.home import relative_findings
from robo_assets.core.manifest import EpisodeRow, Manifest, UnitRecord
from robo_assets.core.names import counted
from robo_assets.core.plan import Outcome, Result, Unit
from robo_assets.engine import Engine, EngineUnusable
from robo_assets.execution import drafts
from robo_assets.execution.progress import ProgressListener
from robo_assets.execution.units import UnitRunner
from robo_assets.planning.holds import hold_findings
from robo_assets.planning.inventory import Inventory, group_name
from robo_assets.planning.policy import Policy
from robo_assets.planning.staleness import Assessment
from robo_assets.planning.work import Work, output_folder, plan_work
from robo_assets.store.publish import Draft, StagedOutputs
from robo_assets.store.staging import Staging, require_space
from robo_assets.store.unit_calls import at_base, require_unchanged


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
        building = [found for found in group if found.request]
        shared = folder / first.recipe.shared_folder if first.recipe.shared_folder else None
        inputs = [one for found in building if found.request for one in found.request.inputs]
        reads = [file for source in inputs for file in source.files]
        try:
            work = plan_work(self.inventory, group, self.policy)
            is_named = not str(folder).endswith(f"/{first.name}")
            staging = Staging.open(home, group_name(first), folder, keep_empty=is_named)
            folders = [folder, shared] if shared else [folder]
            units = self._run_units(building, work, staging, folders)
            staged = [self._draft(found, units, staging, folder) for found in building]
        except (Cancelled, EngineUnusable):
            raise
        except Exception:
            require_unchanged(reads)  # a file that changes can fail a build in any way
            raise
        staged += [
            drafts.retirement(home, found.previous, folder)
            for found in group
            if found.previous and not found.request and found.is_due(self.policy)
        ]
        return StagedOutputs(home, staged, staging, reads, shared, self.policy.replace)

    def _run_units(
        self, building: Sequence[Assessment], work: Work, staging: Staging, folders: Sequence[Path]
    ) -> dict[str, UnitRecord]:
        done = work.reusable | staging.resume(set() if self.policy.force else set(work.missing))
        missing = [unit for key, unit in work.missing.items() if key not in done]
        needed = sum(unit.output_bytes for unit in missing)
        for folder in folders if building else ():
            require_space(needed + sum(one.plan.finish_bytes for one in building), folder)
        if missing:
            asset, request = building[0].partition.asset, building[0].request
            assert request
            self.engine.require_access(staging.root, request.scope.raw)
            self.progress.planned(asset, len(missing))
            runner = UnitRunner(
                missing, staging, self.engine, lambda: self.progress.advanced(asset)
            )
            done |= runner.run()
            self.units_run += len(missing)
        return done

    def _finish(
        self, found: Assessment, units: Mapping[str, UnitRecord], staging: Staging, folder: Path
    ) -> tuple[Result, list[Finding]]:
        assert found.request
        outcomes = [_outcome(unit, units[unit.key]) for unit in found.plan.units]
        result = found.plan.finish(outcomes, staging.new_folder())
        findings = [*result.findings, *drafts.common_findings(result, found.previous, folder)]
        if reason := self._fault(found, result, folder, findings):
            raise Unpublished([reason, *findings], result.episodes)
        guarded = self.policy.automatic and not self.inventory.config.general.publish_held
        if guarded and (hold := hold_findings(found.request, result.layout, result.findings)):
            raise Held([*hold, *result.findings], ())
        return result, findings + _dropped_overrides(found, folder)

    def _fault(
        self, found: Assessment, result: Result, folder: Path, findings: Sequence[Finding]
    ) -> Finding | None:
        assert found.request
        if result.failure:
            return result.failure
        parents = [one for group in found.request.upstream.values() for one in group]
        withdrawn = parents and all(one.manifest and not one.manifest.files for one in parents)
        emptied = found.request.excluded and not _has_broken(found.previous, result)
        if not (result.outputs or emptied or withdrawn):
            cause = "Nothing usable was found to put here."
            return error("nothing_usable", folder, cause, "Mend what the other findings name.")
        serious = sum(finding.severity != "info" for finding in set(findings))
        if self.policy.strict and serious:
            cause = f"Not published: the build was strict, and had {counted(serious, 'warning')}."
            return error("strict", folder, cause, "Mend them, or build without --strict.")
        return None

    def _draft(
        self, found: Assessment, units: Mapping[str, UnitRecord], staging: Staging, folder: Path
    ) -> Draft:
        home, request = self.inventory.home, found.request
        assert request and found.fingerprint
        result, findings = self._finish(found, units, staging, folder)
        parents = [one.manifest for group in request.upstream.values() for one in group]
        started = drafts.new_manifest(
            found.partition.asset,
            found.partition.key,
            found.fingerprint,
            overrides=dict(found.overrides),
            configured=found.configured,
            parents=[manifest.materialization_id for manifest in parents if manifest],
            inputs=drafts.recorded_inputs(home, request.inputs),
            claims=list(found.plan.claims),
            findings=relative_findings(home, findings),
        )
        own = {unit.key: units[unit.key] for unit in found.plan.units}
        trusted = {} if self.policy.force else found.intact
        draft = drafts.draft(home, started, result, own, found.previous, trusted)
        return replace(draft, intact=found.intact)  # else --force would set touched files aside


def _dropped_overrides(found: Assessment, folder: Path) -> list[Finding]:
    earlier = found.previous.overrides if found.previous else {}
    dropped = [f"{name} = {earlier[name]!r}" for name in earlier if name not in found.overrides]
    if not dropped:
        return []
    cause = f"The config's settings apply again, in place of the Launchpad's {', '.join(dropped)}."
    return [info("launchpad_dropped", folder, cause, "Put a setting in the config to keep it.")]


def _has_broken(previous: Manifest | None, result: Result) -> bool:
    """Whether an episode of the last build is now quarantined."""
    good = {one.episode_id for one in previous.episodes if one.status == "ok"} if previous else ()
    return any(one.status == "quarantined" and one.episode_id in good for one in result.episodes)


def _outcome(unit: Unit, record: UnitRecord) -> Outcome:
    return Outcome(
        record.data,
        {name: Path(file.path) for name, file in record.files.items()},
        [at_base(finding, unit.base) for finding in record.findings],
        record.rejected and at_base(record.rejected, unit.base),
    )
