"""Against public recordings and the original script, where they are at hand."""

import runpy

import numpy as np
import pyarrow.parquet as pq

from robo_assets.samples.scene import read_number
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


def test_the_real_so100_set_is_indexed_whole(lab, shared):
    (lab.raw / "lerobot").symlink_to(shared / "real/raw/lerobot")
    built = lab.build()
    assert not [found.message for found in built.findings if found.severity != "info"]
    summary = read_index(lab).summary
    assert (summary.episodes, summary.total_frames) == (20, 4984)
    assert summary.joint_units == {"radians": 20}
    files = (shared / "real/raw/lerobot").rglob("episode_*.parquet")
    actions = np.concatenate([pq.read_table(file)["action"].to_pylist() for file in files])
    np.testing.assert_allclose(
        read_stats(lab)["action"]["q99"], np.quantile(actions, 0.99, 0), 1e-6
    )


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
    assert [(e.first_row, e.footage[1].first, e.num_frames) for e in read_index(lab).episodes] == [
        (0, 0, 113),
        (113, 113, 74),
        (187, 187, 131),
    ]
