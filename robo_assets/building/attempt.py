"""One try at building partitions that are committed together. The caller holds their lock."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from robo_assets.building import drafting
from robo_assets.building.policy import Policy
from robo_assets.building.reuse import reusable_units
from robo_assets.building.staleness import Assessment, hold_reason
from robo_assets.building.survey import Survey, group_name
from robo_assets.building.units import UnitRunner
from robo_assets.core.errors import Cancelled
from robo_assets.core.findings import Finding, error, info
from robo_assets.core.manifest import Episode, Manifest, UnitRecord
from robo_assets.core.names import counted
from robo_assets.core.plan import Outcome, Result, Unit
from robo_assets.engine import Engine, EngineUnusable
from robo_assets.store import ownership
from robo_assets.store.intact import owned_files
from robo_assets.store.publish import Draft, publish
from robo_assets.store.staging import Staging, require_space
from robo_assets.store.unit_calls import at_base, require_unchanged


class Watcher(Protocol):
    """Told of a build's progress, from any thread."""

    def planned(self, asset: str, units: int) -> None: ...
    def advanced(self, asset: str) -> None: ...
    def note(self, text: str) -> None: ...


class Unpublished(Exception):
    """The work was done, and its result must not be published."""

    def __init__(self, findings: Sequence[Finding], episodes: Sequence[Episode]) -> None:
        self.findings, self.episodes = findings, episodes  # the first finding is the reason


class Held(Unpublished):
    """Only the finished result showed that a sensor may not publish it."""


@dataclass
class Attempt:
    survey: Survey
    policy: Policy
    engine: Engine
    watcher: Watcher
    run_id: Callable[[], str]  # waits for the run to start, and raises if the build is cancelled
    units_run: int = 0

    def carry_out(self, group: Sequence[Assessment], folder: Path) -> list[Manifest]:
        home, first = self.survey.home, group[0].partition
        for found in group:
            if found.refusal:
                raise found.refusal
        building = [found for found in group if found.request]
        shared = folder / first.recipe.shared_folder if first.recipe.shared_folder else None
        inputs = [one for found in building if found.request for one in found.request.inputs]
        reads = [file for source in inputs for file in source.files]
        try:
            self._refuse_strangers(group, folder)
            is_named = not str(folder).endswith(f"/{first.name}")
            staging = Staging.open(home, group_name(first), folder, keep_empty=is_named)
            units = self._run_units(building, staging, [folder, shared] if shared else [folder])
            results = [self._finish(found, units, staging, folder) for found in building]
        except (Cancelled, EngineUnusable):
            raise
        except Exception:
            require_unchanged(reads)  # a file that changes can fail a build in any way
            raise
        run_id = self.run_id()
        require_unchanged(reads)
        drafts = [
            self._draft(found, result, findings, units, run_id)
            for found, (result, findings) in zip(building, results, strict=True)
        ]
        drafts += [
            drafting.retirement(home, found.previous, run_id, folder)
            for found in group
            if found.previous and not found.request and found.is_due(self.policy)
        ]
        return publish(
            home, drafts, staging, shared_folder=shared, replace_foreign=self.policy.replace
        )

    def _refuse_strangers(self, group: Sequence[Assessment], folder: Path) -> None:
        """Before hours of work. The commit checks again, and for every name."""
        claims = {claim for found in group if found.request for claim in found.plan.claims}
        ownership.strangers(
            self.survey.home,
            group[0].partition.asset,
            [found.partition.key for found in group],
            ownership.claimed(folder, sorted(claims)),
            {file.path for found in group for file in owned_files(found.previous)},
            replace=self.policy.replace,
        )

    def _run_units(
        self, building: Sequence[Assessment], staging: Staging, folders: Sequence[Path]
    ) -> dict[str, UnitRecord]:
        wanted = {unit.key: unit for found in building for unit in found.plan.units}
        done: dict[str, UnitRecord] = {}
        if not self.policy.force:
            for found in building:
                done |= reusable_units(self.survey.home, found)
        done |= staging.resume(set() if self.policy.force else wanted.keys() - done.keys())
        missing = [unit for key, unit in wanted.items() if key not in done]
        needed = sum(unit.output_bytes for unit in missing)
        for folder in folders if building else ():
            require_space(needed + sum(one.plan.finish_bytes for one in building), folder)
        if missing:
            asset, request = building[0].partition.asset, building[0].request
            assert request
            self.engine.require_access(staging.root, request.scope.raw)
            self.watcher.planned(asset, len(missing))
            runner = UnitRunner(missing, staging, self.engine, lambda: self.watcher.advanced(asset))
            done |= runner.run()
            self.units_run += len(missing)
        return done

    def _finish(
        self, found: Assessment, units: Mapping[str, UnitRecord], staging: Staging, folder: Path
    ) -> tuple[Result, list[Finding]]:
        outcomes = [_outcome(unit, units[unit.key]) for unit in found.plan.units]
        result = found.plan.finish(outcomes, staging.new_folder())
        findings = [*result.findings, *drafting.common_findings(result, found.previous, folder)]
        if reason := self._fault(found, result, folder, findings):
            raise Unpublished([reason, *findings], result.episodes)
        guarded = self.policy.automatic and not self.survey.config.general.publish_held
        if guarded and (hold := hold_reason(found.previous, lambda: result.layout)):
            remedy = "Run `robo-assets build` when no trainer is reading it."
            cause = f"Held, as {hold}."
            raise Held([info("held", folder, cause, remedy), *findings], ())
        return result, findings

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
        self,
        found: Assessment,
        result: Result,
        findings: Sequence[Finding],
        units: Mapping[str, UnitRecord],
        run_id: str,
    ) -> Draft:
        home, request = self.survey.home, found.request
        assert request and found.basis
        parents = [one.manifest for group in request.upstream.values() for one in group]
        started = drafting.new_manifest(
            found.partition.asset,
            found.partition.key,
            run_id,
            found.basis,
            overrides=dict(found.overrides),
            configured=found.configured,
            parents=[manifest.materialization_id for manifest in parents if manifest],
            inputs=drafting.recorded_inputs(home, request.inputs),
            claims=list(found.plan.claims),
            findings=drafting.recorded_findings(home, findings),
        )
        own = {unit.key: units[unit.key] for unit in found.plan.units}
        trusted = {} if self.policy.force else found.intact
        draft = drafting.draft(home, started, result, own, found.previous, trusted)
        return replace(draft, intact=found.intact)  # else --force would set touched files aside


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
