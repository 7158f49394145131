import json
import shutil

import numpy as np
import pytest
import zarr

from robo_assets import RobotDataset
from robo_assets.review.sets import _ranges
from robo_assets.sources.lerobot.arms import JOINTS
from robo_assets_tests.accounted import aloha, printed, refusal, robomimic
from robo_assets_tests.contracts.export_readers import READERS
from robo_assets_tests.exported import Exported
from robo_assets_tests.lab import Lab
from robo_assets_tests.lerobot_datasets import Written
from robo_assets_tests.sets.test_conversion import rewritten, shuffled
from robo_assets_tests.sets.test_sets import build, index

STATE, ACTION = "observation.state", "action"
FORMATS = ["lerobot_v3", "lerobot_v21", "rlds", "zarr"]
BARE = 'cameras = {}\ntask = "Fold."\n'


def built(lab, settings):
    lab.configure(f"[sets.s]\n{BARE}{settings}")
    result = lab.build()
    assert set(result.outcomes.values()) <= {"built", "fresh"}, result.findings
    return result


def opened(lab, **options):
    return RobotDataset.open(
        lab.out / "sets/s", **{"episode_ends": True, "chunk_size": 1} | options
    )


def loaded(lab, key):
    return np.stack([sample[key].flatten() for sample in opened(lab)])


def exported(lab, name, key):
    return np.concatenate([one.streams[key] for one in READERS[name](lab.out / name / "s")])


def stats(lab):
    return json.loads((lab.out / "sets/s/stats.json").read_text())


def assert_statistics(found, values):
    """NaN marks what an episode does not have."""
    values = np.float64(values)
    expected = {"mean": np.nanmean(values, axis=0), "std": np.nanstd(values, axis=0)}
    for name, share in {"min": 0, "q01": 0.01, "q50": 0.5, "q99": 0.99, "max": 1}.items():
        expected[name] = np.nanquantile(values, share, axis=0)
    for name, own in expected.items():
        np.testing.assert_allclose(found[name][: len(own)], own, rtol=1e-6, atol=1e-6, err_msg=name)


def two_robots(lab):
    """Gives the states and the actions of 6 joints and then of 14, with NaN for none."""
    arm = Written(lab, fps=50, lengths=(7,)).sample
    with aloha(lab) as file:
        wide = file["observations/qpos"][:], file["action"][:]
    narrow = (
        np.pad(own, ((0, 0), (0, 8)), constant_values=np.nan)
        for own in (arm.state(0), arm.action(0))
    )
    return [np.float32(np.vstack(pair)) for pair in zip(narrow, wide, strict=True)]


def test_joints_are_chosen_after_convert_with_their_names_and_slices(lab):
    sample = Written(lab, version="v3.0", lengths=(6,)).sample
    settings = 'convert = [{ scale = { gripper = 2 } }]\njoints = ["gripper", 0, "elbow_flex"]\n'
    built(lab, f'{settings}cache = "lossless"\nexport = {FORMATS}')
    for key, recorded in ((STATE, sample.state(0)), (ACTION, sample.action(0))):
        expected = recorded[:, [5, 0, 2]] * np.float32([2, 1, 1])
        np.testing.assert_array_equal(loaded(lab, key), expected)
        assert_statistics(stats(lab)[key], expected)
        for name in FORMATS:
            np.testing.assert_array_equal(exported(lab, name, key), expected)
    action = index(lab).features[ACTION]
    assert list(action.names) == ["gripper.pos", "shoulder_pan.pos", "elbow_flex.pos"]
    assert action.parts == {"gripper": (0, 1), "single_arm": (1, 3)}
    assert "the state's wrist_roll.pos" in printed(lab)


def test_joints_by_name_settle_another_order(lab):
    sample = Written(lab, lengths=(6,)).sample
    shuffled(Written(lab, "eve/blocks", lengths=(6,), seed=1), [5, 4, 3, 2, 1, 0])
    built(lab, 'joints = ["shoulder_pan", "gripper"]')
    other = type(sample)(lengths=(6,), seed=1)
    expected = np.vstack([sample.state(0), other.state(0)])[:, [0, 5]]
    np.testing.assert_array_equal(loaded(lab, STATE), expected)


def test_the_gripper_of_deltas_stays_absolute_where_it_moves(lab):
    with robomimic(lab) as file:
        recorded = file["data/demo_0/actions"][:]
    built(lab, "joints = [0, 6, 1]\npad_to = 4")
    action = index(lab).features[ACTION]
    assert [action.parts[name] for name in action.absolute_parts] == [(1, 2)]
    np.testing.assert_array_equal(loaded(lab, ACTION)[:, :3], np.float32(recorded[:, [0, 6, 1]]))
    assert "the actions are deltas" in refusal(lab, BARE + "relative_actions = [0]")


def test_bad_joints_are_told_those_that_exist(lab):
    Written(lab)
    for line, message in {
        'joints = ["elbow"]': "no joint 'elbow'. The state has the joints 0 to 5 (shoulder_pan.pos",
        "joints = [6]": "no joint 6",
        'joints = ["gripper", 5]': "gripper.pos twice",
        'relative_actions = ["elbow"]': "and the slices single_arm, gripper",
        "pad_to = 5": "pad_to = 6",
    }.items():
        assert message in refusal(lab, line)


def test_two_robots_share_a_set_with_masks_and_unspoilt_statistics(lab):
    states, actions = two_robots(lab)
    assert "give the set pad_to = 14" in refusal(lab, BARE)
    built(lab, f'pad_to = 40\ncache = "lossless"\nexport = {FORMATS}')
    v3, v21 = (Exported(lab.out / name / "s") for name in FORMATS[:2])
    for key, mask, values in ((STATE, "mask.state", states), (ACTION, "mask.action", actions)):
        padded = np.pad(np.nan_to_num(values), ((0, 0), (0, 26)))
        is_real = np.pad(~np.isnan(values), ((0, 0), (0, 26)))
        np.testing.assert_array_equal(loaded(lab, key), padded)
        for name in FORMATS:
            np.testing.assert_array_equal(exported(lab, name, key), padded)
        stored = zarr.open_group(lab.out / "zarr/s")[f"data/{mask}"][:]
        for masks in (loaded(lab, mask), v3.column(mask), v21.column(mask), stored):
            np.testing.assert_array_equal(np.array(masks), is_real, strict=True)
        whole = v3.json("meta/stats.json")[key]
        assert_statistics(whole, values)
        assert [whole[name][39] for name in ("mean", "std", "q01", "q99")] == [0, 1, -1, 1]
        # As lerobot pools them.
        means, stds = (
            np.array([one[f"stats/{key}/{m}"] for one in v3.entries]) for m in ("mean", "std")
        )
        weights = [one["length"] for one in v3.entries]
        mean = np.average(means, axis=0, weights=weights)
        spread = np.average(stds**2 + (means - mean) ** 2, axis=0, weights=weights)
        np.testing.assert_allclose([mean, spread**0.5], [whole["mean"], whole["std"]], atol=1e-9)
    assert "padded with zeros from 14 joints" in v3.card and "from 6 joints" in printed(lab)
    assert v3.info["features"][ACTION]["names"] is None
    ranges = _ranges(lab.manifest("training_set", "s").memory)
    assert [len(joint["datasets"]) for joint in ranges] == ([2] * 6 + [1] * 8) * 2


def test_padding_still_compares_robots_of_one_shape(lab):
    two_robots(lab)
    built(lab, "pad_to = 14\ntrim_idle = true")
    Written(lab, "eve/blocks", fps=50, units="radians", seed=5)
    assert "different units" in refusal(lab, BARE + "pad_to = 14")


def test_an_export_subtracts_row_by_row_after_resampling(lab):
    written = Written(lab, lengths=(12,))
    state, action = written.sample.state(0)[::2], written.sample.action(0)[::2]
    shuffled(written, [5, 4, 3, 2, 1, 0], [STATE])  # they are matched by name
    built(lab, f'fps = 15\nrelative_actions = ["shoulder_pan", 2]\nexport = {FORMATS}')
    action[:, [0, 2]] -= state[:, [0, 2]]
    for name in FORMATS:
        np.testing.assert_array_equal(exported(lab, name, ACTION), action)
        assert "Do not subtract the state again" in (lab.out / name / "s/README.md").read_text()
    v3 = Exported(lab.out / "lerobot_v3/s")
    assert_statistics(v3.json("meta/stats.json")[ACTION], action)
    slices = v3.json("meta/modality.json")["action"].values()
    assert [(one["start"], one["end"]) for one in slices if one.get("absolute") is False] == [
        (0, 1),
        (2, 3),
    ]


def test_the_loader_subtracts_the_first_state_and_has_statistics_of_its_chunks(lab):
    states, actions = two_robots(lab)
    built(lab, 'pad_to = 14\nrelative_actions = [1, 8]\ncache = "lossless"')
    dataset, chunks = opened(lab, chunk_size=4), []
    for row, sample in enumerate(dataset):
        real = int((~sample["action_is_pad"]).sum())
        chunks.append(chunk := actions[row : row + real].copy())
        chunk[:, [1, 8]] -= states[row, [1, 8]]
        np.testing.assert_array_equal(sample[ACTION][:real], np.nan_to_num(chunk))
    assert_statistics(dataset.meta.stats[ACTION], np.vstack(chunks))
    assert_statistics(opened(lab).meta.stats[ACTION], [chunk[0] for chunk in chunks])


def test_one_place_cannot_be_relative_for_only_one_robot(lab):
    two_robots(lab)
    message = refusal(lab, BARE + 'pad_to = 14\nrelative_actions = ["shoulder_pan"]')
    assert "relative and absolute actions in one place" in message


def test_relative_actions_need_a_state_that_has_and_follows_the_joint(lab):
    written = Written(lab, robot_type="other")
    rewritten(written, lambda rows: rows, [*JOINTS[:5], "load"], [STATE])
    assert "which the state of" in refusal(lab, 'relative_actions = ["gripper"]')
    rewritten(written, lambda rows: rows / 100, keys=[ACTION])
    assert 'control = "absolute"' in refusal(lab, "relative_actions = [0, 1, 2]")


@pytest.mark.parametrize(
    ("to", "source"), [("lerobot_v3", "lerobot"), ("rlds",) * 2, ("zarr",) * 2]
)
def test_an_export_that_is_read_back_is_still_padded_and_relative(lab, to, source):
    two_robots(lab)
    built(lab, f'pad_to = 16\nrelative_actions = [0, 8]\nexport = ["{to}"]')
    again = Lab.create(lab.root.with_name("again"))
    shutil.copytree(lab.out / to / "s", again.raw / source / "copy")
    # lerobot's tools drop this file.
    (again.raw / source / "copy/meta/modality.json").unlink(missing_ok=True)
    if to == "rlds":
        assert "Do not subtract" in (again.raw / "rlds/copy/dataset_info.json").read_text()
    built(again, f'[{source}.files."*"]\ncontrol = "absolute"' if to == "zarr" else "")
    for key in (STATE, ACTION, "mask.state", "mask.action"):
        np.testing.assert_array_equal(loaded(again, key), loaded(lab, key))
    assert stats(again) == stats(lab)
    assert index(again).features[ACTION] == index(lab).features[ACTION]
    assert "relative already" in refusal(again, BARE + "relative_actions = [1]")
    assert "another row's" in refusal(again, BARE + 'pairing = "after"')
    Written(again, fps=50)
    assert "relative and absolute actions" in refusal(again, BARE)


def test_only_a_key_that_is_given_makes_a_set_stale(lab):
    Written(lab)
    build(lab)
    assert "pad_to" not in lab.manifest("training_set", "s").fingerprint.settings
    for line in ("pad_to = 8", "pad_to = 9", "joints = [0]", "relative_actions = [0]", ""):
        assert build(lab, line).outcomes["training_set/s"] == "built"
