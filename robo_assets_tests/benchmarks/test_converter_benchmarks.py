import json

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks import equality, inputs
from benchmarks.__main__ import main
from benchmarks.measure import BenchmarkError, Command, measure, python
from robo_assets.formats.pt.tensors import write_pt

HOLD_MEMORY = "import time; held = b'x' * 100_000_000; time.sleep(1)"


def test_memory_of_child_processes_counts():
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {HOLD_MEMORY!r}])"
    assert measure(Command(python("-c", parent))).peak_mb > 100


def test_failed_command_is_not_a_measurement():
    with pytest.raises(BenchmarkError, match="out of luck"):
        measure(Command(python("-c", "raise SystemExit('out of luck')")))


def test_one_changed_value_makes_outputs_unequal(tmp_path):
    for name, last in (("script", 0), ("same", 0), ("other", 1)):
        (tmp_path / name).mkdir()
        write_pt(tmp_path / name / "shard.pt", {"frames": np.uint8([0, 0, last])})
        (tmp_path / name / "index.json").write_text(json.dumps({"shard.pt": 3}))
    assert "bit-identical" in equality.same_tensors(tmp_path / "same", tmp_path / "script")
    with pytest.raises(BenchmarkError, match=r"shard\.pt differs"):
        equality.same_tensors(tmp_path / "other", tmp_path / "script")


def test_generated_episodes_are_usable_and_all_different(lab):
    inputs.yor_episodes(lab.raw / "yor/task", 2, 12, 48)
    inputs.png_episodes(lab.raw / "keygrip", 2, 12, 48)
    inputs.strips(lab.raw / "strips", 2, 2, 2)
    inputs.lerobot_datasets(lab.raw / "lerobot", 2, 1)
    lab.build()
    assert lab.sql("SELECT count(DISTINCT content_hash) FROM episodes WHERE status = 'ok'") == [
        (10,)
    ]


def test_work_folder_with_other_files_is_refused(tmp_path):
    (tmp_path / "notes.txt").touch()
    result = CliRunner().invoke(main, ["--quick", "--work", str(tmp_path)])
    assert result.exit_code == 2
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_quick_selection_runs_beside_its_script(shared, tmp_path):
    arguments = ["select", "--quick", "--work", str(tmp_path), "--shared", str(shared)]
    result = CliRunner().invoke(main, arguments)
    assert result.exit_code == 0, result.output
    assert "Outputs: the same demos" in result.stdout
