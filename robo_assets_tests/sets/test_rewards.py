import json

import numpy as np
import pytest

from robo_assets import RobotDataset
from robo_assets.samples.scene import draw
from robo_assets.sets.reward_values import combination
from robo_assets_tests.exported import export, keep
from robo_assets_tests.lerobot_datasets import Written, set_column

STEPS = np.arange(60)


@pytest.fixture
def dataset(lab):
    """Still for its last 30 steps. It earns 100 at step 1, at step 2 and at its end."""
    written = Written(lab, lengths=(60,), cameras=("image",))
    for name in ("action", "observation.state"):
        set_column(written.data(0), name, lambda rows: rows[:30] + [rows[29]] * 30)
    set_column(written.data(0), "next.reward", (100 * np.isin(STEPS, (1, 2, 59))).astype("int8"))
    set_column(written.data(0), "next.done", STEPS == 59)
    return written


def columns(lab, settings, *names):
    """As the export has them, once the loader has given the same."""
    [exported] = export(lab, settings, ["lerobot_v3"])
    if "cache" in settings:
        lab.build("frame_cache")
    loader = RobotDataset.open(lab.out / "sets/s", chunk_size=1, episode_ends=True)
    assert (loader.cache is not None) == ("cache" in settings)
    for name in names:
        assert [loader[n][name].item() for n in range(len(loader))] == exported.column(name)
    return [exported.column(name) for name in names]


@pytest.mark.parametrize(
    "settings", ["fps = 10", "trim_idle = true", 'fps = 10\ntrim_idle = true\ncache = "jpeg"']
)
def test_dropped_steps_hand_their_rewards_and_flags_on(lab, dataset, settings):
    set_column(dataset.data(0), "total_reward", STEPS)
    reward, done = columns(lab, settings, "next.reward", "next.done")
    assert len(reward) < 60
    assert (sum(reward), reward[-1], sum(done), done[-1]) == (300, 100, 1, True)
    note = lab.built.found("steps_joined")[0].cause
    assert "the sum of next.reward, only its own step's total_reward." in note


def test_a_camera_that_ends_early_does_not_cost_the_last_reward(lab, dataset):
    dataset.film(0, (draw(number, 48, 64) for number in range(59)))
    reward, done = columns(lab, "", "next.reward", "next.done")
    assert (len(reward), reward[-1], done[-1]) == (59, 100, True)


def test_a_users_cut_moves_no_reward_and_ends_as_truncated(lab, dataset):
    keep(lab, {0: "2,8"})
    reward, done, truncated = columns(lab, "fps = 15", "next.reward", "next.done", "next.truncated")
    assert (reward, done, truncated) == ([100, 0, 0], [False] * 3, [False, False, True])
    why = lab.cli("why", lab.out / "sets/s/index.json", "--frame", 1, "--format", "json").stdout
    rows = {row["stream"]: row["source_frame"] for row in json.loads(why)}
    assert rows["next.reward"] == 4 and "next.truncated" not in rows


def test_a_cut_sets_the_recordings_own_marks(lab, dataset):
    marks = {"is_first": STEPS == 0, "terminated": STEPS == 59, "truncated": STEPS < 0}
    for name, values in marks.items():
        set_column(dataset.data(0), name, values)
    keep(lab, {0: "5,7"})
    assert columns(lab, "", *marks, "next.done") == [[1, 0], [0, 0], [0, 1], [0, 1]]


def test_columns_are_known_by_their_words():
    assert {combination(name) for name in ("rewards", "next.reward", "sparseReward")} == {np.add}
    assert {combination(name) for name in ("dones", "is_success", "is_terminal")} == {np.maximum}
    assert {combination(name) for name in ("action_reward", "reward.time_to_goal")} == {np.add}
    assert combination("not_done") is np.minimum
    others = ("reward_to_go", "cumulative_reward", "observation.done", "screw", "abandoned")
    assert {combination(name) for name in others} == {None}
