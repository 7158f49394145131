"""A sensor's round over one pipeline: what is due, in slices that fit a time limit."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import msgspec

from robo_assets.building.builder import assess_group, is_due
from robo_assets.building.policy import Policy
from robo_assets.building.presence import command_is_building
from robo_assets.building.staleness import Assessment, retry_delay_seconds
from robo_assets.building.survey import Partition, Survey, groups
from robo_assets.core.digest import digest
from robo_assets.core.recipe import Pipeline

SLICE_SECONDS = 20.0  # Dagster ends a tick at 60
_POLICY = Policy(automatic=True, read_limit_bytes=1 << 30)


class Memory(msgspec.Struct):
    """What a round carries from tick to tick. Losing it costs nothing but time."""

    resume_at: str = ""  # the first partition that the last slice did not reach
    changing: set[str] = set()  # "asset variant", for what this round found due or under way
    launches: dict[str, tuple[str, int, float]] = {}  # partition -> situation, count, last time
    told: dict[str, tuple[str, str]] = {}  # partition -> the build and state that the UI knows


@dataclass
class Slice:
    seen: list[Assessment] = field(default_factory=list)
    due: list[Partition] = field(default_factory=list)  # one for each commit


def patrol(
    survey: Survey, pipeline: Pipeline, memory: Memory, under_way: Callable[[Partition], bool]
) -> Slice:
    """Looks at partitions until its time is up, and updates `memory`."""
    deadline = time.monotonic() + SLICE_SECONDS
    resume_at, memory.resume_at = memory.resume_at, ""
    commits = list(_commits(survey, pipeline))
    names = [str(partitions[0]) for partitions in commits]
    start = names.index(resume_at) if resume_at in names else 0
    if not start:
        memory.changing.clear()
        present = {str(partition) for partitions in commits for partition in partitions}
        memory.told = {name: told for name, told in memory.told.items() if name in present}
        memory.launches = {name: one for name, one in memory.launches.items() if name in present}
    commanded = {
        one.asset for one in pipeline.recipes if command_is_building(survey.home, one.asset)
    }
    found = Slice()
    for partitions in commits[start:]:
        first = partitions[0]
        if found.seen and time.monotonic() > deadline:
            memory.resume_at = str(first)
            break
        behind = any(f"{one} {first.variant}" in memory.changing for one in first.recipe.upstream)
        if behind or first.asset in commanded or any(map(under_way, partitions)):
            memory.changing.add(f"{first.asset} {first.variant}")
            continue
        group = assess_group(survey, partitions, _POLICY)
        found.seen += group
        if is_due(group, _POLICY) and _may_launch(memory, group):
            found.due.append(first)
            memory.changing.add(f"{first.asset} {first.variant}")
    return found


def _commits(survey: Survey, pipeline: Pipeline) -> Iterator[list[Partition]]:
    for recipe in pipeline.recipes:
        yield from groups(survey.partitions(recipe.asset))


def _may_launch(memory: Memory, group: list[Assessment]) -> bool:
    """Backs off when runs change nothing, as when they are killed before they record why."""
    name = str(group[0].partition)
    situation = digest(
        [(one.basis_hash, one.previous and one.previous.materialization_id) for one in group]
    )[:16]
    last_situation, count, at = memory.launches.get(name, ("", 0, 0.0))
    if last_situation != situation:
        count = 0
    elif time.time() < at + retry_delay_seconds(count):
        return False
    memory.launches[name] = (situation, count + 1, time.time())
    return True
