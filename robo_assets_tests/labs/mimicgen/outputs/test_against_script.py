import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

from robo_assets.samples.mimicgen import write_campaign


def contents(path):
    """Every dataset and attribute, less the attributes that we add."""
    found = {}

    def take(name, node):
        attributes = {key: value for key, value in node.attrs.items() if "origin_" not in key}
        found[name] = {key: (type(value), value) for key, value in attributes.items()}
        if isinstance(node, h5py.Dataset):
            found[name][""] = node.dtype, node.shape, node.compression, node[()].tobytes()

    with h5py.File(path) as file:
        file.visititems(take)
    return found


def assert_equal_to_script(campaign, shared, **settings):
    campaign.configure(**settings)
    assert set(campaign.lab.build().outcomes.values()) == {"built"}
    root, ours = campaign.root, campaign.out
    environment = {key.upper(): str(value) for key, value in settings.items()}
    environment |= {"RUN_ROOT": str(root), "SOURCE_HDF5": str(campaign.source), "PYTHONUTF8": "1"}
    script = [sys.executable, shared / "baselines" / "select_episodes.py"]
    subprocess.run(script, env=os.environ | environment, check=True, capture_output=True)
    for name in ("selection.json", "render_plan.json"):
        assert (ours / name).read_bytes() == (root / name).read_bytes()
    shards = sorted(path.relative_to(root) for path in root.glob("gen/**/*.hdf5"))
    assert shards
    assert sorted(path.relative_to(ours) for path in ours.glob("gen/**/*.hdf5")) == shards
    for shard in shards:
        assert contents(ours / shard) == contents(root / shard)


@pytest.mark.parametrize("settings", [{}, {"n_keep": 13, "n_conv_shards": 3}])
def test_samples_give_the_scripts_files(campaign, shared, settings):
    write_campaign(campaign.root, workers=5, demos=4, targets=["teapot_6", "MeasuringCup009"])
    padded = campaign.finished("r2_steak_8_w9", [3, 30], [1, 99], missed=1, picture_size=48)
    os.utime(padded.merged, ns=(padded.merged.stat().st_mtime_ns + 123_456_789,) * 2)
    with h5py.File(campaign.source, "a") as file:  # in this order the script reads it rightly
        file["mask/valid"][:] = np.array([f"demo_{number}" for number in range(12)], dtype="S")
    assert_equal_to_script(campaign, shared, **settings)


@pytest.mark.parametrize("settings", [{}, {"n_keep": 2, "n_conv_shards": 1}])
def test_real_demos_give_the_scripts_files(campaign, shared, settings):
    real = shared / "real/raw/mimicgen"
    shutil.copytree(real, campaign.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    campaign.root.chmod(0o755)
    assert_equal_to_script(campaign, shared, **settings)
