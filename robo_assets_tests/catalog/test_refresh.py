import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import duckdb
import pytest

from robo_assets import open_catalog
from robo_assets.catalog import loading
from robo_assets.catalog import refresh as refreshing
from robo_assets.catalog.refresh import refresh
from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.records import journal, manifests
from robo_assets_tests.lab import Lab, tree

PROMISED = {
    "episodes": "episode_id source task path num_frames content_hash status reason",
    "materializations": "materialization_id asset partition_key run_id finished_at settings "
    "code_version data_version is_current",
    "files": "path asset partition_key materialization_id bytes hash",
    "lineage": "materialization_id asset partition_key output_path episode_id source_path",
    "frame_lineage": "materialization_id output_path stream output_frame episode_id source_path "
    "source_frame",
    "findings": "asset partition_key episode_id path rule severity message",
    "snapshot_files": "snapshot path materialization_id hash",
}
IDS = "SELECT episode_id FROM episodes ORDER BY 1"
THREE = [("yor/fold/ep_1",), ("yor/fold/ep_2",), ("yor/fold/ep_3",)]


def everything(lab):
    with open_catalog(lab.root) as catalog:
        views = [name for (name,) in catalog.execute("SHOW TABLES").fetchall()]
        return {one: catalog.execute(f"FROM {one} ORDER BY ALL").fetchall() for one in views}


def add_episode(lab):
    lab.record("fold/ep_3", 3)
    lab.build()


def test_promised_columns_come_first_and_every_column_has_a_comment(lab):
    query = """
        SELECT table_name, list(column_name ORDER BY column_index), count(*) - count(comment)
        FROM duckdb_columns() WHERE schema_name = 'main' AND NOT internal GROUP BY 1
    """
    rows = lab.sql(query)
    columns = {table: names for table, names, _ in rows}
    for table, names in PROMISED.items():
        assert columns[table][: len(names.split())] == names.split()
    for table in ("lineage", "frame_lineage"):
        assert columns[f"{table}_history"] == columns[table]
    assert {uncommented for *_, uncommented in rows} == {0}


def test_every_fact_of_the_demo_fills_a_typed_column(demo):
    facts = [fact for (fact,) in demo.sql("SELECT DISTINCT unnest(json_keys(facts)) FROM episodes")]
    lost = (f"count(*) FILTER ({fact} IS NULL AND (facts->>'{fact}') <> 'null')" for fact in facts)
    [counts] = demo.sql(f"SELECT {', '.join(lost)} FROM episodes")
    assert dict(zip(facts, counts, strict=True)) == dict.fromkeys(facts, 0)


def test_updates_give_what_a_rebuild_gives(folding):
    folding.do("snapshot", "create", "kept")
    folding.do("snapshot", "create", "dropped")
    folding.record("broken/ep_1", 4, frames={"odin": 1})
    add_episode(folding)
    folding.do("exclude", "yor/fold/ep_1", "--reason", "blurred")
    folding.do("snapshot", "delete", "dropped")
    folding.build()
    updated = everything(folding)
    assert len(updated["materializations"]) == 3
    folding.home.catalog_file.unlink()
    assert everything(folding) == updated


def test_only_new_manifests_are_read(folding, monkeypatch):
    read, manifest_rows = [], loading.manifest_rows
    monkeypatch.setattr(loading, "manifest_rows", lambda p: read.append(p) or manifest_rows(p))
    add_episode(folding)
    refresh(folding.home)
    assert read == [manifests.history(folding.home, "yor_patch_dataset", "fold")[1].path]


@pytest.mark.parametrize(("level", "heavy"), [(True, []), (False, ["duckdb"])])
def test_refresh_loads_duckdb_only_for_a_change_and_never_numpy(folding, level, heavy):
    if not level:
        pytest.importorskip("duckdb", "2.0", "DuckDB 1.x imports pandas to bind a parameter")
        folding.home.catalog_file.unlink()
    script = """
import sys
from robo_assets.catalog.refresh import Home, refresh
refresh(Home.at(sys.argv[1]))
print(*sorted({"duckdb", "numpy", "pandas", "pyarrow"} & sys.modules.keys()))
"""
    printed = subprocess.check_output([sys.executable, "-c", script, folding.root], text=True)
    assert printed.split() == heavy


def test_an_open_connection_neither_blocks_a_build_nor_hides_it(folding):
    with duckdb.connect(folding.home.catalog_file, read_only=True) as notebook:
        add_episode(folding)
        assert folding.sql(IDS) == THREE
        assert notebook.execute(IDS).fetchall() == THREE[:2]


def test_a_writer_cannot_change_the_answers(folding):
    assert not folding.home.catalog_file.stat().st_mode & 0o222
    folding.home.catalog_file.chmod(0o644)
    script = """
import duckdb, sys
shell = duckdb.connect(sys.argv[1])
print("open", flush=True)
input()
shell.execute("DELETE FROM stored.episodes")
print("written", flush=True)
input()
"""
    command = [sys.executable, "-c", script, folding.home.catalog_file]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as shell:
        try:
            assert shell.stdout.readline() == "open\n"
            assert folding.sql(IDS) == THREE[:2]
            print(file=shell.stdin, flush=True)
            assert shell.stdout.readline() == "written\n"
            assert folding.sql(IDS) == THREE[:2]
        finally:
            shell.kill()
    assert not list(folding.root.glob("*.wal"))


@pytest.mark.parametrize("keeps_mtime", [False, True])
def test_a_damaged_catalog_is_rebuilt(folding, keeps_mtime):
    file = folding.home.catalog_file
    before = file.stat()
    file.chmod(0o644)
    file.write_bytes(bytes(before.st_size))
    if keeps_mtime:
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert folding.sql(IDS) == THREE[:2]
    add_episode(folding)
    assert folding.sql(IDS) == THREE


def test_answers_are_current_without_write_access(folding, monkeypatch):
    folding.home.exclusions_file.write_text("episode_id,reason\nyor/fold/ep_1,blurred\n")

    def refuse(home, name):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(refreshing, "lock", refuse)
    monkeypatch.setattr("robo_assets.records.home_copies.lock", refuse)
    before = tree(folding.root)
    assert folding.sql("SELECT status FROM episodes ORDER BY 1") == [("excluded",), ("ok",)]
    assert tree(folding.root) == before


def test_a_moved_home_answers_from_any_folder(folding, tmp_path, monkeypatch):
    before = everything(folding)
    moved = Lab(shutil.move(folding.root, tmp_path / "it's [new] *?#ü"))
    monkeypatch.chdir("/")
    assert everything(moved) == before
    moved.home.catalog_file.unlink()
    assert everything(moved) == before
    with duckdb.connect(moved.home.catalog_file, read_only=True) as plain:
        assert plain.execute(IDS).fetchall() == THREE[:2]


def test_the_file_is_in_duckdb_1_0_format(folding):
    add_episode(folding)
    refresh(folding.home)
    header = folding.home.catalog_file.read_bytes()[8:20]
    assert (header[:4], int.from_bytes(header[4:], "little")) == (b"DUCK", 64)


def test_readers_at_once_all_see_the_new_build(folding):
    add_episode(folding)
    folding.home.catalog_file.unlink()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(folding.sql, [IDS] * 4)) == [THREE] * 4
    assert not list(folding.home.records.glob("catalog.draft*"))


def test_files_of_a_commit_under_way_are_not_claimed(folding, monkeypatch):
    changing = {("yor_patch_dataset", manifests.slot("fold"))}
    monkeypatch.setattr(journal, "pending", lambda home: changing)
    for view in ("files", "lineage", "frame_lineage"):
        assert folding.sql(f"FROM {view}") == []
    monkeypatch.undo()
    assert folding.sql("SELECT count(*) FROM files") == [(5,)]


def test_a_pruned_partition_leaves_only_history(folding):
    shutil.rmtree(folding.raw / "yor" / "fold")
    folding.build(prune=True)
    assert folding.sql("FROM files") == folding.sql("FROM episodes") == []
    assert folding.sql("SELECT bool_or(is_current) FROM materializations") == [(False,)]
    assert folding.sql("SELECT count(*) FROM frame_lineage_history") == [(2 * 3 * 2,)]


def test_a_failed_partition_shows_its_episodes_and_findings_until_mended(folding):
    folding.record("cut/ep_1", 5, frames={"odin": 1})
    folding.build()
    status = "SELECT status FROM episodes WHERE task = 'cut'"
    errors = "SELECT episode_id FROM findings WHERE partition_key = 'cut' AND severity = 'error'"
    assert folding.sql(status) == [("quarantined",)]
    assert ("yor/cut/ep_1",) in folding.sql(errors)
    folding.record("cut/ep_1", 5)
    folding.build()
    assert (folding.sql(status), folding.sql(errors)) == ([("ok",)], [])


def test_variants_that_share_raw_data_share_episodes(folding):
    folding.configure("[yor]\nimg_size = 48\n[yor.variants.dense]\nstride = 1\n")
    folding.build()
    assert folding.sql("SELECT partition_key FROM episodes") == [("fold",), ("fold",)]
    assert folding.sql("SELECT count(DISTINCT partition_key) FROM files") == [(2,)]
    assert folding.sql("FROM duplicates") == []
    shutil.rmtree(manifests.folder_of(folding.home, "yor_patch_dataset", "fold"))
    assert folding.sql("SELECT partition_key FROM episodes") == [("dense:fold",)] * 2


def test_a_damaged_manifest_is_named(folding):
    (entry,) = manifests.entries(folding.home)
    entry.path.write_bytes(b"torn")
    folding.home.catalog_file.unlink()
    with pytest.raises(RoboAssetsError, match=f"{entry.path} is damaged"):
        open_catalog(folding.root)


def test_nothing_is_created_in_a_folder_that_is_no_home(tmp_path):
    with pytest.raises(UsageError, match="is not a home"):
        open_catalog(tmp_path)
    assert not list(tmp_path.iterdir())
