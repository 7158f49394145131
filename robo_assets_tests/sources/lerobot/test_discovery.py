"""A dataset is not its path: backups, the Hugging Face cache, renames and renumbering."""

import shutil

import pytest

from robo_assets import SO100Dataset
from robo_assets.sources.lerobot import hub_cache
from robo_assets_tests.lerobot_datasets import download, lengths_served, read_index, write_episodes

IDS = "SELECT episode_id FROM episodes ORDER BY 1"


@pytest.fixture
def cache(lab):
    return lab.raw / "lerobot/hub/datasets--lab--pick"


def held_out(lab):
    return {one.num_frames for one in read_index(lab).episodes if one.split == "validation"}


@pytest.mark.parametrize("suffix", ["_old", "_v30"])
def test_what_lerobot_leaves_beside_a_dataset_is_named_and_not_read(lab, suffix):
    copy = write_episodes(lab.raw / f"lerobot/lab/pick{suffix}", (3, 4, 5))
    lab.build()
    assert lengths_served(lab) == [3, 4, 5]  # alone, it is a dataset like any other
    dataset = write_episodes(lab.raw / "lerobot/lab/pick", (3, 5))
    shutil.copytree(dataset / "videos", dataset / "tmpa1b2c3d4")
    [backup] = lab.build().findings
    assert (backup.rule, lab.root / backup.path) == ("dataset_backup", copy)
    assert lengths_served(lab) == [3, 5]
    assert lab.status() == {"lerobot_episodes/lab/pick": "fresh", "so100_index/all": "fresh"}


def test_ids_exclusions_and_the_split_outlast_a_commit_that_renumbers(lab, cache):
    lab.configure("[so100]\nvalidation_share = 0.5")
    download(cache, "a", range(3, 11))
    lab.build()
    assert lab.cli("exclude", "lerobot/hub/lab/pick#2", "--reason", "dropped").exit_code == 0
    before = held_out(lab)
    snapshot = download(cache, "b", range(4, 11))
    assert "Only bbbbbbb is read" in lab.build().found("hub_commit")[0].cause
    assert lengths_served(lab) == [4, 6, 7, 8, 9, 10]
    assert set() < held_out(lab) == before - {3, 5}
    source = SO100Dataset.open(lab.out / "so100_index/all", chunk_size=1, split="all").source(0)
    assert source.episode_id == "lerobot/hub/lab/pick#0"
    assert source.row[0].is_relative_to(snapshot)


def test_the_ids_and_the_split_of_release_1_0_0_are_kept(lab, cache, monkeypatch):
    lab.configure("[so100]\nvalidation_share = 0.5")
    download(cache, "a", range(3, 11))
    with monkeypatch.context() as release:
        release.setattr(hub_cache, "is_cached_repository", lambda listing: False)
        lab.build()
    old = f"lerobot/hub/datasets--lab--pick/snapshots/{'a' * 40}"
    assert lab.sql(IDS)[0] == (f"{old}#0",)
    before = held_out(lab)
    lab.home.exclusions_file.write_text(f"episode_id,reason\n{old}#0,gone\n{old}#2,dropped\n")
    download(cache, "b", range(4, 11))
    lab.build()
    assert set(lab.status().values()) == {"fresh"}
    assert lengths_served(lab) == [4, 6, 7, 8, 9, 10]
    assert set() < held_out(lab) == before - {3, 5}
    refused = lab.cli("include", f"{old}#2")
    assert refused.exit_code == 2 and "is now lerobot/hub/lab/pick#1" in refused.stderr
    assert lab.cli("include", "lerobot/hub/lab/pick#1").stdout == "lerobot/hub/lab/pick#1\n"
    # Like any past id, it is stored as it was typed, and the line follows its episode.
    assert lab.cli("exclude", f"{old}#3", "--reason", "x").stdout == f"{old}#3\n"
    lab.build()
    assert lengths_served(lab) == [4, 5, 7, 8, 9, 10]


def test_a_renamed_dataset_keeps_its_split_and_needs_no_prune(lab):
    lab.configure("[so100]\nvalidation_share = 0.5")
    dataset = write_episodes(lab.raw / "lerobot/pick", range(3, 11))
    lab.build()
    before = held_out(lab)
    dataset.rename(dataset.with_name("lift"))
    assert lab.build().outcomes["so100_index/all"] == "built"
    assert held_out(lab) == before


def test_without_main_the_highest_tag_counts_and_without_refs_nothing_is_guessed(lab, cache):
    download(cache, "b", (3,), ref="v2.1")
    download(cache, "a", (4,), ref="v3.0")
    lab.build()
    assert lengths_served(lab) == [4]
    shutil.rmtree(cache / "refs")
    assert "refs/ names none" in lab.build().found("hub_commit")[0].cause


def test_a_download_under_way_does_not_shrink_the_set(lab, cache):
    download(cache, "a", (3, 4))
    lab.build()
    snapshot = download(cache, "b", (3, 4, 5))
    (cache / "blobs/0123.incomplete").touch()
    old, new = (snapshot / f"data/chunk-000/episode_00000{n}.parquet" for n in (1, 2))
    new.unlink()
    aside = old.rename(old.with_name(".aside"))
    assert set(lab.build().outcomes.values()) == {"failed", "blocked"}
    aside.rename(old)
    assert lab.build().found("download_unfinished")
    assert lengths_served(lab) == [3, 4]


def test_a_lost_dataset_does_not_bring_its_backup_in(lab):
    write_episodes(lab.raw / "lerobot/pick_old", (3, 4, 5))
    dataset = write_episodes(lab.raw / "lerobot/pick", (3, 5))
    lab.build()
    shutil.rmtree(dataset)
    assert set(lab.build().outcomes.values()) == {"orphaned"}
    assert lengths_served(lab) == [3, 5]


def test_the_episode_that_was_deleted_is_the_one_that_is_named(lab):
    write_episodes(lab.raw / "lerobot/pick", (3, 4, 5))
    lab.build()
    dataset = lab.raw / "lerobot/pick"
    for path in sorted(dataset.rglob("episode_*")):
        number = int(path.stem[-1])
        path.rename(path.with_stem(f"episode_{number - 1:06d}")) if number else path.unlink()
    entries = (dataset / "meta/episodes.jsonl").read_text().splitlines()
    (dataset / "meta/episodes.jsonl").write_text("\n".join(entries[:2]))
    removed = lab.build().found("episode_removed")
    assert [found.episode_id for found in removed] == ["lerobot/pick#0"]


def test_no_copy_or_namesake_moves_an_episode_across_the_split(lab):
    def after_build(**policy):
        lab.build(**policy)
        query = """
            SELECT DISTINCT num_frames FROM set_episodes JOIN episodes USING (episode_id)
            WHERE set_name = 's' AND split = 'validation' AND num_frames < 11 ORDER BY 1
        """
        return lab.sql(query)

    lab.configure("[sets.s]\nvalidation_share = 0.5")
    dataset = write_episodes(lab.raw / "lerobot/pick", range(3, 11))
    before = after_build()
    mirror = shutil.copytree(dataset, dataset.with_name("a_mirror"))
    assert after_build() == before != []
    shutil.rmtree(mirror)
    assert after_build(prune=True) == before
    shutil.copytree(dataset, mirror)
    assert after_build() == before
    shutil.rmtree(dataset)
    assert after_build(prune=True) == before
    mirror.rename(dataset)
    assert after_build(prune=True) == before
    dataset = dataset.rename(dataset.with_name("lift"))
    assert after_build(prune=True) == before
    dataset.rename(dataset.with_name("lift_june"))
    write_episodes(dataset, (11, 12))
    assert after_build() == before


def test_a_commit_of_which_only_the_readme_was_fetched_is_passed_over(lab, cache):
    download(cache, "a", (3, 4), ref="v2.1")
    (cache / "snapshots" / ("b" * 40)).mkdir()
    (cache / "snapshots" / ("b" * 40) / "README.md").write_text("Picking.")
    (cache / "refs/main").write_text("b" * 40)
    assert "No dataset has been downloaded for 1" in lab.build().found("hub_commit")[0].cause
    assert lengths_served(lab) == [3, 4]
    download(cache, "c", (3,), ref=None)
    assert "which holds no dataset" in lab.build().found("hub_commit")[0].cause
    assert lengths_served(lab) == [3, 4]
