"""Releases up to 1.1.0 called the asset `lerobot_episodes` by another name."""

import gzip
import json
import shutil

import pytest

from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.staleness import assess
from robo_assets.config.loading import load_config
from robo_assets.records import manifests
from robo_assets_tests import recordings
from robo_assets_tests.lab import tree
from robo_assets_tests.releases.test_released_homes import ARCHIVES, unpacked

OLD, NEW = "so100_episodes", "lerobot_episodes"
RENAMED = f"The asset '{OLD}' is now called '{NEW}'."


@pytest.fixture
def old(tmp_path):
    return unpacked(ARCHIVES[1], tmp_path)


def test_a_build_moves_the_tables_and_goes_on_with_their_history(old):
    old.configure(f"settle_seconds = 0\n{old.home.config_file.read_text()}")
    snapshots = tree(old.root / "snapshots")
    (old.out / OLD / "ada/stills/notes.txt").write_text("mine")
    built = old.build(NEW, "so100_index", automatic=True)
    assert set(built.outcomes.values()) == {"built"} and not built.found("output_moved")
    assert tree(old.out / OLD) == {"ada/stills/notes.txt": b"mine"}
    assert (len(tree(old.out / NEW)), tree(old.root / "snapshots")) == (3, snapshots)
    query = "SELECT asset, count(*) FROM materializations WHERE partition_key = 'ada/blocks'"
    assert old.sql(f"{query} GROUP BY 1") == [(NEW, 2)]
    assert OLD not in manifests.assets(old.home)
    differences = json.loads(old.cli("snapshot", "diff", "first", "--format", "json").stdout)
    assert {row["kind"] for row in differences if row["asset"] == NEW} <= {"setting", "files"}


def test_the_old_name_is_no_reason_for_a_build(old):
    index = old.manifest("so100_index", "all")
    assert {name.partition("/")[0] for name in index.fingerprint.upstream} == {NEW}


def test_a_launchpad_setting_outlasts_the_upgrade_but_no_change_of_the_config(old):
    [entry] = manifests.history(old.home, NEW, "ada/blocks")
    stored = json.loads(gzip.decompress(entry.path.read_bytes()))
    entry.path.write_bytes(manifests.encode(stored | {"overrides": {"frame_tolerance": 7}}))

    def overrides():
        return assess(Inventory.of(old.home), Partition(NEW, "ada/blocks"), Policy()).overrides

    assert overrides() == {"frame_tolerance": 7}
    old.configure("[lerobot]\nframe_tolerance = 3")
    assert overrides() == {}


def test_a_dataset_that_was_lost_before_the_upgrade_can_be_pruned(old):
    shutil.rmtree(old.raw / "lerobot/ada/stills")
    assert old.build(NEW, keys=["ada/stills"], prune=True).outcomes == {
        f"{NEW}/ada/stills": "removed"
    }
    assert not (old.out / OLD / "ada/stills").exists()


def test_a_failed_attempt_under_the_old_name_is_shown_and_cleared(old):
    path = old.home.records / "setbacks" / OLD / f"{manifests.slot('ada/blocks')}.json"
    [of_yor] = manifests.failed_attempt_paths(old.home, "yor_patch_dataset")
    attempt = json.loads(of_yor.read_text()) | {"asset": OLD, "partition_key": "ada/blocks"}
    path.parent.mkdir()
    path.write_text(json.dumps(attempt))
    assert manifests.failed_attempt_paths(old.home, NEW) == [path]
    assert manifests.read_failed_attempt(path).asset == NEW
    old.build(NEW, keys=["ada/blocks"])
    assert not path.exists()


def test_stored_conversions_and_exports_are_upgraded_as_they_are_read(lab):
    settings = {"raw": "/data", "out": ".", "flat": True, "episodes_out": f".robo-assets/{OLD}"}
    exported = {"sets": {"export": {"where": f"asset = '{OLD}'"}}}
    variants = {"so100": {"convert": settings}, "sets": {"": exported}}
    lab.home.records.mkdir()
    (lab.home.records / "embedded").touch()
    stored = json.dumps({"format_version": 1, "variants": variants})
    (lab.home.records / "conversions.json").write_text(stored)
    read = load_config(lab.home).variants
    assert read["lerobot"]["convert"].episodes_out == f".robo-assets/{NEW}"
    assert read["sets"][""].sets["export"].where == f"asset = '{NEW}'"


def test_a_new_home_never_has_the_old_name_and_refuses_it(lab):
    recordings.dataset(lab, "ada/blocks", 1)
    lab.configure(f"version = 2\n[sets.a]\nwhere = \"asset <> '{OLD}'\"")
    [refusal] = lab.build().found("where_invalid")
    assert RENAMED in refusal.cause and not list(lab.root.rglob(f"*{OLD}*"))
    query = f"SELECT episode_id FROM episodes WHERE asset = '{OLD}'"
    for words in (["build", OLD], ["snapshot", "create", "a", OLD], ["sql", query]):
        done = lab.cli(*words)
        assert (done.exit_code, RENAMED in done.stderr) == (2, True), words
