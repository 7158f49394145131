"""zarr 2, which Diffusion Policy and UMI pin, reads our stores, and we read what it writes.

Diffusion Policy is no package. With a clone of it on PYTHONPATH, its own class is tried too.
"""

import numpy as np
import pytest
import zarr
from imagecodecs.numcodecs import Jpegxl, register_codecs


@pytest.fixture(scope="module")
def push_t(real, export):
    source = real / "zarr/pusht.zarr"
    return source, export(source, "zarr", "--recorded-fps", "10", "--task", "Schiebe das T über.")


def test_push_t_comes_out_under_its_own_names_with_the_same_values(push_t):
    theirs, ours = (zarr.open(folder, "r") for folder in push_t)
    assert set(ours["data"]) == {*theirs["data"], "source_step"}
    for key in ("meta/episode_ends", *(f"data/{name}" for name in theirs["data"])):
        np.testing.assert_equal(ours[key][:], theirs[key][:])
    assert ours.attrs["robo_assets"]["episodes"][3]["task"] == "Schiebe das T über."


def test_diffusion_policys_replay_buffer_opens_it_in_each_of_its_ways(push_t):
    module = pytest.importorskip("diffusion_policy.common.replay_buffer")
    source, out = map(str, push_t)
    expected = module.ReplayBuffer.create_from_path(source).get_episode(7)
    for opened in (
        module.ReplayBuffer.create_from_path(out),
        module.ReplayBuffer.copy_from_path(out),
        module.ReplayBuffer.copy_from_path(out, store=zarr.MemoryStore()),
    ):
        episode = opened.get_episode(7)
        np.testing.assert_equal({key: episode[key] for key in expected}, expected)


def test_a_zip_with_jpeg_xl_as_umi_writes_it_is_read(export, tmp_path):
    register_codecs(verbose=False)
    random, path = np.random.default_rng(0), tmp_path / "cups.zarr.zip"
    poses, pictures = random.random((9, 7), np.float32), np.zeros((9, 32, 32, 3), np.uint8)
    pictures[..., 0] = np.arange(9)[:, None, None] * 25
    with zarr.ZipStore(path, mode="w") as store:
        root = zarr.group(store)
        root["meta/episode_ends"] = np.array([4, 9])
        root["data/robot0_eef_pos"] = poses[:, :3]
        root["data/robot0_eef_rot_axis_angle"] = poses[:, 3:6]
        root["data/robot0_gripper_width"] = poses[:, 6:]
        root["data/note"] = np.array(list("abcdefghü"))
        root.array("data/camera0_rgb", pictures, chunks=(1, 32, 32, 3), compressor=Jpegxl(level=99))
        stored = root["data/camera0_rgb"][:]
    ours = zarr.open(export(path, "zarr", "--recorded-fps", "59.94", "--task", "Cups."), "r")
    steps = np.array([0, 1, 2, 4, 5, 6, 7])
    np.testing.assert_equal(ours["data/state"][:], poses[steps])
    np.testing.assert_equal(ours["data/action"][:], poses[steps + 1])
    np.testing.assert_equal(ours["data/camera0_rgb"][:], stored[steps])
    assert "".join(ours["data/note"][:, 0]) == "abcefgh"
