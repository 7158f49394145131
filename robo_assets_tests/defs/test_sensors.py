"""The real sensors on a real instance. `Daemon` does with their results what Dagster's does."""

import json
import os
import shutil
import threading
import time

import dagster as dg
import pytest

from robo_assets.build.planning import sensor_scan
from robo_assets.build.planning.inventory import Inventory
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.staleness import assess
from robo_assets.definitions import defs
from robo_assets.defs import dagster_internals, sensor_looks, sensors
from robo_assets.pipelines import LEROBOT, PIPELINES
from robo_assets.records import hashing
from robo_assets.records.liveness import present
from robo_assets.samples import rlds, zarr
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.mimicgen import START, SampleWorker
from robo_assets_tests import recordings
from robo_assets_tests.lab import tree

FOLD = "yor_patch_dataset/fold"


@pytest.fixture
def fold(lab, daemon):
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.yor(lab, "fold/ep_3", 3)
    lab.build()


def served(lab):
    return json.loads((lab.out / FOLD / "meta.json").read_text())["episodes"]


def test_sensors_are_on_by_default():
    defined = defs.get_repository_def().sensor_defs
    assert {one.name for one in defined} > {f"{pipeline.name}_sensor" for pipeline in PIPELINES}
    assert {one.default_status for one in defined} == {dg.DefaultSensorStatus.RUNNING}


def test_a_typo_in_the_config_is_the_reason_of_each_skipped_tick(lab, daemon, fold, capfd):
    lab.configure("[yor]\nimg_sise = 32")
    for is_first in (True, False):
        assert daemon.tick("yor") == []
        assert "robo_assets.toml" in daemon.result.skip_message
        assert "img_sise" in daemon.result.skip_message
        assert ("img_sise" in capfd.readouterr().err) == is_first
    lab.configure("[yor]\nimg_size = 32")
    assert daemon.settle("yor") == [FOLD]


def test_sensors_build_every_chain_once_and_as_the_command_line_would(lab, daemon):
    recordings.everything(lab)
    launched = daemon.settle()
    assert len(launched) == len(set(launched)) == 9
    assert set(lab.status().values()) == {"fresh"}
    run_ids = {run.run_id for run in daemon.instance.get_runs()}
    assert {run_id for (run_id,) in lab.sql("SELECT run_id FROM materializations")} == run_ids
    before = tree(lab.out)
    lab.build(force=True)
    assert tree(lab.out) == before


def test_sensors_take_a_new_shard_and_a_grown_store(lab, daemon):
    def record(count):
        shards = [[rlds.arm_episode(4, seed)] for seed in range(count)]
        rlds.write_rlds(lab.raw / "rlds/wipe", {"train": shards})
        episodes = [zarr.arm_episode(4, seed) for seed in range(count)]
        zarr.write_replay_buffer(lab.raw / "zarr/push.zarr", episodes)

    for count in (1, 2):
        record(count)
        assert len(daemon.settle("rlds", "zarr")) == 2
        assert lab.sql("SELECT count(*) FROM episodes WHERE status = 'ok'") == [(2 * count,)]


def test_sensors_build_the_caches_that_the_config_asks_for(lab, daemon):
    SampleDataset(lengths=(3,)).write(lab.raw / "lerobot/a")
    lab.configure('[so100]\ncache = "jpeg"\n[sets.s]\ncache = "lossless"')
    daemon.settle("lerobot", "sets")
    status = lab.status()
    assert status["frame_cache/s"] == status["so100_frame_cache/all"] == "fresh"


def test_a_home_built_from_the_command_line_is_shown_but_not_built_again(lab, daemon):
    recordings.everything(lab)
    recordings.yor(lab, "fold/ep_2", 2).joinpath("odin.mp4").unlink()
    lab.build()
    assert daemon.settle(after=0) == []
    assert daemon.settle() == []
    shown = daemon.instance.get_materialized_partitions(dg.AssetKey("yor_patch_dataset"))
    assert shown == {"fold"}
    daemon.assert_agrees_with_status()
    assert daemon.tick() == []


def test_sensors_keep_off_what_a_command_is_building(lab, daemon):
    recordings.yor(lab, "fold/ep_1", 1)
    with present(lab.home, ["yor_patch_dataset"]):
        assert daemon.settle("yor") == []
    assert daemon.settle("yor") == [FOLD]


def test_an_episode_with_old_mtimes_waits_until_it_has_been_quiet(lab, daemon, fold):
    for path in recordings.yor(lab, "fold/ep_4", 4).iterdir():
        os.utime(path, (1e9, 1e9))
    assert daemon.settle("yor", after=0) == []
    assert "yor/fold/ep_" in daemon.result.skip_message
    assert daemon.settle("yor") == [FOLD]
    assert served(lab) == ["ep_1", "ep_3", "ep_4"]


@pytest.mark.parametrize("unfinished", ["odin.mp4", ".odin.mp4.Ab12Cd"])
def test_an_incomplete_episode_waits_without_holding_back_the_others(lab, daemon, fold, unfinished):
    recordings.yor(lab, "fold/ep_4", 4)
    arriving = recordings.yor(lab, "fold/ep_5", 5) / unfinished
    arriving.unlink() if arriving.exists() else arriving.touch()
    assert daemon.settle("yor") == [FOLD]
    assert served(lab) == ["ep_1", "ep_3", "ep_4"]
    assert lab.sql("SELECT count(*) FROM findings WHERE severity = 'error'") == [(0,)]
    arriving.unlink(missing_ok=True)
    recordings.yor(lab, "fold/ep_5", 5)
    assert daemon.settle("yor") == [FOLD]
    assert served(lab)[-1] == "ep_5"


def test_a_burst_of_episodes_and_tasks_is_one_run(lab, daemon):
    for number in range(100):
        recordings.yor(lab, f"task_{number % 5}/ep_{number:03d}", number % 2)
    assert daemon.settle("yor") == ["yor_patch_dataset/*"]
    assert lab.sql("SELECT count(*) FROM episodes WHERE status = 'ok'") == [(100,)]
    assert len(daemon.instance.get_materialized_partitions(dg.AssetKey("yor_patch_dataset"))) == 5


@pytest.mark.parametrize(
    "change",
    [
        lambda lab: recordings.yor(lab, "fold/ep_2", 2),
        lambda lab: shutil.rmtree(lab.raw / "yor/fold/ep_3"),
        lambda lab: recordings.yor(lab, "fold/ep_3", 3, broken=True),
    ],
    ids=["renumber", "shrink", "shrink by quarantine"],
)
def test_a_change_that_would_trip_a_trainer_is_held_until_someone_builds(lab, daemon, fold, change):
    change(lab)
    daemon.settle("yor")
    assert daemon.settle("yor", after=10_000) == []
    assert served(lab) == ["ep_1", "ep_3"]
    assert lab.status() == {FOLD: "held"}
    assert daemon.materialize("yor_patch_dataset", "fold").success
    assert served(lab) != ["ep_1", "ep_3"]
    assert lab.status() == {FOLD: "fresh"}


def test_other_frames_in_the_same_places_are_held(lab, daemon, fold):
    before = tree(lab.out)
    lab.configure(recordings.SMALL.replace("[yor]", "[yor]\nstride = 1"))
    daemon.settle("yor")
    assert daemon.settle("yor", after=10_000) == []
    assert (lab.status(), tree(lab.out)) == ({FOLD: "held"}, before)
    built = lab.build()
    assert (built.outcomes, built.units_run) == ({FOLD: "built"}, 0)


def test_the_ui_is_told_of_a_hold(lab, daemon, fold):
    recordings.yor(lab, "fold/ep_2", 2)
    daemon.settle("yor")
    told = daemon.observed("yor_patch_dataset", "fold")
    assert told["state"] == "held" and "new: yor/fold/ep_2" in told["why"]


def test_the_config_can_opt_in_to_what_would_be_held(lab, daemon, fold):
    lab.configure("publish_held = true\n" + recordings.SMALL)
    recordings.yor(lab, "fold/ep_2", 2)
    assert daemon.settle("yor") == [FOLD]
    assert served(lab) == ["ep_1", "ep_2", "ep_3"]


def test_strips_are_appended_but_not_moved(lab, daemon):
    recordings.strip_task(lab, "push", (3, 3))
    lab.build()
    recordings.strip_task(lab, "push", (3, 3, 2))
    assert daemon.settle("strips") == ["frame_shards/push"]
    recordings.strip_task(lab, "push", (2, 3, 2))
    assert daemon.settle("strips") == []
    assert lab.status() == {"frame_shards/push": "held"}


@pytest.mark.parametrize(("start", "state"), [(START + 10**6, "fresh"), (START - 10**6, "held")])
def test_a_late_worker_stops_at_a_final_selection(lab, daemon, start, state):
    recordings.campaign(lab)
    lab.build()
    before = tree(lab.out / "mimicgen/gen")
    SampleWorker(lab.raw / "mimicgen", "nat_steak_8_w9").write_finished([start, start + 60])
    launched = daemon.settle("mimicgen")
    assert (
        launched == ["episode_times/nat_steak_8_w9", "selection/default"][: 1 + (state == "fresh")]
    )
    assert lab.status()["selection/default"] == state
    assert tree(lab.out / "mimicgen/gen") == before


def test_settings_there_and_back_and_a_deleted_output_each_launch_a_run(lab, daemon, fold):
    for size in (32, 48, 32):
        lab.configure(f"[yor]\nimg_size = {size}")
        assert daemon.settle("yor") == [FOLD]
    for _ in range(2):
        (lab.out / FOLD / "actions.pth").unlink()
        assert daemon.settle("yor", after=0) == [FOLD]


def test_a_failed_partition_is_tried_again_only_when_its_inputs_change(lab, daemon):
    recordings.yor(lab, "fold/ep_1", 1, broken=True)
    assert daemon.settle("yor") == [FOLD]
    assert daemon.instance.get_runs()[0].is_failure
    assert daemon.settle("yor", after=10**6) == []
    recordings.yor(lab, "fold/ep_1", 1)
    assert daemon.settle("yor") == [FOLD]
    assert lab.status() == {FOLD: "fresh"}


def test_a_transient_failure_is_tried_again_after_ever_longer_waits(lab, daemon):
    recordings.yor(lab, "fold/ep_1", 1)
    lab.out.symlink_to(lab.root / "unmounted")
    tries = [len(daemon.settle("yor", after=wait)) for wait in (20, 5, 30, 35, 30)]
    assert tries == [1, 0, 1, 0, 1]
    (lab.root / "unmounted").mkdir()
    assert daemon.settle("yor", after=130) == [FOLD]
    assert lab.status() == {FOLD: "fresh"}


def test_runs_that_die_without_a_trace_are_not_launched_in_a_tight_loop(lab, daemon):
    recordings.yor(lab, "fold/ep_1", 1)
    launches = []
    for wait in (20, 5, 30, 35):
        daemon.ahead += wait
        launches.append(len(daemon.tick("yor")))
    assert launches == [1, 0, 1, 0]


def test_launchpad_settings_are_kept_until_the_config_changes_or_build_runs(lab, daemon, fold):
    def stride():
        return json.loads((lab.out / FOLD / "meta.json").read_text())["stride"]

    daemon.settle("yor")
    assert daemon.materialize("yor_patch_dataset", "fold", stride=1).success
    assert (daemon.settle("yor"), stride(), lab.status()) == ([], 1, {FOLD: "fresh"})
    recordings.yor(lab, "fold/ep_4", 4)
    assert (daemon.settle("yor"), stride()) == ([FOLD], 1)
    lab.build()
    assert stride() == 3
    daemon.materialize("yor_patch_dataset", "fold", stride=1)
    lab.configure("publish_held = true\n[yor]\nimg_size = 32")
    assert (daemon.settle("yor"), stride()) == ([FOLD], 3)


def test_a_senseless_launchpad_setting_fails_the_run_by_name(daemon, fold):
    daemon.settle("yor")
    run = daemon.materialize("yor_patch_dataset", "fold", stride=0)
    assert "stride = 0" in run.failure_data_for_node("yor_patch_dataset").error.message


def test_a_round_that_outlasts_its_tick_goes_on_in_the_next(lab, daemon, monkeypatch):
    for name in "abc":
        recordings.dataset(lab, name, ord(name))
    monkeypatch.setattr(sensor_scan, "_slice_seconds", lambda listing_seconds: 0)
    daemon.ahead = 20
    launched = []
    for _ in range(8):
        requests = daemon.tick("lerobot")
        assert len(requests) <= 1
        launched += [
            request.partition_key for request in requests if daemon.launch(request).success
        ]
    assert launched == ["a", "b", "c", "all"]


def test_a_new_dataset_does_not_wait_for_the_round_to_reach_it(lab, daemon):
    for name in "ab":
        recordings.dataset(lab, name, ord(name))
    daemon.ahead = 20
    cursor = sensor_scan.Cursor(resume_at="lerobot_episodes/b")
    found = sensor_scan.scan(Inventory.of(lab.home), LEROBOT, cursor, lambda partition: False)
    assert [partition.key for partition in found.due] == ["b", "a"]


def test_a_look_that_outlasts_its_tick_is_taken_by_a_later_one(lab, daemon, monkeypatch):
    recordings.yor(lab, "fold/ep_1", 1)
    daemon.ahead, may_end, looking = 20, threading.Event(), []

    def slow_scan(*given):
        looking.append(threading.current_thread())
        may_end.wait()
        return sensor_scan.scan(*given)

    monkeypatch.setattr(sensors, "scan", slow_scan)
    monkeypatch.setattr(sensors, "own_instance", dagster_internals.own_instance)
    monkeypatch.setattr(sensor_looks, "WAIT_SECONDS", 0)
    try:
        assert daemon.tick("yor") == daemon.tick("yor") == []
        assert "Still looking" in daemon.result.skip_message
    finally:
        may_end.set()
    while not looking:
        time.sleep(0.01)
    looking[0].join()
    assert [request.partition_key for request in daemon.tick("yor")] == ["fold"]
    assert (len(looking), daemon.keys("yor_patch_dataset")) == (1, ["fold"])


def test_a_prefix_of_a_bucket_is_watched(lab, daemon, bucket, tmp_path, monkeypatch):
    monkeypatch.setenv("ROBO_ASSETS_RETRY_SECONDS", "0.3")
    lab.configure(f'[lerobot]\nraw = "{bucket.uri}/raw"')
    bucket.upload(SampleDataset(lengths=(4, 5)).write(tmp_path / "a"), "raw/a")
    assert daemon.settle("lerobot", after=0) == []
    assert "Not yet complete and quiet" in daemon.result.skip_message

    # Time that passes after a listing does not show that the upload has ended.
    inventory = Inventory.of(lab.home)
    [partition] = inventory.partitions("lerobot_episodes")
    daemon.ahead = 20
    assert assess(inventory, partition, Policy(automatic=True)).state == "waiting"

    assert daemon.settle("lerobot")[0] == "lerobot_episodes/a"
    bucket.requests.clear()
    assert daemon.tick() == []
    assert [request.is_listing for request in bucket.requests] == [True]

    shown, built = daemon.shown(), tree(lab.out)
    bucket.fault = lambda request: 503
    assert daemon.tick("lerobot") == []
    assert "The store is busy or down" in daemon.result.skip_message
    bucket.fault = lambda request: None
    assert (daemon.settle("lerobot"), daemon.shown(), tree(lab.out)) == ([], shown, built)


def test_a_pruned_partition_leaves_the_ui(lab, daemon, fold):
    daemon.settle("yor")
    shutil.rmtree(lab.raw / "yor")
    daemon.settle("yor")
    assert daemon.instance.get_dynamic_partitions("yor_patch_dataset_by_task") == ["fold"]
    lab.build(prune=True)
    daemon.settle("yor")
    assert daemon.instance.get_dynamic_partitions("yor_patch_dataset_by_task") == []


def test_a_run_shows_its_findings_as_a_check_and_its_frames_as_a_picture(lab, daemon, fold):
    recordings.yor(lab, "fold/ep_4", 4, broken=True)
    daemon.ahead = 20
    run = daemon.launch(*daemon.tick("yor"))
    check, _ = run.get_asset_check_evaluations()
    assert (check.partition, check.passed) == ("fold", False)
    assert "raw/yor/fold/ep_4/odin.mp4" in check.metadata["findings"].records[0].data["message"]
    (event,) = run.asset_materializations_for_node("yor_patch_dataset")
    assert event.metadata["episodes quarantined"].value == 1
    assert event.metadata["picture"].value.startswith("![frames](data:image/jpeg;base64,/9j/")


def test_a_tick_leaves_a_mass_of_unread_files_to_the_run(lab, daemon, monkeypatch):
    monkeypatch.setattr(sensor_scan, "READ_LIMIT_BYTES", 500_000)
    recordings.yor(lab, "fold/ep_1", 1)
    daemon.ahead = 20
    with monkeypatch.context() as during_the_tick:
        during_the_tick.setattr(hashing, "hash_file", lambda path: pytest.fail(f"read {path}"))
        (request,) = daemon.tick("yor")
    assert daemon.launch(request).success
    assert served(lab) == ["ep_1"]
