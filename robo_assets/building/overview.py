"""Every partition's state without building anything, for `status` and `build --dry-run`."""

from collections.abc import Iterator
from dataclasses import replace

from robo_assets.building.policy import Policy
from robo_assets.building.staleness import Assessment, assess, with_hold
from robo_assets.building.survey import Survey
from robo_assets.building.wanted import Wanted

_WILL_CHANGE = ("stale", "missing")


def overview(survey: Survey, wanted: Wanted, policy: Policy | None = None) -> Iterator[Assessment]:
    """Upstream first. What stands on a stale partition is stale too, until that is built."""
    policy = policy or Policy()
    changing: set[tuple[str, str]] = set()
    for stage in wanted.stages():
        for partition in (one for asset in stage for one in wanted.partitions(survey, asset)):
            found = assess(survey, partition, policy)
            behind = [one for one in partition.recipe.upstream if (one, partition.variant) in changing]
            if behind and found.state != "orphaned":
                found = replace(
                    found,
                    state="stale" if found.previous else "missing",
                    reasons=[f"{behind[0]} must be built first"],
                    request=None,
                    follows_upstream=True,
                )
            found = with_hold(survey, found)
            if found.state in _WILL_CHANGE:
                changing.add((partition.asset, partition.variant))
            yield found
