"""These tests run beside tensorflow-datasets and zarr 2, and call robo-assets as a command."""

import os
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]

# Or TensorFlow would look for Google Cloud's credentials.
os.environ["NO_GCE_CHECK"] = "true"


@pytest.fixture(scope="session")
def real():
    folder = REPOSITORY.parent / "shared/real"
    if not folder.is_dir():
        pytest.skip("needs the real recordings in ../shared")
    return folder


@pytest.fixture(scope="session")
def export(tmp_path_factory):
    def export(source, to, *flags, config="", out=None):
        folder = tmp_path_factory.mktemp(to)
        (folder / "config.toml").write_text(config)
        out = out or folder / "exported"
        command = [REPOSITORY / ".venv-lerobot/bin/robo-assets", "export", source, "--to", to]
        command += ["--out-dir", out, "--config", folder / "config.toml", *flags]
        subprocess.run(command, check=True)
        return out

    return export
