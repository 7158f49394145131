"""A v3.0 list of episodes that does not say which file holds each."""

import pyarrow.parquet as pq
import pytest

from robo_assets.samples.scene import draw
from robo_assets_tests.lerobot_datasets import EPISODE_LIST, Written, numbers_shown, read_index


def drop_file_numbers(dataset, prefix=""):
    path = dataset.folder / EPISODE_LIST
    table = pq.read_table(path)
    numbers = [name for name in table.column_names if name.endswith(("chunk_index", "file_index"))]
    pq.write_table(table.drop_columns([name for name in numbers if name.startswith(prefix)]), path)


@pytest.mark.parametrize(("prefix", "episodes_per_file"), [("", 2), ("data", 1)])
def test_files_that_leave_no_doubt_are_read(lab, prefix, episodes_per_file):
    dataset = Written(lab, version="v3.0", lengths=(3, 4), episodes_per_file=episodes_per_file)
    drop_file_numbers(dataset, prefix)
    assert [found.rule for found in lab.build().findings] == ["file_numbers_absent"]
    index = read_index(lab)
    shown = [numbers_shown(lab, index, episode) for episode in index.episodes]
    assert shown == [[0, 1, 2], [3, 4, 5, 6]]
    dataset.data(1).unlink()
    assert lab.build("lerobot_episodes").found("input_unreachable")


@pytest.mark.parametrize(("lost", "doubt"), [(None, "2 videos"), (0, "times start again")])
def test_no_video_is_chosen_where_there_is_or_was_another(lab, lost, doubt):
    dataset = Written(lab, version="v3.0", lengths=(3, 3), episodes_per_file=1, cameras=("image",))
    drop_file_numbers(dataset)
    if lost is not None:
        dataset.video(lost).unlink()
    assert {row["status"] for row in dataset.check()} == {"quarantined"}
    [refusal] = [one for one in dataset.built.found("lerobot_metadata") if not one.episode_id]
    assert doubt in refusal.cause and "images.image/file_index`" in refusal.remedy


def test_a_video_that_is_too_short_for_the_list_is_not_taken_for_its_only_one(lab):
    dataset = Written(lab, version="v3.0", lengths=(4, 4), cameras=("image",))
    drop_file_numbers(dataset)
    dataset.film(0, (draw(number, 48, 64) for number in range(4, 8)))
    assert [row["status"] for row in dataset.check()] == ["quarantined"] * 2
