"""The order of generation, the names of the kept episodes, and their division into shards."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from robo_assets.labs.mimicgen.records import Run, SelectionMemory, Success


class Shard(NamedTuple):
    number: int
    target: str
    runs: dict[str, list[Success]]  # by worker; the file holds one run's demos after another's


def in_generation_order(successes: Iterable[Success]) -> list[Success]:
    return sorted(
        successes, key=lambda success: (success.t, success.worker, int(success.demo.split("_")[1]))
    )


def episode_names(kept: Sequence[Success], runs: Mapping[str, Run]) -> list[str]:
    """The renderer names its videos by them, so they are distinct and hold no separator."""
    names: dict[str, None] = {}
    uses: dict[str, int] = {}
    for success in kept:
        source = success.source_demo.replace("demo_", "ep")
        stem = re.sub(
            r"[/\\\0]", "_", f"{source}_{success.source_object}_{runs[success.worker].target}"
        )
        while True:
            uses[stem] = uses.get(stem, 0) + 1
            name = stem if uses[stem] == 1 else f"{stem}_{uses[stem]}"
            if name not in names:
                break
        names[name] = None
    return list(names)


def cut_shards(selection: SelectionMemory, n_conv_shards: int) -> list[Shard]:
    """Each target's last shard may be short, so there can be more than `n_conv_shards`."""
    size = max(1, -(-len(selection.kept) // n_conv_shards))
    by_target: dict[str, list[Success]] = {}
    for success in selection.kept:
        by_target.setdefault(selection.runs[success.worker].target, []).append(success)
    shards: list[Shard] = []
    for target, successes in by_target.items():
        for start in range(0, len(successes), size):
            shards.append(Shard(len(shards), target, {}))
            for success in successes[start : start + size]:
                shards[-1].runs.setdefault(success.worker, []).append(success)
    return shards
