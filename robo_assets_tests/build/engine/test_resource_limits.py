import os

import pytest

from robo_assets.build.engine import resource_limits
from robo_assets.build.engine.local import LocalEngine
from robo_assets.build.engine.resource_limits import usable_cores, usable_memory_bytes

GB = 1 << 30


@pytest.fixture(autouse=True)
def cgroups(tmp_path, monkeypatch):
    """A machine of 16 cores and 64 GB. Call it with /proc/self/cgroup's text and the files."""
    monkeypatch.setattr(resource_limits, "_CGROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(resource_limits, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(16), raising=False)
    monkeypatch.setattr(os, "sysconf", {"SC_PHYS_PAGES": 64 << 18, "SC_PAGE_SIZE": 4096}.get)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)

    def write(membership, files):
        (tmp_path / "membership").write_text(membership)
        for name, text in files.items():
            path = tmp_path / "cgroup" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    ("membership", "files", "cores", "gigabytes"),
    [
        ("0::/a\n", {"a/cpu.max": "max 100000", "a/memory.max": "max"}, 16, 64),
        ("0::/a\n", {"a/cpu.max": "250000 100000", "a/memory.max": 4 * GB}, 3, 4),
        ("0::/\n", {"cpu.max": "10000 100000", "memory.high": 2 * GB}, 1, 2),
        ("0::/a/b\n", {"a/cpu.max": "2 1", "a/b/cpu.max": "8 1", "a/memory.max": GB}, 2, 1),
        ("0::/a\n", {"b/cpu.max": "1 1", "a/cpu.max": "", "a/memory.max": "junk"}, 16, 64),
        (
            "5:memory:/docker/x\n4:cpu,cpuacct:/docker/x\n1:name=systemd:/a:b\n",
            {
                "cpu,cpuacct/cpu.cfs_quota_us": 400000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 8 * GB,
            },
            4,
            8,
        ),
        (
            "5:memory:/\n4:cpu:/\n",
            {
                "cpu/cpu.cfs_quota_us": -1,
                "cpu/cpu.cfs_period_us": 100000,
                "memory/memory.limit_in_bytes": 2**63 - 4096,
            },
            16,
            64,
        ),
    ],
)
def test_tightest_cgroup_above_the_process_counts(cgroups, membership, files, cores, gigabytes):
    cgroups(membership, files)
    assert (usable_cores(), usable_memory_bytes()) == (cores, gigabytes * GB)


@pytest.mark.parametrize(
    ("variables", "cores", "gigabytes"),
    [
        ({}, 16, 64),
        ({"CPUS_PER_TASK": "4", "MEM_PER_NODE": "8192"}, 4, 8),
        ({"CPUS_ON_NODE": "6", "MEM_PER_CPU": "2048"}, 6, 12),
        ({"CPUS_PER_TASK": "64", "MEM_PER_NODE": "0"}, 16, 64),  # --mem=0 asks for all
        ({"CPUS_PER_TASK": "4(x2)", "MEM_PER_NODE": ""}, 16, 64),
    ],
)
def test_slurm_allocation_counts(monkeypatch, variables, cores, gigabytes):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert (usable_cores(), usable_memory_bytes()) == (cores, gigabytes * GB)


def test_little_memory_means_fewer_workers_unless_a_number_is_given(cgroups):
    cgroups("0::/\n", {"memory.max": GB})
    assert (LocalEngine().slots, LocalEngine(9).slots) == (4, 9)
