import json

import h5py
import numpy as np
import pyarrow.parquet as pq

from robo_assets.samples import hdf5 as samples
from robo_assets_tests.lerobot_datasets import EPISODE_LIST, Written


def test_a_recordings_own_fields_are_in_the_catalog_and_choose_a_set(lab):
    listed = Written(lab, version="v3.0").folder / EPISODE_LIST
    pq.write_table(pq.read_table(listed).append_column("operator", [["ada", "bo"]]), listed)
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
