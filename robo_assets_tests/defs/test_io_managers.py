"""A user's own assets, downstream of ours and stored by our IO managers."""

import subprocess
import sys

import dagster as dg
import h5py
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from robo_assets.definitions import Hdf5Files, JsonFiles, ParquetFiles, PtFiles, defs
from robo_assets.defs.partitions import partitions_name
from robo_assets.samples.scene import read_number
from robo_assets_tests import recordings


@pytest.fixture
def materialize(lab, monkeypatch):
    monkeypatch.setenv("ROBO_ASSETS_HOME", str(lab.root))
    recordings.everything(lab)
    instance = dg.DagsterInstance.ephemeral()
    for report in lab.build().reports:
        partition = report.partition
        instance.add_dynamic_partitions(partitions_name(partition.asset), [partition.key])

    def run(*assets, **options):
        return dg.materialize(
            [*defs.assets, *assets],
            selection=assets,
            resources=defs.resources,
            instance=instance,
            **options,
        )

    run.instance = instance
    return run


def test_a_downstream_asset_loads_and_writes_tensors(lab, materialize):
    tasks = defs.resolve_assets_def("yor_patch_dataset").partitions_def

    @dg.asset(partitions_def=tasks, io_manager_key="pt_io_manager")
    def last_views(yor_patch_dataset: PtFiles):
        assert yor_patch_dataset.json("meta.json")["episodes"] == ["ep_1", "ep_3"]
        return {"views": yor_patch_dataset.load("episode_00001.pth")[-1]}

    run = materialize(last_views, partition_key="fold")
    views = torch.load(lab.out / "last_views/fold.pt", weights_only=True)["views"]
    assert read_number(views[0].numpy()) == 6
    query = "SELECT DISTINCT episode_id FROM lineage WHERE asset = 'last_views' ORDER BY 1"
    assert lab.sql(query) == [("yor/fold/ep_1",), ("yor/fold/ep_3",)]
    query = "SELECT run_id FROM materializations WHERE asset = 'last_views'"
    assert lab.sql(query) == [(run.run_id,)]


def test_a_downstream_asset_loads_and_streams_hdf5(lab, materialize):
    @dg.asset(io_manager_key="hdf5_io_manager")
    def all_actions(gen_shards: Hdf5Files, selection: JsonFiles):
        assert len(selection.json("selection.json")) == 4

        def demos():
            for number, path in enumerate(gen_shards.paths):
                with gen_shards.open(path) as shard:
                    for name, demo in shard["data"].items():
                        yield f"{number}/{name}", demo["actions"][:]

        return dg.Output(demos())

    @dg.asset(io_manager_key="json_io_manager")
    def demo_count(all_actions: Hdf5Files):
        with all_actions.open("default.hdf5") as file:
            return sum(len(group) for group in file.values())

    materialize(all_actions, demo_count)
    assert (lab.out / "demo_count/default.json").read_text() == "4"
    first = sorted(lab.out.glob("mimicgen/gen/*/*Jar023/*/demo.hdf5"))[0]
    with h5py.File(lab.out / "all_actions/default.hdf5") as ours, h5py.File(first) as shard:
        assert np.array_equal(ours["0/demo_0"], shard["data/demo_0/actions"])


def test_a_downstream_asset_loads_and_streams_parquet_and_skips_unbuilt_keys(lab, materialize):
    materialize.instance.add_dynamic_partitions(partitions_name("so100_episodes"), ["unbuilt"])

    @dg.asset(io_manager_key="parquet_io_manager")
    def lengths(so100_episodes: ParquetFiles):
        assert list(so100_episodes.by_partition) == ["ada/blocks"]
        return dg.Output(iter(so100_episodes.dataset().to_batches(["num_frames"], batch_size=1)))

    for _ in range(2):
        materialize(lengths)
    assert pq.read_table(lab.out / "lengths/default.parquet").to_pydict() == {"num_frames": [4, 5]}


def test_a_value_that_fails_halfway_leaves_the_last_good_file(lab, materialize):
    batches = [[{"n": [1]}], [{"n": [2]}, {"other": ["x"]}]]

    @dg.asset(io_manager_key="parquet_io_manager")
    def numbers():
        return dg.Output(iter(batches.pop(0)))

    materialize(numbers)
    assert not materialize(numbers, raise_on_error=False).success
    assert [path.name for path in (lab.out / "numbers").iterdir()] == ["default.parquet"]
    assert pq.read_table(lab.out / "numbers/default.parquet").to_pydict() == {"n": [1]}


def test_every_asset_is_described_grouped_and_reached_from_raw_data():
    graph = defs.resolve_asset_graph()
    assert len(graph.get_all_asset_keys()) == 14
    for node in graph.asset_nodes:
        assert node.description and node.kinds and node.group_name != "default"
        assert bool(node.parent_keys) == (node.key.path[0] != "raw")


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("import robo_assets.definitions", "torch cv2 av h5py duckdb"),
        ("from robo_assets import SO100Dataset, open_catalog", "dagster"),
        (
            "from robo_assets.cli import main; main(['--help'], standalone_mode=False)",
            "dagster torch numpy duckdb pyarrow",
        ),
    ],
)
def test_imports_stay_light(statement, unwanted):
    code = f"import sys; {statement}; print(set(sys.modules) & set({unwanted.split()}))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "set()"
