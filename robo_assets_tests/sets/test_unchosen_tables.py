"""A set only counts the episodes of a table from which its `where` chooses nothing."""

import shutil

import pytest

from robo_assets.core.manifest import Manifest
from robo_assets_tests.lerobot_datasets import Written

SET = """[sets.s]\nexport = ["lerobot_v3"]\nwhere = "dataset = '{}' AND episode_index = 0" """
REASONS = "SELECT episode_id, reason FROM set_episodes WHERE set_name = 's' ORDER BY 1"
NOT_CHOSEN = "not chosen by `where`"


@pytest.fixture
def two(lab):
    Written(lab, "a", robot_type="koch")
    Written(lab, "b", robot_type="koch", seed=5)
    lab.build()
    return lab


def test_their_rows_are_not_read_and_the_catalog_still_says_why(two, monkeypatch):
    opened, rows = set(), Manifest.episodes.func
    spy = property(lambda table: opened.add(table.partition_key) or rows(table))
    monkeypatch.setattr(Manifest, "episodes", spy)
    two.configure(SET.format("a"))
    two.build()
    assert "a" in opened and "b" not in opened
    assert two.manifest("training_set", "s").summary["left_out"] == {NOT_CHOSEN: 3}
    assert two.sql(REASONS) == [
        ("lerobot/a#0", None),
        *((f"lerobot/{name}", NOT_CHOSEN) for name in ("a#1", "b#0", "b#1")),
    ]


def test_an_episode_that_moves_into_one_is_not_taken_for_lost(two):
    two.configure(SET.format("a"))
    two.build()
    shutil.copytree(two.raw / "lerobot/a", two.raw / "lerobot/kept")
    shutil.rmtree(two.raw / "lerobot/a")
    Written(two, "a", robot_type="koch", seed=9)
    assert two.build().outcomes["lerobot_v3/s"] == "built"

    Written(two, "a", robot_type="koch", seed=11)
    assert two.build().found("export_only_copy")


def test_excluding_a_new_recording_there_does_not_give_up_the_one_that_had_its_id(two):
    Written(two, "a", robot_type="koch", lengths=(9, 8))
    two.configure("""[sets.s]\nexport = ["lerobot_v3"]\nwhere = "num_frames IN (6, 9)" """)
    assert two.build().outcomes["lerobot_v3/s"] == "built"
    Written(two, "a", robot_type="koch", lengths=(7, 8), seed=9)
    two.build("lerobot_episodes")
    assert two.cli("exclude", "lerobot/a#0", "--reason", "blurred").exit_code == 0
    assert "lerobot/a#0" in two.build().found("export_only_copy")[0].cause


def test_a_copy_of_an_episode_that_is_excluded_there_is_noted(two):
    shutil.copytree(two.raw / "lerobot/a", two.raw / "lerobot/copy")
    two.build()
    assert two.cli("exclude", "lerobot/copy#0", "--reason", "blurred").exit_code == 0
    two.configure(SET.format("a"))
    assert "lerobot/copy#0" in two.build().found("copy_of_excluded")[0].cause
