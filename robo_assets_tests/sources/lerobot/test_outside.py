"""Against public recordings and the original script, where they are at hand."""

import runpy

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from torch.utils.data import DataLoader

from robo_assets import SO100Dataset
from robo_assets.formats.lerobot.keys import ACTION
from robo_assets.labs.so100.index_format import CAMERAS
from robo_assets.samples.scene import read_number
from robo_assets_tests.lab import Lab
from robo_assets_tests.lerobot_datasets import Written, read_index, read_stats


def test_the_original_class_reads_our_index(lab, shared):
    dataset = Written(lab, gop=1, tasks=("Lift.", "Drop."))
    lab.build()
    original = runpy.run_path(str(shared / "baselines/so100_dataset.py"))["SO100Dataset"]
    out = lab.out / "so100_index/all"
    samples = original(lab.raw / "lerobot", out / "index.json", out / "stats.json", chunk_size=4)
    assert (len(samples), samples.meta.total_frames) == (6, 14)
    sample = samples[2]
    picture = (sample["observation.images.image2"] * 255).permute(1, 2, 0).numpy()
    assert (sample["task"], read_number(picture)) == ("Drop.", 6)
    np.testing.assert_array_equal(sample["action"], dataset.sample.action(1)[:4])
    np.testing.assert_allclose(
        samples.meta.stats["action"]["std"], read_stats(lab)["action"]["std"]
    )


@pytest.fixture(scope="module")
def real(tmp_path_factory, shared):
    """A home with the real SO-100 set, and what building it gave."""
    lab = Lab.create(tmp_path_factory.mktemp("real") / "home")
    (lab.raw / "lerobot").symlink_to(shared / "real/raw/lerobot")
    return lab, lab.build()


def test_the_real_so100_set_is_indexed_whole(real, shared):
    lab, built = real
    assert not [found.message for found in built.findings if found.severity != "info"]
    summary = read_index(lab).summary
    assert (summary.episodes, summary.total_frames) == (20, 4984)
    assert summary.joint_units == {"radians": 20}
    files = (shared / "real/raw/lerobot").rglob("episode_*.parquet")
    actions = np.concatenate([pq.read_table(file)["action"].to_pylist() for file in files])
    np.testing.assert_allclose(
        read_stats(lab)["action"]["q99"], np.quantile(actions, 0.99, 0), 1e-6
    )


def test_real_set_is_exact_through_two_workers(real):
    lab, _ = real
    folder = lab.out / "so100_index" / "all"
    dataset = SO100Dataset.open(folder)
    assert (len(dataset), dataset.meta.total_frames) == (4984 - 20 * 50, 4984)
    assert dataset[0][CAMERAS[0]].shape == (3, 480, 640)

    dataset = SO100Dataset.open(folder, size=(240, 320), uint8=True)
    raw = lab.raw / "lerobot/phospho/bounding-box-test1"
    start = int(dataset.meta.episodes["dataset_from_index"][3])
    frames = [90, 3, 4, 57, 1, 0, 88, 31]
    loader = DataLoader(dataset, 4, sampler=[start + frame for frame in frames], num_workers=2)
    batches = list(loader)
    with av.open(raw / "videos/chunk-000/observation.images.main/episode_000003.mp4") as video:
        main = np.stack([frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)])
    pictures = torch.cat([batch[CAMERAS[0]] for batch in batches]).permute(0, 2, 3, 1)
    assert np.array_equal(pictures, main[frames])
    actions = pq.read_table(raw / "data/chunk-000/episode_000003.parquet")[ACTION].to_pylist()
    assert np.array_equal(batches[0][ACTION][0], np.float32(actions[90:140]))


def test_odd_real_datasets_are_read_or_turned_down_with_their_reason(lab, shared):
    (lab.raw / "lerobot").symlink_to(shared / "real/odd/lerobot")
    built = lab.build()
    assert set(built.outcomes.values()) == {"built"}
    assert lab.sql(
        "SELECT dataset, count(*), any_value(codec), any_value(reason LIKE '%does not exist.') "
        "FROM episodes GROUP BY dataset, status ORDER BY 1"
    ) == [
        ("ioai/lerobotv2", 2, "h264", None),
        ("ioai/lerobotv2-image", 2, "png", None),
        ("ioai/lerobotv3", 2, "h264", None),
        ("jackvial/screwdriver_panel", 5, None, True),
        ("lerobot/so101_rook_to_d4", 5, None, True),
        ("nvidia/robot_sim.PickNPlace", 5, "h264", None),
        ("phospho/rewritten_v3", 3, "av1", None),
    ]
    assert len(built.found("timestamps_offset")) == 5
    assert "egoview" in built.found("camera_without_files")[0].cause
    [misnamed] = built.found("folder_misnamed")
    assert "but observation.images.ego_view lies beside it" in misnamed.cause
    assert [(e.first_row, e.footage[1].first, e.num_frames) for e in read_index(lab).episodes] == [
        (0, 0, 113),
        (113, 113, 74),
        (187, 187, 131),
    ]
