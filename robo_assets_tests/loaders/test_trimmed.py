"""Episodes whose first kept step is not their first."""

import json

import numpy as np
import pytest

from robo_assets import RobotDataset, SO100Dataset
from robo_assets.formats.lerobot.keys import ACTION, STATE
from robo_assets.loaders import SampleError
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests.loaders.sets import build, number_in, write

KEPT = range(5, 12)  # of episode 1, which is the second in its files where they are packed
RECORDINGS = pytest.mark.parametrize(
    "options",
    [{"version": "v2.1"}, {"version": "v3.0"}, {"version": "v3.0", "storage": "image"}],
    ids=["v2.1", "packed", "images"],
)


def recording(lab, options):
    one = SampleDataset(lengths=(4, 15), cameras=("front", "wrist"), gop=4, **options)
    return one, write(lab, one, "ada/pick")


def check_kept_steps(kind, folder, one, raw):
    options = {"episode_ends": True, "chunk_size": 3, "observation_offsets": [-1, 0]}
    dataset = kind.open(folder, size=(one.height, one.width), **options)
    assert len(dataset) == dataset.meta.total_frames == 4 + len(KEPT)
    before = 4 if one.version == "v3.0" else 0
    for frame, step in enumerate(KEPT):
        sample, source = dataset[4 + frame], dataset.source(4 + frame)
        seen, acted = [max(step - 1, KEPT[0]), step], np.arange(step, step + 3)
        camera = dataset.camera_keys[0]
        assert list(map(number_in, sample[camera])) == [one.numbers(1)[s] for s in seen]
        assert sample[f"{camera}_is_pad"].tolist() == [frame == 0, False]
        assert np.array_equal(sample[STATE], one.state(1)[seen])
        assert np.array_equal(sample[ACTION], one.action(1)[acted.clip(max=KEPT[-1])])
        assert sample["action_is_pad"].tolist() == (acted > KEPT[-1]).tolist()
        assert sample["frame_index"] == frame
        assert sample["timestamp"] == pytest.approx((step if kind is SO100Dataset else frame) / 30)
        assert sample["task"] == dataset.tasks[sample["task_index"]] == "BC"[step >= 8]
        assert (source.episode_id, source.frame_index) == ("lerobot/ada/pick#1", step)
        assert source.row == (raw / one.data_file(1), before + step)
        assert source.pictures[camera][1] == before + step
    (raw / one.data_file(1)).write_bytes(b"cut")
    with pytest.raises(SampleError, match="frame 5 of lerobot/ada/pick#1"):
        dataset[4]


@RECORDINGS
def test_trimmed_member_of_a_set(lab, options):
    one, raw = recording(lab, options)
    lab.configure("[sets.all]")
    lab.build("training_set")
    path = lab.out / "sets/all/index.json"
    index = json.loads(path.read_text())
    index["tasks"] += ["B", "C"]
    index["episodes"][1] |= {"steps": list(KEPT), "num_steps": len(KEPT)}
    changes = [[3, "B"], [8, "C"], [13, "Cut off."]]
    index["episodes"][1]["episode"] |= {"task": "Cut off.", "task_changes": changes}
    path.write_text(json.dumps(index))
    check_kept_steps(RobotDataset, path.parent, one, raw)


@RECORDINGS
@pytest.mark.parametrize("kind", [RobotDataset, SO100Dataset])
def test_trimmed_episode_of_an_so100_index(lab, options, kind):
    one, raw = recording(lab, options)
    path = build(lab) / "index.json"
    index = json.loads(path.read_text())
    episode, task = index["episodes"][1], len(index["tasks"])
    index["tasks"] += ["B", "C"]
    episode |= {"first_step": 5, "first_row": episode.get("first_row", 0) + 5, "num_frames": 7}
    episode |= {"task": "B", "task_index": task, "task_changes": [[3, task + 1]]}
    for footage in episode["footage"]:
        footage[1] += 5
    path.write_text(json.dumps(index))
    check_kept_steps(kind, path.parent, one, raw)
