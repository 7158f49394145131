"""What a trainer computes from an export, and keeps in it."""

import pytest
import zarr

from robo_assets_tests.lerobot_datasets import write_episodes

SET = '[sets.s]\nexport = ["lerobot_v21"]\nvalidation_share = 0.5\n'


@pytest.fixture
def computed(lab):
    """GR00T's statistics, in the dataset and in its held-out share."""
    write_episodes(lab.raw / "lerobot/pick", range(3, 9))
    lab.configure(SET)
    lab.build("lerobot_v21")
    roots = sorted((lab.out / "lerobot_v21").iterdir())
    assert [root.name for root in roots] == ["s", "s_validation"]
    for root in roots:
        (root / "meta/relative_stats.json").write_text(root.name)
    return [root / "meta/relative_stats.json" for root in roots]


@pytest.mark.parametrize("change", ["other values", "pruned"])
def test_relative_stats_are_set_aside_when_the_rows_change(lab, computed, change):
    if change == "pruned":
        lab.configure("[sets.s]")
    else:
        lab.configure(SET + "convert = [{ scale = 2 }]")
    notes = lab.build("lerobot_v21", prune=True).found("output_changed")
    assert [lab.root / note.path for note in notes] == computed
    assert not any(path.exists() for path in computed)
    kept = lab.home.records.glob("set-aside/*/relative_stats.json")
    assert {path.read_text() for path in kept} == {"s", "s_validation"}


def test_relative_stats_stay_while_the_rows_do(lab, computed):
    assert lab.build("lerobot_v21", force=True).outcomes["lerobot_v21/s"] == "built"
    assert all(path.exists() for path in computed)


def test_zarrs_copy_of_the_shapes_is_set_aside_when_the_rows_change(lab):
    write_episodes(lab.raw / "lerobot/pick", range(3, 6))
    lab.configure('[sets.s]\nexport = ["zarr"]')
    lab.build("zarr")
    zarr.consolidate_metadata(lab.out / "zarr/s")
    lab.configure('[sets.s]\nexport = ["zarr"]\nwhere = "num_frames > 3"')
    lab.build("zarr")
    assert zarr.open_group(lab.out / "zarr/s", mode="r")["data/action"].shape[0] == 4 + 5
