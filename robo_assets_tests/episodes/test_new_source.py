"""A source that is only listed in `PIPELINES` gets all that the built-in ones have."""

import base64
import json
import re
import subprocess
import sys

import h5py
import imagecodecs
import numpy as np

WITH_TOY = """
from robo_assets.pipelines import PIPELINES
from robo_assets_tests.episodes.toy_source import TOY
PIPELINES.insert(0, TOY)
from robo_assets.__main__ import run
run()
"""


def command(lab, *words):
    line = [sys.executable, "-c", WITH_TOY, *map(str, words), "--home", lab.root]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


def record(path, *, level):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as file:
        file["targets"] = np.sin(np.arange(30)[:, None] / 9 + np.arange(3))
        file["eye"] = np.random.default_rng(0).integers(0, 20, (30, 32, 48, 3), np.uint8) + level


def test_a_toy_source_gets_catalog_rows_quality_checks_and_a_report(lab, tmp_path):
    record(lab.raw / "toy/wave/bright.h5", level=200)
    record(lab.raw / "toy/wave/dark.h5", level=0)
    (lab.raw / "toy/wave/torn.h5").write_bytes(b"not HDF5")
    assert "raw/toy/wave/dark.h5: The picture of eye is black" in command(lab, "build").stderr

    query = """SELECT episode_id, status, robot_type, cameras, width, action_dim, duration_s,
        black_share FROM episodes WHERE source = 'toy' ORDER BY 1"""
    rows = json.loads(command(lab, "sql", query, "--format", "json").stdout)
    assert [list(row.values()) for row in rows] == [
        ["toy/wave/bright.h5", "ok", "toy", ["eye"], 48, 3, 3.0, 0.0],
        ["toy/wave/dark.h5", "ok", "toy", ["eye"], 48, 3, 3.0, 1.0],
        ["toy/wave/torn.h5", "quarantined", *[None] * 6],
    ]
    assert "Nothing to build" in command(lab, "build").stdout

    command(lab, "report", "--output", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    pictures = re.findall(r"data:image/jpeg;base64,([^\"]+)", page)
    levels = {
        int(imagecodecs.jpeg8_decode(base64.b64decode(text)).mean()) // 50 for text in pictures
    }
    assert levels == {0, 4} and "black_camera" in page and "Actions over time" in page
