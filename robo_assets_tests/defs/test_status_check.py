"""Dagster's checks, data versions and colours against `status`."""

import json
import random
import shutil
import subprocess
import sys

import dagster as dg
import pytest

from robo_assets.build.planning.inventory import Inventory
from robo_assets.definitions import defs
from robo_assets.defs import tags
from robo_assets.defs.status_check import look
from robo_assets_tests import recordings

YOR, FOLD = "yor_patch_dataset", "yor_patch_dataset/fold"
FRESH = "MATERIALIZED", {"findings": "SUCCEEDED", "up_to_date": "SUCCEEDED"}


@pytest.fixture
def fold(lab, daemon):
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.yor(lab, "fold/ep_3", 3)
    assert lab.cli("build").exit_code == 0


def cut_short(path):
    """Gives the function that puts the file back."""
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    return lambda: path.write_bytes(whole)


def why(daemon, asset, key):
    return daemon.check(asset, key, "up_to_date").metadata["why"].value


def test_after_build_a_quarantine_fails_the_check_and_a_failure_is_red(lab, daemon):
    recordings.yor(lab, "fold/ep_1", 1)
    recordings.yor(lab, "fold/ep_2", 2, broken=True)
    recordings.yor(lab, "wipe/ep_1", 2, broken=True)
    assert lab.cli("build").exit_code == 1
    assert daemon.shown() == {
        FOLD: ("MATERIALIZED", {"findings": "FAILED", "up_to_date": "SUCCEEDED"}),
        f"{YOR}/wipe": ("FAILED", {"findings": "FAILED", "up_to_date": "FAILED"}),
    }
    assert "raw/yor/wipe/ep_1/odin.mp4" in why(daemon, YOR, "wipe")


@pytest.mark.parametrize(
    ("asset", "key", "file", "state", "remedy"),
    [
        (YOR, "fold", "raw/yor/fold/ep_3/odin.mp4", "held", "Copy"),
        ("frame_shards", "push", "raw/strips/push-1.png", "failed", "Copy"),
        (
            "selection",
            "default",
            "raw/mimicgen/nat_Jar023_w1/nat_Jar023_w1/demo.hdf5",
            "held",
            "Copy",
        ),
    ],
)
def test_a_file_that_is_cut_short_is_named_until_it_is_put_back(
    lab, daemon, asset, key, file, state, remedy
):
    recordings.everything(lab)
    lab.build()
    daemon.settle()
    put_back = cut_short(lab.root / file)
    daemon.settle()
    daemon.assert_agrees_with_status()
    told = why(daemon, asset, key)
    assert lab.status()[f"{asset}/{key}"] == state
    assert told.startswith(f"{file}: ") and remedy in told and "robo-assets build" not in told
    findings = daemon.check(asset, key, "findings")
    assert not findings.passed and file in findings.metadata["findings"].records[0].data["message"]
    put_back()
    daemon.settle()
    assert daemon.shown()[f"{asset}/{key}"] == FRESH
    assert file not in str(daemon.observed(asset, key))
    daemon.assert_agrees_with_status()


def test_a_file_that_is_lost_is_named(lab, daemon, fold):
    (lab.raw / "yor/fold/ep_3/wrist_left.mp4").unlink()
    daemon.settle("yor")
    assert why(daemon, YOR, "fold").startswith("raw/yor/fold/ep_3/wrist_left.mp4: The last build")
    daemon.assert_agrees_with_status()


def test_a_build_with_nothing_to_do_clears_the_red_of_a_mended_partition(lab, daemon):
    recordings.strip_task(lab, "push", (3, 3))
    lab.cli("build")
    put_back = cut_short(lab.raw / "strips/push-1.png")
    lab.cli("build")
    assert daemon.shown()["frame_shards/push"][0] == "FAILED"
    put_back()
    assert "Nothing to build" in lab.cli("build").stdout
    assert daemon.shown() == {"frame_shards/push": FRESH}


def test_a_build_with_nothing_to_do_or_tell_does_not_load_dagster(lab, daemon):
    recordings.everything(lab)
    recordings.yor(lab, "gone/ep_1", 1)
    lab.cli("build")
    shutil.rmtree(lab.raw / "yor/gone")
    lab.cli("build")
    daemon.settle()
    command = [sys.executable, "-X", "importtime", "-m", "robo_assets", "build"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "robo_assets.cli" in done.stderr and " dagster\n" not in done.stderr


@pytest.mark.parametrize("is_built", [True, False])
def test_a_refused_launchpad_value_fails_the_run_and_is_red_until_the_next_look(
    lab, daemon, is_built
):
    recordings.yor(lab, "fold/ep_1", 1)
    if is_built:
        lab.cli("build")
    daemon.observe("yor")
    assert not daemon.materialize(YOR, "fold", stride=0).success
    assert daemon.shown()[FOLD][0] == "FAILED"
    daemon.assert_agrees_with_status()
    assert lab.cli("build").exit_code == 0
    assert daemon.shown() == {FOLD: FRESH}


@pytest.mark.parametrize(
    "look", [lambda daemon: daemon.settle("yor"), lambda daemon: daemon.observe("yor")]
)
def test_wiped_materializations_come_back(lab, daemon, fold, look):
    daemon.instance.wipe_assets([dg.AssetKey(YOR)])
    assert daemon.shown() == {FOLD: ("MISSING", {})}
    look(daemon)
    assert daemon.shown() == {FOLD: FRESH}


@pytest.mark.parametrize(
    ("state", "change"),
    [
        ("stale", lambda lab: recordings.yor(lab, "fold/ep_4", 4)),
        ("held", lambda lab: recordings.yor(lab, "fold/ep_2", 2)),
        ("orphaned", lambda lab: shutil.rmtree(lab.raw / "yor/fold")),
    ],
)
def test_what_is_not_fresh_is_unsynced_and_a_check_says_why(lab, daemon, fold, state, change):
    change(lab)
    daemon.observe("yor")
    assert daemon.shown()[FOLD] == (
        "MATERIALIZED",
        {"findings": "SUCCEEDED", "up_to_date": "FAILED"},
    )
    assert daemon.check(YOR, "fold", "up_to_date").metadata["state"].value == state
    assert daemon.unsynced(YOR, "fold") == ["raw/yor"]
    assert "yor/fold/ep_" in daemon.observed(YOR, "fold")["why"]


def test_new_recordings_unsync_only_their_own_task_and_only_while_they_are_there(lab, daemon, fold):
    recordings.yor(lab, "wipe/ep_1", 1)
    lab.cli("build")
    episode = recordings.yor(lab, "fold/ep_4", 4)
    daemon.observe("yor")
    assert (daemon.unsynced(YOR, "fold"), daemon.unsynced(YOR, "wipe")) == (["raw/yor"], [])
    shutil.rmtree(episode)
    daemon.observe("yor")
    assert daemon.unsynced(YOR, "fold") == []
    assert daemon.shown() == {FOLD: FRESH, f"{YOR}/wipe": FRESH}


def test_a_file_that_was_mended_while_a_setting_differed_leaves_nothing_unsynced(lab, daemon):
    config = '[sets.s]\nwhere = "true"\n' + recordings.SMALL
    lab.configure(config)
    video = recordings.yor(lab, "fold/ep_1", 1) / "odin.mp4"
    lab.build()
    put_back = cut_short(video)
    daemon.observe("yor")
    put_back()
    lab.configure(config.replace("[yor]", "[yor]\nstride = 1"))
    daemon.observe("yor")
    lab.configure(config)
    daemon.observe("yor")
    assert set(lab.status().values()) == {"fresh"}
    daemon.assert_agrees_with_status()


def test_a_reverted_setting_leaves_no_word_of_itself(lab, daemon, fold):
    before = daemon.observed(YOR, "fold")
    lab.configure(recordings.SMALL.replace("[yor]", "[yor]\nstride = 1"))
    daemon.observe("yor")
    assert "stride 3 → 1" in daemon.observed(YOR, "fold")["why"]
    lab.configure(recordings.SMALL)
    daemon.observe("yor")
    assert daemon.observed(YOR, "fold") == before


def test_a_stalled_copy_is_named_and_the_sets_on_it_are_not_up_to_date(lab, daemon):
    lab.configure('[sets.s]\nwhere = "true"\n' + recordings.SMALL)
    recordings.yor(lab, "fold/ep_1", 1)
    lab.build()
    daemon.settle("yor", "sets")
    for path in sorted(recordings.yor(lab, "fold/ep_4", 4).iterdir())[2:]:
        path.unlink()
    for built in ([], [FOLD, "yor_episodes/fold", "training_set/s"]):
        assert daemon.settle("yor", "sets") == built
        assert "raw/yor/fold/ep_4: It lacks " in why(daemon, YOR, "fold")
        assert daemon.shown()["training_set/s"][1]["up_to_date"] == "FAILED"
        daemon.assert_agrees_with_status()
        recordings.yor(lab, "fold/ep_2", 2)


def test_a_mistyped_key_in_the_launchpad_fails_the_run_before_any_work(lab, daemon, fold):
    recordings.yor(lab, "wipe/ep_1", 1)
    run = daemon.materialize(YOR, "fold", partitions=["wipe", "wpie"])
    message = run.failure_data_for_node(YOR).error.message
    assert "There is no partition 'wpie'. Did you mean 'wipe'?" in message
    assert lab.status()[f"{YOR}/wipe"] == "missing"
    assert daemon.materialize(YOR, "fold", partitions=["wipe"]).success
    assert daemon.shown() == {FOLD: FRESH, f"{YOR}/wipe": FRESH}


def test_an_export_is_not_built_from_a_stale_set(lab, daemon):
    lab.configure('[sets.s]\nexport = ["lerobot_v3"]')
    recordings.dataset(lab, "a", 1)
    lab.build()
    built = lab.manifest("lerobot_v3", "s").materialization_id
    lab.configure('[sets.s]\nexport = ["lerobot_v3"]\nwhere = "num_frames > 4"')
    daemon.observe("lerobot")
    message = (
        daemon.materialize("lerobot_v3", "s").failure_data_for_node("lerobot_v3").error.message
    )
    assert "training_set/s is stale" in message and "Materialize training_set first" in message
    assert lab.manifest("lerobot_v3", "s").materialization_id == built
    assert daemon.observed("lerobot_v3", "s")["state"] == "stale"
    daemon.assert_agrees_with_status()


def test_re_executing_a_sensors_run_is_a_click(lab, daemon):
    lab.configure('[sets.s]\nexport = ["lerobot_v3"]')
    recordings.dataset(lab, "a", 1)
    lab.build("training_set")
    assert daemon.settle("sets") == ["lerobot_v3/s"]
    [sensed] = daemon.instance.get_runs(dg.RunsFilter(job_name="build_lerobot_v3"))
    lab.configure('[sets.s]\nexport = ["lerobot_v3"]\nwhere = "num_frames > 4"')
    assert not daemon.execute_again(sensed.run_id).success
    assert daemon.observed("lerobot_v3", "s")["state"] == "stale"


@pytest.mark.parametrize("mishap", ["dropped", "beside a build"])
def test_a_sensor_asks_again_for_a_check_that_was_not_made(lab, daemon, fold, mishap):
    shutil.rmtree(lab.raw / "yor/fold")
    daemon.ahead += 20
    [check] = daemon.tick("yor")
    if mishap == "beside a build":
        started = dg.DagsterRunStatus.STARTED
        build = dg.DagsterRun(f"build_{YOR}", tags={tags.ASSET: YOR}, status=started)
        daemon.instance.add_run(build)
        assert daemon.launch(check).success
        daemon.instance.delete_run(build.run_id)
    assert daemon.shown() == {FOLD: FRESH}
    daemon.settle("yor")
    assert daemon.observed(YOR, "fold")["state"] == "orphaned"
    daemon.assert_agrees_with_status()


@pytest.mark.parametrize("mishap", ["cancelled", "typo"])
def test_a_run_that_ends_before_its_checks_does_not_hide_the_last_ones(lab, daemon, fold, mishap):
    recordings.yor(lab, "fold/ep_2", 2)
    daemon.settle("yor")
    for look_again in (lambda: daemon.observe("yor"), lambda: daemon.settle("yor")):
        if mishap == "cancelled":
            daemon.cancel_a_queued_click(YOR, "fold")
        else:
            lab.configure("[yor]\nimg_sise = 48")
            assert not daemon.materialize(YOR, "fold").success
            lab.configure(recordings.SMALL)
        assert daemon.shown()[FOLD][1]["up_to_date"] != "FAILED"
        look_again()
        assert daemon.shown()[FOLD][1] == {"findings": "SUCCEEDED", "up_to_date": "FAILED"}


def test_a_task_that_failed_and_was_deleted_says_how_to_be_rid_of_it(lab, daemon):
    recordings.strip_task(lab, "push", (3,))
    cut_short(lab.raw / "strips/push-0.png")
    lab.cli("build")
    for path in lab.raw.glob("strips/push*"):
        path.unlink()
    daemon.observe("strips")
    assert "never built" in why(daemon, "frame_shards", "push")
    lab.cli("build", "--prune")
    assert daemon.shown() == {}


def test_a_new_size_is_not_held_for_an_episode_that_is_quarantined_anyway(lab, daemon, fold):
    recordings.yor(lab, "fold/ep_2", 2, broken=True)
    lab.build()
    lab.configure("[yor]\nimg_size = 32")
    assert lab.status() == {FOLD: "stale"}
    assert daemon.settle("yor") == [FOLD]
    assert lab.status() == {FOLD: "fresh"}


def test_a_plain_click_keeps_a_launchpad_setting_and_build_says_that_it_drops_it(lab, daemon, fold):
    def settings():
        meta = json.loads((lab.out / FOLD / "meta.json").read_text())
        return meta["stride"], meta["img_size"]

    daemon.materialize(YOR, "fold", stride=1)
    daemon.materialize(YOR, "fold")
    assert settings() == (1, 48)
    assert daemon.materializations(YOR)[-1].metadata["from the Launchpad"].value == {"stride": 1}
    daemon.materialize(YOR, "fold", img_size=16)
    assert settings() == (1, 16)
    assert "the Launchpad's stride = 1, img_size = 16" in lab.cli("build").stderr
    assert settings() == (3, 48)


def test_dagster_calls_a_partition_unsynced_only_while_its_own_parent_has_changed(lab, daemon):
    def unsynced():
        return daemon.unsynced("so100_index", "all")

    recordings.dataset(lab, "ada/blocks", 1)
    lab.cli("build")
    lab.cli("build", "lerobot_episodes", "--force")
    assert not unsynced()
    recordings.dataset(lab, "ada/cups", 2)
    lab.cli("build", "lerobot_episodes")
    assert unsynced()
    lab.cli("build")
    daemon.instance.wipe_assets([dg.AssetKey("lerobot_episodes")])
    daemon.settle("lerobot")
    assert not unsynced()


def test_a_new_task_under_a_pruned_name_is_not_up_to_date(lab, daemon, fold):
    shutil.rmtree(lab.raw / "yor/fold")
    lab.cli("build", "--prune")
    recordings.yor(lab, "fold/ep_9", 2)
    daemon.observe("yor")
    assert (lab.status(), daemon.shown()[FOLD][1]["up_to_date"]) == ({FOLD: "missing"}, "FAILED")
    assert daemon.observed(YOR, "fold")["state"] == "missing"


def test_a_failed_task_that_is_deleted_leaves_the_ui_at_the_next_build(lab, daemon, fold):
    recordings.yor(lab, "wipe/ep_1", 1, broken=True)
    lab.cli("build")
    shutil.rmtree(lab.raw / "yor/wipe")
    assert "Nothing to build" in lab.cli("build").stdout
    assert daemon.shown() == {FOLD: FRESH}


def test_files_that_have_not_been_read_again_fail_no_check(lab, daemon, fold):
    for path in lab.raw.rglob("*.mp4"):
        path.touch()
    assert look(daemon.instance, Inventory.of(lab.home), [], read_limit_bytes=1) == ([], {YOR})
    assert daemon.shown() == {FOLD: FRESH}


def test_no_description_loses_text_to_markdown():
    for node in defs.resolve_asset_graph().asset_nodes:
        assert "<" not in "".join(node.description.split("`")[::2]), node.key


class RandomLab:
    """Each method is one step. A step that changes files is followed by a look, as in a lab."""

    PIPELINES = ("yor", "strips", "lerobot")
    ASSETS = (YOR, "frame_shards", "lerobot_episodes", "so100_index")

    def __init__(self, lab, daemon, seed):
        self.lab, self.daemon, self.random = lab, daemon, random.Random(seed)
        self.cut = {}

    def add(self):
        task, number = self.random.choice("ab"), self.random.randrange(4)
        self.random.choice(
            [
                lambda: recordings.yor(self.lab, f"{task}/ep_{number}", number, broken=number == 3),
                lambda: recordings.strip_task(self.lab, task, (2,) * (1 + number % 2)),
                lambda: recordings.dataset(self.lab, task, number),
            ]
        )()

    def cut_a_file(self):
        names = ("odin.mp4", "*-0.png", "info.json")
        files = sorted(path for name in names for path in self.lab.raw.rglob(name))
        if whole := [path for path in files if path not in self.cut]:
            self.cut[path] = cut_short(path := self.random.choice(whole))

    def mend(self):
        for path, put_back in self.cut.items():
            if path.exists():
                put_back()
        self.cut.clear()

    def remove(self):
        shutil.rmtree(self.lab.raw / "yor" / self.random.choice("ab"), ignore_errors=True)

    def exclude(self):
        episode = f"yor/{self.random.choice('ab')}/ep_{self.random.randrange(3)}"
        self.lab.home.exclusions_file.write_text(f"episode_id,reason\n{episode},dark\n")

    def configure(self):
        size, shard = self.random.choice([8, 16]), self.random.choice([2, 3])
        self.lab.configure(
            f"[yor]\nimg_size = {size}\n[strips]\ntarget_size = 8\nshard_size = {shard}"
        )

    def wipe(self):
        self.daemon.instance.wipe_assets([dg.AssetKey(self.random.choice(self.ASSETS))])

    def sensors(self):
        self.daemon.settle(*self.PIPELINES)

    def observe(self):
        for source in ("yor", "strips", "lerobot"):
            self.daemon.observe(source)

    def build(self):
        self.lab.cli("build", *self.random.choice([[], [], ["--prune"], ["--strict"]]))

    def click(self):
        if keys := self.daemon.keys(asset := self.random.choice(self.ASSETS)):
            settings = {"stride": self.random.choice([0, 1, 3])} if asset == YOR else {}
            self.daemon.materialize(asset, self.random.choice(keys), **settings)

    def backfill(self):
        if self.daemon.keys(asset := self.random.choice(self.ASSETS)):
            self.daemon.backfill(asset)


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_dagster_agrees_with_status_after_each_random_step(lab, daemon, seed):
    steps = RandomLab(lab, daemon, seed)
    changes = [steps.add, steps.add, steps.cut_a_file, steps.cut_a_file, steps.mend]
    changes += [steps.remove, steps.exclude, steps.configure, steps.wipe]
    for _ in range(4):
        steps.add()
    for _ in range(14):
        change = steps.random.choice(changes)
        look = steps.random.choice([steps.sensors, steps.sensors, steps.build, steps.observe])
        by_hand = steps.random.choice([steps.click, steps.backfill])
        print(change.__name__, look.__name__, by_hand.__name__)
        change()
        look()
        daemon.assert_agrees_with_status()
        by_hand()
        daemon.assert_agrees_with_status()
