"""The example notebook's export of a real recording, in lerobot's reader and trainer."""

import json
import math
from pathlib import Path

import pytest
from lerobot.datasets.lerobot_dataset import LeRobotDataset

from interop.conftest import REAL
from interop.test_exports import train
from interop.training import losses

PROJECT = Path(__file__).resolve().parents[1]
RECORDING = REAL / "raw/lerobot/phospho/bounding-box-test1"


@pytest.mark.skipif(not RECORDING.exists(), reason="needs the real recordings in ../shared")
def test_act_trains_on_what_the_notebook_exports(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RECORDING", str(RECORDING))
    names = {}
    for cell in json.loads((PROJECT / "examples/notebook.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)

    out = tmp_path / "pick_and_place"
    dataset = LeRobotDataset("local/pick_and_place", out, video_backend="pyav")
    assert (dataset.num_episodes, len(dataset)) == (3, 150 + 149 + 337)
    assert dataset[0]["observation.images.main"].shape == (3, 240, 240)
    assert "pick up the orange circle" in str(dataset[0]["language_persistent"])
    assert "place it in the container" in str(dataset[150]["language_persistent"])
    trained = losses(train(out, tmp_path))
    assert len(trained) == 4 and all(map(math.isfinite, trained))
