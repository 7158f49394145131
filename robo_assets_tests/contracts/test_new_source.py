"""A source that is only listed in `PIPELINES` gets all that the built-in ones have."""

import base64
import json
import re
import subprocess
import sys

import imagecodecs
import numpy as np
from pyarrow import parquet

from robo_assets_tests.review.answers import answers_in

WITH_TOY = """
from robo_assets.pipelines import PIPELINES
from robo_assets_tests.contracts.toy_source import TOY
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
    joints = np.sin(np.arange(300)[:, None] / 90 + np.arange(3) + level)
    eye = np.random.default_rng(0).integers(0, 20, (30, 32, 48, 3), np.uint8) + level
    np.savez(path, targets=joints[9::10], joints=joints, eye=eye)
    return joints


def test_a_toy_source_gets_catalog_rows_quality_checks_a_report_and_an_export(lab, tmp_path):
    lab.configure('[sets.waves]\nwhere = "black_share = 0"\nexport = ["lerobot_v3"]')
    joints = record(lab.raw / "toy/wave/bright.npz", level=200)
    record(lab.raw / "toy/wave/dark.npz", level=0)
    (lab.raw / "toy/wave/torn.npz").write_bytes(b"no zip file")
    assert "raw/toy/wave/dark.npz: The picture of eye is black" in command(lab, "build").stderr

    query = """SELECT episode_id, status, robot_type, cameras, width, action_dim, duration_s,
        black_share FROM episodes WHERE source = 'toy' ORDER BY 1"""
    rows = json.loads(command(lab, "sql", query, "--format", "json").stdout)
    assert [list(row.values()) for row in rows] == [
        ["toy/wave/bright.npz", "ok", "toy", ["eye"], 48, 3, 3.0, 0.0],
        ["toy/wave/dark.npz", "ok", "toy", ["eye"], 48, 3, 3.0, 1.0],
        ["toy/wave/torn.npz", "quarantined", *[None] * 6],
    ]
    assert "Nothing to build" in command(lab, "build").stdout

    command(lab, "report", "--output", tmp_path / "report.html")
    page = json.dumps(answers_in(tmp_path / "report.html"))
    pictures = re.findall(r"data:image/jpeg;base64,([^\"]+)", page)
    levels = {
        int(imagecodecs.jpeg8_decode(base64.b64decode(text)).mean()) // 50 for text in pictures
    }
    assert levels == {0, 4} and "black_camera" in page and "points" in page

    # The state is recorded at ten times the rate of the steps.
    [rows] = (lab.out / "lerobot_v3/waves").glob("data/*/*.parquet")
    exported = parquet.read_table(rows)["observation.state"].to_pylist()
    assert np.array_equal(exported, joints[::10].astype(np.float32))
    why = command(lab, "why", rows, "--frame", 7, "--format", "json")
    origins = {row["stream"]: row["source_frame"] for row in json.loads(why.stdout)}
    assert (origins["action"], origins["observation.state"]) == (7, 70)
