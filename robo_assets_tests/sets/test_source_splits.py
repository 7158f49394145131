"""What a dataset holds out of training stays out of a set, unless the set asks for it."""

import shutil

from robo_assets.episode import left_out
from robo_assets_tests.accounted import printed
from robo_assets_tests.exported import Exported, export
from robo_assets_tests.lab import Lab
from robo_assets_tests.lerobot_datasets import Written

V21 = ["lerobot_v21"]


def test_a_set_takes_only_the_splits_that_it_names(lab):
    Written(lab, "a", lengths=(3, 4, 5)).edit_info(splits={"train": "0:2", "test": "1:2"})
    Written(lab, "stale", lengths=(6, 7), seed=1).edit_info(splits={"train": "0:1"})
    Written(lab, "vague", lengths=(8,), seed=2).edit_info(splits={"test": "10%"})
    [exported] = export(lab, "cameras = {}", V21)
    splits = {entry["length"]: entry.get("source.split") for entry in exported.entries}
    assert splits == {3: "train", 5: None, 6: None, 7: None}
    assert "1 of a: in a split of its dataset" in printed(lab)
    assert "1 episode: in a split of their dataset" in exported.card
    assert any("which episodes it holds out" in one.cause for one in lab.built.findings)
    [exported] = export(lab, 'cameras = {}\nsource_splits = ["test"]', V21)
    assert [(entry["length"], entry["source.split"]) for entry in exported.entries] == [(4, "test")]


def test_a_held_out_share_stays_out_of_training_when_it_is_read_again(lab, tmp_path):
    Written(lab, lengths=(3, 4, 5, 6, 7, 8), cameras=("image",))
    [training] = export(lab, "cameras = {}\nvalidation_share = 0.5", V21)
    held_out = Exported(training.root.with_name("s_validation"))
    again = Lab.create(tmp_path / "again")
    for exported in (training, held_out):
        shutil.copytree(exported.root, again.raw / "lerobot" / exported.root.name)
    # Each recording has a length of its own, which tells its number.
    assert export(again, "cameras = {}", V21)[0].entries == [
        entry | {"source.recording_id": f"lerobot/ada/blocks#{entry['length'] - 3}"}
        for entry in training.entries
    ]
    assert f"{len(held_out.entries)} of s_validation: in a split" in printed(again)
    assert left_out.OUTSIDE_EPISODES not in printed(again)
