"""One run tells of all of a dataset's defects, and of the folders that may be meant."""

import numpy as np
import pytest

from robo_assets_tests.lerobot_datasets import Written, set_column


def test_one_error_lists_all_that_is_wrong_in_the_metadata(lab):
    dataset = Written(lab, version="v3.0", lengths=(2,), cameras=("top",))
    dataset.edit_info(fps=0, robot_type=7, video_path=None)
    (dataset.folder / "meta/episodes").rename(dataset.folder / "meta/episode")
    (dataset.folder / "meta/tasks.parquet").write_text("<html>")
    [failure] = lab.build("lerobot_episodes").found("lerobot_metadata")
    for part in ("`fps`", "`robot_type`", "`video_path`", "no list of episodes", "tasks.parquet"):
        assert part in failure.cause
    assert "If episode is meant, rename it to episodes." in failure.remedy


def test_an_episodes_first_defect_hides_no_other(lab):
    dataset = Written(lab, lengths=(2, 2, 2), cameras=("image",))
    dataset.data(0).unlink()
    dataset.video(0).unlink()
    for column in ("observation.state", "action"):
        set_column(dataset.data(1), column, np.full((2, 6), np.nan).tolist())
    set_column(dataset.data(2), "timestamp", [1.0, 0.0])
    for episode in (1, 2):
        dataset.video(episode).write_bytes(b"")
    dataset.check()
    errors = [one for one in dataset.built.findings if one.severity == "error" and one.episode_id]
    assert sorted((one.episode_id[-1], one.rule) for one in errors) == [
        *[("0", "file_missing")] * 2,
        ("1", "file_empty"),
        *[("1", "not_finite")] * 2,
        ("2", "file_empty"),
        ("2", "timestamps_reset"),
    ]


@pytest.mark.parametrize(
    ("folder", "name", "is_near"),
    [
        ("videos", "Video", True),
        ("data/chunk-000", "chunk-0", True),
        ("videos/chunk-000/observation.images.wrist_1", "wrist1", True),
        ("videos/chunk-000/observation.images.wrist_1", "observation.images.top", False),
    ],
)
def test_a_missing_folders_namesake_is_pointed_out_and_not_read(lab, folder, name, is_near):
    dataset = Written(lab, lengths=(2, 2), cameras=("wrist_1", "wrist_2"))
    missing = dataset.folder / folder
    missing.rename(missing.with_name(name))
    rows = dataset.check()
    assert not any(row["status"] == "ok" and "wrist_1" in row["cameras"] for row in rows)
    remedies = [one.remedy for one in dataset.built.findings if one.rule == "folder_misnamed"]
    assert remedies == ([f"If {name} is meant, rename it to {missing.name}."] if is_near else [])
