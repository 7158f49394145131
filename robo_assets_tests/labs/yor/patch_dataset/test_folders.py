import shutil

import pytest

from robo_assets.labs.yor.discovery import episode_source
from robo_assets_tests.yor_recordings import ASSET


def test_litter_notes_and_loops_are_passed_over_and_links_are_followed(lab, add, dataset, tmp_path):
    episode = add()
    task = episode.parent
    episode.symlink_to(episode.rename(tmp_path / "elsewhere"))
    for folder in (task.parent, task, episode):
        (folder / ".DS_Store").touch()
        (folder / "._ep_1").touch()
        (folder / "notes").mkdir()
        (folder / "@eaDir/ep_1").mkdir(parents=True)
    (task / "notes/loop").symlink_to(task / "notes")
    built = lab.build(ASSET)
    assert (built.outcomes, built.findings) == ({f"{ASSET}/fold": "built"}, [])
    assert dataset().meta["episodes"] == ["ep_1"]


def test_episode_is_complete_with_six_files_and_no_copy_under_way(add):
    episode = add()
    assert episode_source("id", episode).complete
    arriving = episode / ".odin.mp4.Ab12Cd"
    arriving.touch()
    assert not episode_source("id", episode).complete
    arriving.unlink()
    (episode / "wrist_left_index.csv").unlink()
    assert not episode_source("id", episode).complete


def test_incomplete_episodes_are_quarantined_with_a_fitting_remedy(lab, add, dataset):
    add("ep_0")
    episode = add("ep_1")
    (episode / "odin.mp4").rename(episode / "Odin.MP4")
    add("ep_2/ep_2")
    (episode.parent / "ep_3").mkdir()
    (episode.parent / "ep_4").symlink_to("ep_4")
    messages = [found.message for found in lab.build(ASSET).findings]
    assert messages[0].endswith("ep_1: It lacks odin.mp4. If Odin.MP4 is odin.mp4, rename it.")
    assert messages[1].endswith("Move the files up from ep_2/.")
    assert messages[2].endswith("Copy the episode again.")
    assert "ep_4: This link leads nowhere." in messages[3]
    assert dataset().meta["episodes"] == ["ep_0"]


@pytest.mark.parametrize("name", ["episode_2", "EP_2", "monday/ep_2"])
def test_misplaced_episode_is_a_warning_until_it_is_moved(lab, add, name):
    add()
    lab.build(ASSET)
    misplaced = add(name)
    built = lab.build(ASSET)
    assert [(found.rule, found.severity, found.path) for found in built.findings] == [
        ("episode_misplaced", "warning", f"raw/yor/fold/{name}")
    ]
    shutil.rmtree(misplaced)
    assert lab.build(ASSET).findings == []


def test_packed_episode_is_a_warning(lab, add):
    (add().parent / "ep_2.zip").touch()
    assert lab.build(ASSET).found("episode_misplaced")[0].path.endswith("ep_2.zip")


def test_episode_without_a_task_folder_fails_with_the_remedy(lab, add):
    add(task=".")
    built = lab.build(ASSET)
    assert built.outcomes == {f"{ASSET}/ep_1": "failed"}
    assert "<task>/ep_<number>/" in built.found("episode_misplaced")[0].remedy


def test_task_whose_episodes_are_gone_keeps_its_dataset(lab, add, dataset):
    episode = add()
    lab.build(ASSET)
    shutil.rmtree(episode)
    lab.build(ASSET)
    assert lab.status() == {f"{ASSET}/fold": "orphaned"}
    assert dataset().lengths == [5]
