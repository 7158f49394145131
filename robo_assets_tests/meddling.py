"""Small homes, and an engine that lets a test meddle with a build's calls."""

from dataclasses import replace

import psutil

from robo_assets.samples import clips, mimicgen, strips
from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests.lab import InlineEngine

SMALL = """
[clips]
size = 8
num_frames = 2
clips_per_episode = 1
[strips]
target_size = 8
shard_size = 3
[yor]
img_size = 8
[mimicgen]
n_keep = 4
n_conv_shards = 2
"""


def write_clips(lab, tasks=1, episodes=3):
    lab.configure(SMALL)
    for task in range(tasks):
        for episode in range(episodes):
            folder = lab.raw / f"keygrip/t{task}/episode_{episode}"
            clips.write_episode(folder, 3, height=48, width=48, seed=10 * task + episode)


def write_strips(lab, task="t"):
    """Three shards, each fed by two strips."""
    lab.configure(SMALL)
    strips.write_task(lab.raw / "strips", task, (2, 2, 3, 2))


def write_yor(lab, episodes=2):
    lab.configure(SMALL)
    for seed in range(episodes):
        SampleEpisode(ticks=6, height=48, width=48, seed=seed).write(lab.raw / f"yor/t/ep_{seed}")


def write_campaign(lab):
    lab.configure(SMALL)
    mimicgen.write_campaign(lab.raw / "mimicgen", workers=2, demos=2, frames=3)


class Meddling:
    """`meddle(call)` sees each call on its way to `engine`, and may give another in its place."""

    def __init__(self, meddle, engine=None):
        self._meddle, self._engine = meddle, engine or InlineEngine()

    def __getattr__(self, name):
        return getattr(self._engine, name)

    def submit(self, call, **options):
        if hasattr(call, "start_marker"):
            call = replace(call, call=self._meddle(call.call) or call.call)
        else:
            call = self._meddle(call) or call
        return self._engine.submit(call, **options)


def is_about(call, name):
    return name in repr(call.job)


def is_running(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
