"""Summaries and indexes spare a command the records of what did not change, and can be lost."""

import pytest

from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.manifest import Manifest
from robo_assets.records import manifests
from robo_assets.samples.lerobot import SampleDataset
from robo_assets_tests.lab import Lab

ASSET = "lerobot_episodes"


def write(lab, name, seed):
    SampleDataset(lengths=[12], seed=seed).write(lab.raw / "lerobot" / name)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    lab = Lab.create(tmp_path_factory.mktemp("caches"))
    for seed, name in enumerate("ab"):
        write(lab, name, seed)
    lab.build(ASSET)
    return lab


@pytest.fixture
def two(built, lab):
    built.copy_to(lab).status()
    return lab


@pytest.fixture
def decoded(monkeypatch):
    """The keys of the manifests that are read whole from now on."""
    keys, read = set(), manifests.read_manifest

    def noting(path):
        keys.add((manifest := read(path)).partition_key)
        return manifest

    monkeypatch.setattr(manifests, "read_manifest", noting)
    return keys


def test_build_with_nothing_new_reads_no_manifest(two, decoded):
    decoded.clear()
    assert set(two.build(ASSET).outcomes.values()) == {"fresh"}
    assert not decoded


def test_summarized_manifest_gives_all_that_the_whole_one_does(two):
    short, whole = Inventory.of(two.home).current(Partition(ASSET, "a")), two.manifest(ASSET, "a")
    for name in Manifest.__struct_fields__:
        assert getattr(short, name) == getattr(whole, name), name


def test_new_dataset_reads_only_the_tables_that_hold_its_like(two, decoded):
    write(two, "c", seed=2)
    two.build(ASSET)
    write(two, "d", seed=1)
    decoded.clear()
    two.build(ASSET)
    assert decoded == {"b", "c", "d"}  # the last build's is indexed now
    assert two.manifest(ASSET, "d").episodes[0].facts["copy_of"] == "b#0"


def test_damaged_summary_is_made_again(two):
    for path in two.home.records.glob("summaries/*/*"):
        path.write_bytes(path.read_bytes().replace(b'"code_version":"', b'"code_version":"9'))
    assert set(two.build(ASSET).outcomes.values()) == {"fresh"}


def test_summary_does_not_hide_a_damaged_manifest(two):
    [entry] = manifests.history(two.home, ASSET, "a")
    entry.path.write_bytes(entry.path.read_bytes()[:-9])
    with pytest.raises(RoboAssetsError, match="is damaged"):
        two.status()
