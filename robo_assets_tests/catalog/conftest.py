import json
import shutil

import pytest

from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests.lab import Lab


class Asking(Lab):
    def rows(self, *arguments, exit_code=0):
        result = self.cli(*arguments, "--format", "json")
        assert result.exit_code == exit_code, result.stderr
        return json.loads(result.stdout)

    def do(self, *arguments):
        result = self.cli(*arguments)
        assert result.exit_code == 0, result.stderr
        return result

    def refusal(self, *arguments, exit_code=2):
        result = self.cli(*arguments)
        assert result.exit_code == exit_code, result.stdout + result.stderr
        return result.stderr

    def record(self, name, seed, **changes):
        episode = SampleEpisode(ticks=6, height=48, width=64, seed=seed, **changes)
        return episode.write(self.raw / "yor" / name)

    def episode_file(self, position, task="fold"):
        return self.out / "yor_patch_dataset" / task / "obses" / f"episode_{position:05d}.pth"


@pytest.fixture
def lab(tmp_path):
    return Asking.create(tmp_path / "home")


@pytest.fixture
def demo(demo_home):
    return Asking(demo_home.root)


@pytest.fixture(scope="session")
def _folding(tmp_path_factory):
    lab = Asking.create(tmp_path_factory.mktemp("folding") / "home")
    lab.configure("[yor]\nimg_size = 48\n")
    lab.record("fold/ep_1", 1)
    lab.record("fold/ep_2", 2)
    lab.build()
    lab.sql("SELECT 1")
    return lab


@pytest.fixture
def folding(_folding, tmp_path):
    """A built home of one YOR task with two episodes, free to change."""
    return Asking(shutil.copytree(_folding.root, tmp_path / "home"))
