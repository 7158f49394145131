import gzip
import json
import runpy
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from robo_assets import RobotDataset, SO100Dataset, __version__
from robo_assets.catalog.assets import RECIPES
from robo_assets.exports.frame_cache.jobs import WriteFrames
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.records.unit_calls import UnitCall
from robo_assets.review.deciding import Decisions
from robo_assets.review.live_catalog import LiveCatalog
from robo_assets.review.reviewed import read_marks
from robo_assets.samples.mimicgen import START, SampleWorker
from robo_assets.samples.scene import read_number
from robo_assets_tests import recordings
from robo_assets_tests.exported import Exported
from robo_assets_tests.lab import COMMAND, Lab
from robo_assets_tests.releases.freeze import catalog_rows, samples

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


def unpacked(archive_path, folder):
    with tarfile.open(archive_path) as archive:
        archive.extractall(folder, filter="tar")
    return Lab(folder / "home")


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def released(request, tmp_path):
    return unpacked(request.param, tmp_path)


@pytest.fixture
def first(tmp_path):
    return unpacked(ARCHIVES[0], tmp_path)


@pytest.fixture(params=ARCHIVES[1:], ids=lambda path: path.name)
def with_sets(request, tmp_path):
    return unpacked(request.param, tmp_path)


def test_this_version_has_left_a_home():
    assert f"{__version__}.tar.xz" in [path.name for path in ARCHIVES]


def test_its_catalog_opens_whole(released):
    text = (released.root / "rows.json").read_text()
    frozen = json.loads(text.replace('"so100_episodes"', '"lerobot_episodes"'))
    for view, rows in catalog_rows(released).items():
        assert sorted(rows, key=str) == sorted(frozen.pop(view), key=str)
    assert not frozen
    assert released.cli("verify").exit_code == 0


def test_its_snapshot_can_be_trained_on(released):
    dataset = SO100Dataset.open(released.root / "snapshots/first/so100_index/all", chunk_size=1)
    picture = dataset[2]["observation.images.image"].permute(1, 2, 0).mul(255).byte()
    assert read_number(picture.numpy()) == 2


def test_it_builds_on_and_keeps_its_exclusion(released):
    outcomes = released.build().outcomes
    failed = {name for name in outcomes if outcomes[name] == "failed"}
    weighted_exports = {"lerobot_v3/blocks", "lerobot_v21/blocks"} & outcomes.keys()
    if "without_weights" in released.home.config_file.read_text():
        weighted_exports = set()
    assert failed == {"yor_patch_dataset/wipe", *weighted_exports}
    meta = json.loads((released.out / "yor_patch_dataset/fold/meta.json").read_text())
    assert meta["episodes"] == ["ep_3"]


def test_a_record_from_a_later_version_is_refused_with_the_remedy(released):
    path = max((released.home.records / "manifests/clip_cache").rglob("*.json.gz"))
    later = json.loads(gzip.decompress(path.read_bytes())) | {"format_version": 1000}
    path.write_bytes(gzip.compress(json.dumps(later).encode()))
    done = released.cli("build")
    assert (done.exit_code, "Upgrade robo-assets" in done.stderr) == (1, True)


def test_what_was_built_under_older_checks_is_stale(first):
    not_fresh = {name: state for name, state in first.status().items() if state != "fresh"}
    assert {name.split("/")[0] for name in not_fresh} == {
        "selection",
        "render_plan",
        "gen_shards",
        "episode_times",
        "clip_cache",
        "frame_shards",
        "yor_patch_dataset",
        "lerobot_episodes",
        "so100_index",
    }
    rows = json.loads(first.cli("status", "--format", "json").stdout)
    assert "code version 1 → 2" in next(row["why"] for row in rows if row["asset"] == "clip_cache")


def test_only_new_episodes_are_decoded(first):
    shutil.rmtree(first.raw / "yor/wipe")  # it failed, and would be tried again
    done_again = {type(call.job).__name__ for call in first.build().calls}
    assert "CheckEpisodes" in done_again and done_again.isdisjoint({"DecodeStrip", "WriteShard"})
    assert first.build().units_run == 0
    recordings.yor(first, "fold/ep_4", 4)
    recordings.png_episode(first, "grip/b", 2)
    recordings.dataset(first, "ada/cups", 2)
    SampleWorker(first.raw / "mimicgen", "nat_steak_8_w9").write_finished([START + 10**6])
    units = [call for call in first.build().calls if isinstance(call, UnitCall)]
    new = ("fold/ep_4", "grip/b", "ada/cups", "nat_steak_8_w9", "source.hdf5")
    assert {next(name for name in new if name in str(call.base)) for call in units} == set(new)


def test_an_upgrade_is_no_change_of_an_episode(released):
    query = "SELECT change, episode_id FROM episode_changes ORDER BY ALL"
    before = released.sql(query)
    released.build()
    assert released.sql(query) == before and ("excluded", "yor/fold/ep_1") in before


def test_its_sets_keep_their_edits_cache_and_exports(with_sets):
    roots = [with_sets.out / asset / "blocks" for asset in ("lerobot_v3", "lerobot_v21")]
    before = [(Exported(root).rows, Exported(root).shown(1)) for root in roots]
    assert RobotDataset.open(with_sets.out / "sets/blocks", episode_ends=True).cache
    config = with_sets.home.config_file.read_text().replace("without_weights = true\n", "")
    with_sets.configure(config.replace("[sets.blocks]", "[sets.blocks]\nwithout_weights = true"))
    built = with_sets.build()
    assert not any(isinstance(call.job, WriteFrames) for call in built.calls)
    assert {built.outcomes[f"{root.parent.name}/blocks"] for root in roots} <= {"built", "fresh"}
    assert [(Exported(root).rows, Exported(root).shown(1)) for root in roots] == before
    dataset = RobotDataset.open(with_sets.out / "sets/blocks", episode_ends=True, uint8=True)
    sample = dataset[4]
    assert (dataset.cache.codec, sample["task"]) == ("lossless", "Push.")
    assert read_number(sample["observation.images.image"].permute(1, 2, 0).numpy()) == 5


@pytest.mark.filterwarnings("ignore:.*snapshots/whole.* no frame cache")
@pytest.mark.filterwarnings("error:.*stale or incomplete")
def test_its_sets_give_the_same_splits_and_samples_from_their_caches(with_sets):
    frozen = json.loads((with_sets.root / "samples.json").read_text())
    assert {"out/sets/packed validation", "snapshots/first/sets/towels train"} <= frozen.keys()
    assert samples(with_sets) == frozen
    with_sets.configure(with_sets.home.config_file.read_text().replace("\nweights = ", "\n# "))
    built = with_sets.build()
    assert not any(isinstance(call.job, WriteFrames) for call in built.calls)
    gained = (
        () if "without_weights" in with_sets.home.config_file.read_text() else ("extra.", "next.")
    )
    assert samples(with_sets, without=gained) == frozen


def test_its_tables_of_episodes_are_read_before_any_build(with_sets):
    for asset in ("hdf5_episodes", "yor_episodes"):
        manifest = with_sets.manifest(asset, "fold")
        row = next(row for row in manifest.episodes if row.status == "ok")
        episode = RECIPES[asset].episode(with_sets.home, row, manifest)
        assert len(EpisodeReader().signals(episode)["action"]) == row.num_frames
        assert episode.cameras


def test_its_snapshot_with_raw_files_needs_no_home(with_sets, tmp_path):
    copy = shutil.copytree(with_sets.root / "snapshots/whole", tmp_path / "far/away/whole")
    assert with_sets.cli("verify", "--home", copy).exit_code == 0
    assert RobotDataset.open(copy / "sets/blocks", episode_ends=True)[4]["task"] == "Push."


@pytest.mark.parametrize("archive", ARCHIVES[2:], ids=lambda path: path.name)
def test_its_ranges_marks_and_history_hold(archive, tmp_path):
    lab = unpacked(archive, tmp_path)
    for asset in ("rlds", "zarr"):
        assert lab.manifest(asset, "parts").summary["frames"] == 8
    assert [*read_marks(lab.home)] == ["bags/stack/take"]
    decisions = Decisions(LiveCatalog(lab.home))
    [entry] = decisions.history.page(1)["entries"]
    decisions.undo(entry["token"])
    assert lab.sql("SELECT episode_id FROM edits") == [("lerobot/ada/blocks#1",)]


def test_a_program_written_against_1_0_0_runs(lab, monkeypatch):
    """It and its commands run in this process, which has loaded Dagster and torch."""

    def run(line, real=subprocess.run, **options):
        if line[: len(COMMAND)] != COMMAND:
            return real(line, **options)
        done = lab.cli(*line[len(COMMAND) :])
        assert done.exit_code == 0, done.stderr
        return done

    recordings.everything(lab)
    program = str(Path(__file__).with_name("program_1_0_0.py"))
    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(sys, "argv", [program, str(lab.root)])
    monkeypatch.setenv("ROBO_ASSETS_HOME", "")  # the program sets it, and this undoes that
    runpy.run_path(program, run_name="__main__")
