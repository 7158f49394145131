from pathlib import Path

import nbformat
import numpy as np
from nbclient import NotebookClient

from robo_assets import read

NOTEBOOK = Path(__file__).resolve().parents[2] / "examples/notebook.ipynb"


def test_the_notebook_is_stored_without_outputs():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    nbformat.validate(notebook)
    assert not any(cell.get("outputs") for cell in notebook.cells)


def test_the_notebook_takes_a_real_recording_to_a_dataset(shared, tmp_path, monkeypatch):
    recording = shared / "real/raw/lerobot/phospho/bounding-box-test1"
    monkeypatch.setenv("RECORDING", str(recording))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert any("image/jpeg" in one.get("data", {}).get("text/html", "") for one in outputs)
    assert "Traceback" not in "".join(one.get("text", "") for one in outputs)

    raw, parts = read(recording)[0], list(read(tmp_path / "pick_and_place"))
    assert [len(part) for part in parts] == [150, 149, 337]
    assert parts[1]["observation.images.main"].shape == (149, 240, 240, 3)
    action, state = raw["action"][180:], raw["observation.state"][180:]
    np.testing.assert_allclose(parts[1]["action"][:, :5], (action - state)[:, :5], atol=1e-6)
    np.testing.assert_array_equal(parts[1]["action"][:, 5], action[:, 5])
