import h5py
import numpy as np
import pyarrow.parquet as pq

from robo_assets import open_catalog
from robo_assets.review.seen import as_now
from robo_assets.samples import hdf5 as samples
from robo_assets_tests.lerobot_datasets import EPISODE_LIST, Written

FAILED = "marked as failed by its recording"


def taken(lab, name):
    query = "SELECT episode_id FROM set_episodes WHERE set_name = ? AND reason IS NULL ORDER BY 1"
    return [int(episode_id[-1]) for (episode_id,) in lab.sql(query, name)]


def test_a_demo_that_is_marked_as_failed_stays_out_unless_a_label_or_the_set_says_otherwise(lab):
    path = lab.raw / "hdf5/failed.hdf5"
    samples.write_robomimic(path, demos=range(6), cameras=["top"], size=(48, 48))
    with h5py.File(path, "a") as file:
        for number, mark in enumerate([np.True_, np.False_, [0.0], "False", [False] * 12]):
            file[f"data/demo_{number}"].attrs["success"] = mark
        file["data/demo_5/success"] = np.zeros(12, bool)
    lab.configure("""
        [sets.usual]
        [sets.all]
        failures = true
        [sets.bad]
        failures = true
        where = "labels['success'] = 'false'"
    """)
    [note] = [one for one in lab.build().findings if FAILED in one.cause]
    assert "3 episodes" in note.cause and "failures = true" in note.remedy
    assert [taken(lab, name) for name in ("usual", "bad")] == [[0, 4, 5], [1, 2, 3]]
    assert len(taken(lab, "all")) == 6

    for number, label in {1: "success=true", 2: "by=ada", 5: "success=false"}.items():
        assert lab.cli("edit", f"hdf5/failed.hdf5#demo_{number}", "--label", label).exit_code == 0
    lab.build()
    assert [taken(lab, name) for name in ("usual", "bad")] == [[0, 1, 4, 5], [2, 3, 5]]
    yes, no = {"success": "true"}, {"success": "false"}
    labels = [one for (one,) in lab.sql("SELECT labels FROM episodes ORDER BY episode_id")]
    assert labels == [yes, yes, no | {"by": "ada"}, no, {}, no]
    # The page would take a recording's own mark for a decision that was made elsewhere.
    with open_catalog(lab.root) as catalog:
        [seen] = as_now(catalog, ["hdf5/failed.hdf5#demo_3"]).values()
    assert not seen.labels


def test_an_entry_in_lerobots_list_of_episodes_marks_a_failure_too(lab):
    listed = Written(lab, version="v3.0").folder / EPISODE_LIST
    pq.write_table(pq.read_table(listed).append_column("success", [[False, True]]), listed)
    lab.configure("[sets.usual]")
    lab.build("training_set")
    query = "SELECT reason FROM set_episodes WHERE set_name = 'usual' ORDER BY episode_id"
    assert lab.sql(query) == [(FAILED,), (None,)]
