import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

REAL = Path(__file__).resolve().parents[2] / "shared" / "real"
CONFIG = """
[so100]
height = 240
width = 320

[so100.sets.v3]
where = "format_version = 'v3.0'"

[so100.sets.held_out]
validation_share = 0.2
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
    command = [sys.executable, "-m", "robo_assets", "build", "so100_index"]
    subprocess.run(command, env=os.environ | {"ROBO_ASSETS_HOME": str(home)}, check=True)
    return home
