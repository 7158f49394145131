"""The failing inputs in ../shared/cases, each through the real command."""

import subprocess
import sys
from pathlib import Path

import pytest

CASES = Path(__file__).resolve().parents[2] / "shared/cases"
LEROBOT = Path(sys.executable).parents[2] / ".venv-lerobot/bin/python"
QUICK = [CASES / f"{name}.py" for name in ("rlds-bridge", "zarr-pusht", "cut-several-ranges")]
SLOW = sorted([*CASES.glob("keep-*.py"), *CASES.glob("bag-*.py")])


@pytest.mark.parametrize(
    "case",
    [*QUICK, *(pytest.param(case, marks=pytest.mark.slow) for case in SLOW)],
    ids=lambda case: case.stem,
)
def test_it_exits_with_0(case, tmp_path):
    if not case.exists():
        pytest.skip("needs the cases in ../shared")
    if "with_lerobot" in case.read_text() and not LEROBOT.exists():
        pytest.skip("needs the lerobot that `make interop` installs")
    done = subprocess.run([sys.executable, case, tmp_path], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
