"""Every partition's state without building anything, for `status` and `build --dry-run`."""

from collections.abc import Iterator
from dataclasses import replace

from robo_assets.building.policy import Policy
from robo_assets.building.staleness import Assessment, assess, with_hold
from robo_assets.building.survey import RECIPES, Survey
from robo_assets.building.wanted import Wanted

_WILL_CHANGE = ("stale", "missing")


def overview(survey: Survey, wanted: Wanted, policy: Policy | None = None) -> Iterator[Assessment]:
    """Upstream first. What stands on a stale partition is stale too, until that is built.

    With a `policy`, so is what stands on any other partition that such a build would change.
    """
    changing: set[tuple[str, str]] = set()
    seen = [
        one
        for asset in RECIPES
        if asset in wanted.needed()
        for one in wanted.partitions(survey, asset)
    ]
    wanted.require_matched(seen)
    for partition in seen:
        # No hash can change the state of what was never tried, and there may be terabytes of it.
        is_new = not (survey.current(partition) or survey.setback(partition))
        found = assess(survey, partition, policy or Policy(read_limit_bytes=1 if is_new else None))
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
        taken_on = policy and found.state != "fresh" and found.is_due(policy)
        if taken_on or found.state in _WILL_CHANGE:
            changing.add((partition.asset, partition.variant))
        yield found
