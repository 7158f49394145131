"""RLDS datasets, whole and damaged, through a set to an export."""

import json
import shutil

import numpy as np
import pytest

from robo_assets import RobotDataset
from robo_assets.samples.rlds import arm_episode, write_rlds
from robo_assets_tests.accounted import printed, refusal
from robo_assets_tests.exported import export

STEPS = 6
RATE = "recorded_fps = 10\n"


def write(lab, *episodes, name="wipe", **options):
    return write_rlds(lab.raw / f"rlds/{name}/1.0.0", {"train": [episodes]}, name, **options)


def exported(lab, settings=""):
    return export(lab, RATE + settings, ["lerobot_v3"])[0]


def mapped(lines):
    return f'[rlds.files."*"]\n{lines}\n'


def statuses(lab):
    built = lab.build("rlds_episodes")
    rows = lab.sql("SELECT regexp_extract(episode_id, '[^/]*$'), status FROM episodes ORDER BY 1")
    return dict(rows), built


def test_the_last_row_is_no_step_but_its_reward_and_flags_are_kept(lab):
    write(lab, episode := arm_episode(STEPS))
    dataset = exported(lab)
    np.testing.assert_equal(dataset.column("action"), episode["steps/action"][:-1])
    assert dataset.shown(0) == list(range(STEPS)) and dataset.texts() == {0: "Wipe the table."}
    for column in ("next.reward", "next.done", "extra.is_last"):
        assert dataset.column(column) == [0] * (STEPS - 1) + [1]
    assert "has no valid action" in printed(lab) and dataset.entries[0]["episode_id"] == 0
    loader = RobotDataset.open(lab.out / "sets/s", chunk_size=1, episode_ends=True)
    assert len(loader) == STEPS


@pytest.mark.parametrize(("keep", "rewards"), [("2:6", [0, 0, 0, 1]), ("2:5", [0, 0, 0])])
def test_only_a_trim_of_the_end_leaves_the_last_reward_behind(lab, keep, rewards):
    write(lab, arm_episode(STEPS))
    lab.build("rlds_episodes")
    assert lab.cli("edit", "rlds/wipe/1.0.0/train#0", "--keep", keep).exit_code == 0
    dataset = exported(lab)
    assert dataset.column("next.reward") == rewards
    assert ("next.truncated" in dataset.info["features"]) == (1 not in rewards)


@pytest.mark.parametrize(
    ("marked", "valid", "steps"),
    [([], "", 7), ([5, 6], "", 5), ([6], "true", 7), ([], "false", 6), ([2, 6], "true", 7)],
)
def test_which_rows_have_a_valid_action(lab, marked, valid, steps):
    write(lab, arm_episode(STEPS) | {"steps/is_last": np.isin(np.arange(STEPS + 1), marked)})
    dataset = exported(lab, mapped(valid and f"last_action_valid = {valid}"))
    assert len(dataset.rows) == steps and sum(dataset.column("next.reward")) == 1


def test_is_last_before_the_end_is_refused(lab):
    write(lab, arm_episode(STEPS) | {"steps/is_last": np.arange(STEPS + 1) == 2})
    found, built = statuses(lab)
    assert found == {"train#0": "quarantined"}
    assert "is_last at step 2" in built.found("episode_steps")[0].cause


def test_the_rate_is_asked_for_and_a_known_name_only_suggests_one(lab):
    write(lab, arm_episode(STEPS), name="dobbe")
    message = refusal(lab)
    assert "Public lists give 3.75 for a dataset named dobbe" in message
    assert 'files."dobbe/1.0.0".fps = …' in message
    assert lab.sql("SELECT fps, robot_type FROM episodes") == [(None, None)]
    assert export(lab, mapped("fps = 3.75"), ["lerobot_v3"])[0].info["fps"] == 3.75


def test_the_colours_of_a_dataset_that_may_be_bgr_are_asked_for(lab):
    write(lab, arm_episode(STEPS), name="utaustin_mutex")
    assert 'give ["observation/image"], and else false' in refusal(lab, RATE)
    as_stored = exported(lab, mapped("bgr = false")).pictures(0, "image")[0]
    swapped = exported(lab, mapped('bgr = ["observation/image"]')).pictures(0, "image")[0]
    assert np.abs(np.int16(as_stored) - swapped).mean() > 10
    assert np.abs(np.int16(as_stored[..., ::-1]) - swapped).mean() < 5


def test_a_lower_rate_is_refused_while_the_actions_may_be_deltas(lab):
    episode = arm_episode(30)
    write(lab, episode | {"steps/action": np.diff(episode["steps/action"], axis=0, prepend=0)})
    assert "Nothing says whether their actions are deltas" in refusal(lab, f"{RATE}fps = 5")
    assert len(exported(lab, f"fps = 5\n{mapped('control = ' + repr('absolute'))}").rows) == 15


def test_other_splits_stay_out_unless_asked_for(lab):
    splits = {"train": [[arm_episode(STEPS, 0)], [arm_episode(STEPS, 1)]]}
    write_rlds(lab.raw / "rlds/wipe", splits | {"test": [[arm_episode(STEPS, 2)]]})
    assert exported(lab).sources == ["rlds/wipe/train#0", "rlds/wipe/train#1"]
    assert lab.sql("SELECT episode_id FROM episodes WHERE source_split = 'test'") == [
        ("rlds/wipe/test#0",)
    ]
    dataset = exported(
        lab, """source_splits = ["train", "test"]\nwhere = "source_split = 'test'" """
    )
    assert [entry["source.split"] for entry in dataset.entries] == ["test"]


def test_a_missing_shard_is_named_and_moves_no_id(lab):
    shards = [[arm_episode(STEPS, seed), arm_episode(STEPS, seed + 5)] for seed in range(3)]
    lost = write_rlds(lab.raw / "rlds/wipe", {"train": shards})[1]
    lost.unlink()
    assert exported(lab).sources == [f"rlds/wipe/train#{number}" for number in (0, 1, 4, 5)]
    finding, _ = lab.built.found("shard_missing")
    assert "2 of wipe: quarantined" in printed(lab)
    assert finding.path.endswith(lost.name) and "episodes 2 to 3 of train" in finding.cause


@pytest.mark.parametrize(
    ("damage", "usable"),
    [
        (lambda data, third: data[: third + 99] + b"\xff\x00" + data[third + 101 :], [0, 2]),
        (lambda data, third: data[: 2 * third + 500], [0, 1]),
        (lambda data, third: data[:third], [0]),
        (lambda data, third: data[:third] + b"\x01" + data[third + 1 :], [0]),
    ],
    ids=["flipped", "cut", "ends early", "length"],
)
def test_damage_costs_only_the_episodes_that_cannot_be_verified(lab, damage, usable):
    [path] = write(lab, *[arm_episode(STEPS)] * 3)
    path.write_bytes(damage(path.read_bytes(), path.stat().st_size // 3))
    found, built = statuses(lab)
    assert found == {f"train#{n}": "ok" if n in usable else "quarantined" for n in range(3)}
    assert {finding.path for finding in built.found("tfrecord_damaged")} == {
        lab.home.relative(path)
    }


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"shardLengths": ["1"]}, "more episodes than the 1"),
        ({"shardLengths": []}, "no `shardLengths`"),
        ({"filepathTemplate": "../{SPLIT}"}, "not in its folder"),
        ({"name": 7}, "Expected `str`"),
    ],
)
def test_a_list_of_shards_that_does_not_fit_is_refused(lab, change, told):
    info = write(lab, arm_episode(STEPS), arm_episode(STEPS, 1))[0].with_name("dataset_info.json")
    stored = json.loads(info.read_text())
    info.write_text(json.dumps(stored | {"splits": [stored["splits"][0] | change]}))
    assert told in lab.build("rlds_episodes").found("rlds_metadata")[0].cause


def test_a_feature_with_another_length_is_never_bent_to_fit(lab):
    episode = arm_episode(STEPS)
    short_state = {"steps/observation/state": episode["steps/observation/state"][1:]}
    write(lab, episode | {"steps/reward": np.zeros(3, "f4")}, arm_episode(STEPS, 1) | short_state)
    dataset = exported(lab)
    assert len(dataset.entries) == 1 and "next.reward" not in dataset.info["features"]
    severities = [finding.severity for finding in lab.built.found("rlds_feature_mismatch")]
    assert severities == ["warning", "error"]


def test_an_action_in_parts_is_joined_under_rt_1s_names_and_else_asked_for(lab):
    episode = arm_episode(STEPS)
    action = episode.pop("steps/action")
    parts = {"world_vector": action[:, :3], "gripper_closedness_action": action[:, 5]}
    write(lab, episode | {f"steps/action/{name}": parts[name] for name in parts})
    dataset = exported(lab, mapped('control = "delta"'))
    np.testing.assert_equal(dataset.column("action"), action[:-1, [0, 1, 2, 5]])
    write(lab, episode | {"steps/action/absolute": action, "steps/action/relative": action / 2})
    [finding] = lab.build("rlds_episodes").found("action_unknown")
    assert "action/absolute (6), action/relative (6)" in finding.cause


def test_grippers_that_open_and_that_close_share_a_set_only_by_a_rule(lab):
    for seed, gripper in enumerate(["open_gripper", "gripper_closedness_action"]):
        episode = arm_episode(STEPS, seed)
        parts = {"world_vector": episode.pop("steps/action")[:, :3], gripper: np.ones(7, "f4")}
        write(lab, episode | {f"steps/action/{key}": parts[key] for key in parts}, name=f"d{seed}")
    assert "opposite grippers in the action" in refusal(lab, RATE)
    rule = 'where = "dataset = \'d1/1.0.0\'", only = "action", scale = [1, 1, 1, -1]'
    dataset = exported(
        lab, f"convert = [{{ {rule}, offset = [0, 0, 0, 1], control = 'absolute' }}]"
    )
    assert [action[3] for action in dataset.column("action")] == [1] * STEPS + [0] * STEPS


def test_the_likeliest_text_is_the_task_and_other_arrays_are_no_cameras(lab):
    texts = {"steps/language": ["English"] * 7, "steps/instruction": [""] * 7}
    write(lab, arm_episode(STEPS) | texts | {"steps/touch": np.full((7, 16, 16, 3), 0.3, "f4")})
    dataset = exported(lab)
    assert dataset.texts() == {0: "Wipe the table."}
    assert dataset.info["features"]["extra.touch"]["dtype"] == "float32"


@pytest.mark.parametrize("pairing", ["before", "after"])
def test_the_last_rows_discount_is_kept_and_its_nan_spoils_no_reward(lab, pairing):
    rewards, discounts = np.float32([1, 1, 1, 1, 1, 5, np.nan]), np.float32([1] * STEPS + [0])
    write(lab, arm_episode(STEPS) | {"steps/reward": rewards, "steps/discount": discounts})
    dataset = exported(lab, f'pairing = "{pairing}"')
    assert sum(dataset.column("next.reward")) == 10
    assert dataset.column("next.discount")[-2:] == [1, 0] and dataset.rows[-1]["extra.is_last"]


def test_shards_without_their_json_files_are_not_passed_over(lab):
    for path in write(lab, arm_episode(STEPS))[0].parent.glob("*.json"):
        path.unlink()
    assert lab.build().found("file_missing")[0].path.endswith("1.0.0/dataset_info.json")


def test_instructions_follow_the_steps_and_droids_failures_stay_out(lab):
    def droid(seed, outcome, first, second):
        paths = {"file_path": f"/nfs/lab/{outcome}/a.h5", "recording_folderpath": "/nfs/lab"}
        fields = {f"episode_metadata/{name}": path for name, path in paths.items()}
        texts = {"steps/language_instruction": first, "steps/language_instruction_2": second}
        return arm_episode(STEPS, seed) | fields | texts

    rows = STEPS + 1
    write(
        lab,
        droid(0, "success", ["Lift."] * 2 + ["Drop."] * 4 + [""], ["Other."] * rows),
        droid(1, "success", [""] * rows, ["Second."] * rows),
        droid(2, "failure", ["Lift."] * rows, [""] * rows),
    )
    dataset = exported(lab)
    tasks = [dataset.texts()[number] for number in dataset.column("task_index")]
    assert tasks == ["Lift."] * 2 + ["Drop."] * 4 + ["Second."] * STEPS
    assert "1 episode: marked as failed" in dataset.card and "/nfs/" not in dataset.card

    assert lab.cli("edit", "rlds/wipe/1.0.0/train#0", "--task", "New.").exit_code == 0
    wordings = exported(lab).column("extra.language_instruction_2")
    assert wordings == ["New."] * STEPS + ["Second."] * STEPS


def test_an_exclusion_outlasts_a_new_mapping_and_a_new_numbering(lab):
    episodes = [arm_episode(STEPS, seed) for seed in range(3)]
    write(lab, *episodes)
    lab.build("rlds_episodes")
    assert lab.cli("exclude", "rlds/wipe/1.0.0/train#2", "--reason", "slips").exit_code == 0
    write(lab, *reversed(episodes))
    dataset = exported(lab, mapped('action = "next_state"'))
    assert [entry["episode_id"] for entry in dataset.entries] == [1, 0]


def test_each_encoding_that_tensorflow_datasets_writes(lab, shared):
    shutil.copytree(shared / "real/rlds/dtypes", lab.raw / "rlds/dtypes")
    lines = 'action = ["raw"]\nstate = []\ntask = "Test."\nlast_action_valid = true'
    dataset = exported(lab, mapped(lines))
    first, second = dataset.rows[:2]
    assert first["extra.z"] == [1750000000.123, 0.1] and first["extra.u8"] == [1, 200]
    assert first["action"] == first["extra.f64"] == [1.75e9, np.float32(0.1)]
    assert (first["extra.ragged"], second["extra.ragged"]) == ("[0]", "[0, 1]")
    assert "ok" in dataset.entries[0]
    sample = RobotDataset.open(lab.out / "sets/s", chunk_size=1)[0]
    assert set(sample["observation.images.depth16"].numpy().flat) == {1234}
    assert set(sample["observation.images.depthf"].numpy().flat) == {np.float32(1.234)}
