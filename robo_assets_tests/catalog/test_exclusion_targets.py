"""An exclusion follows its episode, and never lands on another in silence."""

import shutil

import pytest

from robo_assets.catalog.refresh import refresh
from robo_assets_tests import recordings
from robo_assets_tests.catalog.conftest import Asking
from robo_assets_tests.lerobot_datasets import lengths_served, write_episodes

EXCLUDED = "SELECT num_frames FROM episodes WHERE status = 'excluded' ORDER BY 1"
RULES = "SELECT rule FROM findings WHERE rule LIKE 'exclusion%' ORDER BY 1"


@pytest.fixture(scope="module")
def _two_excluded(tmp_path_factory):
    lab = Asking.create(tmp_path_factory.mktemp("excluded") / "home")
    write_episodes(lab.raw / "lerobot/pick", (3, 4, 5, 6))
    lab.build()
    lab.do("exclude", "lerobot/pick#1", "lerobot/pick#2", "--reason", "dropped")
    return lab


@pytest.fixture
def rewrite(_two_excluded, lab):
    """Of a dataset whose episodes 1 and 2, of 4 and 5 frames, are excluded."""

    def rewrite(*seeds):
        write_episodes(lab.raw / "lerobot/pick", seeds)
        lab.build()

    _two_excluded.copy_to(lab)
    return rewrite


def test_it_follows_a_renumbering_and_the_next_command_updates_the_lines(lab, rewrite):
    rewrite(4, 5, 6, 7)
    assert (lengths_served(lab), lab.sql(EXCLUDED)) == ([6, 7], [(4,), (5,)])
    assert lab.sql(RULES) == [("exclusion_followed",)] * 2
    lab.do("exclude", "lerobot/pick#2", "--reason", "that too")
    lab.do("include", "lerobot/pick#0")
    lab.build()
    assert (lengths_served(lab), lab.sql(RULES)) == ([4, 7], [])


def test_it_lapses_with_a_warning_when_its_episode_is_deleted(lab, rewrite):
    rewrite(3, 5, 6)
    assert (lengths_served(lab), lab.sql(EXCLUDED)) == ([3, 6], [(5,)])
    rewrite(3, 6)
    assert (lengths_served(lab), lab.sql(EXCLUDED)) == ([3, 6], [])
    assert lab.sql(RULES) == [("exclusion_outdated",), ("exclusion_unmatched",)]


def test_an_episode_that_is_recorded_again_stays_out_with_a_warning(lab, rewrite):
    rewrite(3, 9, 5, 6)
    assert (lengths_served(lab), lab.sql(RULES)) == ([3, 6], [("exclusion_outdated",)])


def test_it_does_not_choose_between_two_copies(lab, rewrite):
    rewrite(4, 3, 5, 4)
    assert lengths_served(lab) == [4, 3, 4]
    ((message,),) = lab.sql("SELECT message FROM findings WHERE rule = 'exclusion_outdated'")
    assert "are those of lerobot/pick#0, lerobot/pick#3" in message


def test_a_typed_line_follows_what_had_its_id_and_the_next_command_adds_the_hash(lab, rewrite):
    lab.home.exclusions_file.write_text("episode_id,reason\nlerobot/pick#1,typed\n")
    rewrite(4, 5, 6)
    assert (lengths_served(lab), lab.sql(RULES)) == ([5, 6], [("exclusion_followed",)])
    lab.do("exclude", "lerobot/pick#2", "--reason", "dropped")
    lab.build()
    assert lab.sql("SELECT count(trajectory_hash) FROM exclusions") == [(2,)]
    assert (lab.sql(EXCLUDED), lab.sql(RULES)) == ([(4,), (6,)], [])


def test_a_line_that_is_typed_after_a_renumbering_goes_by_its_id_and_that_is_told(lab, rewrite):
    write_episodes(lab.raw / "lerobot/pick", (4, 5, 6))
    lab.home.exclusions_file.write_text("episode_id,reason\nlerobot/pick#1,typed\n")
    lab.build()
    assert (lengths_served(lab), lab.sql(RULES)) == ([4, 6], [("exclusion_outdated",)])


def test_a_renamed_task_escapes_no_exclusion_made_before_its_build_or_on_a_copy(lab):
    lab.configure(recordings.SMALL)
    recordings.yor(lab, "fold/ep_1", 1), recordings.yor(lab, "fold/ep_2", 2)
    shutil.copytree(lab.raw / "yor/fold/ep_2", lab.raw / "yor/fold/ep_3")
    lab.do("exclude", "raw/yor/fold/ep_1", "raw/yor/fold/ep_3", "--reason", "dropped")
    lab.build()
    (lab.raw / "yor/fold").rename(lab.raw / "yor/towel")
    lab.build(prune=True)
    assert lab.sql("SELECT DISTINCT episode_id FROM lineage") == [("yor/towel/ep_2",)]


def test_a_snapshot_is_affected_by_an_episode_that_it_holds_under_another_id(lab, rewrite):
    lab.build()
    lab.do("snapshot", "create", "paper")
    rewrite(4, 6)
    assert "affected: paper" in lab.do("exclude", "lerobot/pick#1", "--reason", "dark").stderr


@pytest.fixture(scope="module")
def every_source(tmp_path_factory):
    lab = Asking.create(tmp_path_factory.mktemp("sources") / "home")
    lab.configure(recordings.SMALL)
    recordings.yor(lab, "fold/ep_1", 1), recordings.yor(lab, "fold/ep_3", 3)
    recordings.png_episode(lab, "grip/a", 1), recordings.png_episode(lab, "grip/b", 2)
    recordings.dataset(lab, "ada/blocks", 1)
    lab.build()
    refresh(lab.home)
    return lab


@pytest.mark.parametrize(
    ("episode_id", "old", "new"),
    [
        ("yor/fold/ep_1", "yor/fold", "yor/towel"),
        ("yor/fold/ep_1", "yor/fold/ep_1", "yor/fold/ep_2"),
        ("keygrip/grip/a", "keygrip/grip", "keygrip/hold"),
        ("lerobot/ada/blocks#1", "lerobot/ada", "lerobot/grace"),
    ],
)
def test_it_is_carried_across_a_rename_in_every_source(every_source, lab, episode_id, old, new):
    every_source.copy_to(lab)
    lab.do("exclude", episode_id, "--reason", "dropped")
    lab.build()
    shutil.move(lab.raw / old, lab.raw / new)
    lab.build()
    renamed = episode_id.replace(old, new)
    query = "SELECT asset FROM lineage WHERE episode_id = ? AND asset <> 'lerobot_episodes'"
    assert lab.sql(query, renamed) == []
    assert lab.sql("SELECT status FROM episodes WHERE episode_id = ?", renamed) == [("excluded",)]
    assert "exclusion_bypassed" not in lab.do("status").stderr


@pytest.mark.parametrize("name", ["pick", "pick_train"])
def test_it_keeps_to_the_episode_that_it_followed_when_a_copy_arrives(lab, rewrite, name):
    shutil.rmtree(lab.raw / "lerobot/pick")
    write_episodes(lab.raw / "lerobot" / name, (4, 5, 6))
    lab.build(prune=True)
    write_episodes(lab.raw / "lerobot/merged", (7, 4))
    (note,) = lab.build().found("copy_of_excluded")
    assert f"lerobot/merged#1 (as lerobot/{name}#0)" in note.cause
    assert lengths_served(lab) == [7, 4, 6]


def test_it_follows_a_dataset_whose_name_a_new_one_takes(lab, rewrite):
    (lab.raw / "lerobot/pick").rename(lab.raw / "lerobot/pick_june")
    rewrite(7, 8, 9)
    assert lengths_served(lab) == [7, 8, 9, 3, 6]


def test_it_stays_on_a_new_recording_and_says_that_a_copy_of_the_old_is_served(lab, rewrite):
    write_episodes(lab.raw / "lerobot/merged", (4,))
    rewrite(3, 9, 5, 6)
    assert lengths_served(lab) == [4, 3, 6]
    ((message,),) = lab.sql("SELECT message FROM findings WHERE rule = 'exclusion_outdated'")
    assert "does not keep lerobot/merged#0 out" in message


def test_a_line_that_loses_the_episode_that_it_followed_is_told(lab, rewrite):
    renamed = (lab.raw / "lerobot/pick").rename(lab.raw / "lerobot/lift")
    lab.build()
    write_episodes(renamed, (3, 9, 5, 6))
    lab.build()
    assert lab.sql(RULES) == [("exclusion_followed",), ("exclusion_unmatched",)]


@pytest.mark.parametrize("words", [("exclude", "--reason", "x"), ("edit", "--keep", "1:")])
def test_a_decision_on_files_that_changed_since_the_build_is_warned_of(lab, rewrite, words):
    assert "have changed" not in lab.do(*words, "lerobot/pick#0").stderr
    write_episodes(lab.raw / "lerobot/pick", (4, 5, 6, 7))
    assert "lerobot/pick#3 have changed since" in lab.do(*words, "lerobot/pick#3").stderr
    lab.build()
    data = lab.raw / "lerobot/pick/data/chunk-000/episode_000003.parquet"
    data.write_bytes(data.read_bytes()[::-1])
    assert "lerobot/pick#3 have changed since" in lab.do(*words, "lerobot/pick#3").stderr


def test_a_guessed_encoding_is_told_and_a_quoted_comment_is_kept(lab, rewrite):
    text = '"# checked, by Ada",\nepisode_id,reason\nlerobot/pick#1,cassé\n'
    lab.home.exclusions_file.write_text(text, "cp1252")
    assert "exclusions.csv: Line 3 is not valid UTF-8" in lab.do("status").stderr
    lab.home.exclusions_file.write_text(text, "utf-8")
    lab.do("exclude", "lerobot/pick#0", "--reason", "dropped")
    assert lab.home.exclusions_file.read_text().startswith('"# checked, by Ada",\n')
