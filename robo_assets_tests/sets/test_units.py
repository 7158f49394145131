import re

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.samples import hdf5 as samples
from robo_assets_tests.exported import Exported
from robo_assets_tests.lerobot_datasets import Written, set_column
from robo_assets_tests.sets.test_conversion import ACTION, KEYS, NUMBERED, STATE, rewritten
from robo_assets_tests.sets.test_sets import build, index, with_slices

POSE = ["x", "y", "z", "roll", "pitch", "yaw"]
DEGREES = 180 / np.pi


def sweep(steps, phase=0.0):
    """In radians."""
    return np.sin(np.linspace(0, 6, steps)[:, None] + np.arange(6) + phase) * 0.7 + 0.4


def dataset(lab, name, change=lambda rows: rows, *, lengths=(8,), keys=KEYS, names=None, **more):
    written = Written(lab, name, lengths=lengths, cameras=("image",), seed=ord(name), **more)
    rewritten(written, lambda rows: sweep(len(rows), ord(name)), names)
    return rewritten(written, change, names, keys)


def offered(text):
    return re.search(r"convert = .*\}\]", text)[0]


def values(lab, signal):
    return [EpisodeReader().signals(one.episode)[signal] for one in index(lab).episodes]


@pytest.mark.parametrize(
    ("change", "settings"),
    [
        (lambda rows: rows * DEGREES, {}),
        (lambda rows: rows * DEGREES, {"keys": [STATE]}),
        (lambda rows: rows * DEGREES, {"keys": [ACTION], "robot_type": "ur5", "names": NUMBERED}),
        (lambda rows: rows * ([DEGREES] * 5 + [1]), {}),
        (lambda rows: rows * 4096 / (2 * np.pi) + 2048, {"robot_type": "koch"}),
        (lambda rows: rows * ([1000] * 3 + [1] * 3), {"robot_type": "xarm", "names": POSE}),
        (lambda rows: rows * ([1] * 3 + [DEGREES] * 3), {"robot_type": "xarm", "names": POSE}),
        (lambda rows: rows * ([1000] * 3 + [DEGREES] * 3), {"robot_type": "xarm", "names": POSE}),
    ],
)
def test_other_units_fail_with_the_line_that_converts_them(lab, change, settings):
    dataset(lab, "a", lengths=(12,), **settings)
    dataset(lab, "b", change, **settings)
    [mixed] = build(lab).found("set_mixed")
    assert "different units. In 1 episode of b" in mixed.cause
    assert build(lab, offered(mixed.remedy)).outcomes["training_set/s"] == "built"
    for signal in ("state", "action"):
        np.testing.assert_allclose(values(lab, signal)[1], sweep(8, ord("b")), atol=1e-4)


def test_one_held_out_episode_in_other_units_is_found(lab):
    written = dataset(lab, "a", np.degrees, lengths=(6, 7, 8, 9))
    build(lab, "validation_share = 0.5")
    odd = [one.split for one in index(lab).episodes].index("validation")
    for key in KEYS:
        set_column(written.data(odd), key, lambda old: np.radians(old).tolist())
    [mixed] = build(lab, "validation_share = 0.5").found("set_mixed")
    assert f"episode_id IN ('lerobot/a#{odd}')" in mixed.remedy
    build(lab, offered(mixed.remedy))
    np.testing.assert_allclose(values(lab, "state")[odd], np.degrees(sweep(6 + odd, 97)), atol=1e-3)


def test_an_action_in_other_units_than_its_own_state_is_found(lab):
    dataset(lab, "a", np.degrees, keys=[STATE])
    [mixed] = build(lab).found("set_mixed")
    build(lab, offered(mixed.remedy))
    np.testing.assert_allclose(values(lab, "action"), values(lab, "state"), atol=1e-3)


def test_the_line_keeps_the_sets_rules_and_joins_units_with_a_calibration(lab):
    new = np.linspace(-80, 60, 8)[:, None] * np.ones(6)
    old = new * [1, -1, 1, 1, 1, 1] + [0, 90, 90, 0, 0, 0]
    dataset(lab, "a", lambda _: new, lengths=(8, 8, 8))
    dataset(lab, "b", lambda _: old)
    dataset(lab, "c", lambda _: np.radians(old))
    rule = "convert = [{ where = \"dataset = 'b'\", scale = { gripper = 2 } }]"
    [mixed] = build(lab, rule).found("set_mixed")
    build(lab, offered(mixed.remedy))
    expected = [new * [1, 1, 1, 1, 1, 2], new]
    np.testing.assert_allclose(values(lab, "action")[3:], expected, atol=1e-3)


def test_a_gripper_from_0_to_1_is_not_pooled_with_one_in_percent(lab):
    for name, top, lengths in (("a", 100, (9,)), ("b", 1, (8,))):
        opening = np.linspace(0, top, lengths[0])
        dataset(lab, name, lambda rows, its=opening: np.c_[rows[:, :5], its], lengths=lengths)
    build(lab, offered(build(lab).found("set_mixed")[0].remedy))
    assert values(lab, "action")[1][-1, 5] == 100


def test_a_user_can_say_that_the_units_are_the_same(lab):
    dataset(lab, "a", np.degrees, lengths=(110,))
    dataset(lab, "b", lengths=(100,))
    built = build(lab, "convert = [{ where = \"dataset = 'b'\", units = 'same' }]")
    assert built.outcomes["training_set/s"] == "built"
    assert not [found for found in built.findings if found.severity == "warning"]
    np.testing.assert_allclose(values(lab, "action")[1], sweep(100, ord("b")), atol=1e-6)


def test_parked_joints_and_small_deltas_are_no_other_units(lab):
    dataset(lab, "a", np.degrees, robot_type="ur5")
    parked = [0.01, 1, 1, 0.01, 0.01, 0.01]
    slow = dataset(
        lab, "b", lambda rows: np.degrees(rows) * parked, lengths=(8, 8), robot_type="ur5"
    )
    set_column(slow.data(1), ACTION, lambda old: (np.array(old) / 200).tolist())
    assert build(lab).outcomes["training_set/s"] == "built"


def test_the_export_command_offers_a_line_for_its_config(lab, tmp_path):
    for number in range(3):
        samples.write_aloha(tmp_path / f"fold/episode_{number}.h5", seed=number, cameras=["top"])
    with h5py.File(tmp_path / "fold/episode_1.h5", "a") as file:
        radians = file["action"][()]
        for name in ("action", "observations/qpos"):
            file[name][:] = np.degrees(file[name])
    command = ["export", tmp_path / "fold", "--to", "lerobot_v3", "--out-dir", tmp_path / "out"]
    refused = lab.cli(*command, "--task", "Fold.", home=False)
    assert refused.exit_code == 1 and "[sets.export] in a file for --config" in refused.stderr
    (tmp_path / "units.toml").write_text(f"[sets.export]\n{offered(refused.stderr)}")
    done = lab.cli(*command, "--task", "Fold.", "--config", tmp_path / "units.toml", home=False)
    assert done.exit_code == 0, done.stderr
    np.testing.assert_allclose(Exported(tmp_path / "out").column("action", 1), radians, atol=1e-5)


def test_a_named_so100_set_fails_with_the_where_that_settles_it(lab):
    Written(lab, "a")
    Written(lab, "b", units="radians", lengths=(5,), seed=4)
    either = "joint_units IN ('radians', 'normalized_or_degrees')"
    lab.configure(f'[so100.sets.one]\n[so100.sets.both]\nwhere = "{either}"')
    built = lab.build()
    outcomes = [built.outcomes[f"so100_index/{name}"] for name in ("all", "both", "one")]
    assert outcomes == ["built", "built", "failed"]
    line = built.found("set_mixed")[0].remedy.partition("under [so100.sets.one], ")[2]
    lab.configure(f"[so100.sets.one]\n{line}")
    lab.build()
    assert lab.manifest("so100_index", "one").summary["episodes"] == 2


def test_a_lower_rate_needs_to_know_actions_that_no_state_follows(lab):
    dataset(lab, "a", lambda rows: rows / 20, keys=[ACTION], robot_type="ur5")
    [refused] = build(lab, "fps = 15").found("set_rate")
    assert refused.severity == "error"
    build(lab, f"fps = 15\n{offered(refused.remedy)}")
    assert index(lab).episodes[0].steps == [0, 2, 4, 6]


@pytest.mark.parametrize(
    "names",
    [POSE, ["left_gripper", *"abcde"], [f"arm_{name}" for name in ("elbow_flex", *"abcde")]],
)
def test_joints_whose_names_contradict_each_other_are_not_pooled(lab, names):
    dataset(lab, "a")
    dataset(lab, "b", names=names)
    assert "other joints in the same places" in build(lab).found("set_mixed")[0].cause


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("fps = 1e-9", "not a rate from 0.1"),
        ("fps = 4", "only a single step of 1 episode"),
        ("size = [8192, 8192]", "enlarge the camera image from 48x64"),
    ],
)
def test_an_absurd_rate_or_size_is_refused(lab, setting, words):
    dataset(lab, "a", lengths=(8, 9))
    built = build(lab, setting)
    assert built.outcomes["training_set/s"] == "failed"
    assert any(words in found.cause for found in built.findings)


@pytest.mark.parametrize(
    ("column", "change", "rule"),
    [
        ("timestamp", lambda old: [time * 1e9 for time in old], "set_rate"),
        ("timestamp", lambda old: [time / 1e9 for time in old], "set_rate"),
        (ACTION, lambda old: [row * 700 for row in old], "set_too_large"),
    ],
)
def test_absurd_rows_are_refused(lab, column, change, rule):
    set_column(dataset(lab, "a", storage="image").data(0), column, change)
    assert [found.severity for found in build(lab).found(rule)] == ["error"]


def test_a_slice_beyond_the_action_is_refused(lab):
    with_slices(dataset(lab, "a"), gripper={"start": 5, "end": 10**12})
    assert "is 5 to 1,000,000,000,000" in build(lab).found("slice_invalid")[0].cause


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_an_episode_of_absurd_length_is_refused_unread(lab, version):
    written = Written(lab, lengths=(4,), version=version)
    pq.write_table(pa.table({"episode_index": np.zeros(10**6 + 1, int)}), written.data(0))
    assert "1,000,001 rows" in build(lab).found("parquet_too_large")[0].cause
