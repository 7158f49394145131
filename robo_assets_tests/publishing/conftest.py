import pytest

from robo_assets.publishing import bucket_turn
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests.lab import Lab


@pytest.fixture(scope="session")
def _built(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("published") / "home")
    SampleDataset(lengths=(3, 4, 3), cameras=("top",)).write(lab.raw / "lerobot/ada/blocks")
    lab.configure(
        """
        [sets.old]
        where = "num_frames = 3"
        export = ["lerobot_v21"]
        [sets.new]
        where = "num_frames = 4"
        export = ["lerobot_v21"]
        [sets.all]
        validation_share = 0.15
        export = ["lerobot_v3", "lerobot_v21", "rlds", "zarr"]
        """
    )
    built = lab.build("lerobot_v3", "lerobot_v21", "rlds", "zarr")
    assert set(built.outcomes.values()) == {"built"}
    return lab


@pytest.fixture
def lab(_built, lab):
    """A home whose exports `old` and `new` share names of files, and `old` has more."""
    return _built.copy_to(lab)


@pytest.fixture
def old(lab):
    return lab.out / "lerobot_v21/old"


@pytest.fixture
def new(lab):
    return lab.out / "lerobot_v21/new"


@pytest.fixture
def short_lease(monkeypatch):
    """As when the next publish comes half a minute later."""
    monkeypatch.setattr(bucket_turn, "LEASE_SECONDS", -5)
