"""Ctrl-C ends a build that waits for a lock, or that has started over."""

import os
import signal
from contextlib import contextmanager

import dagster as dg
import psutil
import pytest

from robo_assets.build.planning.inventory import Partition, group_name
from robo_assets.records import journal
from robo_assets.records.locks import lock
from robo_assets_tests.faults import until
from robo_assets_tests.meddling import write_clips, write_strips

PARTITION_LOCK = group_name(Partition("clip_cache", "t0"))
ENDLESS_BYTES = 1 << 42  # sparse, and it would take many minutes to hash


@contextmanager
def stopped_at_the_end(lab):
    """Gives a check of whether the build has a file open."""
    build = lab.spawn("build", "--workers", 1)
    try:
        process = psutil.Process(build.pid)
        yield lambda name: any(file.path.endswith(name) for file in process.open_files())
        build.send_signal(signal.SIGINT)
        _, told = build.communicate(timeout=120)
    finally:
        build.kill()
    assert build.returncode == 130 and "Stopped" in told and "Traceback" not in told, told


@pytest.mark.parametrize("name", [PARTITION_LOCK, "commit-clip_cache"])
def test_ctrl_c_ends_a_wait_for_a_lock(lab, name):
    write_clips(lab, episodes=1)
    with lock(lab.home, name), stopped_at_the_end(lab) as has_open:
        until(lambda: has_open(name))
    assert not journal.pending(lab.home) and lab.status() == {"clip_cache/t0": "missing"}


def test_ctrl_c_ends_the_hashing_of_a_retry(lab):
    write_clips(lab, episodes=1)
    frame = lab.raw / "keygrip/t0/episode_0/00001.png"
    with stopped_at_the_end(lab) as has_open:
        with lock(lab.home, PARTITION_LOCK):
            until(lambda: has_open(PARTITION_LOCK))
            (lab.raw / "keygrip/t0/episode_1").mkdir()
            with open(lab.raw / "keygrip/t0/episode_1/00009.png", "wb") as huge:
                huge.truncate(ENDLESS_BYTES)
            os.utime(frame, (1, 1))
        until(lambda: has_open("00009.png"))


@pytest.mark.dagster
def test_ctrl_c_while_a_run_ends_starts_no_further_run(lab, monkeypatch):
    write_clips(lab, episodes=1)
    write_strips(lab)
    store = dg.DagsterInstance.handle_new_event

    def interrupt(instance, event, **options):
        if event.dagster_event_type == dg.DagsterEventType.RUN_SUCCESS:
            signal.raise_signal(signal.SIGINT)
        store(instance, event, **options)

    monkeypatch.setattr(dg.DagsterInstance, "handle_new_event", interrupt)
    assert lab.cli("build", "--workers", 1).exit_code == 130
    assert sorted(lab.status().values()) == ["fresh", "missing"]
