"""What a build can take over from the last one, and so what it would write and remove."""

import os
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from robo_assets.building.policy import Policy
from robo_assets.building.staleness import Assessment
from robo_assets.building.survey import Survey
from robo_assets.core.home import Home
from robo_assets.core.manifest import UnitRecord
from robo_assets.store import ownership
from robo_assets.store.intact import owned_files


def reusable_units(home: Home, found: Assessment) -> dict[str, UnitRecord]:
    """The last build's units whose files are all intact, by key, with absolute paths."""
    units = {}
    for key, unit in found.previous.units.items() if found.previous else ():
        if all(file.path in found.intact for file in unit.files.values()):
            files = {
                name: replace(found.intact[file.path], path=os.path.join(home.root, file.path))
                for name, file in unit.files.items()
            }
            units[key] = replace(unit, files=files)
    return units


@dataclass(frozen=True)
class Estimate:
    units: int
    write_bytes: int
    remove_bytes: int


def estimate(survey: Survey, found: Assessment, policy: Policy) -> Estimate:
    """Raises what a build would fail with before it starts."""
    home = survey.home
    published = [output.file for output in found.previous.files] if found.previous else []
    if found.refusal:
        raise found.refusal
    if found.request is None:
        return Estimate(0, 0, sum(file.bytes for file in published))
    assert found.basis
    if found.previous and found.previous.basis.folder != found.basis.folder:
        published = []  # they are left where they are
    in_the_way = _strangers(survey, found, home.absolute(found.basis.folder), policy)
    reusable = {} if policy.force else reusable_units(home, found)
    units = {unit.key: unit for unit in found.plan.units}
    missing = [unit for key, unit in units.items() if key not in reusable]
    kept = {file.hash for key in units.keys() & reusable for file in reusable[key].files.values()}
    return Estimate(
        len(missing),
        sum(unit.output_bytes for unit in missing) + found.plan.finish_bytes,
        sum(file.bytes for file in published if file.hash not in kept)
        + sum(home.absolute(name).lstat().st_size for name in in_the_way),
    )


def _strangers(survey: Survey, found: Assessment, folder: Path, policy: Policy) -> list[str]:
    """Those of a shared folder are told once, with its first partition."""
    group = survey.with_siblings([found.partition])
    if found.partition != group[0]:
        return []
    return ownership.strangers(
        survey.home,
        found.partition.asset,
        [one.key for one in group],
        ownership.claimed(folder, found.plan.claims),
        {file.path for one in group for file in owned_files(survey.current(one))},
        replace=policy.replace,
    )
