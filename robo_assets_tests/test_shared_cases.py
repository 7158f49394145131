"""The failing inputs in ../shared/cases, each through the real command."""

import subprocess
import sys
from pathlib import Path

import pytest

CASES = Path(__file__).resolve().parents[2] / "shared/cases"
LEROBOT = Path(sys.executable).parents[2] / ".venv-lerobot/bin/python"


@pytest.mark.slow
@pytest.mark.parametrize(
    "case", sorted([*CASES.glob("keep-*.py"), *CASES.glob("bag-*.py")]), ids=lambda case: case.stem
)
def test_it_exits_with_0(case, tmp_path):
    if "with_lerobot" in case.read_text() and not LEROBOT.exists():
        pytest.skip("needs the lerobot that `make interop` installs")
    done = subprocess.run([sys.executable, case, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
