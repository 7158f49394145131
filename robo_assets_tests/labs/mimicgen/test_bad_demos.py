import fcntl
import shutil
from itertools import chain

import h5py
import numpy as np
import pytest

from robo_assets.labs.mimicgen.episode import read_episode
from robo_assets.readers.hdf5 import Hdf5Pictures
from robo_assets.samples.mimicgen import write_sample
from robo_assets_tests.lab import tree
from robo_assets_tests.mimicgen_campaign import A, B
from robo_assets_tests.videos import overwrite


@pytest.fixture
def merged(campaign):
    """The file of one of two workers."""
    campaign.finished(B, [25])
    return campaign.finished(A, [10, 20, 30], frames=40).merged


def test_cut_file_is_left_out_with_its_cause_until_it_is_mended(campaign, lab, merged):
    whole = merged.read_bytes()
    merged.write_bytes(whole[: len(whole) * 7 // 10])
    ran = lab.cli("build")
    assert ran.exit_code == 1
    assert f"{A}/demo.hdf5: It is cut off" in ran.stderr
    assert "provisional" in ran.stderr
    assert campaign.seconds == [25]
    quarantined = lab.sql("SELECT episode_id FROM episodes WHERE status = 'quarantined'")
    assert quarantined == [(f"mimicgen/{A}",)]
    merged.write_bytes(whole)
    lab.build()
    assert campaign.seconds == [10, 20, 25, 30]


def test_locked_file_is_tried_again_though_it_has_not_changed(campaign, lab, merged):
    with open(merged) as writer:
        fcntl.flock(writer, fcntl.LOCK_EX)
        built = lab.build()
    assert built.found("hdf5_locked")
    assert "open for writing" in built.found("worker_left_out")[0].cause
    lab.build()
    assert campaign.seconds == [10, 20, 25, 30]


@pytest.mark.parametrize("numbers", [(1, 2, 3), (0, 9, 10)])
def test_odd_numbering_pairs_times_in_order_with_a_warning(campaign, lab, merged, numbers):
    with h5py.File(merged, "a") as file:
        for old, new in reversed(list(enumerate(numbers))):
            file.move(f"data/demo_{old}", f"data/demo_{new}")
        file["data/notes"] = 1
    built = lab.build()
    assert built.found("demo_numbering")
    assert "notes" in built.found("not_a_demo")[0].cause
    assert list(chain(*campaign.shards.values())) == campaign.seconds == [10, 20, 25, 30]


@pytest.mark.parametrize(
    ("name", "value", "rule"),
    [
        ("actions", np.zeros((0, 7)), "demo_without_actions"),
        ("actions", ["text"], "demo_without_actions"),
        ("obs", h5py.ExternalLink("../../source.hdf5", "/data"), "hdf5_not_contained"),
    ],
)
def test_bad_demo_is_quarantined_and_keeps_its_time(campaign, lab, merged, name, value, rule):
    with h5py.File(merged, "a") as file:
        file["data/demo_1"].pop(name, None)
        file["data/demo_1"][name] = value
    (found,) = lab.build().found(rule)
    assert (found.episode_id, found.path) == (f"mimicgen/{A}#demo_1", lab.home.relative(merged))
    assert list(chain(*campaign.shards.values())) == campaign.seconds == [10, 25, 30]
    assert lab.sql("SELECT count(*) FROM episodes WHERE status = 'quarantined'") == [(1,)]


def test_worker_without_a_usable_demo_fails(campaign, lab, merged):
    with h5py.File(merged, "a") as file:
        for demo in file["data"].values():
            del demo["actions"]
    assert lab.build().found("no_usable_demo")
    assert campaign.seconds == [25]


def test_odd_demos_get_a_finding_each_and_only_sound_ones_are_kept(campaign, lab, merged):
    campaign.configure(n_conv_shards=1)
    with h5py.File(merged, "a") as file:
        del file["data/demo_0"].attrs["num_samples"]
        del file["data/demo_0/src_demo_inds"]
        file["data/demo_1"].attrs["num_samples"] = 41
        file["data/demo_2/actions"][3, 0] = np.nan
    built = lab.build()
    rules = ("num_samples_missing", "num_samples_wrong", "actions_not_finite")
    assert [built.found(rule)[0].episode_id[-1] for rule in rules] == ["0", "1", "2"]
    assert campaign.column("source_demo")[0] == "idx-1"
    with h5py.File(next(campaign.out.rglob("*.hdf5"))) as file:
        assert file["data/demo_0"].attrs["num_samples"] == 40
        assert file["data"].attrs["total"] == 40 + 12


def test_delta_actions_are_idle_at_zero_and_not_at_a_steady_pace(lab, merged):
    with h5py.File(merged, "a") as file:
        file["data/demo_0/actions"][8:] = 0
        file["data/demo_1/actions"][8:] = 0.05
    idle = lab.build("episode_times").found("mostly_idle")
    assert [found.episode_id for found in idle] == [f"mimicgen/{A}#demo_0"]


ABSOLUTE, DELTA = ({"type": "OSC_POSE", "input_type": kind} for kind in ("absolute", "delta"))


@pytest.mark.parametrize(
    ("controller", "is_absolute"),
    [
        ({"type": "OSC_POSE", "control_delta": False}, True),
        ({"type": "BASIC", "body_parts": {"right": ABSOLUTE, "left": DELTA}}, True),
        ({"type": "BASIC", "body_parts": {"arms": {"right": ABSOLUTE}}}, True),
        ([{"type": "BASIC", "body_parts": {"right": ABSOLUTE}}] * 2, True),
        ({"type": "WHOLE_BODY_IK", "body_parts": {"right": {"type": "JOINT_POSITION"}}}, True),
        ({"type": "BASIC", "body_parts": {"right": DELTA, "torso": ABSOLUTE}}, False),
        ({"type": "BASIC", "body_parts": {"right": {"type": "OSC_POSE"}}}, False),
        (None, False),
    ],
)
def test_steady_action_is_idle_only_under_absolute_control(campaign, lab, controller, is_absolute):
    worker = campaign.finished(A, [10], frames=40, env_kwargs={"controller_configs": controller})
    with h5py.File(worker.merged, "a") as file:
        file["data/demo_0/actions"][8:] = 0.05
    assert bool(lab.build("episode_times").found("mostly_idle")) == is_absolute


@pytest.mark.parametrize("name", ["states", "rewards", "dones", "obs/object", "next_obs/object"])
@pytest.mark.parametrize("rows", [31, 41])
def test_signal_of_another_length_is_named_with_both_lengths(lab, merged, name, rows):
    with h5py.File(merged, "a") as file:
        file["data/demo_1"].pop(name, None)
        file["data/demo_1"][name] = np.random.default_rng(0).normal(size=(rows, 3))
        file["data/demo_2/controller_info/counters"] = np.arange(95)  # on a clock of its own
    (found,) = lab.build("episode_times").found("signal_lengths_differ")
    severity = "error" if (name, rows) == ("states", 31) else "warning"
    assert (found.episode_id, found.severity) == (f"mimicgen/{A}#demo_1", severity)
    assert found.cause.startswith(f"demo_1: It has 40 actions, but {rows} rows of {name},")


def test_dead_simulator_state_and_dead_observed_state_are_found(lab, merged):
    with h5py.File(merged, "a") as file:
        file["data/demo_0/states"][:] = np.c_[np.arange(40) / 20, np.ones((40, 7))]
        for part, rows in (("eef_pos", 40), ("eef_quat", 40), ("gripper_qpos", 39)):
            file[f"data/demo_1/obs/robot0_{part}"] = np.zeros((rows, 3))
            file[f"data/demo_2/obs/robot0_{part}"] = file["data/demo_2/states"][:, 1:4]
    dead = lab.build("episode_times").found("state_dead")
    assert [found.episode_id for found in dead] == [f"mimicgen/{A}#demo_{n}" for n in (0, 1)]


def test_same_episode_in_two_workers_has_one_content_hash(campaign, lab, merged):
    with h5py.File(merged) as file, h5py.File(campaign.root / B / B / "demo.hdf5", "a") as other:
        del other["data/demo_0"]
        file.copy("data/demo_2", other["data"], "demo_0")
    lab.build("episode_times")
    assert lab.sql("SELECT count(*), count(DISTINCT content_hash) FROM episodes") == [(4, 3)]


def test_worker_that_is_a_dangling_link_is_named(campaign, lab, merged):
    (campaign.root / "nat_donut_5_w7").symlink_to("nowhere")
    assert lab.build().found("broken_link")[0].path == "raw/mimicgen/nat_donut_5_w7"
    assert len(campaign.selection) == 4


def test_robosuite_recording_is_turned_down_with_its_true_reason(campaign, lab, merged, shared):
    shutil.copyfile(shared / "real/odd/robosuite_lift.hdf5", merged)
    assert lab.build().found("env_args_missing")
    assert campaign.seconds == [25]


def test_sample_builds_without_a_warning_and_is_only_read(lab):
    write_sample(lab.raw / "mimicgen")
    raw = tree(lab.raw)
    assert set(lab.build(strict=True).outcomes.values()) == {"built"}
    assert tree(lab.raw) == raw


def test_pictures_stored_bottom_up_are_shown_as_a_set_gets_them(campaign, lab):
    campaign.finished(A, [10], picture_size=48)
    path = campaign.root / A / A / "demo.hdf5"
    with h5py.File(path, "a") as file:
        file["data"].attrs["macros_image_convention"] = "opengl"
    [camera] = read_episode(path, "demo_0").cameras
    assert camera.options(Hdf5Pictures).upside_down


def test_black_or_damaged_pictures_are_reported_and_their_demos_kept(lab, merged):
    pictures = np.random.default_rng(0).integers(0, 20, (40, 16, 16, 3), np.uint8)
    with h5py.File(merged, "a") as file:
        for demo in ("demo_0", "demo_1"):
            dataset = file.create_dataset(
                f"data/{demo}/obs/eye_image", data=pictures, chunks=(1, 16, 16, 3), compression=1
            )
        first_chunk = dataset.id.get_chunk_info(0).byte_offset
    overwrite(merged, first_chunk, b"\xff" * 8)
    built = lab.build("episode_times")
    [black], [damaged] = built.found("black_camera"), built.found("hdf5_damaged")
    assert (black.episode_id, black.severity) == (f"mimicgen/{A}#demo_0", "info")
    assert (damaged.episode_id, damaged.severity) == (f"mimicgen/{A}#demo_1", "warning")
    assert lab.sql("SELECT DISTINCT status FROM episodes") == [("ok",)]
