"""The real command, with its workers and Dagster, stopped by signals."""

import os
import random
import shutil
import signal
import time

import psutil
import pytest

from robo_assets.records import journal, manifests
from robo_assets.storage.file_hash import hash_file
from robo_assets_tests.faults import litter, until
from robo_assets_tests.lab import tree
from robo_assets_tests.meddling import is_running, write_strips, write_yor


def stop_when(lab, moment, how, delay=0.0):
    """Starts a build, signals it at the moment, and sees that its workers end."""
    build = lab.spawn("build", "--workers", 1, process_group=0)
    try:
        process = psutil.Process(build.pid)
        until(lambda: moment(process) or build.poll() is not None, pause=0.005)
        time.sleep(delay)
        workers = process.children() if build.poll() is None else []
        if how == signal.SIGINT:
            os.killpg(build.pid, how)  # as a terminal does
        else:
            build.send_signal(how)
        _, told = build.communicate(timeout=180)
    finally:
        build.kill()
    until(lambda: not any(map(is_running, workers)))
    assert "Traceback" not in told, told
    return build.returncode, told


def has(lab, pattern, more_than=0):
    return lambda process: len(list(lab.home.records.glob(pattern))) > more_than


def test_builds_killed_at_random_moments_show_no_mix_and_are_repaired(lab):
    write_yor(lab)
    for task in "abcdef":
        write_strips(lab, task)
    settings = lab.home.config_file.read_text()
    lab.build()
    datasets = sorted(lab.out.glob("*/*"))
    new = {folder: tree(folder) for folder in datasets}
    shutil.rmtree(lab.out)
    lab.configure(settings.replace("size = 8", "size = 4").replace("size = 3", "size = 2"))
    lab.build()
    old = {folder: tree(folder) for folder in datasets}
    lab.configure(settings)

    chance, statuses = random.Random(0), []
    for pattern in ("staging/*/units/*.json", "manifests/*/*/*2-*", "manifests/*/*/*2-*"):
        already = len(list(lab.home.records.glob(pattern)))
        moment = has(lab, pattern, already)
        statuses.append(stop_when(lab, moment, signal.SIGKILL, chance.uniform(0, 0.02))[0])
        for folder in datasets:
            seen = tree(folder)
            opens = seen.keys() & {"meta.json", f"{folder.name}_index.json"}
            assert seen in (old[folder], new[folder]) or not opens
        for path, recorded in lab.sql("SELECT path, hash FROM files"):
            assert hash_file(lab.root / path) == recorded
    assert statuses[0] == -signal.SIGKILL

    repair = lab.cli("build", "--workers", 1)
    assert repair.exit_code == 0, repair.stderr
    assert {folder: tree(folder) for folder in datasets} == new
    assert not litter(lab)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_signal_ends_the_build_and_its_workers_and_finished_units_are_kept(lab, how):
    write_strips(lab)
    status, told = stop_when(lab, has(lab, "staging/*/units/*.json"), how)
    assert status != 0 and "Stopped" in told
    assert not journal.pending(lab.home)
    assert lab.build().units_run < 3
    assert lab.status() == {"frame_shards/t": "fresh"} and not litter(lab)


def test_ctrl_c_between_commits_leaves_each_whole(lab):
    for task in "abcdef":
        write_strips(lab, task)
    stop_when(lab, has(lab, "manifests/*/*/*.gz"), signal.SIGINT)
    assert not journal.pending(lab.home)
    current = manifests.all_current(lab.home)
    claimed = {output.file.path for manifest in current for output in manifest.files}
    assert claimed == {f"out/{name}" for name in tree(lab.out)}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_signal_while_the_build_starts_shows_no_traceback(lab, how):
    write_strips(lab)
    status, _ = stop_when(lab, has(lab, "locks/alive-*"), how, delay=0.3)
    assert status != 0
