"""What lerobot does for each job of the exports' benchmark. It runs in lerobot's environment.

python -m benchmarks.export_peers write|rlds|delete|merge OUT SOURCE...
"""

import sys
from pathlib import Path

from lerobot.datasets import LeRobotDataset
from lerobot.datasets.dataset_tools import delete_episodes, merge_datasets

LEFT_OUT = 7


def write(out: Path, source: Path) -> None:
    import h5py

    files = sorted(source.glob("*.hdf5"))
    with h5py.File(files[0]) as file:
        steps, joints = file["action"].shape
        shapes = {name: film.shape[1:] for name, film in file["observations/images"].items()}
    vector = {"dtype": "float32", "shape": (joints,), "names": None}
    features = {"observation.state": vector, "action": vector} | {
        f"observation.images.{name}": {
            "dtype": "video",
            "shape": shape,
            "names": ["height", "width", "channels"],
        }
        for name, shape in shapes.items()
    }
    # With its usual queue, it drops the frames that come faster than it encodes.
    dataset = LeRobotDataset.create(
        "local/written", 50, features, out, streaming_encoding=True, encoder_queue_maxsize=steps
    )
    for path in files:
        with h5py.File(path) as file:
            states, actions = file["observations/qpos"][:], file["action"][:]
            films = {f"observation.images.{n}": file[f"observations/images/{n}"] for n in shapes}
            for step in range(steps):
                row = {"observation.state": states[step], "action": actions[step], "task": "Fold."}
                dataset.add_frame(row | {key: film[step] for key, film in films.items()})
        dataset.save_episode()
    dataset.finalize()


def rlds(out: Path, source: Path) -> None:
    """It needs tensorflow-datasets too. The encoder has the settings of robo-assets' default."""
    import tensorflow_datasets as tfds
    from lerobot.configs.video import RGBEncoderConfig

    builder = tfds.builder_from_directory(source)
    observed = builder.info.features["steps"]["observation"]
    cameras = [name for name in observed.keys() if "image" in name]  # noqa: SIM118
    vector = {"dtype": "float32", "shape": observed["state"].shape, "names": None}
    features = {"observation.state": vector, "action": vector} | {
        f"observation.images.{name}": {
            "dtype": "video",
            "shape": observed[name].shape,
            "names": ["height", "width", "channels"],
        }
        for name in cameras
    }
    dataset = LeRobotDataset.create(
        "local/written",
        10,
        features,
        out,
        rgb_encoder=RGBEncoderConfig(vcodec="h264", crf=23, g=2, preset="superfast"),
        streaming_encoding=True,
        encoder_queue_maxsize=1000,
    )
    for episode in tfds.as_numpy(builder.as_dataset(split="train")):
        for step in (step for step in episode["steps"] if not step["is_last"]):
            row = {f"observation.images.{name}": step["observation"][name] for name in cameras}
            row |= {"observation.state": step["observation"]["state"], "action": step["action"]}
            dataset.add_frame(row | {"task": step["language_instruction"].decode()})
        dataset.save_episode()
    dataset.finalize()


def delete(out: Path, source: Path) -> None:
    dataset = LeRobotDataset("local/source", source)
    delete_episodes(dataset, [LEFT_OUT % dataset.num_episodes], out, "local/deleted")


def merge(out: Path, *sources: Path) -> None:
    merge_datasets([LeRobotDataset(f"local/{s.name}", s) for s in sources], "local/merged", out)


if __name__ == "__main__":
    jobs = {"write": write, "rlds": rlds, "delete": delete, "merge": merge}
    jobs[sys.argv[1]](*map(Path, sys.argv[2:]))
