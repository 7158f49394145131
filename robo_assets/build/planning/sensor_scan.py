"""A sensor's look at one pipeline: what is due, a slice of its partitions at a time."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.staleness import Assessment, assess_group, is_due
from robo_assets.build.planning.status import GraphWalk, selected_groups
from robo_assets.core.digest import digest
from robo_assets.core.recipe import Pipeline

READ_LIMIT_BYTES = 1 << 30  # of one partition; a run hashes what is more
_FIRST_RETRY_SECONDS = 30
_LAST_RETRY_SECONDS = 3600


class Cursor(msgspec.Struct):
    """What a scan carries from tick to tick. Losing it costs nothing but time."""

    resume_at: str = ""  # the first partition that the last slice did not reach
    changing: set[str] = set()  # see GraphWalk
    launches: dict[str, tuple[str, int, float]] = {}  # partition -> situation, count, last time
    checked: dict[str, str] = {}  # partition -> the situation in which its checks were launched
    check_id: str = ""  # of the run of those checks, until its outcome has been seen
    stalled: dict[str, str] = {}  # asset -> a hash of its copies that have stopped short


@dataclass
class Scan:
    seen: list[Assessment] = field(default_factory=list)
    due: list[Partition] = field(default_factory=list)
    is_busy: bool = False  # some partition was passed over, as it is being built


def scan(
    inventory: Inventory, pipeline: Pipeline, cursor: Cursor, under_way: Callable[[Partition], bool]
) -> Scan:
    """Looks at partitions until its time is up, and updates `cursor`."""
    started = time.monotonic()
    is_empty = not any(map(inventory.partitions, pipeline.assets))
    selection = PartitionSelection(pipeline.assets, on_request="never")
    groups = [] if is_empty else selected_groups(inventory, selection)
    names = [str(partitions[0]) for partitions in groups]
    seconds = _slice_seconds(time.monotonic() - started)
    deadline = time.monotonic() + seconds
    start = names.index(cursor.resume_at) if cursor.resume_at in names else 0
    cursor.resume_at = ""
    if not start:
        cursor.changing.clear()
        cursor.stalled.clear()
        cursor.launches = {name: cursor.launches[name] for name in cursor.launches.keys() & names}
        listed = {str(partition) for partitions in groups for partition in partitions}
        cursor.checked = {name: cursor.checked[name] for name in cursor.checked.keys() & listed}
    policy = Policy(automatic=True, read_limit_bytes=READ_LIMIT_BYTES)
    walk, result = GraphWalk(inventory, policy, cursor.changing), Scan()
    for name, partitions in zip(names[start:], groups[start:], strict=True):
        if name != names[start] and time.monotonic() > deadline:
            cursor.resume_at = name
            break
        if any(map(under_way, partitions)):
            walk.will_change(partitions[0])
            result.is_busy = True
            continue
        group = walk.assess(partitions)
        asset = partitions[0].asset
        if stalled := [(one.stalled, one.incomplete) for one in group if one.stalled]:
            cursor.stalled[asset] = digest(cursor.stalled.get(asset), stalled)[:16]
        if asset not in pipeline.assets:  # it is another sensor's to build
            result.is_busy |= is_due(group, policy)
            continue
        result.seen += group
        if group[0].follows_upstream:
            continue
        if not is_due(group, policy):
            cursor.launches.pop(name, None)
        elif _may_launch(cursor, name, group):
            result.due += partitions
            walk.will_change(partitions[0])
    end = names.index(cursor.resume_at) if cursor.resume_at else len(names)
    deadline = time.monotonic() + seconds / 2
    # New recordings do not wait for the round to reach them.
    for partitions in (*groups[end:], *groups[:start]):
        first = partitions[0]
        if first.asset not in pipeline.assets or not _is_new(inventory, first):
            continue
        if time.monotonic() > deadline:
            break
        if not any(map(under_way, partitions)):
            group = assess_group(inventory, partitions, policy)
            if is_due(group, policy) and _may_launch(cursor, str(first), group):
                result.due += partitions
                walk.will_change(first)
    return result


def _slice_seconds(listing_seconds: float) -> float:
    """Each slice lists anew, which must not come to be all that it does."""
    return max(10, 3 * listing_seconds)


def _is_new(inventory: Inventory, partition: Partition) -> bool:
    """Whether it reads raw files, and no build has tried it."""
    return not (
        partition.recipe.upstream
        or inventory.current(partition)
        or inventory.failed_attempt(partition)
    )


def _may_launch(cursor: Cursor, name: str, group: list[Assessment]) -> bool:
    """Backs off while runs change nothing: the machine is at fault, or they are killed."""
    situation = digest(
        [
            (
                assessment.fingerprint_hash,
                assessment.previous and assessment.previous.materialization_id,
            )
            for assessment in group
        ]
    )[:16]
    last_situation, count, at = cursor.launches.get(name, ("", 0, 0.0))
    if last_situation != situation:
        count = 0
    elif time.time() < at + min(_FIRST_RETRY_SECONDS << (count - 1), _LAST_RETRY_SECONDS):
        return False
    cursor.launches[name] = (situation, count + 1, time.time())
    return True
