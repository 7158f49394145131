import json
import pickle

import cv2
import h5py
import msgspec
import numpy as np
import pytest
import torch
from msgspec.structs import replace
from torch.utils.data import DataLoader

from robo_assets import RobotDataset, SO100Dataset
from robo_assets.episode.record import (
    ACTION,
    Episode,
)
from robo_assets.episode.stream import Locator, camera_stream
from robo_assets.formats.lerobot.keys import STATE
from robo_assets.labs.so100.index_format import CAMERAS
from robo_assets.loaders import SampleError
from robo_assets.readers.png import PngFiles
from robo_assets.readers.replay.options import ReplayCamera, rendered_camera
from robo_assets.readers.video_file import VideoFile
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import draw
from robo_assets.samples.video import write_video
from robo_assets.sets.index import Feature, Member, SetIndex
from robo_assets.storage.file_hash import hash_file
from robo_assets_tests.lab import Lab
from robo_assets_tests.lerobot_datasets import set_column
from robo_assets_tests.loaders.sets import build, number_in, write
from robo_assets_tests.streams import hdf5_camera, hdf5_signal
from robo_assets_tests.tiny_model import simulate, step_shown, write_mesh
from robo_assets_tests.videos import set_orientation

SCENE, EYE = "observation.images.scene", "observation.images.eye"
MIX = {
    "a/av1": SampleDataset(version="v2.0", codec="av1", cameras=("top", "wrist"), lengths=(9, 7)),
    "b/packed": SampleDataset(
        version="v3.0", cameras=("front",), lengths=(7, 9), gop=5, tasks=("Push.", "Pull."), seed=2
    ),
    "c/images": SampleDataset(version="v3.0", storage="image", cameras=("top",), lengths=(5,)),
    "d/larger": SampleDataset(cameras=("front",), lengths=(6,), height=96, width=128, seed=4),
}
EPISODES = [(name, one, e) for name, one in MIX.items() for e in range(len(one.lengths))]
CONFIG = """
[sets.mix]
cameras = { scene = ["front", "top"] }
size = [48, 80]

[sets.slow]
where = "dataset = 'b/packed'"
fps = 15
"""


def every_frame(folder, **options):
    return RobotDataset.open(folder, **{"episode_ends": True, "chunk_size": 3} | options)


def built(lab, config):
    lab.configure(config)
    outcome = lab.build("training_set")
    assert set(outcome.outcomes.values()) == {"built"}, outcome.findings
    return lab.out / "sets"


@pytest.fixture(scope="module")
def sets(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("sets") / "home")
    for name, sample in MIX.items():
        write(lab, sample, name)
    return built(lab, CONFIG)


def test_every_sample_has_its_own_frame_and_rows(sets):
    dataset = every_frame(sets / "mix")
    expected = [
        (position, name, one, episode, frame)
        for position, (name, one, episode) in enumerate(EPISODES)
        for frame in range(one.lengths[episode])
    ]
    for sample, (position, name, one, episode, frame) in zip(dataset, expected, strict=True):
        assert sample[SCENE].shape == (3, 48, 80)
        assert number_in(sample[SCENE][..., 8:72]) == one.numbers(episode)[frame]
        assert not sample[SCENE][..., :8].any()
        assert np.array_equal(sample[STATE], one.state(episode)[frame])
        assert np.array_equal(sample[ACTION][0], one.action(episode)[frame])
        assert sample["task"] == one.tasks[episode % len(one.tasks)]
        assert dataset.tasks[sample["task_index"]] == sample["task"]
        assert (sample["episode_index"], sample["frame_index"]) == (position, frame)
        assert dataset.source(sample["index"]).episode_id == f"lerobot/{name}#{episode}"
    assert dataset.camera_keys == [SCENE]
    assert dataset.features[SCENE]["shape"] == [3, 48, 80]
    assert dataset.meta.stats[ACTION]["count"] == dataset.meta.total_frames == len(expected)


def test_lower_rate_takes_the_sets_steps_on_an_even_clock(sets):
    dataset, one = every_frame(sets / "slow"), MIX["b/packed"]
    number = int(dataset.meta.episodes["dataset_from_index"][1]) + 1
    sample, source = dataset[number], dataset.source(number)
    assert number_in(sample["observation.images.front"]) == 7 + 2
    assert np.array_equal(sample[ACTION], one.action(1)[[2, 4, 6]])
    assert (dataset.fps, sample["frame_index"], sample["timestamp"]) == (15, 1, np.float32(1 / 15))
    raw = dataset.data_root / "raw/lerobot/b/packed"
    assert (source.frame_index, source.row) == (2, (raw / one.data_file(1), 9))
    assert source.pictures == {"observation.images.front": (raw / one.video_file(1, "front"), 9)}


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_pickled_copy_batches_in_a_worker(sets):
    dataset = every_frame(sets / "mix", uint8=True, size=(48, 64), observation_offsets=[-1, 0])
    [batch] = DataLoader(pickle.loads(pickle.dumps(dataset)), len(dataset), num_workers=1)
    numbers = [number for _, one, episode in EPISODES for number in one.numbers(episode)]
    assert [number_in(pictures[1]) for pictures in batch[SCENE]] == numbers
    assert batch[f"{SCENE}_is_pad"][:, 0].sum() == len(EPISODES)


def test_so100_dataset_says_what_reads_a_general_set(sets):
    with pytest.raises(ValueError, match=r"Use robo_assets\.RobotDataset\.open\(.*mix"):
        SO100Dataset.open(sets / "mix")


def test_so100_index_gives_the_same_samples_but_numbers_episodes_in_the_set(lab):
    for name in ("a", "b"):
        write(lab, SampleDataset(lengths=(4,), seed=ord(name)), name)
    folder = build(lab)
    ours = every_frame(folder)[5]
    theirs = SO100Dataset.open(folder, chunk_size=3, episode_ends=True)[5]
    assert (ours["episode_index"], theirs["episode_index"]) == (1, 0)
    assert ours.keys() == theirs.keys()
    assert all(torch.equal(ours[key], theirs[key]) for key in (*CAMERAS, STATE, ACTION))


def test_snapshot_reads_in_place_until_a_raw_file_changes(lab):
    one = SampleDataset(lengths=(4, 5), cameras=("eye",))
    raw = write(lab, one)
    built(lab, "[sets.all]")
    assert lab.cli("snapshot", "create", "first").exit_code == 0
    dataset = every_frame(lab.root / "snapshots/first/sets/all")
    assert [number_in(sample[EYE]) for sample in dataset] == list(range(9))
    for number, file in ((0, one.data_file(0)), (4, one.video_file(1, "eye"))):
        (raw / file).write_bytes((raw / file).read_bytes() + b"x")
        with pytest.raises(SampleError, match=f"{file}: .*changed since it was indexed"):
            dataset[number]


def test_further_columns_keep_their_types_in_a_set_without_cameras(lab):
    one = SampleDataset(lengths=(4,), cameras=())
    raw = write(lab, one)
    info = json.loads((raw / "meta/info.json").read_text())
    for name, dtype, values in [
        ("observation.force", "float32", [[0.5, row] for row in range(4)]),
        ("action", "float64", [[0.1, row] for row in range(4)]),
        ("next.done", "bool", [False, False, False, True]),
        ("note", "string", list("abcd")),
    ]:
        set_column(raw / one.data_file(0), name, values)
        info["features"][name] = {"dtype": dtype, "shape": [np.size(values[0])], "names": None}
    (raw / "meta/info.json").write_text(json.dumps(info))
    folder = built(lab, "[sets.all]\ncameras = {}") / "all"
    dataset = every_frame(folder, observation_offsets=[-1, 0])
    [batch] = DataLoader(dataset, 4)
    assert batch["observation.force"][3].tolist() == [[0.5, 2], [0.5, 3]]
    assert batch["next.done"].tolist() == [[False], [False], [False], [True]]
    assert (batch[ACTION].dtype, batch[ACTION].shape) == (torch.float32, (4, 3, 2))
    assert batch["note"] == list("abcd")
    assert dataset.camera_keys == []


def three_steps(folder, episode, sizes, video_backend="pyav"):
    """A set of steps 1, 3 and 4 of an episode whose files are in `folder`."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    index = SetIndex(
        name="toy",
        data_root=".",
        where="",
        fps=10,
        robot_type=None,
        cameras=sizes,
        features={ACTION: Feature("float32", 3)},
        tasks=["B", "A"],
        episodes=[Member(episode, "toy", 3, steps=[1, 3, 4])],
        files={str(f.relative_to(folder)): (f.stat().st_size, hash_file(f)) for f in files},
    )
    (folder / "index.json").write_bytes(msgspec.json.encode(index))
    return RobotDataset(folder, folder / "index.json", None, video_backend, 2, episode_ends=True)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_replayed_cameras_are_rendered_here_and_then_in_a_worker(tmp_path):
    simulate(tmp_path / "demo.h5", "demo_0")
    camera = ReplayCamera("data/demo_0", "agentview", [str(write_mesh(tmp_path / "meshes"))])
    rendered = rendered_camera("demo.h5", camera, (96, 128), count=6)
    cameras = [replace(rendered, name=name) for name in ("scene", "eye")]
    action = hdf5_signal(ACTION, "demo.h5", "data/demo_0/states")
    episode = Episode(task="A", streams=[action, *cameras])
    dataset = three_steps(tmp_path, episode, {"scene": (96, 128), "eye": (96, 128)})
    for workers in (0, 1, 0):
        [batch] = DataLoader(dataset, 3, num_workers=workers, timeout=60 * workers)
        for key in (SCENE, EYE):
            pictures = (batch[key] * 255).byte().permute(0, 2, 3, 1).numpy()
            assert list(map(step_shown, pictures)) == [1, 3, 4]


@pytest.mark.parametrize("video_backend", ["pyav", "torchcodec"])
def test_every_kind_of_track_is_upright_and_follows_the_steps(tmp_path, video_backend):
    if video_backend == "torchcodec":
        pytest.importorskip("torchcodec")
    pictures = [draw(number, 48, 64) for number in range(6)]
    with h5py.File(tmp_path / "demo.h5", "w") as file:
        file["eye"], file["targets"] = pictures, np.arange(18, dtype=np.float32).reshape(6, 3)
    write_video(tmp_path / "side.mp4", (np.rot90(rgb, -1).copy() for rgb in pictures))
    set_orientation(tmp_path / "side.mp4", 90)
    (tmp_path / "stills").mkdir()
    for number, rgb in enumerate(pictures):
        cv2.imwrite(tmp_path / f"stills/{number}.png", rgb[..., ::-1])
    stills = PngFiles([f"{number}.png" for number in range(6)])
    streams = [
        hdf5_signal(ACTION, "demo.h5", "targets"),
        hdf5_camera("eye", "demo.h5", count=6),
        camera_stream("side", Locator.of("side.mp4", VideoFile(upright=True)), count=6),
        camera_stream("still", Locator.of("stills", stills), count=6),
    ]
    episode = Episode(id="toy", task="A", num_steps=6, streams=streams, task_changes=[(2, "B")])
    sizes = {"eye": (96, 128), "side": (48, 64), "still": (48, 64)}
    dataset = three_steps(tmp_path, episode, sizes, video_backend)
    for key in dataset.camera_keys:
        assert [number_in(sample[key]) for sample in dataset] == [1, 3, 4]
    assert [(s["task"], s["task_index"]) for s in dataset] == [("A", 1), ("B", 0), ("B", 0)]
    assert dataset[0][EYE].shape == (3, 96, 128)
    assert dataset[0][ACTION].tolist() == [[3, 4, 5], [9, 10, 11]]
    assert STATE not in dataset[0] and STATE not in dataset.features
    (tmp_path / "stills/3.png").write_bytes((tmp_path / "stills/4.png").read_bytes())
    with pytest.raises(SampleError, match=r"frame 3 of toy.*3\.png: .*changed"):
        dataset[1]


def test_episodes_too_short_for_a_chunk_are_told_of(lab):
    write(lab, SampleDataset(lengths=(9, 4)))
    lab.configure("[sets.s]")
    lab.build("training_set")
    with pytest.warns(UserWarning, match="1 of 2 episodes give no sample.*position 1"):
        assert len(RobotDataset.open(lab.out / "sets/s", chunk_size=4)) == 5
