import json
import shutil

import h5py
import numpy as np
import pytest

from robo_assets_tests.mimicgen_campaign import A, B


def set_mask(campaign, key, numbers):
    with h5py.File(campaign.source, "a") as file:
        file.pop(f"mask/{key}", None)
        file[f"mask/{key}"] = np.array([f"demo_{number}" for number in numbers], dtype="S")


def configure_run(worker, **source):
    (worker.run / "mg_config.json").write_text(json.dumps({"experiment": {"source": source}}))


def test_mask_is_counted_by_number_not_as_stored(campaign, lab):
    campaign.finished(A, [1, 2, 3], [2, 10, 2])
    lab.build()
    names = ["ep2_mug_teapot_6", "ep10_apple_teapot_6", "ep2_mug_teapot_6_2"]
    assert campaign.column("name") == names


def test_each_run_follows_its_own_config_and_log(campaign, lab):
    set_mask(campaign, "train", [1, 10, 11, 3, 5, 7])
    first = campaign.finished(A, [1, 2, 3, 4], [0, 1, 2, 3])
    configure_run(first, filter_key="train", start=1, n=4)
    (first.run / "log.txt").write_bytes(b"\xff\nExcluding ep demo_5\nExcluding ep demo_1\n")
    configure_run(campaign.finished(B, [5], [4]), filter_key=None, start=None, n=None)
    built = lab.build()
    assert campaign.column("source_demo") == ["demo_3", "demo_7", "demo_10", "idx3", "demo_4"]
    assert "In demo_3" in built.found("source_demo_unknown")[0].cause


def test_absent_mask_fails_until_the_filter_key_is_set(campaign, lab):
    campaign.finished(A, [1], [1])
    set_mask(campaign, "validation", [4, 6])
    with h5py.File(campaign.source, "a") as file:
        del file["mask/valid"]
    assert "Did you mean 'validation'?" in lab.build().found("mask_missing")[0].cause
    for key, expected in [("validation", "demo_6"), ("", "demo_1")]:
        campaign.configure(filter_key=key)
        lab.build()
        assert campaign.column("source_demo") == [expected]


def test_mask_that_names_a_missing_demo_shifts_no_other(campaign, lab):
    campaign.finished(A, [1, 2], [1, 2])
    with h5py.File(campaign.source, "a") as file:
        del file["data/demo_1"]
    assert "demo_1" in lab.build().found("source_demo_absent")[0].cause
    assert campaign.column("name") == ["ep1_unknown_teapot_6", "ep2_mug_teapot_6"]


def test_source_may_be_anywhere_and_is_missed_by_name(campaign, lab):
    campaign.finished(A, [1], [2])
    campaign.source.rename(lab.root / "human.hdf5")
    assert lab.build().found("source_missing")[0].path == "raw/mimicgen/source.hdf5"
    campaign.configure(source="human.hdf5")
    lab.build()
    assert lab.sql("SELECT source_path, source_demo FROM episodes") == [("human.hdf5", ["demo_2"])]


def test_catalog_names_the_source_demo_of_every_subtask(campaign, lab):
    with h5py.File(campaign.finished(A, [1]).merged, "a") as file:
        file["data/demo_0/src_demo_inds"][:] = [7, 3]
    lab.build()
    assert lab.sql("SELECT source_demo FROM episodes") == [(["demo_7", "demo_3"],)]
    assert campaign.column("source_demo") == ["demo_7"]


@pytest.mark.parametrize("text", ["{}", '{"experiment": {"source": {"n": "all"}}}', '{"exper'])
def test_config_that_cannot_be_followed_fails_its_worker_alone(campaign, lab, text):
    (campaign.finished(A, [1]).run / "mg_config.json").write_text(text)
    campaign.finished(B, [2])
    built = lab.build()
    assert built.outcomes[f"episode_times/{A}"] == "failed"
    assert any(found.path.endswith("mg_config.json") for found in built.findings)
    assert campaign.column("worker") == [B]


def test_workers_that_read_different_sources_are_reported(campaign, lab):
    configure_run(campaign.finished(A, [1]), dataset_path="/data/a.hdf5")
    configure_run(campaign.finished(B, [2]), dataset_path="/data/b.hdf5")
    assert lab.build().found("sources_differ")


def test_object_from_the_source_cannot_steer_a_videos_path(campaign, lab):
    campaign.finished(A, [1])
    with h5py.File(campaign.source, "a") as file:
        thing = {"name": "obj", "info": {"cat": "../x"}}
        file["data/demo_0"].attrs["ep_meta"] = json.dumps({"object_cfgs": [thing]})
    lab.build()
    assert campaign.column("name") == ["ep0_.._x_teapot_6"]


def test_robosuite_recording_serves_as_a_source_that_counts_from_one(campaign, lab, shared):
    campaign.finished(A, [1, 2], [0, 2])
    shutil.copyfile(shared / "real/odd/robosuite_lift.hdf5", campaign.source)
    campaign.configure(filter_key="")
    assert lab.build().found("source_object_unknown")
    assert campaign.column("source_demo") == ["demo_1", "demo_3"]
