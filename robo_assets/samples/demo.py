"""What the demo adds to the samples: further sources, episodes to watch, an edit and a set."""

from pathlib import Path

from robo_assets.core.edit import Edit
from robo_assets.samples import rlds, write_samples, zarr
from robo_assets.samples.bags import arm_bag
from robo_assets.samples.hdf5 import write_aloha, write_robomimic
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.sources.lerobot.checking import trajectory_hash

CONFIG = """\
version = 2

# Two LeRobot datasets as one set. Each of its cameras is the first name that a dataset has.
[sets.blocks]
where = "robot_type = 'so100'"
cameras = { scene = ["front", "image"], side = ["side", "image2"] }
size = [96, 128]
export = ["lerobot_v3", "lerobot_v21"]

# ALOHA's files do not name their task.
[hdf5.files.aloha_fold]
task = "Fold the towel."

# `robo-assets inspect` drafts such a mapping for a folder of bags.
[bags.files.stack]
task = "Stack the cups."
state = ["/joint_states.position"]
action = ["/joint_commands.position"]
cameras = { front = "/front/image/compressed", wrist = "/wrist/image/compressed" }

# Neither RLDS nor Zarr states a rate.
[rlds.files.wipe]
fps = 10

[zarr.files."push.zarr"]
fps = 10
task = "Push the block."
"""
_BLOCKS = SampleDataset(
    lengths=(180, 90, 96),
    idle_steps={0: 105},
    cameras=("front", "side"),
    height=240,
    width=320,
    tasks=("Move the block to the other side.",),
    seed=520,
)


def write_demo(raw: Path) -> None:
    write_samples(raw)
    write_robomimic(raw / "hdf5" / "robomimic" / "lift.hdf5", steps=30)
    for number in range(2):
        path = raw / "hdf5" / "aloha_fold" / f"episode_{number}.hdf5"
        write_aloha(path, steps=40, seed=10 + number, jpeg=True)
    arm_bag(seed=20).write(raw / "bags" / "stack" / "take_0")
    arm_bag(seed=21, ros=1).write(raw / "bags" / "stack" / "take_1.bag")
    shard = [rlds.arm_episode(30, seed) for seed in (30, 31)]
    rlds.write_rlds(raw / "rlds" / "wipe" / "1.0.0", {"train": [shard]}, name="wipe")
    episodes = [zarr.arm_episode(30, seed) for seed in (40, 41)]
    zarr.write_replay_buffer(raw / "zarr" / "push.zarr", episodes)
    _BLOCKS.write(raw / "lerobot" / "lin" / "move_block")


def edits() -> dict[str, Edit]:
    made_on = trajectory_hash(_BLOCKS.state(1), _BLOCKS.action(1))
    edit = Edit(kept=((0, 84),), labels={"success": "true"}, trajectory_hash=made_on)
    return {"lerobot/lin/move_block#1": edit}
