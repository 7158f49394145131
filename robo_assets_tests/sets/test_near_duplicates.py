import json
import shutil

import h5py
import numpy as np
import pytest

from robo_assets.checks.near_duplicates import find_copies
from robo_assets.checks.signature import signature
from robo_assets.core.manifest import SIGNATURE, EpisodeRow
from robo_assets.samples.hdf5 import write_aloha
from robo_assets.samples.yor import SampleEpisode
from robo_assets_tests.lerobot_datasets import Written, set_column

PAIRS = "SELECT episode_id, original_id, share FROM near_duplicates ORDER BY 1"
HALF_HELD_OUT = "[sets.s]\nvalidation_share = 0.5\ncameras = {}\n"


def motion(seed, steps=200):
    """A state and an action, side by side, as doubles."""
    return np.random.default_rng(seed).normal(size=(steps, 12)).cumsum(axis=0)


def flicker(seed, steps):
    """The one pose in which every episode rests, with two servos that cannot keep still."""
    pose = np.zeros((steps, 12))
    pose[:, :2] = np.random.default_rng(seed).integers(2, size=(steps, 2)) * 0.088
    return pose


def copies(**episodes):
    rows = [
        EpisodeRow(name, "", "", "", len(steps), None, facts=signature(steps).facts)
        for name, steps in episodes.items()
    ]
    return list(find_copies(rows, dict.fromkeys(episodes)))


def write(lab, name, episodes, **settings):
    settings = {"cameras": ("image",), "lengths": [len(steps) for steps in episodes]} | settings
    dataset = Written(lab, name, **settings)
    for index, steps in enumerate(episodes):
        set_column(dataset.data(index), "observation.state", steps[:, :6].tolist())
        set_column(dataset.data(index), "action", steps[:, 6:].tolist())
    return dataset


def splits(lab, asset="training_set"):
    query = "SELECT episode_id, split FROM set_episodes WHERE asset = ? AND split IS NOT NULL"
    return dict(lab.sql(query, asset))


@pytest.mark.parametrize("start", range(0, 150, 7))
def test_any_fifty_steps_are_traced_to_their_episode(start):
    part = motion(1)[start : start + 50].astype(np.float32)
    assert copies(a=part, other=motion(0), whole=motion(1)) == [("a", "whole", 1)]


def test_a_copy_without_the_pauses_is_found():
    paused = np.repeat(motion(0), np.arange(200) % 5 + 1, axis=0)
    assert copies(a=motion(0), paused=paused) == [("a", "paused", 1)]


def test_resting_in_one_pose_makes_no_copies():
    resting = {f"e{n}": np.vstack([flicker(n % 2, 2000), motion(n, 40)]) for n in range(6)}
    assert copies(**resting, still=np.zeros((300, 12)), idle=flicker(0, 2000)) == []


def test_a_replayed_segment_makes_no_copies():
    demos = {f"e{n}": np.vstack([motion(n, 60), motion(99), motion(50 + n, 60)]) for n in range(30)}
    assert copies(**demos) == []


def test_the_same_actions_with_other_states_are_no_copy():
    assert copies(a=motion(0), b=np.hstack([motion(1)[:, :6], motion(0)[:, 6:]])) == []


def test_a_copy_is_found_among_thousands_with_the_same_start():
    episodes = {f"e{n}": np.vstack([motion(9999, 50), motion(n, 100)]) for n in range(2000)}
    assert copies(**episodes, cut=episodes["e1500"][:120]) == [("cut", "e1500", 1)]


def test_the_view_and_a_set_name_the_same_copies(lab):
    first, second = motion(0, 150), motion(1, 90)
    mended = first[:130].copy()
    mended[60:70] += 1
    write(lab, "ada/a", [first, second, np.vstack([first[:50], motion(2, 60)]), motion(3, 8)])
    small = [mended, second[20:80].astype(np.float32), second, motion(3, 8)]
    write(lab, "bob/b", small, height=32, width=48, gop=10)
    lab.configure("[sets.s]\ncameras = {}")
    built = lab.build("training_set")

    whole, part = (set(signature(steps).facts[SIGNATURE].split()) for steps in (first, mended))
    share = len(whole & part) / len(part)
    assert 0.8 < share < 1
    assert lab.sql(PAIRS) == [
        ("lerobot/bob/b#0", "lerobot/ada/a#0", share),
        ("lerobot/bob/b#1", "lerobot/ada/a#1", 1),
        ("lerobot/bob/b#2", "lerobot/ada/a#1", 1),
        ("lerobot/bob/b#3", "lerobot/ada/a#3", 1),
    ]
    assert sorted(finding.cause for finding in built.found("near_duplicate_in_set")) == [
        f"lerobot/bob/b#{n} is a copy of lerobot/ada/a#{n}, or of a part of it: about {same:.0%} "
        "of its motion is the same, and the set s holds both."
        for n, same in enumerate([share, 1])
    ]
    assert len(built.found("duplicate_in_set")) == 2
    assert not any(SIGNATURE in json.loads(row[0]) for row in lab.sql("SELECT facts FROM episodes"))

    assert lab.cli("exclude", "lerobot/ada/a#0", "--reason", "copied").exit_code == 0
    assert "lerobot/bob/b#0" not in [row[0] for row in lab.sql(PAIRS)]


def test_trimmed_hdf5_and_yor_recordings_are_found(lab):
    write_aloha(lab.raw / "hdf5/pick/episode_0.hdf5", steps=80, size=(48, 64), cameras=["top"])
    for number, seed in (1, 0), (2, 1):
        path = lab.raw / f"hdf5/pick/episode_{number}.hdf5"
        write_aloha(path, steps=60, size=(32, 48), seed=seed, cameras=["top"], jpeg=True)
        with h5py.File(path, "r+") as file:
            file["action"] = file.pop("action")[:].astype(np.float64)
    for name, ticks in ("ep_1", 50), ("ep_2", 70):
        SampleEpisode(ticks=ticks, height=48, width=64).write(lab.raw / "yor/fold" / name)
    lab.configure("[sets.s]")
    lab.build("hdf5_episodes", "yor_episodes")
    assert lab.sql(PAIRS) == [
        ("hdf5/pick/episode_1.hdf5", "hdf5/pick/episode_0.hdf5", 1),
        ("yor/fold/ep_1", "yor/fold/ep_2", 1),
    ]


def test_copies_take_their_originals_side_and_move_no_other(lab):
    originals = [motion(seed, 60) for seed in range(8)]
    write(lab, "zoe/z", originals, cameras=())
    lab.configure(HALF_HELD_OUT)
    lab.build("training_set")
    before = splits(lab)
    assert set(before.values()) == {"train", "validation"}

    write(lab, "amy/cut", [steps[10:] for steps in originals], cameras=())
    write(lab, "zoe/z_again", originals, cameras=())
    unrelated = write(lab, "bob/other", [motion(99, 70)], cameras=())
    lab.build("training_set")
    expected = {
        name.replace("zoe/z", dataset): side
        for name, side in before.items()
        for dataset in ("zoe/z", "amy/cut", "zoe/z_again")
    }
    assert expected.items() < splits(lab).items()
    assert lab.sql("FROM findings WHERE rule = 'split_leak'") == []

    shutil.rmtree(unrelated.folder)
    lab.build("lerobot_episodes", "training_set", prune=True)
    assert splits(lab) == expected


def test_in_an_so100_set_a_new_episode_joins_its_copy_and_none_changes_sides(lab):
    originals, cameras = [motion(seed, 60) for seed in range(5)], ("image", "image2")
    cut = write(lab, "amy/cut", [steps[10:] for steps in originals], cameras=cameras)
    lab.configure("[so100]\nvalidation_share = 0.5")
    lab.build("so100_index")
    before = splits(lab, "so100_index")
    assert len(before) == 5

    write(lab, "zoe/z", originals, cameras=cameras)
    assert len(lab.build("so100_index").found("near_duplicate_in_set")) == 5
    joined = {name.replace("amy/cut", "zoe/z"): side for name, side in before.items()}
    assert splits(lab, "so100_index") == before | joined

    shutil.rmtree(cut.folder)
    lab.build("lerobot_episodes", "so100_index", prune=True)
    assert splits(lab, "so100_index") == joined


@pytest.mark.parametrize("absent_at_upgrade", [False, True])
def test_an_so100_episode_keeps_its_side_through_an_absence(lab, monkeypatch, absent_at_upgrade):
    originals, cameras = [motion(seed, 60) for seed in range(4)], ("image", "image2")
    write(lab, "m", originals, cameras=cameras)
    write(lab, "p", [steps[10:] for steps in originals], cameras=cameras)
    lab.configure("[so100]\nvalidation_share = 0.5")
    with monkeypatch.context() as release:  # 1.1.0 joined no copies, and remembered nothing
        release.setattr("robo_assets.sets.planning.copies_among", lambda candidates: [])
        release.setattr("robo_assets.labs.so100.preset.So100Preset.memory", lambda *_: {})
        lab.build("so100_index")
        before = splits(lab, "so100_index")
        apart = next(name for name in before if before[name] != before[name.replace("/p", "/m")])
        lab.cli("exclude", apart, "--reason", "for now")
        if absent_at_upgrade:
            lab.build("so100_index")
    lab.build("so100_index", force=True)
    assert apart not in splits(lab, "so100_index")
    lab.cli("include", apart)
    lab.build("so100_index")
    assert splits(lab, "so100_index") == before


def test_the_three_real_copies_are_found_and_no_other(lab, shared):
    for name in ("raw/lerobot/phospho/bounding-box-test1", "odd/lerobot/phospho/rewritten_v3"):
        shutil.copytree(shared / "real" / name, lab.raw / name.partition("/")[2])
    lab.configure(HALF_HELD_OUT)
    built = lab.build("training_set")
    pairs = [
        (f"lerobot/phospho/rewritten_v3#{n}", f"lerobot/phospho/bounding-box-test1#{n}", 1)
        for n in range(3)
    ]
    assert lab.sql(PAIRS) == pairs
    assert len(built.found("near_duplicate_in_set")) == 3
    sides = splits(lab)
    assert len(sides) == 23
    assert all(sides[copy] == sides[original] for copy, original, _ in pairs)


def test_a_copy_stays_on_its_side_when_its_original_is_excluded(lab):
    originals = [motion(seed, 60) for seed in range(8)]
    write(lab, "zoe/z", originals, cameras=())
    write(lab, "amy/cut", [steps[10:] for steps in originals], cameras=())
    lab.configure(HALF_HELD_OUT)
    lab.build("training_set")
    before = {name: side for name, side in splits(lab).items() if "amy/cut" in name}
    lines = (f"lerobot/zoe/z#{number},too long\n" for number in range(8))
    lab.home.exclusions_file.write_text("".join(["episode_id,reason\n", *lines]))
    lab.build("training_set")
    assert splits(lab) == before
