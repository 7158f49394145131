"""A lab's program, written against release 1.0.0. It must run on every later release.

It changes only by an upgrade step of the changelog: the asset `lerobot_episodes` had another name.

It takes a home that holds `recordings.everything`, and nothing built.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

home = os.environ["ROBO_ASSETS_HOME"] = sys.argv[1]

import dagster as dg

import robo_assets
from robo_assets import RunSampler, SO100Dataset, open_catalog
from robo_assets.definitions import Hdf5Files, JsonFiles, ParquetFiles, PtFiles, defs
from robo_assets.loaders import SampleError

COLUMNS = json.loads(Path(__file__).with_name("columns_1_0_0.json").read_text())


def command(*words):
    line = [sys.executable, "-m", "robo_assets", *words]
    return subprocess.run(line, check=True, capture_output=True, text=True).stdout


def rows(*words):
    return json.loads(command(*words, "--format", "json"))


command("build", "--dry-run")
command("build", "--workers", "1", "--replace", "--prune")
assert {row["state"] for row in rows("status")} == {"fresh"}
assert set(rows("status")[0]) == {"asset", "partition", "state", "findings", "why"}
command("snapshot", "create", "first")
command("exclude", "yor/fold/ep_3", "--reason", "dark")
command("build", "yor_patch_dataset", "--partition", "fold")
assert "ep_1" in command(
    "why", "out/yor_patch_dataset/fold/obses/episode_00000.pth", "--frame", "1"
)
assert rows("impact", "yor/fold/ep_1")
command("include", "yor/fold/ep_3")
command("verify")
assert rows("sql", "SELECT count(*) AS n FROM episodes WHERE source = 'yor'") == [{"n": 2}]

with open_catalog(home) as catalog:
    for view, columns in COLUMNS.items():
        now = {name: kind for name, kind, *_ in catalog.execute(f"DESCRIBE {view}").fetchall()}
        assert columns.items() <= now.items(), view

dataset = SO100Dataset.open(f"{home}/out/so100_index/all", chunk_size=2, size=(48, 64))
sample = dataset[next(iter(RunSampler(dataset)))]
assert sample["action"].shape == (2, 6) and sample["observation.images.image"].shape == (3, 48, 64)
assert issubclass(SampleError, Exception) and robo_assets.__version__

tasks = defs.resolve_assets_def("yor_patch_dataset").partitions_def


whole = dg.AssetIn(partition_mapping=dg.AllPartitionMapping())


@dg.asset(
    partitions_def=tasks,
    io_manager_key="json_io_manager",
    ins=dict.fromkeys(["gen_shards", "lerobot_episodes", "selection"], whole),
)
def sizes(
    yor_patch_dataset: PtFiles,
    gen_shards: Hdf5Files,
    lerobot_episodes: ParquetFiles,
    selection: JsonFiles,
):
    return [
        list(yor_patch_dataset.load("actions.pth").shape),
        len(gen_shards.paths),
        lerobot_episodes.dataset().count_rows(),
        len(selection.json("selection.json")),
    ]


instance = dg.DagsterInstance.ephemeral()
for row in rows("status"):
    name = defs.resolve_assets_def(row["asset"]).partitions_def.name
    instance.add_dynamic_partitions(name, [row["partition"]])
mine = dg.Definitions.merge(defs, dg.Definitions(assets=[sizes]))
run = mine.resolve_implicit_global_asset_job_def().execute_in_process(
    {"ops": {"yor_patch_dataset": {"config": {"stride": 1, "force": True}}}},
    instance,
    partition_key="fold",
    asset_selection=[dg.AssetKey("yor_patch_dataset"), dg.AssetKey("sizes")],
)
assert "findings" in [check.check_name for check in run.get_asset_check_evaluations()]
assert json.loads(Path(home, "out/sizes/fold.json").read_text()) == [[2, 9, 58], 3, 2, 4]
