"""The cores and memory that this process may really use, under cgroups and Slurm."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1]
    limits += _from_environment("SLURM_CPUS_PER_TASK") + _from_environment("SLURM_CPUS_ON_NODE")
    for folder in _cgroup_folders("cpu"):
        quota = _numbers(folder / "cpu.max") or _numbers(
            folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us"
        )
        if len(quota) == 2 and quota[0] > 0:
            limits.append(math.ceil(quota[0] / quota[1]))
    return max(1, min(limits))


def usable_memory_bytes() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits += [size << 20 for size in _from_environment("SLURM_MEM_PER_NODE")]
    limits += [(size << 20) * usable_cores() for size in _from_environment("SLURM_MEM_PER_CPU")]
    for folder in _cgroup_folders("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(folder / name)
    return min(limits)


def _from_environment(name: str) -> list[int]:
    text = os.environ.get(name, "")
    return [int(text)] if text.isdecimal() and int(text) > 0 else []


def _numbers(*files: Path) -> list[int]:
    """Empty where a file is absent or says "max"."""
    try:
        return [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's group and those above it, in version 1 or 2: each one's limit applies."""
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                group_path = Path(group.lstrip("/"))
                yield from (
                    _CGROUPS / controllers / part for part in (group_path, *group_path.parents)
                )
