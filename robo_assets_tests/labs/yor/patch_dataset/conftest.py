import shutil
from functools import cache

import pytest

from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests.yor_recordings import ASSET, Dataset


@pytest.fixture(scope="session")
def recorded(tmp_path_factory):
    @cache
    def record(ticks, seed):
        episode = SampleEpisode(ticks=ticks, height=60, width=80, seed=seed, b_frames=2)
        return episode.write(tmp_path_factory.mktemp("episode"))

    return record


@pytest.fixture
def add(lab, recorded):
    """Adds a recording to the task "fold", which is built at 56 pixels."""
    lab.configure("[yor]\nimg_size = 56\n")

    def add(name="ep_1", *, ticks=13, seed=0, task="fold"):
        return shutil.copytree(recorded(ticks, seed), lab.raw / "yor" / task / name)

    return add


@pytest.fixture
def dataset(lab):
    return lambda task="fold": Dataset.at(lab.out / ASSET / task)
