import json

import h5py
import numpy as np
import pyarrow.parquet as pq

from robo_assets.samples import hdf5 as samples
from robo_assets_tests import recordings
from robo_assets_tests.lerobot_datasets import EPISODE_LIST, Written


def test_a_recordings_own_fields_are_in_the_catalog_and_choose_a_set(lab):
    dataset = Written(lab, version="v3.0")
    listed = dataset.folder / EPISODE_LIST
    pq.write_table(pq.read_table(listed).append_column("operator", [[b"ada", b"bo"]]), listed)
    path = lab.raw / "hdf5/wipe/episode_0.hdf5"
    samples.write_aloha(path, steps=3, size=(48, 48))
    with h5py.File(path, "a") as file:
        file.attrs.update(operator=np.bytes_(b"bo\xff"), stamp=2**62 + 1, gains=[0.5, np.inf])
    lab.configure("[sets.bo]\nwhere = \"metadata->>'operator' = 'bo'\"")
    lab.build()

    metadata = {
        name: json.loads(text)
        for name, text in lab.sql("SELECT episode_id, metadata FROM episodes")
    }
    assert metadata["lerobot/ada/blocks#0"] == {"operator": "ada"}
    aloha = {"operator": "bo\\xff", "stamp": 2**62 + 1, "gains": [0.5, "inf"]}
    assert metadata["hdf5/wipe/episode_0.hdf5"].items() >= aloha.items()
    chosen = "SELECT episode_id FROM set_episodes WHERE set_name = 'bo' AND reason IS NULL"
    assert lab.sql(chosen) == [("lerobot/ada/blocks#1",)]

    for video in dataset.folder.rglob("*.mp4"):
        video.write_bytes(b"torn")
    lab.build("lerobot_episodes")
    query = "SELECT status FROM episodes WHERE metadata->>'operator' = 'ada'"
    assert lab.sql(query) == [("quarantined",)]


def test_a_demos_attributes_are_there_without_a_set_and_in_quarantine(lab):
    recordings.campaign(lab, workers=1)
    path = lab.raw / "hdf5/lift.hdf5"
    samples.write_robomimic(path, demos=[0], steps=3, size=(48, 48))
    with h5py.File(path, "a") as file:
        file["data/demo_0/actions"][0] = np.nan
    lab.build("episode_times", "hdf5_episodes")
    query = "SELECT DISTINCT source, status, metadata->>'num_samples' FROM episodes"
    found = lab.sql(query)
    assert ("hdf5", "quarantined", "3") in found and all(count for *_, count in found)
    assert {source for source, *_ in found} == {"hdf5", "mimicgen"}
