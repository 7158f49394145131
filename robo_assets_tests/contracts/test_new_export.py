"""An export that is only listed in `SETS` gets a real asset, and a place in the commands."""

import subprocess
import sys

import pytest

from robo_assets_tests.contracts.export_readers import EXPORTS
from robo_assets_tests.contracts.source_samples import ROWS, SAMPLES, assert_steps

WITH_TOY = """
from robo_assets.pipelines import SETS
from robo_assets_tests.contracts.toy_export import NpzExport
SETS.recipes.append(NpzExport())
from robo_assets.__main__ import run
run()
"""


@pytest.mark.slow
def test_the_export_command_writes_a_toy_format_through_dagster_and_a_worker(lab, tmp_path):
    recordings, out = SAMPLES["lerobot"][0].write(lab), tmp_path / "toy"
    words = ["export", lab.raw / "lerobot", "--to", "toy_npz", "--out-dir", out, "--workers", "1"]
    done = subprocess.run([sys.executable, "-c", WITH_TOY, *words], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for episode, recording in zip(EXPORTS["toy_npz"](out), recordings, strict=True):
        assert_steps(episode.streams, recording, ROWS, recordings)


def test_the_help_and_the_settings_list_a_toy_format(with_toys, lab):
    assert "zarr, toy_npz." in " ".join(lab.cli("export", "--help").stdout.split())
    assert "toy_npz" in lab.cli("settings", "sets", "--format", "json").stdout
    lab.configure('[sets.s]\nexport = ["toy_np"]')
    assert "Did you mean 'toy_npz'?" in lab.cli("build").stderr
