"""Tiny recordings of each kind, for tests of what all pipelines share."""

import shutil
import tempfile
from functools import cache
from pathlib import Path

from robo_assets.samples import clips, mimicgen, strips
from robo_assets.samples.lerobot import SampleDataset
from robo_assets.samples.yor import SampleEpisode

SMALL = """
[yor]
img_size = 48
[clips]
size = 16
num_frames = 2
clips_per_episode = 2
[strips]
target_size = 16
shard_size = 4
[mimicgen]
n_keep = 4
n_conv_shards = 2
"""


@cache
def _scratch():
    return tempfile.TemporaryDirectory(prefix="robo-assets-tests-")


@cache
def _yor_episode(seed, broken):
    episode = SampleEpisode(
        ticks=9, height=48, width=64, seed=seed, frames={"odin": 2} if broken else {}
    )
    return episode.write(Path(_scratch().name) / f"{seed}-{broken}")


def yor(lab, name, seed, *, broken=False):
    """Copies an episode to raw/yor/<name>, keeping its old mtimes as `rsync -a` does."""
    return shutil.copytree(_yor_episode(seed, broken), lab.raw / "yor" / name, dirs_exist_ok=True)


def png_episode(lab, name, seed):
    clips.write_episode(lab.raw / "keygrip" / name, 5, height=48, width=48, seed=seed)
    return lab.raw / "keygrip" / name


def strip_task(lab, task, lengths):
    strips.write_task(lab.raw / "strips", task, lengths)


def campaign(lab, workers=2):
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=workers, demos=3, frames=4)


def dataset(lab, name, seed):
    return SampleDataset(lengths=(4, 5), seed=seed).write(lab.raw / "lerobot" / name)


def everything(lab):
    lab.configure(SMALL)
    yor(lab, "fold/ep_1", 1)
    yor(lab, "fold/ep_3", 3)
    png_episode(lab, "grip/a", 1)
    strip_task(lab, "push", (3, 3))
    campaign(lab)
    dataset(lab, "ada/blocks", 1)
