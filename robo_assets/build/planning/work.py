"""What one commit has to do, given what the last left. A build and a dry run both ask here."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from robo_assets.build.planning.inventory import Inventory
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.staleness import Assessment
from robo_assets.core.home import Home
from robo_assets.core.manifest import UnitRecord
from robo_assets.core.plan import Unit
from robo_assets.records import ownership
from robo_assets.records.integrity import owned_files
from robo_assets.records.unit_timeouts import has_more_time


@dataclass(frozen=True)
class Work:
    reusable: dict[str, UnitRecord]  # by key, with absolute paths
    missing: dict[str, Unit]
    in_the_way: list[str]  # files that --replace will remove


def plan_work(inventory: Inventory, group: Sequence[Assessment], policy: Policy) -> Work:
    """Raises what the build would fail with before any unit runs."""
    for assessment in group:
        if assessment.refusal:
            raise assessment.refusal
    home, building = inventory.home, [assessment for assessment in group if assessment.request]
    claims = {claim for assessment in building for claim in assessment.plan.claims}
    ours: set[str] = set()
    for assessment in group:
        ours |= {file.path for file in owned_files(assessment.previous)}
        ours -= ownership.of_original(home, assessment.previous, replace=policy.replace)
    # The commit checks again, and for every name, but that may be hours from now.
    in_the_way = ownership.strangers(
        home,
        group[0].partition.asset,
        [assessment.partition.key for assessment in group],
        ownership.claimed(output_folder(inventory, group), sorted(claims)),
        ours,
        replace=policy.replace,
    )
    reusable: dict[str, UnitRecord] = {}
    for assessment in () if policy.force else building:
        reusable |= _intact_units(home, assessment)
    timeout_seconds = inventory.config.general.decoder_timeout_seconds
    reusable = {k: unit for k, unit in reusable.items() if not has_more_time(unit, timeout_seconds)}
    units = (unit for assessment in building for unit in assessment.plan.units)
    missing = {unit.key: unit for unit in units if unit.key not in reusable}
    return Work(reusable, missing, in_the_way)


def output_folder(inventory: Inventory, group: Sequence[Assessment]) -> Path:
    home, partition = inventory.home, group[0].partition
    fingerprints = [assessment.fingerprint for assessment in group if assessment.fingerprint]
    fingerprints += [assessment.previous.fingerprint for assessment in group if assessment.previous]
    if fingerprints:
        return home.absolute(fingerprints[0].folder)
    scope = inventory.scope(partition.asset, partition.variant)
    return partition.recipe.folder(scope, partition.name) if scope else home.root


def _intact_units(home: Home, assessment: Assessment) -> dict[str, UnitRecord]:
    units = {}
    for key, unit in assessment.previous.units.items() if assessment.previous else ():
        if all(file.path in assessment.intact for file in unit.files.values()):
            files = {
                name: replace(assessment.intact[file.path], path=os.path.join(home.root, file.path))
                for name, file in unit.files.items()
            }
            units[key] = replace(unit, files=files)
    return units
