"""A set is stale only through decisions on its own episodes."""

import pytest

from robo_assets.samples.lerobot import SampleDataset
from robo_assets.sets import own_episodes
from robo_assets.sets.recipe import TrainingSet
from robo_assets_tests.lab import Lab

A0, A1, B0 = "lerobot/a#0", "lerobot/a#1", "lerobot/b#0"
CONFIG = """
[sets.a]
where = "dataset = 'a'"
export = ["zarr"]
[sets.b]
where = "episode_id = 'lerobot/b#0'"
export = ["zarr"]
[sets.mugs]
where = "task = 'Take it from the mug' OR labels['mug'] = 'yes'"
"""


@pytest.fixture(scope="module")
def _built(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("own") / "home")
    small = {"lengths": (4, 5), "cameras": ("top",), "robot_type": "koch"}
    SampleDataset(**small).write(lab.raw / "lerobot/a")
    SampleDataset(**small, seed=5, tasks=("Take it from the mug",)).write(lab.raw / "lerobot/b")
    lab.configure(CONFIG)
    lab.build()
    return lab


@pytest.fixture
def built(_built, lab):
    return _built.copy_to(lab)


def stale(lab):
    states = lab.status().items()
    return {name for name, state in states if state != "fresh" and "so100" not in name}


def test_an_exclusion_leaves_other_sets_and_their_exports_fresh(built):
    built.cli("exclude", A0, "--reason", "blurred")
    assert stale(built) == {"training_set/a", "zarr/a"}
    built.build()
    built.cli("edit", "lerobot/b#1", "--keep", "1:")
    assert stale(built) == {"training_set/mugs"}
    built.cli("include", A0)
    assert stale(built) == {"training_set/mugs", "training_set/a", "zarr/a"}


def test_an_edit_that_changes_what_where_chooses_makes_the_set_stale(built):
    for edit in ((A1, "--label", "mug=yes"), (B0, "--task", "Wave"), (A1, "--undo")):
        assert built.cli("edit", *edit).exit_code == 0
        assert "training_set/mugs" in stale(built), edit
        built.build("training_set")
    query = "SELECT episode_id FROM set_episodes WHERE set_name = 'mugs' AND reason IS NULL"
    assert built.sql(query) == [("lerobot/b#1",)]


def test_a_condition_that_compares_episodes_is_stale_through_any(built):
    where = "dataset = 'b' AND (SELECT count(*) FROM episodes WHERE task = 'Wave') = 0"
    built.configure(f'[sets.b]\nwhere = "{where}"')
    built.build("training_set")
    built.cli("edit", A0, "--task", "Wave")
    assert built.status()["training_set/b"] == "stale"


def test_a_record_with_all_decisions_stays_fresh_and_no_decision_costs_no_query(built, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(TrainingSet, "own_episodes", lambda *_: None)
        built.cli("exclude", A0, "--reason", "blurred")
        built.build()
    monkeypatch.delattr(own_episodes, "own_episodes")
    assert not stale(built)
    built.cli("include", A0)
    assert "training_set/a" in stale(built)


def test_a_quarantined_episode_counts_only_for_the_sets_that_once_took_it(built):
    built.configure(CONFIG + "[sets.short]\nwhere = \"state_dim = 6 AND dataset = 'a'\"")
    built.build("training_set")
    next(built.raw.glob("lerobot/a/data/*/episode_000000.parquet")).write_bytes(b"broken")
    built.build("training_set")
    built.cli("exclude", A0, "--reason", "broken")
    sets = {name for name in stale(built) if name.startswith("training_set")}
    assert sets == {"training_set/a", "training_set/short"}


def test_an_exclusion_that_no_set_chooses_any_more_is_not_told_as_lifted(built):
    built.cli("exclude", A0, "--reason", "blurred")
    built.build()
    built.configure(CONFIG.replace("dataset = 'a'", f"episode_id = '{A1}'"))
    built.build()
    query = f"SELECT change FROM episode_changes WHERE episode_id = '{A0}' ORDER BY changed_at"
    assert built.sql(query) == [("arrived",), ("excluded",)]
