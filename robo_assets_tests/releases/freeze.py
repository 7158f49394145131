"""Writes a tiny home with this version, for later versions to open."""

import hashlib
import json
import shutil
import sys
import tarfile
from pathlib import Path

from robo_assets import RobotDataset, __version__
from robo_assets.core.edit import Subtask
from robo_assets.review import reviewed
from robo_assets.review.deciding import Decisions, Request
from robo_assets.review.live_catalog import LiveCatalog
from robo_assets.samples import bags, rlds, zarr
from robo_assets.samples.hdf5 import write_aloha, write_robomimic
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab

VIEWS = {
    "episodes": "episode_id, source, task, path, num_frames, content_hash, status",
    "materializations": "materialization_id, asset, partition_key, run_id, is_current",
    "files": "path, asset, partition_key, materialization_id, bytes, hash",
    "lineage_history": "materialization_id, output_path, episode_id, source_path",
    "frame_lineage_history": "materialization_id, output_path, stream, output_frame, source_frame",
    "findings": "asset, partition_key, episode_id, path, rule, severity",
    "snapshot_files": "snapshot, path, materialization_id, hash",
}


def catalog_rows(lab):
    return {
        view: [list(row) for row in lab.sql(f"SELECT {columns} FROM {view} ORDER BY ALL")]
        for view, columns in VIEWS.items()
    }


SO100 = """
[so100]
height = 24
width = 32
cache = "lossless"
"""
SETS = """
[sets.blocks]
where = "dataset = 'ada/blocks'"
export = ["lerobot_v3", "lerobot_v21"]
cache = "lossless"
weights = [{ where = "episode_index = 0", weight = 2 }]
without_weights = true
convert = [{ scale = 2 }]
[sets.aloha]
where = "source = 'hdf5' AND dataset = 'fold'"
task = "Fold."
cache = "lossless"
size = [24, 32]
[sets.packed]
where = "dataset = 'ada/packed'"
export = ["lerobot_v3", "lerobot_v21"]
cache = "lossless"
size = [24, 32]
validation_share = 0.4
[sets.stills]
where = "dataset = 'ada/stills'"
cache = "lossless"
size = [24, 32]
fps = 15
[sets.towels]
where = "source = 'yor' AND task = 'fold'"
cache = "lossless"
size = [24, 32]
[sets.lift]
where = "dataset = 'lift/image.hdf5'"
cache = "lossless"
size = [16, 16]
[sets.parts]
where = "episode_id = 'bags/stack/take'"
export = ["rlds", "zarr"]
cache = "lossless"
size = [16, 16]
"""
MAPPINGS = """
[bags.files.stack]
task = "Stack."
state = ["/joint_states.position"]
action = ["/joint_commands.position"]
cameras = { front = "/front/image/compressed", wrist = "/wrist/image/compressed" }
[rlds.files.wipe]
fps = 10
[zarr.files."push.zarr"]
fps = 10
task = "Push."
"""


def samples(lab, without=(), **options):
    """Of each set in the home and in its snapshots, by split: every sample, and its origin."""
    found = {}
    for index in sorted(lab.root.glob("**/sets/*/index.json")):
        splits = {
            member.get("split", "train") for member in json.loads(index.read_text())["episodes"]
        }
        for split in sorted(splits):
            dataset = RobotDataset.open(
                index.parent, split=split, chunk_size=2, episode_ends=True, uint8=True, **options
            )
            name = f"{index.parent.relative_to(lab.root)} {split}"
            found[name] = [
                _sample(dataset, number, without) for number in range(dataset.num_frames)
            ]
    return found


def _sample(dataset, number, without):
    """`without` are the starts of the keys that samples have gained since a release."""
    sample, source = dataset[number], dataset.source(number)
    content = hashlib.sha256(sample.pop("task").encode())
    for key in sorted(key for key in sample if not key.startswith(without)):
        value = sample[key]
        content.update(key.encode())
        content.update(value.encode() if isinstance(value, str) else value.numpy().tobytes())
    places = [[path.name, position] for path, position in [source.row, *source.pictures.values()]]
    return [source.episode_id, source.frame_index, places, content.hexdigest()[:16]]


def _fill(lab):
    """Sets, a variant, snapshots, history, a quarantine, an edit, an exclusion and a failure."""
    recordings.everything(lab)
    write_aloha(lab.raw / "hdf5/fold/episode_0.hdf5", steps=4, jpeg=True)
    write_robomimic(lab.raw / "hdf5/lift/image.hdf5", steps=4, size=(48, 48))
    SampleDataset(version="v3.0", lengths=[4] * 5, seed=10).write(lab.raw / "lerobot/ada/packed")
    SampleDataset(storage="image", lengths=[4], seed=20).write(lab.raw / "lerobot/ada/stills")
    bags.arm_bag(frames=12, size=(48, 64)).write(lab.raw / "bags/stack/take")
    rlds.write_rlds(lab.raw / "rlds/wipe", {"train": [[rlds.arm_episode(4, seed=30)]]})
    zarr.write_replay_buffer(lab.raw / "zarr/push.zarr", [zarr.arm_episode(4, seed=40)])
    variant = "[strips.variants.px8]\ntarget_size = 8\n"
    lab.configure("version = 2\n" + recordings.SMALL + variant + SO100 + SETS + MAPPINGS)
    assert lab.cli("build").exit_code == lab.cli("snapshot", "create", "first").exit_code == 0
    recordings.yor(lab, "fold/ep_2", 2, broken=True)
    recordings.yor(lab, "wipe/ep_1", 4, broken=True)
    assert lab.cli("exclude", "yor/fold/ep_1", "--reason", "dropped the towel").exit_code == 0
    assert lab.cli("edit", "lerobot/ada/blocks#1", "--keep", "1:", "--task", "Push.").exit_code == 0
    _review(lab)
    assert lab.cli("build").exit_code == 1
    chosen = "training_set", "--partition", "blocks", "--with-raw"
    assert lab.cli("snapshot", "create", "whole", *chosen).exit_code == 0
    (lab.root / "rows.json").write_text(json.dumps(catalog_rows(lab)))
    (lab.root / "samples.json").write_text(json.dumps(samples(lab)))
    shutil.rmtree(lab.home.records / "dagster")


def _review(lab):
    """Two ranges and a subtask in the page's history, and a mark."""
    name = "bags/stack/take"
    decision = Request("edit", [name], keep=[(0, 4), (6, 10)], subtasks=[Subtask(0, 2, "reach")])
    Decisions(LiveCatalog(lab.home)).make(decision)
    reviewed.mark(lab.home, reviewed.Marking({name: None}, is_seen=True))


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


if __name__ == "__main__":
    lab = Lab.create(sys.argv[1])
    _fill(lab)
    with tarfile.open(Path(__file__).with_name(f"{__version__}.tar.xz"), "w:xz") as archive:
        archive.add(lab.root, "home", filter=_anonymous)
    shutil.rmtree(lab.root)
