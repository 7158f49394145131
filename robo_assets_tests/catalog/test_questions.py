"""A lab lead's questions: which robots, what changed, what is wrong."""

import shutil

import pytest

from robo_assets.episode.robots import robot_name
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests import recordings


@pytest.mark.parametrize(
    ("name", "spellings"),
    [
        ("so100", ["so100", "SO-100", "so100_follower", "so-arm100", " SO_100 "]),
        ("so101", ["so101_follower", "SO-101"]),
        ("bi_so100", ["bi_so100_follower"]),
        ("panda", ["Panda", "Franka Emika Panda"]),
        ("torso1000", ["Torso1000"]),
        (None, [None, "", "unknown"]),
    ],
)
def test_one_robot_has_one_name(name, spellings):
    assert set(map(robot_name, spellings)) == {name}


def test_a_set_can_ask_for_the_robot(lab):
    for seed, robot_type in enumerate(("SO-100", "so100_follower", "koch")):
        dataset = SampleDataset(lengths=(4,), robot_type=robot_type, seed=seed)
        dataset.write(lab.raw / f"lerobot/d{seed}")
    lab.configure("[sets.arm]\nwhere = \"robot = 'so100'\"")
    assert not lab.build().found("set_robots")
    query = "SELECT episode_id FROM set_episodes WHERE set_name = 'arm' AND position IS NOT NULL"
    assert sorted(lab.sql(query)) == [("lerobot/d0#0",), ("lerobot/d1#0",)]


def test_changes_are_dated(folding):
    def news():
        nonlocal since
        query = "SELECT change, episode_id, reason FROM episode_changes WHERE changed_at > $1"
        rows = sorted((change, name[-4:], why) for change, name, why in folding.sql(query, since))
        ((since,),) = folding.sql("SELECT max(changed_at) FROM episode_changes")
        return rows

    since = "2000-01-01"
    assert news() == [("arrived", "ep_1", None), ("arrived", "ep_2", None)]
    folding.record("fold/ep_2", 20)
    folding.record("fold/ep_3", 3)
    folding.build()
    assert news() == [("arrived", "ep_3", None), ("changed", "ep_2", None)]
    folding.do("exclude", "yor/fold/ep_1", "--reason", "dark")
    assert news() == [("excluded", "ep_1", "dark")]
    folding.build()
    folding.do("include", "yor/fold/ep_1")
    shutil.rmtree(folding.raw / "yor/fold/ep_3")
    folding.build()
    assert [row for row in news() if row[0] != "excluded"] == [
        ("included", "ep_1", None),
        ("removed", "ep_3", None),
    ]
    folding.build(force=True)
    assert news() == []


def test_a_deletion_that_renumbers_names_the_deleted_episode(folding):
    task = folding.raw / "yor/fold"
    shutil.rmtree(task / "ep_1")
    (task / "ep_2").rename(task / "ep_1")
    folding.build()
    query = "SELECT change, episode_id, reason FROM episode_changes WHERE change <> 'arrived'"
    assert sorted(folding.sql(query)) == [
        ("removed", "yor/fold/ep_1", None),
        ("renumbered", "yor/fold/ep_1", "It was yor/fold/ep_2."),
    ]


def test_a_variants_own_recordings_arrive_too(folding):
    shutil.copytree(folding.raw / "yor/fold/ep_1", folding.root / "june/wipe/ep_1")
    variants = "[yor.variants.june]\nraw = 'june'\n[yor.variants.dense]\nstride = 1"
    folding.configure(f"[yor]\nimg_size = 48\n{variants}")
    folding.build()
    assert folding.sql("SELECT change, episode_id FROM episode_changes ORDER BY ALL") == [
        ("arrived", name) for name in ("june:yor/wipe/ep_1", "yor/fold/ep_1", "yor/fold/ep_2")
    ]


def test_findings_of_one_dataset_or_episode(lab):
    lab.configure(recordings.SMALL)
    for name, seed in (("fold/ep_1", 1), ("fold/ep_2", 2), ("wipe/ep_1", 3), ("wipe/ep_2", 4)):
        recordings.yor(lab, name, seed, broken=name.endswith("2"))
    lab.build()

    def at_fault(*words):
        rows = lab.rows("findings", *words)
        return [row["episode_id"] for row in rows if row["severity"] == "error"]

    assert at_fault() == at_fault("--rule", "frames_mismatch") == ["yor/fold/ep_2", "yor/wipe/ep_2"]
    for name in ("wipe", "yor/wipe/ep_2", "raw/yor/wipe", lab.raw / "yor/wipe/ep_2/odin.mp4"):
        assert at_fault(name) == ["yor/wipe/ep_2"]
    assert at_fault("yor/wipe/ep_1") == []
    assert "odin.mp4" in lab.do("findings", "fold").stdout
    assert "Did you mean 'yor/wipe/ep_1'" in lab.refusal("findings", "yor/wipe/ep1")
    assert "Did you mean 'frames_mismatch'" in lab.refusal("findings", "--rule", "frame_mismatch")


def test_status_fits_a_screen_however_many_datasets(lab):
    first = recordings.dataset(lab, "d0", 1)
    for number in range(1, 60):
        shutil.copytree(first, first.with_name(f"d{number}"))
    lines = lab.do("status").stdout.splitlines()
    assert len(lines) < 24 and "and 51 more that are not fresh; --all lists them" in lines
    assert "d59" in lab.do("status", "--all").stdout
