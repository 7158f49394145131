"""Each defect is planted in a recording, and looked for in the catalog after a build."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import draw
from robo_assets.samples.video import write_video
from robo_assets.samples.yor import ACTION_COLUMNS, SampleEpisode
from robo_assets_tests.lab import Lab

FRAMES = 90
PICTURES = {
    "black_camera": np.zeros((48, 64, 3), np.uint8),
    "frozen_camera": draw(7, 48, 64),
}
MEASURED = {
    "black_camera": "black_share = 1",
    "frozen_camera": "frozen_share > 0.9",
    "clock_gap": "max_gap_ms BETWEEN 400 AND 500",
    "dropped_frames": "dropped_frames = 8",
    "constant_action": "len(constant_dims) = 1",
    "action_jump": "jumps = 1",
    "mostly_idle": "idle_share > 0.6",
    "length_outlier": "num_frames = 15",
}
IN_LEROBOT = [rule for rule in MEASURED if rule != "dropped_frames"]


def spoil_actions(actions, rule):
    if rule == "constant_action":
        actions[:, 1] = 0.5
    elif rule == "action_jump":
        actions[45:, 1] += 3 * np.ptp(actions[:, 1])
    elif rule == "mostly_idle":
        actions[25:] = actions[25]
    return actions


def write_yor(folder, rule, seed):
    ticks = 15 if rule == "length_outlier" else FRAMES
    SampleEpisode(ticks=ticks, height=48, width=64, seed=seed).write(folder)
    if rule in PICTURES:
        write_video(folder / "wrist_left.mp4", [PICTURES[rule]] * FRAMES)
    log = pd.read_csv(folder / "robot_data.csv")
    log[ACTION_COLUMNS] = spoil_actions(log[ACTION_COLUMNS].to_numpy(copy=True), rule)
    lost = {"clock_gap": range(40, 52), "dropped_frames": range(5, 85, 10)}.get(rule, [])
    log.drop(lost).to_csv(folder / "robot_data.csv", index=False)


def spoil_lerobot(folder, sample, episode, rule):
    if rule in PICTURES:
        write_video(folder / sample.video_file(episode, "image"), [PICTURES[rule]] * FRAMES, gop=2)
    rows = pq.read_table(folder / sample.data_file(episode)).to_pydict()
    rows["action"] = spoil_actions(np.array(rows["action"]), rule).tolist()
    if rule == "clock_gap":
        rows["timestamp"][40:] = [stamp + 0.4 for stamp in rows["timestamp"][40:]]
        for camera in sample.cameras:
            footage = (draw(number, 48, 64) for number in range(FRAMES + 12))
            write_video(folder / sample.video_file(episode, camera), footage, gop=2)
    pq.write_table(pa.table(rows), folder / sample.data_file(episode))


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("defects"))
    lab.configure("[yor]\nimg_size = 48\nstride = 1\n")
    for seed, rule in enumerate([*MEASURED, "clean"]):
        write_yor(lab.raw / f"yor/task/ep_{rule}", rule, seed)
    rules = [*IN_LEROBOT, "clean"]
    sample = SampleDataset(lengths=[15 if rule == "length_outlier" else FRAMES for rule in rules])
    folder = sample.write(lab.raw / "lerobot/lab/set")
    for episode, rule in enumerate(rules):
        spoil_lerobot(folder, sample, episode, rule)
    lab.build()
    return lab


@pytest.mark.parametrize(
    ("episode_id", "rule"),
    [(f"yor/task/ep_{rule}", rule) for rule in MEASURED]
    + [(f"lerobot/lab/set#{episode}", rule) for episode, rule in enumerate(IN_LEROBOT)],
)
def test_defect_is_found_and_measured_and_the_episode_is_kept(built, episode_id, rule):
    assert (rule,) in built.sql("SELECT rule FROM findings WHERE episode_id = ?", episode_id)
    query = f"SELECT status, {MEASURED[rule]} FROM episodes WHERE episode_id = ?"
    assert built.sql(query, episode_id) == [("ok", True)]


@pytest.mark.parametrize("episode_id", ["yor/task/ep_clean", f"lerobot/lab/set#{len(IN_LEROBOT)}"])
def test_clean_episode_is_measured_and_raises_nothing(built, episode_id):
    assert built.sql("SELECT rule FROM findings WHERE episode_id = ?", episode_id) == []
    query = "SELECT black_share, jumps, dropped_frames FROM episodes WHERE episode_id = ?"
    assert built.sql(query, episode_id) == [(0, 0, 0)]
