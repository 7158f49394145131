"""A synthetic home of a million episodes, beside one of a thousand.

One LeRobot v3.0 dataset is really built. The others are links to its files, with copies of its
records in which the names and the episodes' hashes differ. To check them all would take hours.
"""

import gzip
import os
import shutil
import uuid
from pathlib import Path

import msgspec
from msgspec.structs import replace

from benchmarks import catalog, growth, review, sensor
from benchmarks.measure import BenchmarkError, Command, measure, robo_assets
from benchmarks.workspace import cached
from robo_assets.build.planning.inventory import Inventory
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.staleness import assess
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest, StoredFile
from robo_assets.core.names import sql_literal
from robo_assets.core.shard import Shard, read_parquet
from robo_assets.records import manifests
from robo_assets.records.atomic_io import write_atomically
from robo_assets.storage.file_hash import hash_file
from robo_assets.table.writing import write_parquet

_ASSET, _MODEL = "lerobot_episodes", "lab_0/dataset_0"


def run(work: Path, shared: Path, quick: bool) -> str:
    datasets, episodes = (3, 4) if quick else (1000, 1000)
    raw = cached(work, _linked_datasets, datasets, episodes)
    homes = [_home(work, raw, count) for count in (1, datasets)]
    return "\n\n".join(
        [
            growth.compare(homes),
            catalog.changes(homes, rounds=1),
            review.compare(homes, rounds=1),
            sensor.compare(homes),
        ]
    )


def _name(number: int) -> str:
    return f"lab_{number // 10}/dataset_{number}"


def _linked_datasets(folder: Path, datasets: int, episodes: int) -> None:
    from robo_assets.samples.lerobot import SampleDataset

    sample = SampleDataset(version="v3.0", lengths=[12] * episodes, robot_type="franka")
    model = sample.write(folder / "1" / _MODEL)
    for number in range(datasets):
        shutil.copytree(model, folder / str(datasets) / _name(number), copy_function=os.link)


def _home(work: Path, raw: Path, datasets: int) -> Path:
    """It is kept for the next run."""
    root = work / f"home-{raw.name}-{datasets}"
    link, build = root / "raw" / "lerobot", Command(robo_assets("build", "--home", root))
    if not link.exists():
        link.parent.mkdir(parents=True)
        link.symlink_to(raw / "1")
        measure(build)
        link.unlink()
        link.symlink_to(raw / str(datasets))
        _copy_records(Home.at(root))
    if "Nothing to build" not in measure(build).stdout:
        raise BenchmarkError(f"The copied records in {root} are not fresh. Delete it.")
    return root


def _copy_records(home: Home) -> None:
    inventory = Inventory.of(home)
    [built] = manifests.history(home, _ASSET, _MODEL)
    model, text = manifests.read_manifest(built.path), gzip.decompress(built.path.read_bytes())
    for partition in inventory.partitions(_ASSET):
        if (name := partition.key) == _MODEL:
            continue
        copy = msgspec.json.decode(text.replace(_MODEL.encode(), name.encode()), type=Manifest)
        copy = replace(copy, materialization_id=uuid.uuid4().hex)
        path, [output] = manifests.next_path(home, copy), copy.files
        table = home.absolute(output.file.path)
        for folder in (path.parent, table.parent):
            folder.mkdir(parents=True)
        write_parquet(_rows_under(name, model), table)
        shard, status = Shard(hash_file(table), model.num_episodes), table.stat()
        shutil.copyfile(table, path.with_name(shard.file_name))
        file = StoredFile(output.file.path, status.st_size, shard.hash, status.st_mtime_ns)
        copy = replace(
            copy,
            fingerprint=assess(inventory, partition, Policy()).fingerprint,
            files=[replace(output, file=file)],
            shards=[shard],
        )
        write_atomically(path, manifests.encode_manifest(copy), durable=False)


def _rows_under(name: str, model: Manifest) -> str:
    """The SQL that gives the model's episodes as another dataset's, and as no copies of them."""
    old, new = sql_literal(_MODEL), sql_literal(name)
    own_hash = f"md5(trajectory_hash || {new})"
    changed = {
        column: f"replace({column}, {old}, {new})"
        for column in ("episode_id", "path", "dataset", "first_seen_as", "episode")
    }
    changed["facts"] = f"replace(replace(facts, {old}, {new}), trajectory_hash, {own_hash})"
    changed |= {"content_hash": f"md5(content_hash || {new})", "trajectory_hash": own_hash}
    changed["signature"] = f"left({own_hash}, 8) || ' ' || right({own_hash}, 8)"
    columns = ", ".join(f"{value} AS {column}" for column, value in changed.items())
    return f"SELECT * REPLACE ({columns}) FROM {read_parquet(model.shards)}"
