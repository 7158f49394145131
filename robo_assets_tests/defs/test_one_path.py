"""Clicks, backfills, sensors and commands all run the real assets through the IO managers."""

import json
import re
from collections import Counter
from pathlib import Path

import dagster as dg
import pytest

import robo_assets
from robo_assets.definitions import defs
from robo_assets.defs.assets import ASSETS
from robo_assets.defs.partitions import PARTITIONS
from robo_assets.pipelines import PIPELINES
from robo_assets.records import journal
from robo_assets_tests import recordings
from robo_assets_tests.lab import tree

BUILT_UNASKED = [asset for asset in ASSETS if asset != "previews"]


@pytest.fixture
def calls(monkeypatch):
    """Counts each IO manager's calls, and the commits that happen at all."""
    counts = Counter()

    def count(owner, name, label):
        real = getattr(owner, name)

        def counted(*given):
            counts[label] += 1
            return real(*given)

        monkeypatch.setattr(owner, name, counted)

    for format in ("hdf5", "pt", "parquet", "json"):
        count(type(defs.resources[f"{format}_io_manager"]), "handle_output", format)
    count(journal, "commit", "commits")
    return counts


def observe_all(daemon):
    for source in filter(None, (pipeline.source for pipeline in PIPELINES)):
        assert daemon.observe(source).success


def by_clicks(lab, daemon):
    observe_all(daemon)
    for asset in BUILT_UNASKED:
        for key in daemon.keys(asset):
            assert daemon.materialize(asset, key).success


def by_backfills(lab, daemon):
    observe_all(daemon)
    for asset in filter(daemon.keys, BUILT_UNASKED):
        assert daemon.backfill(asset).success


def by_sensors(lab, daemon):
    daemon.settle()


def by_build(lab, daemon):
    assert lab.cli("build").exit_code == 0


@pytest.mark.parametrize("build", [by_clicks, by_backfills, by_sensors, by_build])
def test_every_commit_goes_through_its_assets_io_manager(lab, daemon, calls, build):
    recordings.everything(lab)
    build(lab, daemon)
    assert calls == {"hdf5": 1, "pt": 3, "parquet": 3, "json": 3, "commits": 10}
    assert set(lab.status().values()) == {"fresh"}
    daemon.assert_agrees_with_status()
    for asset in ASSETS:
        for event in daemon.materializations(asset):
            assert (
                event.tags["dagster/data_version"]
                == lab.manifest(asset, event.partition).data_version
            )
    runs = {run.run_id for run in daemon.instance.get_runs()}
    assert {run_id for (run_id,) in lab.sql("SELECT run_id FROM materializations")} <= runs
    built = tree(lab.out)
    lab.build(force=True)
    assert tree(lab.out) == built


@pytest.mark.parametrize("build", [by_backfills, by_sensors])
def test_sets_and_exports_take_the_same_path(lab, daemon, calls, build):
    recordings.dataset(lab, "ada/blocks", 1)
    lab.configure('[sets.s]\nexport = ["lerobot_v3"]\n[sets.s.variants.slow]\nfps = 15')
    build(lab, daemon)
    assert calls == {"parquet": 3, "json": 3, "commits": 6}
    assert set(lab.status().values()) == {"fresh"}
    daemon.assert_agrees_with_status()


def test_sensors_append_to_an_export_and_hold_a_renumbering(lab, daemon):
    lab.configure('[sets.s]\nexport = ["lerobot_v21"]')
    for name, seed, state in (("b", 1, "fresh"), ("c", 5, "fresh"), ("a", 9, "held")):
        recordings.dataset(lab, name, seed)
        daemon.settle()
        assert lab.status()["lerobot_v21/s"] == state
        daemon.assert_agrees_with_status()


def test_an_export_that_would_lose_an_episode_names_the_video_that_broke(lab, daemon):
    lab.configure('[sets.s]\nexport = ["lerobot_v3"]')
    recordings.dataset(lab, "a", 1)
    daemon.settle()
    video = min(lab.raw.rglob("*.mp4"))
    video.write_bytes(video.read_bytes()[:100])
    daemon.settle()
    rows = json.loads(lab.cli("status", "--format", "json").stdout)
    (row,) = (row for row in rows if row["asset"] == "lerobot_v3")
    assert row["state"] == "failed" and str(video.relative_to(lab.root)) in row["why"]
    daemon.assert_agrees_with_status()


def test_previews_wait_for_a_click_or_for_their_setting(lab, daemon, campaign):
    campaign.finished("nat_mug_w0", [10], picture_size=48)
    daemon.settle("mimicgen")
    assert not (campaign.out / "previews").exists()
    assert daemon.keys("previews") == []  # so Materialize all leaves it out
    daemon.instance.add_dynamic_partitions(PARTITIONS["previews"].name, ["default"])
    assert daemon.materialize("previews", "default").success
    campaign.configure(previews=True)
    campaign.finished("nat_mug_w1", [20], picture_size=48)
    daemon.settle("mimicgen")
    assert len(tree(campaign.out / "previews")) == 2
    daemon.assert_agrees_with_status()


def test_convert_goes_through_the_io_manager(lab, calls, tmp_path):
    raw = recordings.yor(lab, "fold/ep_1", 1).parent
    done = lab.cli("convert", "yor", "--raw-root", raw, "--out-dir", tmp_path / "out", home=False)
    assert (done.exit_code, calls) == (0, {"pt": 1, "commits": 1})


def test_one_bad_partition_of_a_backfill_fails_alone(lab, daemon):
    for task in "abc":
        recordings.yor(lab, f"{task}/ep_1", 1, broken=task == "b")
    daemon.observe("yor")
    run = daemon.backfill("yor_patch_dataset")
    assert "raw/yor/b/ep_1/odin.mp4" in run.failure_data_for_node("yor_patch_dataset").error.message
    colours = [colour for colour, _ in daemon.shown().values()]
    assert colours == ["MATERIALIZED", "FAILED", "MATERIALIZED"]
    daemon.assert_agrees_with_status()
    assert {asset.backfill_policy for asset in ASSETS.values()} == {dg.BackfillPolicy.single_run()}


@pytest.mark.parametrize("by_range", [True, False])
def test_four_targets_are_committed_once(lab, daemon, by_range):
    recordings.campaign(lab, workers=4)
    lab.configure("[mimicgen]\nn_keep = 12")
    lab.build("selection")
    daemon.observe("mimicgen")
    if by_range:
        daemon.backfill("gen_shards")
        assert len(daemon.materializations("gen_shards")) == 4
    else:
        for key in daemon.keys("gen_shards"):
            assert daemon.materialize("gen_shards", key).success
    assert lab.sql("SELECT count(*) FROM materializations WHERE asset = 'gen_shards'") == [(4,)]


def test_a_backfill_of_a_new_home_passes_over_a_target_that_is_not_selected(lab, daemon):
    recordings.campaign(lab)
    lab.configure("[mimicgen]\nn_keep = 1")
    daemon.observe("mimicgen")
    offered = daemon.keys("gen_shards")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robo_assets.defs.partitions.backfill_states", lambda instance: {"a": True})
        for asset in ("episode_times", "selection", "render_plan", "gen_shards"):
            assert daemon.backfill(asset).success
    assert sorted(event.partition for event in daemon.materializations("gen_shards")) == offered
    daemon.observe("mimicgen")
    assert (len(offered), len(daemon.keys("gen_shards"))) == (2, 1)
    daemon.assert_agrees_with_status()


def test_a_partition_reads_only_the_upstream_of_its_own_variant(lab, daemon):
    recordings.campaign(lab)
    lab.configure("[mimicgen.variants.few]\nn_keep = 2")
    lab.build()

    def parents(asset, key, upstream):
        read = lab.manifest(asset, key).fingerprint.upstream
        return sorted(name.removeprefix(f"{upstream}/") for name in read)

    workers = ["nat_Jar023_w1", "nat_teapot_6_w0"]
    assert parents("selection", "default", "episode_times") == workers
    assert parents("selection", "few:default", "episode_times") == [f"few:{w}" for w in workers]
    assert parents("render_plan", "few:default", "selection") == ["few:default"]
    assert parents("gen_shards", "Jar023", "selection") == ["default"]


@pytest.mark.filterwarnings("ignore:.* materializes assets with varying BackfillPolicies")
def test_a_users_asset_follows_ours_in_the_same_run(lab, daemon):
    @dg.asset(partitions_def=PARTITIONS["yor_patch_dataset"], io_manager_key="json_io_manager")
    def lengths(yor_patch_dataset):
        return yor_patch_dataset.json("meta.json")["seq_lengths"]

    recordings.yor(lab, "fold/ep_1", 1)
    daemon.observe("yor")
    dg.materialize(
        [*defs.assets, lengths],
        selection=["yor_patch_dataset", "lengths"],
        partition_key="fold",
        resources=defs.resources,
        instance=daemon.instance,
    )
    assert (lab.out / "lengths/fold.json").read_text().split() == ["[", "3", "]"]
    assert len(daemon.materializations("yor_patch_dataset")) == 1


def test_a_users_asset_follows_a_range_of_ours_and_each_keeps_its_data_version(lab, daemon):
    @dg.asset(io_manager_key="json_io_manager")
    def tasks(yor_patch_dataset):
        return list(yor_patch_dataset.by_partition)

    for number, task in enumerate("ab"):
        recordings.yor(lab, f"{task}/ep_1", number)
    daemon.observe("yor")
    dg.materialize(
        [*defs.assets, tasks],
        selection=["yor_patch_dataset", "tasks"],
        tags={"dagster/asset_partition_range_start": "a", "dagster/asset_partition_range_end": "b"},
        resources=defs.resources,
        instance=daemon.instance,
    )
    assert json.loads((lab.out / "tasks/default.json").read_text()) == ["a", "b"]
    events = daemon.materializations("yor_patch_dataset")
    assert {event.partition: event.tags["dagster/data_version"] for event in events} == {
        task: lab.manifest("yor_patch_dataset", task).data_version for task in "ab"
    }
    daemon.assert_agrees_with_status()


def test_no_more_than_three_imports_reach_into_dagster():
    sources = Path(robo_assets.__file__).parent.rglob("*.py")
    private = re.compile(r"^\s*(?:from|import) dagster\._\S+", re.MULTILINE)
    assert len([line for path in sources for line in private.findall(path.read_text())]) <= 3
