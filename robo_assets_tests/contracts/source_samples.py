"""Tiny recordings of every source, each with what is known to be in it.

To bring a new source under the contracts, add a `SourceSample` to `SAMPLES`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np

from robo_assets.pipelines import PIPELINES
from robo_assets.samples import bags, clips, hdf5, mimicgen, rlds, strips, zarr
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.scene import draw, joints, read_number
from robo_assets.samples.yor import VIEWS, SampleEpisode
from robo_assets_tests.contracts.toy_source import TOY

STATE, ACTION = "observation.state", "action"
EPISODES, STEPS, SIZE = 4, 8, (48, 64)
ROWS = list(range(STEPS))


@dataclass
class Recorded:
    """One stream of a raw episode, with an item for each step."""

    file: Path
    places: list[int]  # the frames or rows of the file
    values: np.ndarray  # pictures or vectors


@dataclass
class Recording:
    id: str
    streams: dict[str, Recorded]  # by the keys of a loader's sample
    # Where damage to a file costs more than the episodes in it, those that are lost together.
    group: str | None = None

    @property
    def files(self):
        return {stream.file for stream in self.streams.values()}


@dataclass
class SourceSample:
    name: str
    asset: str  # the one that checks its episodes
    # Writes episode N below `raw`, after those before it. Where files are shared, two share each.
    record: Callable[[Path, int], Recording]
    fps: int | None = None  # None for a source that no set can take
    config: str = ""
    validation_share: float = 0.5  # one at which the episodes' hashes fall on both sides
    units_for_new_episode: int = 1

    def write(self, lab, count=EPISODES):
        return [self.record(lab.raw, number) for number in range(count)]


def camera(name):
    return f"observation.images.{name}"


def is_camera(key):
    return key.startswith(camera(""))


def film(numbers, size=SIZE, **scene):
    return np.stack([draw(number, *size, **scene) for number in numbers])


def assert_steps(streams, recording, steps, recordings):
    """`streams` must hold just these steps of `recording`, and nothing of the other `recordings`.

    Pictures may be lossy, so each must bear the right number, and be nearer to its own camera and
    episode than to any other.
    """
    assert streams.keys() == recording.streams.keys()
    for key, recorded in recording.streams.items():
        expected = recorded.values[list(steps)]
        if not is_camera(key):
            np.testing.assert_array_equal(streams[key], expected.astype(np.float32), err_msg=key)
            continue
        assert list(map(read_number, streams[key])) == list(map(read_number, expected)), key
        distances = {
            (other.id, name): np.abs(stream.values[list(steps)] - np.int16(streams[key])).mean()
            for other in recordings
            for name, stream in other.streams.items()
            if is_camera(name)
        }
        assert min(distances, key=distances.get) == (recording.id, key)


def _lerobot(raw, number, *, version):
    sample = SampleDataset(
        version=version,
        lengths=(STEPS,) * max(EPISODES, number + 1),
        cameras=("top", "wrist") if version == "v3.0" else ("top",),
        gop=4,
        episodes_per_file=2,
    )
    folder = raw / "lerobot/ada/pick"
    if not (folder / sample.data_file(number)).exists():
        sample.write(folder)
    first = STEPS * (number % 2) if version == "v3.0" else 0
    places, table = [first + step for step in ROWS], folder / sample.data_file(number)
    streams = {
        STATE: Recorded(table, places, sample.state(number)),
        ACTION: Recorded(table, places, sample.action(number)),
    }
    for name in sample.cameras:
        pictures = np.stack(list(sample.pictures(number, name)))
        streams[camera(name)] = Recorded(folder / sample.video_file(number, name), places, pictures)
    return Recording(f"lerobot/ada/pick#{number}", streams)


def _aloha(raw, number):
    name = f"hdf5/fold/episode_{number}.hdf5"
    path = hdf5.write_aloha(raw / name, steps=STEPS, size=SIZE, seed=number, cameras=["cam_high"])
    keys = {STATE: "observations/qpos", ACTION: "action"}
    keys[camera("cam_high")] = "observations/images/cam_high"
    with h5py.File(path) as file:
        return Recording(name, {key: Recorded(path, ROWS, file[at][:]) for key, at in keys.items()})


def _demo(path, number):
    """Writes a robomimic file of two demos, or of one for an episode that is added later."""
    if not path.exists() or number % 2 == 0:
        demos = [0, 1] if number < EPISODES else [0]
        options = {"steps": STEPS, "size": SIZE, "cameras": ["agentview"]}
        hdf5.write_robomimic(path, demos=demos, seed=number, **options)
    with h5py.File(path) as file:
        demo = file[f"data/demo_{number % 2}"]
        parts = [demo[f"obs/robot0_{part}"][:] for part in ("eef_pos", "eef_quat", "gripper_qpos")]
        return {
            STATE: Recorded(path, ROWS, np.hstack(parts)),
            ACTION: Recorded(path, ROWS, demo["actions"][:]),
            camera("agentview"): Recorded(path, ROWS, demo["obs/agentview_image"][:]),
        }


def _robomimic(raw, number):
    name = f"hdf5/lift_{number // 2}.hdf5"
    return Recording(f"{name}#demo_{number % 2}", _demo(raw / name, number))


def _mimicgen(raw, number):
    worker = mimicgen.SampleWorker(raw / "mimicgen", f"nat_mug_w{number // 2}")
    if number == 0:
        mimicgen.write_source(raw / "mimicgen/source.hdf5", demos=1)
    if number % 2 == 0:
        demos = [number, number + 1] if number < EPISODES else [number]
        worker.write_finished([mimicgen.START + 30 * demo for demo in demos])
    streams = _demo(worker.merged, number)
    with h5py.File(worker.merged, "a") as file:
        arguments = file["data"].attrs["env_args"]
        absolute = arguments.replace('"control_delta": true', '"control_delta": false')
        if absolute != arguments:  # a lower rate is refused for deltas
            file["data"].attrs["env_args"] = absolute
    return Recording(f"mimicgen/{worker.name}#demo_{number % 2}", streams)


def _yor(raw, number):
    sample = SampleEpisode(ticks=STEPS, height=SIZE[0], width=SIZE[1], seed=number)
    folder = sample.write(raw / f"yor/fold/ep_{number}")
    logged = np.char.mod("%.6f", sample.actions()).astype(np.float64)
    streams = {ACTION: Recorded(folder / "robot_data.csv", ROWS, logged)}
    for view, name in enumerate(VIEWS):
        frames = [0, *ROWS[:-1]] if name == "wrist_right" else ROWS  # that camera lags
        pictures = film(frames, view=view, seed=number)
        streams[camera(name)] = Recorded(folder / f"{name}.mp4", frames, pictures)
    return Recording(f"yor/fold/ep_{number}", streams)


def _bag(raw, number):
    """Its joints come three times as fast as its pictures, and are logged sooner."""
    name, bag = f"bags/stack/take_{number}.bag", bags.SampleBag(ros=1)
    measured, pictures = joints(range(3 * STEPS), seed=number), film(ROWS, seed=number)
    for row, positions in enumerate(measured):
        bag.joints("/joint_states", row / 90, positions)
    for step, picture in enumerate(pictures):
        bag.joints("/commands", step / 30, measured[3 * step + 2, ::-1], bags.JOINTS[::-1])
        fields = bag.header(step / 30), *SIZE, "rgb8", 0, 3 * SIZE[1], picture.ravel()
        bag.add("/front", step / 30 + 0.05, "sensor_msgs/Image", *fields)
    path = bag.write(raw / name)
    streams = {
        STATE: Recorded(path, [3 * step for step in ROWS], measured[::3]),
        ACTION: Recorded(path, ROWS, measured[2::3]),
        camera("front"): Recorded(path, ROWS, pictures),
    }
    return Recording(name, streams)


def _pair(number):
    """The episodes that share a file with this one. One that is added later has its own."""
    return [number] if number >= EPISODES else [number - number % 2, number - number % 2 + 1]


def _rlds(raw, number):
    """Each episode has a last row without an action."""
    numbers = range(0, max(EPISODES, number + 1), 2)
    shards = [[rlds.arm_episode(STEPS, seed) for seed in _pair(first)] for first in numbers]
    folder = raw / "rlds/wipe/1.0.0"
    paths = rlds.write_rlds(folder, {"train": shards}, template="{SPLIT}.tfrecord-{SHARD_INDEX}")
    path, episode = paths[number // 2], shards[number // 2][number % 2]
    streams = {
        STATE: Recorded(path, ROWS, episode["steps/observation/state"]),
        ACTION: Recorded(path, ROWS, episode["steps/action"]),
        camera("image"): Recorded(path, ROWS, film(ROWS, seed=number)),
    }
    return Recording(f"rlds/wipe/1.0.0/train#{number}", streams)


def _zarr(raw, number):
    name, place = f"zarr/push_{number // 2}.zarr", number % 2
    episodes = [zarr.arm_episode(STEPS, seed) for seed in _pair(number)]
    zarr.write_replay_buffer(raw / name, episodes, rows_per_chunk=5)
    rows = [STEPS * place + step for step in ROWS]
    streams = {
        key: Recorded(raw / name / f"data/{array}/.zarray", rows, episodes[place][array])
        for key, array in {STATE: "state", ACTION: "action", camera("img"): "img"}.items()
    }
    return Recording(f"{name}#{place}", streams)


def _toy(raw, number):
    path = raw / f"toy/wave/{number}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    measured, eye = joints(range(10 * STEPS), seed=number), film(ROWS, seed=number)
    np.savez(path, targets=measured[9::10], joints=measured, eye=eye)
    streams = {
        STATE: Recorded(path, [10 * step for step in ROWS], measured[::10]),
        ACTION: Recorded(path, ROWS, measured[9::10]),
        camera("eye"): Recorded(path, ROWS, eye),
    }
    return Recording(f"toy/wave/{number}.npz", streams)


def _png_episode(raw, number):
    name = f"keygrip/grip/episode_{number}"
    clips.write_episode(raw / name, STEPS, height=48, width=48, seed=number)
    pictures = film(ROWS, (48, 48), seed=number)
    return Recording(name, {camera("rgb"): Recorded(raw / name / "00003.png", ROWS, pictures)})


def _strip(raw, number):
    """A task's frames are numbered through its strips, so a damaged strip costs its task."""
    task = f"task{number // 2}"
    name = f"strips/{task}-{number % 2}.png"
    strips.write_strip(raw / name, STEPS, seed=number)
    pictures = film(ROWS, (224, 224), seed=number)
    return Recording(name, {camera("rgb"): Recorded(raw / name, ROWS, pictures)}, group=task)


_ABSOLUTE = '[hdf5.files."*"]\ncontrol = "absolute"\n'  # a lower rate is refused for deltas
_TASK = '[hdf5.files."*"]\ntask = "Fold."\n'
_TOPICS = """[bags.files."*"]
task = "Stack."
state = ["/joint_states.position"]
action = ["/commands.position"]
cameras = { front = "/front" }
"""
_RATE_AND_TASK = '[zarr.files."*"]\nfps = 10\ntask = "Push."\n'
_CLIPS = f"[clips]\nsize = 48\nnum_frames = 1\nclips_per_episode = {STEPS}\n"

# By the name of the source's pipeline.
SAMPLES = {
    "lerobot": [
        SourceSample("lerobot_v2.1", "lerobot_episodes", partial(_lerobot, version="v2.1"), 30),
        SourceSample("lerobot_v3.0", "lerobot_episodes", partial(_lerobot, version="v3.0"), 30),
    ],
    "hdf5": [
        SourceSample("aloha", "hdf5_episodes", _aloha, 50, _TASK, validation_share=0.8),
        SourceSample("robomimic", "hdf5_episodes", _robomimic, 20, _ABSOLUTE),
    ],
    "bags": [SourceSample("bags", "bag_episodes", _bag, 30, _TOPICS)],
    "rlds": [SourceSample("rlds", "rlds_episodes", _rlds, 10, '[rlds.files."*"]\nfps = 10\n')],
    "zarr": [SourceSample("zarr", "zarr_episodes", _zarr, 10, _RATE_AND_TASK)],
    "yor": [SourceSample("yor", "yor_episodes", _yor, 30)],
    # A new worker also looks its source demos up in source.hdf5, and describes its streams.
    "mimicgen": [SourceSample("mimicgen", "episode_times", _mimicgen, 20, units_for_new_episode=3)],
    "toy": [SourceSample("toy", "toy_episodes", _toy, 10)],
    "clips": [SourceSample("clips", "clip_cache", _png_episode, config=_CLIPS)],
    "strips": [SourceSample("strips", "frame_shards", _strip)],
}

# A registered source without a sample is a KeyError here, which fails the whole suite.
SOURCES = [
    one for pipeline in (*PIPELINES, TOY) if pipeline.source for one in SAMPLES[pipeline.name]
]
SOURCES_OF_SETS = [sample for sample in SOURCES if sample.fps]
