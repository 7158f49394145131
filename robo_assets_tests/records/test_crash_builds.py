"""Full disks, crashing decoders, changing inputs and builds that meet one another."""

import errno
import fcntl
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from robo_assets.build.engine import WorkerDied
from robo_assets.build.engine.local import LocalEngine
from robo_assets.build.execution.progress import ProgressListener
from robo_assets.core.errors import BadInput
from robo_assets.records import manifests
from robo_assets.records.unit_calls import SharedStepCall
from robo_assets.samples import clips
from robo_assets_tests.faults import assert_as_from_scratch, litter, refuse, with_own_mounts
from robo_assets_tests.lab import InlineEngine, tree
from robo_assets_tests.meddling import Meddling, is_about, write_clips, write_strips, write_yor
from robo_assets_tests.mishaps import segfault


def fail(raised):
    raise raised


def test_plan_that_cannot_fit_is_refused_before_any_unit_runs(lab, monkeypatch):
    write_clips(lab)
    usage = shutil.disk_usage(lab.root)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda folder: usage)
    built = lab.build()
    assert "1.0 kB free" in built.found("disk_full")[0].cause
    assert not built.calls and not lab.out.exists() and not litter(lab)


def test_disk_that_fills_in_mid_write_keeps_the_old_dataset(lab):
    def test(mount):
        mount(lab.out, "20m")
        write_strips(lab)
        lab.build()
        old, filler = tree(lab.out), lab.out / "filler"
        lab.configure("[strips]\ntarget_size = 64\nshard_size = 3")

        def fill(call):
            if is_about(call, "t-3.png"):
                with pytest.raises(OSError, match="No space"):
                    filler.write_bytes(bytes(21 << 20))

        assert lab.build(engine=Meddling(fill)).found("disk_full")
        filler.unlink()
        assert old.items() <= tree(lab.out).items()
        assert lab.build().units_run < 3
        assert_as_from_scratch(lab)

    with_own_mounts(test)


def test_interrupted_build_resumes_from_its_finished_units(lab):
    write_clips(lab)
    full = partial(refuse, code=errno.ENOSPC)
    built = lab.build(engine=Meddling(lambda call: is_about(call, "episode_2") and full))
    assert built.found("disk_full")
    [call] = lab.build().calls
    assert is_about(call, "episode_2")
    assert_as_from_scratch(lab)


def test_staging_of_a_partition_whose_inputs_went_is_swept(lab, monkeypatch):
    write_clips(lab, tasks=2)
    with monkeypatch.context() as patch:
        patch.setattr("robo_assets_tests.lab.publish", refuse)
        lab.build()
    shutil.rmtree(lab.raw / "keygrip/t0")
    assert lab.build().outcomes == {"clip_cache/t1": "built"}
    assert not litter(lab)


def test_building_one_partition_keeps_the_finished_units_of_another(lab, monkeypatch):
    write_clips(lab, tasks=2)
    with monkeypatch.context() as patch:
        patch.setattr("robo_assets_tests.lab.publish", refuse)
        lab.build()
    lab.build(keys=["t0"])
    built = lab.build()
    assert (built.outcomes["clip_cache/t1"], built.units_run) == ("built", 0)


def test_decoder_that_crashes_its_worker_quarantines_only_its_episode(lab):
    write_clips(lab)
    engine = Meddling(lambda call: is_about(call, "episode_1") and segfault, LocalEngine(1))
    [finding] = lab.build(engine=engine).found("decoder_crash")
    assert finding.path == "raw/keygrip/t0/episode_1" and "SIGSEGV" in finding.cause
    statuses = [episode.status for episode in lab.manifest("clip_cache", "t0").episodes]
    assert statuses == ["ok", "quarantined", "ok"]


def test_worker_killed_from_outside_each_time_fails_the_partition_and_drops_nothing(lab):
    write_clips(lab)
    killed = partial(fail, WorkerDied("SIGKILL", crashed=False))
    built = lab.build(engine=Meddling(lambda call: is_about(call, "episode_1") and killed))
    assert built.found("worker_died")[0].path == "raw/keygrip/t0/episode_1"
    assert built.outcomes == {"clip_cache/t0": "failed"} and not lab.out.exists()


@pytest.mark.parametrize("doomed", range(7))  # four strips and three shards
def test_no_folder_that_a_dead_worker_wrote_in_is_published(lab, doomed):
    write_strips(lab)
    calls, spoilt = [], set()

    def die_once(call):
        calls.append(call)
        if len(calls) != doomed + 1:
            return None
        spoilt.update(call.folders.values() if isinstance(call, SharedStepCall) else [call.folder])
        return partial(fail, WorkerDied("SIGKILL", crashed=False))

    assert lab.build(engine=Meddling(die_once)).outcomes == {"frame_shards/t": "built"}
    sealed = {call.job: call.folder for call in calls if not isinstance(call, SharedStepCall)}
    assert spoilt and spoilt.isdisjoint(sealed.values())
    assert_as_from_scratch(lab)


def test_feeds_of_one_file_take_turns_when_the_engine_spans_hosts(lab):
    write_strips(lab)
    writing, overlaps, inline = [], [], InlineEngine()

    class Hosts(InlineEngine):
        slots, spans_hosts = 8, True

        def submit(self, call, **options):
            writing[:] = [(future, folders) for future, folders in writing if not future.done()]
            own = set(getattr(call.call, "folders", {}).values())
            overlaps.extend(own & folders for _, folders in writing)
            future = pool.submit(
                lambda: threading.Event().wait(0.05) or inline.submit(call).result()
            )
            writing.append((future, own))
            return future

    with ThreadPoolExecutor(8) as pool:
        lab.build(engine=Hosts())
    assert not any(overlaps)
    assert_as_from_scratch(lab)


def test_reason_for_a_rejection_does_not_depend_on_which_feed_ends_first(lab):
    write_yor(lab)
    shared_steps = []

    class LastFirst(InlineEngine):
        slots = 8

        def submit(self, call, **options):
            if not (isinstance(call, SharedStepCall) and is_about(call, "ep_0")):
                return super().submit(call)
            shared_steps.append(call)
            bad = BadInput("video_damaged", lab.raw, f"Feed {len(shared_steps)}.", "")
            delay = 0.1 if len(shared_steps) == 1 else 0
            return pool.submit(lambda: threading.Event().wait(delay) or fail(bad))

    with ThreadPoolExecutor(8) as pool:
        [finding] = lab.build(engine=LastFirst()).found("video_damaged")
    assert len(shared_steps) == 3 and finding.cause.startswith("Feed 1.")


@pytest.mark.parametrize("symptom", [None, ValueError(), WorkerDied("SIGSEGV", crashed=True)])
def test_input_that_changes_while_it_is_read_is_read_again(lab, symptom):
    write_clips(lab)
    changes = []

    def change(call):
        if is_about(call, "episode_1") and not changes:
            changes.append(call)
            clips.write_episode(lab.raw / "keygrip/t0/episode_1", 3, height=48, width=48, seed=99)
            return symptom and partial(fail, symptom)
        return None

    built = lab.build(engine=Meddling(change))
    assert built.outcomes == {"clip_cache/t0": "built"} and len(built.calls) == 4
    assert lab.status() == {"clip_cache/t0": "fresh"}
    assert_as_from_scratch(lab)


def test_input_that_never_stops_changing_publishes_nothing(lab):
    write_clips(lab, episodes=1)
    frame = lab.raw / "keygrip/t0/episode_0/00001.png"

    def grow(call):
        frame.write_bytes(frame.read_bytes() + b"\0")

    [finding] = lab.build(engine=Meddling(grow)).found("input_changed")
    assert finding.path == lab.home.relative(frame)
    assert not lab.out.exists()


def test_inputs_deleted_during_a_first_build_leave_nothing_behind(lab):
    write_clips(lab)
    engine = Meddling(lambda call: shutil.rmtree(lab.raw / "keygrip", ignore_errors=True))
    assert lab.build(engine=engine).outcomes == {}
    lab.build()
    assert not lab.out.exists() and not litter(lab)


def test_output_deleted_while_other_units_run_is_not_claimed(lab):
    write_clips(lab, episodes=1)
    lab.build()
    [published] = (lab.out / "clip_cache").glob("*.pt")
    write_clips(lab, episodes=2)
    lab.build(engine=Meddling(lambda call: published.unlink(missing_ok=True)))
    assert_as_from_scratch(lab)


def test_forced_build_sets_aside_no_output_that_was_only_touched(lab):
    write_clips(lab)
    lab.build()
    for path in (lab.out / "clip_cache").iterdir():
        os.utime(path, (1, 1))
    assert not lab.build(force=True).found("output_changed")


def test_second_build_of_a_partition_waits_and_finds_it_done(lab, monkeypatch):
    write_clips(lab)
    waiting, second = threading.Event(), []
    monkeypatch.setattr(ProgressListener, "note", lambda self, text: waiting.set())
    with ThreadPoolExecutor(1) as pool:

        def start_second(call):
            if not second:
                second.append(pool.submit(lab.build))
                assert waiting.wait(120)

        first = lab.build(engine=Meddling(start_second))
    assert (first.units_run, second[0].result().outcomes) == (3, {"clip_cache/t0": "fresh"})
    assert len(manifests.history(lab.home, "clip_cache", "t0")) == 1


def test_eight_partitions_commit_into_one_folder_at_once(lab):
    write_clips(lab, tasks=8, episodes=1)
    together = threading.Barrier(8, timeout=120)

    def build(task):
        built = lab.build(keys=[f"t{task}"], engine=Meddling(lambda call: together.wait() * 0))
        return built.outcomes[f"clip_cache/t{task}"]

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(build, range(8))) == {"built"}
    assert lab.sql("SELECT count(DISTINCT partition_key) FROM files") == [(8,)]
    assert_as_from_scratch(lab)


def test_file_system_without_locks_is_named(lab, monkeypatch):
    write_clips(lab, episodes=1)
    monkeypatch.setattr(fcntl, "flock", partial(refuse, code=errno.ENOLCK))
    [finding] = lab.build().found("io_error")
    assert "flock" in finding.cause and finding.path.startswith(".robo-assets/locks/")
