import json
import shutil

import pyarrow.parquet as pq
import pytest

from robo_assets.core.errors import RoboAssetsError
from robo_assets.samples import hdf5 as samples
from robo_assets.table import writing
from robo_assets_tests import recordings
from robo_assets_tests.lab import Lab

DEMOS = range(0, 48, 2)


def write_demos(lab, name, demos):
    path = lab.raw / "hdf5/lift" / name
    samples.write_robomimic(path, demos=demos, steps=3, size=(48, 48), cameras=["agentview"])


def stored_shards(lab):
    return {path.name for path in (lab.home.records / "manifests").rglob("*.parquet")}


@pytest.fixture(scope="module")
def _sharded(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("sharded"))
    write_demos(lab, "a.hdf5", DEMOS[:12])
    write_demos(lab, "c.hdf5", DEMOS[12:])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "EPISODES_PER_SHARD", 4)
        lab.build()
        yield lab


@pytest.fixture
def lab(_sharded, tmp_path):
    # DuckDB takes a path for a glob, and a folder named like this for a column.
    return _sharded.copy_to(Lab.create(tmp_path / "status=it's [a]*" / "home"))


def test_a_new_episode_changes_one_shard_and_a_decision_none(lab):
    before = stored_shards(lab)
    assert len(before) > 3
    write_demos(lab, "b.hdf5", [99])
    assert lab.build().units_run == 1
    assert len(stored_shards(lab) - before) in (1, 2)  # two where it begins a shard of its own

    shards = stored_shards(lab)
    lab.cli("exclude", "hdf5/lift/a.hdf5#demo_2", "--reason", "dark")
    lab.cli("edit", "hdf5/lift/c.hdf5#demo_24", "--label", "good=yes")
    lab.configure("[sets.good]\nwhere = \"labels['good'] = 'yes' OR episode_index = 99\"")
    lab.build()
    assert stored_shards(lab) == shards
    statuses = dict(lab.sql("SELECT status, count(*) FROM episodes GROUP BY ALL"))
    assert statuses == {"ok": 24, "excluded": 1}
    chosen = lab.sql("SELECT episode_id FROM set_episodes WHERE reason IS NULL ORDER BY position")
    assert chosen == [("hdf5/lift/b.hdf5#demo_99",), ("hdf5/lift/c.hdf5#demo_24",)]


def test_the_rows_keep_their_order_and_users_get_them_in_one_file(lab):
    rows = lab.manifest("hdf5_episodes", "lift").episodes
    assert [row.facts["episode_index"] for row in rows] == list(DEMOS)
    [path] = (lab.out / "hdf5_episodes/lift").iterdir()
    with open(path, "rb") as file:
        assert pq.read_table(file)["episode_index"].to_pylist() == list(DEMOS)


def test_a_snapshot_takes_its_shards_along(lab, tmp_path):
    lab.cli("snapshot", "create", "june")
    moved = shutil.copytree(lab.home.snapshots / "june", tmp_path / "june")
    shutil.rmtree(lab.home.records / "manifests")
    done = lab.cli("sql", "SELECT count(*) AS n FROM episodes", "--format", "json", "--home", moved)
    assert json.loads(done.stdout) == [{"n": len(DEMOS)}]

    # The home now knows these builds only from the snapshot.
    lineage = lab.home.snapshots / "june/.lineage"
    lineage.chmod(0o755)
    (lost := next(lineage.glob("*.parquet"))).unlink()
    lab.home.catalog_file.unlink()
    damaged = lab.sql("SELECT path FROM findings WHERE rule = 'snapshot_damaged'")
    assert damaged == [(lab.home.relative(lost),)]


def test_a_damaged_shard_is_named_and_never_read(lab):
    shard = lab.manifest("hdf5_episodes", "lift").shards[1]
    with open(shard.path, "r+b") as file:
        file.seek(40)
        file.write(b"\xff")
    with pytest.raises(RoboAssetsError, match=f"{shard.file_name}: This shard .* Restore it"):
        lab.sql("FROM episodes")
    assert shard.file_name in lab.cli("verify").output

    shutil.rmtree(shard.path.rpartition("/")[0])
    assert lab.cli("build", "--replace").exit_code == 0
    assert lab.sql("SELECT count(*) FROM episodes") == [(len(DEMOS),)]


def test_every_source_writes_the_same_columns_and_lists_its_streams(tmp_path):
    lab = Lab.create(tmp_path)
    recordings.everything(lab)
    write_demos(lab, "a.hdf5", [0])
    lab.configure(recordings.SMALL + "[sets.yor]\nwhere = \"source = 'yor'\"")
    lab.build()
    shards = list((lab.home.records / "manifests").rglob("*.parquet"))
    sources = {name for path in shards for name in pq.read_table(path)["source"].to_pylist()}
    assert sources == {"hdf5", "keygrip", "lerobot", "mimicgen", "strips", "yor"}
    assert len({pq.read_schema(path) for path in shards}) == 1

    assert lab.sql("SELECT DISTINCT asset FROM episodes WHERE source = 'yor'") == [
        ("yor_episodes",)
    ]
    with_streams = lab.sql("SELECT DISTINCT split_part(episode_id, '/', 1) FROM streams ORDER BY 1")
    assert with_streams == [("hdf5",), ("lerobot",), ("mimicgen",), ("yor",)]
    query = "SELECT * EXCLUDE (episode_id) FROM streams WHERE episode_id = ? ORDER BY stream"
    action, camera, *_ = lab.sql(query, "hdf5/lift/a.hdf5#demo_0")
    assert action == ("action", "vector", "float32", [7], 20.0, 3)
    assert camera == ("agentview", "image", "uint8", [48, 48, 3], 20.0, 3)
