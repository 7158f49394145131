"""The ids in a set's conditions follow their episodes. An episode's length tells which it is."""

import re
import shutil

import pytest

from robo_assets.review import browsing, saving_sets, set_choice
from robo_assets.review.live_catalog import LiveCatalog
from robo_assets.review.set_drafts import Draft
from robo_assets_tests import recordings
from robo_assets_tests.lerobot_datasets import lengths_served, write_episodes


def ids(*numbers):
    return "episode_id IN (" + ", ".join(f"'lerobot/pick#{number}'" for number in numbers) + ")"


def choose(lab, where, rules=""):
    lab.configure(f'[sets.mine]\nwhere = "{where}"\n{rules}')


def record(lab, *lengths):
    write_episodes(lab.raw / "lerobot/pick", lengths)


def build(lab, **policy):
    """The lengths of the set's episodes, and what is said of its ids."""
    found = lab.build("training_set", **policy).findings
    entries = lab.manifest("training_set", "mine").set_entries
    rules = sorted({finding.rule for finding in found if finding.rule.startswith("set_id")})
    return [entry.num_steps for entry in entries if not entry.reason], rules


@pytest.fixture
def lab(lab):
    record(lab, 3, 4, 5, 6)
    lab.build("lerobot_episodes")
    return lab


def test_it_follows_a_renumbering_and_a_rename_and_takes_no_other_recording(lab):
    choose(lab, ids(1, 2))
    assert build(lab) == ([4, 5], [])
    record(lab, 4, 5, 6)
    assert build(lab) == ([4, 5], ["set_id_followed"])
    (lab.raw / "lerobot/pick").rename(lab.raw / "lerobot/lift")
    assert build(lab, prune=True) == ([4, 5], ["set_id_followed"])
    shutil.rmtree(lab.raw / "lerobot/lift")
    record(lab, 4, 7, 6)
    assert build(lab, prune=True) == ([4], ["set_id_followed", "set_id_missing"])


def test_it_follows_a_renumbering_before_its_first_build(lab):
    choose(lab, ids(1, 3))
    record(lab, 4, 5, 6)
    assert build(lab) == ([4, 6], ["set_id_followed"])
    choose(lab, ids(1, 3), "trim_idle = false\nvalidation_share = 0.0001")
    assert build(lab) == ([4, 6], ["set_id_followed"])


def test_ids_written_after_a_renumbering_mean_what_is_there_and_that_is_said_once(lab):
    record(lab, 4, 5, 6)
    choose(lab, ids(1))
    assert build(lab) == ([5], ["set_id_guessed"])
    record(lab, 4, 5, 6, 7)
    assert build(lab) == ([5], [])


def test_a_set_of_release_1_1_0_goes_back_to_the_episodes_of_its_first_build(lab, monkeypatch):
    choose(lab, ids(1, 2))
    with monkeypatch.context() as patch:  # as that release read it
        patch.setattr("robo_assets.sets.named_episodes.id_literals", lambda condition: [])
        patch.setattr("robo_assets.sets.recipe.id_context", lambda settings: {})
        build(lab)
        record(lab, 4, 5, 6)
        assert build(lab) == ([5, 6], [])
    lab.home.config_file.touch()
    assert build(lab) == ([4, 5], ["set_id_followed"])


def test_a_set_from_the_page_carries_its_hashes_to_a_home_without_records(lab):
    lab.cli("edit", "lerobot/pick#2", "--label", "good=yes")
    wanted = browsing.Filter({"finding": ["episode_edited"]}, "", "worst")
    with LiveCatalog(lab.home).summarised(
        browsing.summarise, browsing.Marks({}, {}, {})
    ) as catalog:
        where = set_choice.where_of_filter(catalog, lab.home, wanted)["where"]
        saving_sets.save_set(catalog, lab.home, Draft("mine", {"where": where}))
    assert lab.sql(f"SELECT num_frames FROM episodes WHERE {where}") == [(5,)]
    shutil.rmtree(lab.home.records), shutil.rmtree(lab.out)
    record(lab, 4, 5, 6)
    assert build(lab) == ([5], ["set_id_followed"])


def test_what_is_left_out_weighted_or_converted_by_id_stays_so(lab):
    choose(
        lab,
        f"NOT {ids(1)}",
        f'weights = [{{ where = "{ids(2)}", weight = 3 }}]\n'
        f'convert = [{{ where = "{ids(3)}", scale = 2 }}]\n',
    )
    build(lab)
    before = (lab.out / "sets/mine/stats.json").read_text()
    record(lab, 4, 5, 6, 3)
    build(lab)
    query = "SELECT num_steps, weight FROM set_episodes WHERE reason IS NULL ORDER BY 1"
    assert lab.sql(query) == [(3, 1), (5, 3), (6, 1)]
    maxima = re.compile(r'"max": \[[^]]*]')
    assert maxima.findall((lab.out / "sets/mine/stats.json").read_text()) == maxima.findall(before)
    assert maxima.findall(before)


def test_an_episode_that_is_recorded_again_stays_out_until_the_advice_is_taken(lab):
    choose(lab, ids(0, 1))
    build(lab)
    record(lab, 3, 9, 5, 6)
    assert build(lab) == ([3], ["set_id_missing"])
    [finding] = [f for f in lab.manifest("training_set", "mine").findings if "write" in f.remedy]
    advised = re.search(r"write (.*)\.", finding.remedy)[1]
    choose(lab, ids(0, 1).replace("'lerobot/pick#1'", advised))
    assert build(lab) == ([3, 9], [])


def test_the_neighbour_of_a_named_episode_that_could_not_be_read_is_not_taken_for_it(lab):
    (lab.raw / "lerobot/pick/data/chunk-000/episode_000001.parquet").write_bytes(b"cut")
    lab.build("lerobot_episodes")
    choose(lab, ids(0, 1))
    assert build(lab) == ([3], [])
    record(lab, 3, 5, 6)
    assert build(lab) == ([3], ["set_id_missing"])


def test_ids_that_are_edited_after_a_renumbering_are_refused_only_where_unclear(lab):
    choose(lab, ids(1, 2))
    build(lab)
    record(lab, 4, 5, 6, 7)
    build(lab)
    choose(lab, ids(1, 2, 3))
    assert build(lab) == ([4, 5, 7], ["set_id_followed"])
    choose(lab, ids(0, 1))
    [refusal] = lab.build("training_set").found("set_ids_unclear")
    former, latter = re.findall(r"write (.*? \*/)\.", refusal.remedy)
    choose(lab, ids(0, 1, 3))  # the present ids of the same three
    assert build(lab) == ([4, 5, 7], [])
    for advised, length in ((former, 4), (latter, 5)):
        choose(lab, f"episode_id = {advised}")
        assert build(lab)[0] == [length]


def test_an_so100_set_follows_too(lab):
    lab.configure(f'[so100.sets.mine]\nwhere = "{ids(1)}"\n')
    lab.build()
    record(lab, 4, 5, 6)
    lab.build()
    assert lengths_served(lab, "mine") == [4]


def test_it_follows_yor_episodes_that_swap_their_names(lab):
    recordings.yor(lab, "fold/ep_1", 1), recordings.yor(lab, "fold/ep_2", 2)
    choose(lab, "episode_id = 'yor/fold/ep_1'")
    build(lab)
    folder = lab.raw / "yor/fold"
    (folder / "ep_1").rename(folder / "ep_3"), (folder / "ep_2").rename(folder / "ep_1")
    build(lab)
    assert lab.sql("SELECT episode_id FROM set_episodes WHERE reason IS NULL") == [
        ("yor/fold/ep_3",)
    ]
