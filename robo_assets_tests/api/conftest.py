import pytest

from robo_assets.samples.lerobot import SampleDataset


@pytest.fixture
def pick(tmp_path):
    """Three episodes. The number in each picture is its row's, which runs on through them."""
    return SampleDataset(lengths=(12, 10, 8), cameras=("front",)).write(tmp_path / "pick")


@pytest.fixture
def damaged(pick):
    next(pick.rglob("episode_000001.mp4")).write_bytes(b"no video")
    return pick
