import json
import runpy

import pytest
import torch

from robo_assets import SO100Dataset
from robo_assets.formats.lerobot.keys import ACTION, STATE
from robo_assets.labs.so100.index_format import CAMERAS
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests.loaders.sets import all_shown, build, script_index, shown, write

STATS = {key: {"mean": [1.0] * 6, "std": [2.0] * 6} for key in (STATE, ACTION)}


@pytest.fixture
def script(shared):
    return runpy.run_path(str(shared / "baselines" / "so100_dataset.py"))["SO100Dataset"]


def public(thing):
    return {name for name in dir(thing) if not name.startswith("_")}


@pytest.mark.parametrize("index_by", ["us", "script"])
@pytest.mark.parametrize(
    "options", [{}, {"chunk_size": 5, "image_transforms": lambda picture: picture.flip(-1)}]
)
def test_samples_equal_the_scripts_where_its_seek_is_right(lab, script, index_by, options):
    # At 16 frames a second float32 holds each timestamp exactly; every frame is a keyframe.
    one = SampleDataset(lengths=(54, 4, 52), gop=1, fps=16)
    write(lab, one, "set")
    if index_by == "us":
        index = build(lab, "fps = 16") / "index.json"
    else:
        index = script_index(lab.root, one.lengths)
    with pytest.warns(UserWarning, match="1 of 3 episodes give no sample"):
        ours = SO100Dataset(lab.raw / "lerobot", index, **options)
    theirs = script(lab.raw / "lerobot", index, **options)
    assert len(ours) == len(theirs) > 0
    for number in range(0, len(theirs), 3):
        mine, expected = ours[number], theirs[number]
        assert mine.keys() - expected.keys() == {"action_is_pad"}
        assert mine["task"] == expected.pop("task")
        torch.testing.assert_close({key: mine[key] for key in expected}, expected, rtol=0, atol=0)


def test_attributes_and_meta_equal_the_scripts(tmp_path, script):
    (tmp_path / "stats.json").write_text(json.dumps(STATS))
    arguments = (tmp_path, script_index(tmp_path, (60, 9, 70)), tmp_path / "stats.json")
    with pytest.warns(UserWarning, match="1 of 3 episodes give no sample"):
        ours = SO100Dataset(*arguments)
    theirs = script(*arguments)
    for name in public(theirs) - {"meta", "features"}:
        assert getattr(ours, name) == getattr(theirs, name), name
    for name in public(theirs.meta) - {"stats", "tasks", "features"}:
        assert getattr(ours.meta, name) == getattr(theirs.meta, name), name
    assert ours.meta.tasks.equals(theirs.meta.tasks)
    assert list(ours.features) == list(theirs.features)
    for key, feature in theirs.features.items():
        assert feature.items() <= ours.features[key].items()
    for name in ("mean", "std"):
        assert torch.equal(ours.meta.stats[ACTION][name], theirs.meta.stats[ACTION][name])


def test_script_gives_the_keyframe_where_we_give_the_frame(tmp_path, script):
    SampleDataset(lengths=(20,), gop=250).write(tmp_path / "set")
    arguments = (tmp_path, script_index(tmp_path, (20,)), None, "pyav", 4)
    assert [shown(kind(*arguments)[11]) for kind in (script, SO100Dataset)] == [0, 11]


def test_index_with_only_the_scripts_keys_is_exact_and_fakes_no_statistics(tmp_path):
    one = SampleDataset(lengths=(14, 12), gop=250, b_frames=2)
    raw = one.write(tmp_path / "set")
    index = script_index(tmp_path, one.lengths, datasets=1, fps="thirty")
    (tmp_path / "stats.json").write_text(json.dumps(STATS))
    dataset = SO100Dataset(tmp_path, index, tmp_path / "stats.json", chunk_size=4)
    assert all_shown(dataset) == [*range(10), *range(14, 22)]
    assert dataset.source(13).pictures[CAMERAS[0]] == (raw / one.video_file(1, "image"), 3)
    assert dataset.meta.stats[ACTION].keys() == {"mean", "std"}


def test_scripts_index_reaches_past_the_first_chunk(tmp_path):
    raw = SampleDataset(lengths=(5,)).write(tmp_path / "set")
    for path in list(raw.rglob("episode_000000.*")):
        moved = raw / str(path.relative_to(raw)).replace("-000", "-001").replace("_000", "_001")
        moved.parent.mkdir(parents=True)
        path.rename(moved)
    index = script_index(tmp_path, (5,), first_episode=1000)
    assert all_shown(SO100Dataset(tmp_path, index, chunk_size=1)) == [0, 1, 2, 3]
