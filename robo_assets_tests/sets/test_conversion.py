import json
import re

import numpy as np
import pytest

from robo_assets import RobotDataset
from robo_assets.config.loading import load_config
from robo_assets.core.errors import UsageError
from robo_assets.exports.lerobot.videos import WriteVideo
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.samples import hdf5 as samples
from robo_assets.sources.lerobot.arms import JOINTS
from robo_assets_tests.exported import Exported
from robo_assets_tests.lerobot_datasets import Written, set_column
from robo_assets_tests.sets.test_sets import build, index

STATE, ACTION = KEYS = ("observation.state", "action")
NUMBERED = [f"motor_{number}" for number in range(1, 7)]


def convert(lab, *rules):
    return build(lab, f"convert = [{', '.join(f'{{ {rule} }}' for rule in rules)}]")


def read(lab, position, signal):
    return EpisodeReader().signals(index(lab).episodes[position].episode)[signal]


def rewritten(dataset, change, names=None, keys=KEYS):
    for episode in range(len(dataset.sample.lengths)):
        for key in keys:
            set_column(dataset.data(episode), key, lambda old: change(np.array(old)).tolist())
    vector = {"dtype": "float32", "shape": [6], "names": list(names or JOINTS)}
    dataset.edit_info(features=dataset.info()["features"] | dict.fromkeys(keys, vector))
    return dataset


def shuffled(dataset, places, keys=KEYS):
    return rewritten(dataset, lambda rows: rows[:, places], [JOINTS[at] for at in places], keys)


def test_statistics_exports_and_the_loader_agree_and_no_video_is_written_again(lab):
    sample = Written(lab, version="v3.0", units="radians", lengths=(6, 8, 7)).sample
    exports = '[sets.s]\nexport = ["lerobot_v3", "lerobot_v21"]\n'
    lab.configure(exports)
    lab.build()
    plain = Exported(lab.out / "lerobot_v3/s").rows
    rule = 'where = "episode_index = 1", units = ["radians_to_degrees", "same"], skip = ["gripper"]'
    lab.configure(exports + f"convert = [{{ {rule} }}]")  # of three that share a file
    built = lab.build()
    assert not any(isinstance(call.job, WriteVideo) for call in built.calls)
    assert "1 of 3 episodes of ada/blocks" in built.found("joints_converted")[0].cause

    stats = json.loads((lab.out / "sets/s/stats.json").read_text())
    dataset = RobotDataset.open(lab.out / "sets/s", chunk_size=1)
    sampled = np.delete(np.arange(21), [5, 13, 20])  # an episode's last step starts no sample
    for key, recorded in zip(KEYS, (sample.state, sample.action), strict=True):
        expected = np.concatenate([recorded(episode) for episode in range(3)]).astype(np.float64)
        expected[6:14, :5] = np.degrees(expected[6:14, :5])
        loaded = np.stack([dataset[frame][key].reshape(6) for frame in range(18)])
        np.testing.assert_allclose(loaded, expected[sampled], rtol=1e-6)
        np.testing.assert_allclose(stats[key]["mean"], expected.mean(axis=0), atol=1e-5)
        for asset in ("lerobot_v3", "lerobot_v21"):
            exported = Exported(lab.out / asset / "s")
            rows = np.float32(exported.column(key))
            np.testing.assert_array_equal(rows[sampled], loaded)
            assert exported.json("meta/stats.json")[key]["max"] == rows.max(axis=0).tolist()
    card = (lab.out / "lerobot_v3/s/README.md").read_text()
    assert re.search(r"1 episode of ada/blocks.*wrist._roll.pos times 57.2957795\.", card)

    lab.configure(exports)
    lab.build()
    assert Exported(lab.out / "lerobot_v3/s").rows == plain
    assert "Conversions" not in (lab.out / "lerobot_v3/s/README.md").read_text()


@pytest.mark.parametrize("names", [JOINTS, NUMBERED])
@pytest.mark.parametrize(
    ("rule", "scale", "offset"),
    [
        ('units = "degrees_to_radians"', np.pi / 180, 0),
        ('units = "so100_old_to_new_degrees"', [1, -1, 1, 1, 1, 1], [0, 90, -90, 0, 0, 0]),
        ('units = "so100_new_to_old_degrees"', [1, -1, 1, 1, 1, 1], [0, 90, 90, 0, 0, 0]),
        (
            'units = ["so100_new_to_old_degrees", "degrees_to_radians"], scale = 2, offset = 1',
            np.radians([2, -2, 2, 2, 2, 2]),
            [1, 1 + np.pi, 1 + np.pi, 1, 1, 1],
        ),
        ("scale = [1, 2, 3, 4, 5, 6], offset = { gripper = 7 }", range(1, 7), [0] * 5 + [7]),
    ],
)
def test_each_conversion_gives_its_values(lab, names, rule, scale, offset):
    sample = rewritten(Written(lab), lambda rows: rows, names).sample
    convert(lab, rule)
    for signal, recorded in (("state", sample.state(0)), ("action", sample.action(0))):
        expected = recorded * np.array(scale) + offset
        np.testing.assert_allclose(read(lab, 0, signal), expected, atol=1e-4)


@pytest.mark.parametrize("keys", [KEYS, [ACTION]])
@pytest.mark.parametrize("places", [[2, 5, 1, 0, 3, 4], [5, 4, 3, 2, 1, 0]])
def test_the_offered_line_puts_joints_in_one_order(lab, places, keys):
    Written(lab, "b")
    sample = shuffled(Written(lab, "a", lengths=(5,), seed=7), places, keys).sample
    [mixed] = build(lab).found("set_mixed")
    built = build(lab, re.search(r"convert = .*\}\]", mixed.remedy)[0])
    assert not built.found("set_joint_names")
    np.testing.assert_array_equal(read(lab, 0, "state"), sample.state(0))
    np.testing.assert_array_equal(read(lab, 0, "action"), sample.action(0))
    feature = index(lab).features["action"]
    assert [name.removesuffix(".pos") for name in feature.names] == list(JOINTS)
    assert feature.parts == {"single_arm": (0, 5), "gripper": (5, 6)}


def test_a_scale_follows_its_joint_through_a_reordering(lab):
    sample = shuffled(Written(lab), [2, 5, 1, 0, 3, 4]).sample
    convert(lab, f"order = {list(JOINTS)}", 'scale = { gripper = 2 }, only = "action"')
    np.testing.assert_array_equal(read(lab, 0, "action"), sample.action(0) * [1, 1, 1, 1, 1, 2])
    np.testing.assert_array_equal(read(lab, 0, "state"), sample.state(0))


@pytest.mark.parametrize(("control", "offset"), [("absolute", 10), ("delta", [0] * 5 + [10])])
def test_an_offset_needs_the_kind_of_action_and_spares_all_deltas_but_the_gripper(
    lab, control, offset
):
    sample = Written(lab, robot_type="panda").sample
    [unknown] = convert(lab, "scale = 2, offset = 10").found("convert_invalid")
    assert 'control = "delta"' in unknown.remedy
    convert(lab, f'scale = 2, offset = 10, control = "{control}"')
    np.testing.assert_allclose(read(lab, 0, "state"), sample.state(0) * 2 + 10, atol=1e-4)
    np.testing.assert_allclose(
        read(lab, 0, "action"), sample.action(0) * 2 + np.array(offset), atol=1e-4
    )
    assert index(lab).features["action"].control == control


def test_only_the_absolute_slices_of_a_delta_action_take_an_offset(lab):
    dataset = Written(lab, robot_type="panda")
    arm, hand = {"start": 0, "end": 5}, {"start": 5, "end": 6}
    slices = {"state": {"arm": arm, "hand": hand}}
    slices["action"] = {"arm": arm | {"absolute": False}, "hand": hand}
    (dataset.folder / "meta/modality.json").write_text(json.dumps(slices))
    convert(lab, 'offset = 10, order = ["hand", "arm"]')
    expected = np.roll(dataset.sample.action(0), 1, axis=1) + np.array([10, 0, 0, 0, 0, 0])
    np.testing.assert_allclose(read(lab, 0, "action"), expected, atol=1e-4)
    assert index(lab).features["action"].parts == {"hand": (0, 1), "arm": (1, 6)}


def test_hdf5_deltas_are_scaled_and_refuse_an_offset_of_their_own(lab):
    samples.write_robocasa(lab.raw / "hdf5/x/0.hdf5", demos=[0])
    build(lab)
    recorded = read(lab, 0, "action")
    convert(lab, 'only = "action", scale = { base_motion = 2 }')
    np.testing.assert_array_equal(read(lab, 0, "action"), recorded * ([2] * 4 + [1] * 8))
    [refused] = convert(lab, 'only = "action", offset = { base_motion = 1 }').found(
        "convert_invalid"
    )
    assert "Deltas take no offset" in refused.cause


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        (["where = \"dataset = 'eve'\", scale = 2"], "Rule 1 of `convert` matches no episode"),
        (['where = "nope", scale = 2'], "The `where` of `convert` rule 1 cannot be used"),
        (["scale = [1, 2]"], "`scale` has 2 numbers for 6 joints"),
        (["offset = { griper = 1 }"], "Did you mean 'gripper'?"),
        (['scale = 2, skip = ["claw"]'], "It has no joint 'claw'"),
        (['order = ["single_arm"]'], "leaves out or repeats gripper.pos"),
        (['order = ["gripper", "single_arm"], scale = [1, 1, 1, 1, 1, 2]'], "either order"),
        (["scale = 2", 'where = "episode_index = 1", scale = 2'], "#1. Rule 1 also converts"),
        (
            ['order = ["gripper", "single_arm"]', 'order = ["single_arm", "gripper"]'],
            "Rule 1 gives it another order",
        ),
        (['offset = 1, control = "delta"'], "says absolute, not delta"),
        (["scale = 1e300"], "`convert` has made it too large"),
    ],
)
def test_a_rule_that_does_not_fit_fails_the_set(lab, rules, words):
    Written(lab)
    built = convert(lab, *rules)
    assert built.outcomes["training_set/s"] == "failed"
    assert any(words in found.message for found in built.findings)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("scale = [1, 0]", "finite and not 0"),
        ("scale = nan", "finite and not 0"),
        ("offset = { gripper = inf }", "must be finite"),
        ('where = "true"', "needs units, scale, offset or order"),
        ('units = "degrees"', "radians_to_degrees"),
        ("ofset = 1", "Did you mean 'offset'"),
    ],
)
def test_a_senseless_rule_is_refused_with_the_config(lab, rule, words):
    lab.configure(f"[sets.s]\nconvert = [{{ {rule} }}]")
    with pytest.raises(UsageError, match=words):
        load_config(lab.home)


def test_a_rule_for_episodes_that_are_left_out_only_warns(lab):
    Written(lab)
    rule = 'convert = [{ where = "episode_index = 1", scale = 2 }]'
    built = build(lab, f'where = "episode_index = 0"\n{rule}')
    assert built.outcomes["training_set/s"] == "built" and built.found("convert_unused")


@pytest.mark.parametrize(("key", "value"), [("convert", "scale = 2"), ("weights", "weight = 2")])
def test_a_renamed_dataset_does_not_slip_out_of_its_rule(lab, key, value):
    Written(lab, "ada/arm")
    rule = f"{key} = [{{ where = \"dataset = 'ada/arm'\", {value} }}]"
    assert build(lab, rule).outcomes["training_set/s"] == "built"
    (lab.raw / "lerobot/ada/arm").rename(lab.raw / "lerobot/ada/arm_2024")
    for _ in range(2):
        (refusal,) = build(lab, rule).found("rule_match_changed")
        assert f"is now lerobot/ada/arm_2024#0, and rule 1 of `{key}` no longer" in refusal.message
    assert build(lab, rule.replace("arm", "arm_2024")).outcomes["training_set/s"] == "built"


def long(lab, name, **settings):
    return Written(lab, name, **{"lengths": (110,), "cameras": ("image",)} | settings)


def test_converted_units_are_no_longer_called_mixed(lab):
    long(lab, "a", lengths=(120,))
    long(lab, "b", units="radians", seed=3)
    for built in (build(lab), convert(lab, "where = \"dataset = 'b'\", scale = { gripper = 44 }")):
        assert "different units. In 1 episode of b" in built.found("set_mixed")[0].cause
    built = convert(lab, "where = \"dataset = 'b'\", scale = 44")
    assert not built.found("mixed_joint_units") and not built.found("range_apart")


def test_a_range_that_lies_apart_is_named_until_it_is_converted(lab):
    for seed, name in enumerate("abc"):
        long(lab, name, seed=seed)
    for name in "de":  # two that agree do not hide each other
        rewritten(long(lab, name, seed=ord(name)), lambda rows: rows + np.eye(6)[2] * 180)
    found = build(lab).found("range_apart")
    assert [one.cause.split()[3] for one in found] == ["d", "e"]
    assert set(re.findall(r"'s (\w+)\.pos", found[0].cause)) == {"elbow_flex"}
    rule = "where = \"dataset IN ('d', 'e')\", offset = { elbow_flex = -180 }"
    assert not convert(lab, rule).found("range_apart")


def test_old_and_new_degrees_lie_apart_though_their_ends_overlap(lab):
    sweep = np.linspace(-50, 60, 110)[:, None] * np.ones(6)
    rewritten(long(lab, "new"), lambda _: sweep)
    rewritten(long(lab, "old"), lambda _: sweep * [1, -1, 1, 1, 1, 1] + [0, 90, 90, 0, 0, 0])
    [found] = build(lab).found("range_apart")
    assert set(re.findall(r"'s (\w+) is", found.cause)) == {"shoulder_lift", "elbow_flex"}
    rule = "where = \"dataset = 'old'\", units = 'so100_old_to_new_degrees'"
    assert not convert(lab, rule).found("range_apart")


def test_a_still_joint_that_rests_a_little_elsewhere_is_no_alarm(lab):
    for name, rest in (("a", 0.001), ("b", 2.0)):
        rewritten(long(lab, name), lambda rows, at=rest: np.where(np.eye(6)[4], at, rows))
    assert not build(lab).found("range_apart")


def test_an_order_that_tears_a_slice_apart_says_so(lab):
    dataset = rewritten(Written(lab, robot_type="gr1"), lambda rows: rows, NUMBERED)
    slices = {"left": {"start": 0, "end": 3}, "right": {"start": 3, "end": 6}}
    (dataset.folder / "meta/modality.json").write_text(json.dumps({"action": slices}))
    order = json.dumps([NUMBERED[place] for place in (0, 3, 1, 4, 2, 5)])
    assert convert(lab, f'where = "true", order = {order}').found("slices_dropped")
    assert index(lab).features["action"].parts == {}
