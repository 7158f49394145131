"""A user's own assets, downstream of ours and stored by our IO managers."""

import subprocess
import sys

import dagster as dg
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

from robo_assets.definitions import Hdf5Files, JsonFiles, ParquetFiles, PtFiles, defs
from robo_assets.defs.partitions import partitions_name
from robo_assets.samples.scene import read_number
from robo_assets_tests import recordings
from robo_assets_tests.lab import tree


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
    materialize.instance.add_dynamic_partitions(partitions_name("lerobot_episodes"), ["unbuilt"])

    @dg.asset(io_manager_key="parquet_io_manager")
    def lengths(lerobot_episodes: ParquetFiles):
        assert list(lerobot_episodes.by_partition) == ["ada/blocks"]
        return dg.Output(iter(lerobot_episodes.dataset().to_batches(["num_frames"], batch_size=1)))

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
    assert len(graph.get_all_asset_keys()) == 32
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


@pytest.fixture
def run_alone(lab, monkeypatch):
    """Materializes assets that stand on none of ours."""
    monkeypatch.setenv("ROBO_ASSETS_HOME", str(lab.root))
    instance = dg.DagsterInstance.ephemeral()
    return lambda *assets, **options: dg.materialize(
        assets, resources=defs.resources, instance=instance, **options
    )


@pytest.mark.parametrize("format", ["json", "pt", "hdf5", "parquet"])
def test_an_output_of_none_takes_the_place_of_the_old_value(lab, run_alone, format):
    values, loaded = [{"n": [1]}, None], []

    @dg.asset(io_manager_key=f"{format}_io_manager")
    def maybe():
        return values.pop(0)

    @dg.asset
    def reader(maybe):
        loaded.append(maybe and len(maybe.paths))

    run_alone(maybe, reader)
    run_alone(maybe, reader)
    assert (loaded, tree(lab.out)) == ([1, None], {})


def test_keys_that_spell_alike_have_files_of_their_own(lab, run_alone):
    keys = [["a", "b"], "a__b", "a--b", "render-plan"]

    def writer(number, key):
        out = dg.AssetOut(key=key, io_manager_key="json_io_manager")
        return dg.multi_asset(name=f"writer_{number}", outs={"value": out})(lambda: number)

    @dg.asset(ins={f"x{n}": dg.AssetIn(key=dg.AssetKey(key)) for n, key in enumerate(keys)})
    def reader(**inputs):
        return [inputs[f"x{n}"].json("default.json") for n in range(len(keys))]

    writers = [writer(number, key) for number, key in enumerate(keys)]
    for asset in writers:
        run_alone(asset)
    run = run_alone(*writers, reader, selection=[reader])
    assert run.output_for_node("reader") == list(range(len(keys)))
    assert (lab.out / "a__b/default.json").read_text() == "0"
    assert not (lab.out / "render_plan").exists()


@pytest.mark.parametrize(
    ("partitions", "key"),
    [
        (dg.HourlyPartitionsDefinition("2026-01-01-00:00"), "2026-01-01-03:00"),
        (
            dg.MultiPartitionsDefinition(
                {name: dg.StaticPartitionsDefinition([f"{name}:1"]) for name in "ab"}
            ),
            dg.MultiPartitionKey({"a": "a:1", "b": "b:1"}),
        ),
    ],
)
def test_any_partition_key_is_stored_as_it_is(lab, run_alone, partitions, key):
    @dg.asset(partitions_def=partitions, io_manager_key="json_io_manager")
    def first():
        return 7

    @dg.asset(partitions_def=partitions, io_manager_key="json_io_manager")
    def second(first: JsonFiles):
        return first.json(first[key].paths[0]) + 1

    run_alone(first, second, partition_key=key)
    assert list(tree(lab.out / "second").values()) == [b"8"]
    query = "SELECT partition_key, variant, len(parents) FROM materializations ORDER BY asset"
    assert lab.sql(query) == [(key, "", 0), (key, "", 1)]


@pytest.mark.filterwarnings("ignore:Parameter `backfill_policy`:dagster.BetaWarning")
@pytest.mark.parametrize("last", ["a", "c"])
def test_a_range_run_stores_each_partition_with_its_own_parent(lab, run_alone, last):
    options = {
        "partitions_def": dg.StaticPartitionsDefinition(["a", "b", "c"]),
        "backfill_policy": dg.BackfillPolicy.single_run(),
        "io_manager_key": "json_io_manager",
    }

    @dg.asset(**options)
    def letters(context):
        return {key: key.upper() for key in context.partition_keys}

    @dg.asset(**options)
    def doubled(letters: JsonFiles):
        return {key: 2 * letters.json(f"{key}.json") for key in letters.by_partition}

    @dg.asset(**options)
    def lumped():
        return [1, 2, 3]

    tags = {"dagster/asset_partition_range_start": "a", "dagster/asset_partition_range_end": last}
    run = run_alone(letters, doubled, tags=tags)
    keys = "abc"[: "abc".index(last) + 1]
    assert tree(lab.out / "doubled") == {f"{k}.json": f'"{2 * k.upper()}"'.encode() for k in keys}
    assert list(lab.manifest("doubled", last).fingerprint.upstream) == [f"letters/{last}"]
    for event in run.asset_materializations_for_node("doubled"):
        assert event.metadata["path"].value.endswith(f"{event.partition}.json")
    if last != "a":
        with pytest.raises(dg.Failure, match="Return a dict"):
            run_alone(lumped, tags=tags)


def test_a_graph_asset_keeps_its_lineage_and_may_store_its_inner_steps(lab, materialize):
    stored = dg.Out(io_manager_key="json_io_manager")

    @dg.op(out=stored)
    def names(dataset: PtFiles):
        return dataset.json("meta.json")["episodes"]

    @dg.op(out=stored)
    def count(listed: JsonFiles):
        return len(listed.json(listed.paths[0]))

    @dg.graph_asset
    def episode_count(yor_patch_dataset):
        return count(names(yor_patch_dataset))

    materialize(episode_count)
    assert tree(lab.out / "episode_count") == {"default.json": b"2"}
    query = "SELECT DISTINCT episode_id FROM lineage WHERE asset = 'episode_count' ORDER BY 1"
    assert lab.sql(query) == [("yor/fold/ep_1",), ("yor/fold/ep_3",)]


def test_tensors_of_any_type_and_arrays_load_as_weights(lab, run_alone):
    value = {
        "half": torch.arange(3, dtype=torch.bfloat16, requires_grad=True),
        "view": torch.zeros(100_000)[:2],
        "inner": {"array": np.arange(4)[::-1]},
    }
    run_alone(dg.asset(name="mixed", io_manager_key="pt_io_manager")(lambda: value))
    loaded = torch.load(path := lab.out / "mixed/default.pt", weights_only=True, mmap=True)
    assert loaded["half"].dtype == torch.bfloat16 and loaded["half"].tolist() == [0, 1, 2]
    assert loaded["inner"]["array"].tolist() == [3, 2, 1, 0] and path.stat().st_size < 10_000


def test_a_dataset_has_every_column_and_none_of_an_exports_metadata(tmp_path):
    tables = {"data/a": {"x": [1]}, "data/b": {"x": [2], "y": [True]}, "meta/tasks": {"t": ["."]}}
    paths = [tmp_path / f"{name}.parquet" for name in tables]
    for path, columns in zip(paths, tables.values(), strict=True):
        path.parent.mkdir(exist_ok=True)
        pq.write_table(pa.table(columns), path)
    table = ParquetFiles({"s": paths}).dataset().to_table()
    assert table.to_pydict() == {"x": [1, 2], "y": [None, True]}
