import pickle
import re
import shutil
from base64 import b64decode
from xml.etree import ElementTree

import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest

import robo_assets
from robo_assets import BadInput, RoboAssetsWarning, UsageError, read
from robo_assets.samples.hdf5 import write_aloha
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.rlds import arm_episode, write_rlds
from robo_assets.samples.scene import draw, read_number
from robo_assets.samples.zarr import write_replay_buffer
from robo_assets_tests.contracts.source_samples import SAMPLES, assert_steps
from robo_assets_tests.lab import tree
from robo_assets_tests.lerobot_datasets import Written

FRONT = "observation.images.front"
SOURCES = [
    one
    for name in ("lerobot", "hdf5", "bags", "rlds", "zarr", "yor")
    for one in SAMPLES[name]
    if one.fps
]


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: source.name)
def test_every_source_is_read_as_recorded_and_nothing_is_written(lab, source):
    recordings = source.write(lab)
    lab.configure(source.config)
    before = tree(lab.root)
    [folder] = lab.raw.iterdir()
    episodes = list(read(folder, config=lab.home.config_file))
    for episode, recording in zip(episodes, recordings, strict=True):
        streams = {key: episode[key][:] for key in recording.streams}
        assert_steps(streams, recording, list(range(8)), recordings)
        assert (episode.fps, len(episode)) == (source.fps, 8)
        assert episode.id.endswith(recording.id)
    assert episodes[0]._repr_html_().count("image/jpeg") >= 6
    assert tree(lab.root) == before


def test_streams_are_indexed_as_arrays_are(pick):
    episode = read(pick)[-2]
    rows = pq.read_table(next(pick.rglob("episode_000001.parquet")))
    assert episode["action"][:].tolist() == rows["action"].to_pylist()
    mask = np.arange(10) % 3 == 0
    indices = [3, -1, np.int64(2), np.s_[::-3], np.s_[5:2], np.s_[8:99], [4, 0, -1, 4], mask]
    indices += [np.s_[2, 1], np.s_[1:3, :2], np.s_[..., 0], np.s_[[1, 2], [0, 1]]]
    for key in ("action", FRONT):
        whole = np.stack(list(episode[key]))
        assert (whole.shape, whole.dtype) == (episode[key].shape, episode[key].dtype)
        for index in indices:
            np.testing.assert_array_equal(episode[key][index], whole[index], strict=True)
        for step in (10, -11):
            with pytest.raises(IndexError, match="It has the steps 0 to 9"):
                episode[key][step]
        episode[key][0][:] = 7
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(episode))[key][:], whole)
    with pytest.raises(KeyError, match=f"Did you mean '{FRONT}'"):
        episode["observation.image.front"]
    with pytest.raises(IndexError, match="there are 3"):
        read(pick)[3]


def test_a_recording_needs_no_rate(tmp_path):
    action = np.arange(12, dtype=np.float32).reshape(6, 2)
    store = write_replay_buffer(tmp_path / "push.zarr", [{"action": action, "state": action + 1}])
    [episode] = read(store)
    assert episode.fps is None and episode["action"][:].tolist() == action.tolist()
    assert "not stated" in episode._repr_html_()


def test_a_still_base_is_in_the_action_where_a_later_one_moves(tmp_path):
    actions = []
    for name, factor in {"push/0": 0, "push/1": 1, "table/0": 0}.items():
        with h5py.File(write_aloha(tmp_path / f"{name}.h5", cameras=[], mobile=True), "a") as file:
            file["base_action"][:] *= factor
            columns = ["action", "base_action"][: 1 + name.startswith("push")]
            actions.append(np.hstack([file[column] for column in columns]).tolist())
    assert [episode["action"][:].tolist() for episode in read(tmp_path)] == actions


def test_the_reward_of_a_last_row_without_an_action_joins_the_last_step(tmp_path):
    write_rlds(tmp_path / "1.0.0", {"train": [[arm_episode(6)]]}, "wipe")
    [episode] = read(tmp_path)
    for key in ("next.reward", "next.done"):
        assert episode[key][:, 0].tolist() == [0, 0, 0, 0, 0, 1]


@pytest.mark.filterwarnings("ignore::robo_assets.RoboAssetsWarning")
def test_an_episode_ends_with_its_shortest_camera(lab):
    dataset = Written(lab)
    dataset.film(1, (draw(number, 48, 64) for number in range(7)))
    episode = read(dataset.folder)[1]
    assert {len(samples[:]) for _, samples in episode.items()} == {7}
    assert read_number(episode["observation.images.image"][-1]) == 6


def test_what_no_source_reads_is_named(pick):
    (pick.parent / "more.zip").write_bytes(b"packed")
    with pytest.warns(RoboAssetsWarning, match="more.zip: No source reads it"):
        assert len(read(pick.parent)) == 3


def test_recordings_can_be_pickled_at_any_point(pick):
    episodes = read(pick)
    for reached in (0, -1):
        episodes[reached]
        assert [len(one) for one in pickle.loads(pickle.dumps(episodes))] == [12, 10, 8]


def test_a_damaged_episode_raises_or_is_named(damaged):
    episodes = read(damaged)
    with pytest.raises(BadInput, match="lerobot/pick#1 cannot be read") as raised:
        list(episodes)
    assert pickle.loads(pickle.dumps(raised.value)).findings[0].episode_id == "lerobot/pick#1"
    assert len(episodes[2]) == 8
    with pytest.warns(RoboAssetsWarning, match="lerobot/pick#1 cannot be read") as caught:
        assert [len(one) for one in read(damaged, skip_damaged=True)] == [12, 8]
    assert caught[0].filename == __file__


def test_later_episodes_are_not_opened_for_the_first(pick):
    episodes = read(pick)
    assert len(episodes[0]) == 12
    next(pick.rglob("episode_000002.mp4")).write_bytes(b"no video")
    with pytest.raises(BadInput, match="episode_000002"):
        episodes[2]


def test_an_episode_never_shows_what_has_replaced_it(pick):
    episodes = read(pick)
    episode = episodes[0]
    shutil.rmtree(pick)
    SampleDataset(lengths=(12, 10), cameras=("front",), seed=5).write(pick)
    with pytest.raises(BadInput, match="Call `read` again"):
        episode["action"][0]
    with pytest.raises(BadInput, match="Call `read` again"):
        episodes[1]


def test_the_display_escapes_what_a_recording_says(pick):
    config = {"lerobot": {"files": {"*": {"task": "<script>alert(1)</script>"}}}}
    html = read(pick, config=config)[0]._repr_html_()
    assert "<script" not in html and "&lt;script&gt;" in html
    plots = re.findall(r'svg\+xml;base64,([^"]*)', html)
    assert [len(ElementTree.fromstring(b64decode(plot))) for plot in plots] == [6, 6]


def test_a_wrong_path_is_refused_at_once(tmp_path):
    with pytest.raises(UsageError, match="does not exist"):
        read(tmp_path / "absent")
    with pytest.raises(BadInput, match="holds no recordings"):
        read(tmp_path)


def test_every_public_name_loads():
    names = set(robo_assets.__all__) - {"RobotDataset", "RunSampler", "SO100Dataset"}
    assert all(getattr(robo_assets, name).__doc__ for name in names)


def test_an_episode_whose_values_would_be_a_guess_is_refused(tmp_path):
    path = write_aloha(tmp_path / "episode_0.hdf5", steps=4, cameras=())
    with h5py.File(path, "a") as file:
        file["observations/force"] = np.arange(40.0).reshape(40, 1)
    with pytest.raises(BadInput, match=r"no alignment of .*rows_per_step"):
        read(path)[0]


def test_a_bucket_is_read_as_it_is_at_each_call(bucket, tmp_path):
    for steps in (4, 5):
        path = write_aloha(tmp_path / "episode_0.hdf5", steps=steps)
        bucket.put("fold/episode_0.hdf5", path.read_bytes())
        [episode] = read(f"{bucket.uri}/fold")
        np.testing.assert_array_equal(episode["action"][:], read(path)[0]["action"][:])
