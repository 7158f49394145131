"""Every partition's state without building anything, for `status` and `build --dry-run`."""

from collections.abc import Iterator
from dataclasses import replace

from robo_assets.building.policy import Policy
from robo_assets.building.staleness import Assessment, assess, with_hold
from robo_assets.building.survey import RECIPES, Survey
from robo_assets.building.wanted import Wanted
from robo_assets.core.findings import Finding, warning

_WILL_CHANGE = ("stale", "missing")


def overview(survey: Survey, wanted: Wanted, policy: Policy | None = None) -> Iterator[Assessment]:
    """Upstream first. What stands on a stale partition is stale too, until that is built."""
    policy = policy or Policy()
    changing: set[tuple[str, str]] = set()
    seen = [
        one
        for asset in RECIPES
        if asset in wanted.needed()
        for one in wanted.partitions(survey, asset)
    ]
    wanted.require_matched(seen)
    for partition in seen:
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


def unmatched_exclusions(survey: Survey) -> list[Finding]:
    """An episode that was renamed has a new id, and its exclusion no longer holds it back."""
    if not survey.exclusions:
        return []
    manifests = (survey.current(one) for asset in RECIPES for one in survey.partitions(asset))
    known = {episode.episode_id for one in manifests if one for episode in one.episodes}
    return [
        warning(
            "exclusion_unmatched",
            survey.home.relative(survey.home.exclusions_file),
            f"It excludes {episode_id}, and no build has met such an episode.",
            "If it was renamed, exclude it again; if it was deleted, remove its line.",
        )
        for episode_id in survey.exclusions
        if episode_id not in known
    ]
