import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from interop import recordings

REAL = Path(__file__).resolve().parents[2] / "shared" / "real"
CONFIG = """
[so100]
height = 240
width = 320

[so100.sets.v3]
where = "format_version = 'v3.0'"

[so100.sets.held_out]
validation_share = 0.2

[sets.merged]
cameras = { scene = ["main", "front"], wrist = ["secondary_0", "wrist"] }
size = [240, 320]
export = ["lerobot_v3", "lerobot_v21"]
"""


@pytest.fixture(scope="session", autouse=True)
def _offline(tmp_path_factory):
    cache = tmp_path_factory.mktemp("hugging_face")
    os.environ.update(HF_HUB_OFFLINE="1", HF_HOME=str(cache), WANDB_MODE="disabled")


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """Real v2.0 and v3.0 SO-100 data, indexed by the command line in lerobot's environment."""
    if not REAL.is_dir():
        pytest.skip("needs the real recordings in ../shared")
    home = tmp_path_factory.mktemp("home")
    for source in ("raw/lerobot/phospho/bounding-box-test1", "odd/lerobot/phospho/rewritten_v3"):
        shutil.copytree(REAL / source, home / "raw" / source.partition("/")[2])
    (home / "robo_assets.toml").write_text(CONFIG)
    build(home, "so100_index", recordings.FORMAT)
    return home


@pytest.fixture(scope="session")
def samples(tmp_path_factory):
    """A home with a set of each kind, exported for the lerobot of this environment."""
    home = tmp_path_factory.mktemp("samples")
    recordings.write(home)
    build(home, recordings.FORMAT)
    return home


def build(home, *assets):
    command = [sys.executable, "-m", "robo_assets", "build", *assets]
    subprocess.run(command, env=os.environ | {"ROBO_ASSETS_HOME": str(home)}, check=True)
