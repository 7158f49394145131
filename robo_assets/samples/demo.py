"""What the demo adds to the samples: episodes worth watching, and a set to export."""

from pathlib import Path

from robo_assets.samples import write_samples
from robo_assets.samples.lerobot import SampleDataset

CONFIG = """\
# Two LeRobot datasets as one set. Each of its cameras is the first name that a dataset has.
[sets.blocks]
where = "robot_type = 'so100'"
cameras = { scene = ["front", "image"], side = ["side", "image2"] }
size = [96, 128]
export = ["lerobot_v3", "lerobot_v21"]
"""


def write_demo(raw: Path) -> None:
    write_samples(raw)
    SampleDataset(
        lengths=(180, 90, 96),
        idle_steps={0: 105},
        cameras=("front", "side"),
        height=240,
        width=320,
        tasks=("Move the block to the other side.",),
        seed=520,
    ).write(raw / "lerobot" / "lin" / "move_block")
