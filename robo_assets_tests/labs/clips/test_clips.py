import hashlib
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from robo_assets.build.planning.inventory import Inventory
from robo_assets.formats.png import decoding
from robo_assets.formats.pt.tensors import read_pt
from robo_assets.labs.clips.recipe import ClipCache
from robo_assets.labs.clips.resizing import resize_into
from robo_assets.samples.clips import write_episode, write_sample
from robo_assets.samples.scene import read_number
from robo_assets_tests.lab import Lab, tree
from robo_assets_tests.labs.scripts import run_script
from robo_assets_tests.pngs import random_png

SMALL = "[clips]\nsize = 64\nnum_frames = 3\nclips_per_episode = 2\n"


@pytest.fixture
def raw(lab):
    lab.configure(SMALL)
    return lab.raw / "keygrip"


def record(folder, frames=6, **options):
    write_episode(folder, frames, **{"height": 64, "width": 64, **options})
    return folder


def name_of(episode):
    return hashlib.md5(bytes(episode.resolve())).hexdigest()[:12]


def shown(path):
    frames = (read_pt(path)[0].transpose(1, 2, 3, 0) + 1) * 127.5
    return [read_number(frame.round().astype(np.uint8)) for frame in frames]


def clips(lab, episode=None):
    """The frame numbers in each clip."""
    pattern = f"{name_of(episode)}_*.pt" if episode else "*.pt"
    return sorted(map(shown, (lab.out / "clip_cache").glob(pattern)))


def test_clips_are_bare_tensors_named_for_the_episodes_path(lab, raw):
    lab.configure("")
    episode = record(raw / "grip/ep0", 30)
    assert lab.build().findings == []
    names = [f"{name_of(episode)}_{i:03d}.pt" for i in range(5)]
    assert list(tree(lab.out / "clip_cache")) == names
    clip = torch.load(lab.out / "clip_cache" / names[0], weights_only=True, mmap=True)
    assert (clip.dtype, clip.shape) == (torch.float32, (1, 3, 8, 256, 256))
    assert -1 <= clip.min() < clip.max() <= 1
    assert len({numbers[0] for numbers in clips(lab)}) == 5
    assert all(numbers == list(range(numbers[0], numbers[0] + 8)) for numbers in clips(lab))


def test_lineage_names_the_png_behind_every_frame(lab, raw):
    record(raw / "grip/ep0", range(5, 15))
    lab.build()
    rows = lab.sql("SELECT output_path, output_frame, source_path, source_frame FROM frame_lineage")
    assert len(rows) == 6
    for output, frame, source, position in rows:
        number = shown(lab.root / output)[frame]
        assert (source, position) == (f"raw/keygrip/grip/ep0/{number:05d}.png", 0)


@pytest.mark.parametrize(
    ("height", "width", "size"), [(480, 640, 256), (72, 1920, 224), (50, 31, 77), (1, 1, 3)]
)
def test_resizing_matches_torch_on_the_sharpest_edges(height, width, size):
    rgb = np.random.default_rng(0).choice(np.array([0, 255], np.uint8), (height, width, 3))
    ours = np.empty((3, size, size), np.float32)
    resize_into(rgb, ours)
    planes = torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255
    theirs = torch.nn.functional.interpolate(planes, (size, size), mode="bilinear")[0] * 2 - 1
    assert np.abs(ours - theirs.numpy()).max() < 1e-4
    assert np.abs(ours).max() <= 1


@pytest.mark.parametrize(
    ("colour_type", "depth"), [(0, 1), (0, 16), (2, 16), (3, 8), (4, 8), (6, 8)]
)
def test_any_kind_of_png_gives_the_right_rgb(lab, raw, colour_type, depth):
    lab.configure("[clips]\nsize = 16\nnum_frames = 1")
    content, rgb = random_png(16, 16, colour_type, depth)
    (raw / "grip/ep0").mkdir(parents=True)
    (raw / "grip/ep0/0.png").write_bytes(content)
    lab.build()
    [clip] = map(read_pt, (lab.out / "clip_cache").glob("*.pt"))
    np.testing.assert_allclose(clip[0, :, 0].transpose(1, 2, 0), rgb * 2 - 1, atol=1e-6)


def test_overlapping_clips_decode_each_frame_once_and_too_few_are_reported(lab, raw, monkeypatch):
    lab.configure(SMALL.replace("episode = 2", "episode = 9"))
    record(raw / "grip/ep0", 6)
    read, paths = decoding.read_rgb, []
    monkeypatch.setattr(
        decoding, "read_rgb", lambda path, header: paths.append(path) or read(path, header)
    )
    [fewer] = lab.build().findings
    assert clips(lab) == [[0, 1, 2], [1, 2, 3], [2, 3, 4], [3, 4, 5]]
    assert len(paths) == 6
    assert (fewer.rule, "only 4 distinct clips" in fewer.cause) == ("fewer_clips", True)


def test_starts_depend_on_the_seed_but_not_on_where_the_data_lies(lab, raw, tmp_path):
    record(raw / "grip/ep0", 40)
    elsewhere = Lab(shutil.copytree(lab.root, tmp_path / "elsewhere"))
    lab.build()
    elsewhere.build()
    assert list(tree(lab.out).values()) == list(tree(elsewhere.out).values())
    lab.configure(SMALL + "seed = 1")
    lab.build()
    assert clips(lab) != clips(elsewhere)


def test_a_moved_episode_keeps_its_name_even_through_an_exclusion(lab, raw, tmp_path):
    name = name_of(record(raw / "grip/ep0"))
    record(raw / "grip/ep1", seed=1)
    lab.build()
    names = tree(lab.out).keys()
    moved = Lab(lab.root.rename(tmp_path / "moved"))
    assert moved.build().calls == []
    assert moved.cli("exclude", "keygrip/grip/ep0", "--reason", "blurred").exit_code == 0
    moved.build()
    assert set(tree(moved.out)) == {file for file in names if name not in file}
    assert moved.manifest("clip_cache", "grip").episodes[0].status == "excluded"
    assert moved.cli("include", "keygrip/grip/ep0").exit_code == 0
    assert moved.build().units_run == 1
    assert tree(moved.out).keys() == names


def test_a_changed_episode_replaces_its_own_clips_only(lab, raw):
    episode = record(raw / "grip/ep0")
    record(raw / "grip/ep1", seed=1)
    lab.build()
    shutil.rmtree(episode)
    record(episode, range(20, 23))
    assert lab.build().units_run == 1
    assert (clips(lab, episode), len(clips(lab))) == ([[20, 21, 22]], 3)


def test_names_go_in_natural_order_in_any_case_without_litter(lab, raw):
    episode = record(raw / "grip/ep0", range(9, 12), name="frame_{}.png")
    (episode / "frame_10.png").rename(episode / "frame_10.PNG")
    (episode / "._frame_9.png").write_bytes(b"litter")
    shutil.copy(episode / "frame_9.png", episode / "cover.png")
    built = lab.build()
    assert clips(lab) == [[9, 10, 11]]
    assert [one.path for one in built.found("picture_unnumbered")] == [
        "raw/keygrip/grip/ep0/cover.png"
    ]


def test_frame_glob_picks_one_of_two_series(lab, raw):
    record(raw / "grip/ep0", 3, name="rgb_{}.png")
    record(raw / "grip/ep0", range(7, 10), name="depth_{}.png")
    [several] = lab.build().found("several_series")
    assert "'rgb_*.png'" in several.cause
    lab.configure(SMALL + 'frame_glob = "rgb_*.png"')
    lab.build()
    assert clips(lab) == [[0, 1, 2]]
    lab.configure(SMALL + 'frame_glob = "rbg_*.png"')
    assert "frame_glob 'rbg_*.png'" in lab.build(prune=True).found("no_frames")[0].cause
    assert clips(lab) == [[0, 1, 2]]


def test_no_clip_crosses_a_gap(lab, raw):
    record(raw / "grip/ep0", [0, 2, 4, 8, 10, 14, 16, 18])
    [gap] = lab.build().findings
    assert clips(lab) == [[0, 2, 4], [14, 16, 18]]
    assert "2 gaps, the first between '00004.png' and '00008.png'" in gap.cause


def test_a_frame_of_another_size_is_resized_and_reported(lab, raw):
    record(raw / "grip/ep0", 4)
    record(raw / "grip/ep0", [2], height=96, width=96)
    [change] = lab.build().findings
    assert (change.rule, change.path) == ("frame_size_changes", "raw/keygrip/grip/ep0/00002.png")
    assert clips(lab) == [[0, 1, 2], [1, 2, 3]]


def test_a_frame_of_another_shape_quarantines_its_episode(lab, raw):
    record(raw / "grip/ep0", 4)
    record(raw / "grip/ep0", [2], height=64, width=96)
    [refusal] = lab.build().found("frame_size_changes")
    assert (refusal.severity, list(lab.out.glob("clip_cache/*.pt"))) == ("error", [])


def test_a_clip_too_large_for_memory_is_refused_before_any_work(lab, raw):
    lab.configure("[clips]\nsize = 4096\nnum_frames = 100")
    done = lab.cli("build")
    assert (done.exit_code, "takes 20.1 GB of memory" in done.stderr) == (2, True)


def test_a_black_camera_is_reported_and_kept(lab, raw):
    for frame in record(raw / "grip/ep0").iterdir():
        Image.new("RGB", (64, 64)).save(frame)
    assert [one.rule for one in lab.build().findings] == ["black_camera"]
    assert lab.sql("SELECT status, black_share FROM episodes") == [("ok", 1.0)]


def test_bad_episodes_are_quarantined_by_name_and_the_rest_is_built(lab, raw):
    good = record(raw / "grip/good")
    record(raw / "grip/short", 2)
    cut = record(raw / "grip/cut", 40) / "00039.png"
    whole = cut.read_bytes()
    cut.write_bytes(whole[:-20])
    (raw / "grip/empty").mkdir()
    (raw / "grip/loop").symlink_to("loop")
    result = lab.cli("build")
    assert result.exit_code == 0
    assert "raw/keygrip/grip/cut/00039.png: The file ends before" in result.stderr
    assert lab.sql("SELECT episode_id, rule FROM findings WHERE severity = 'error' ORDER BY 1") == [
        ("keygrip/grip/cut", "png_cut_off"),
        ("keygrip/grip/empty", "no_frames"),
        ("keygrip/grip/loop", "broken_link"),
        ("keygrip/grip/short", "episode_too_short"),
    ]
    assert clips(lab) == clips(lab, good) != []
    cut.write_bytes(whole)
    lab.build()
    assert len(clips(lab, cut.parent)) == 2


def test_a_raw_folder_one_level_too_deep_is_explained(lab, raw):
    record(raw / "ep0")
    built = lab.build()
    assert built.outcomes == {"clip_cache/ep0": "failed"}
    assert "<task>/<episode>/" in built.found("no_frames")[0].remedy


@pytest.mark.parametrize("source", ["keygrip", "strips"])
def test_a_raw_folder_that_cannot_be_listed_is_not_taken_for_an_idle_one(lab, source):
    (lab.raw / source).write_text("a file")
    built = lab.build()
    assert list(built.outcomes.values()) == ["failed"]
    assert [one.path for one in built.found("unreadable")][:1] == [f"raw/{source}"]


def test_max_episodes_counts_long_enough_episodes_across_tasks_and_never_deletes(lab, raw):
    record(raw / "a/short", 2)
    episodes = [record(raw / place, seed=i) for i, place in enumerate(["a/x", "b/x", "b/y", "c/x"])]
    lab.configure(SMALL + "max_episodes = 2")
    assert sorted(lab.build().outcomes) == ["clip_cache/a", "clip_cache/b"]
    assert [len(clips(lab, episode)) for episode in episodes] == [2, 2, 0, 0]
    lab.configure(SMALL)
    assert lab.build().units_run == 2
    everything = tree(lab.out)
    lab.configure(SMALL + "max_episodes = 2")
    assert set(lab.build(prune=True).outcomes.values()) == {"fresh"}
    assert tree(lab.out) == everything


def test_links_to_one_episode_each_get_their_own_clips(lab, raw, tmp_path):
    real, outside = record(raw / "b/ep0", 3), record(tmp_path / "outside", 3, seed=1)
    (raw / "a").mkdir()
    for link, target in {"a/ep0": real, "b/again": real, "b/far": outside}.items():
        (raw / link).symlink_to(target)
    assert set(lab.build().outcomes.values()) == {"built"}
    assert [len(clips(lab, episode)) for episode in (real, outside, None)] == [1, 1, 4]


@pytest.mark.parametrize("cache", ["raw/keygrip", "raw/keygrip/cache", "raw/keygrip/grip/cache"])
def test_the_cache_may_lie_among_the_recordings(lab, raw, cache):
    record(raw / "grip/ep0")
    lab.configure(f'{SMALL}out = "{cache}"')
    lab.build()
    assert len(list((lab.root / cache).glob("*.pt"))) == 2
    assert lab.build().outcomes == {"clip_cache/grip": "fresh"}


def test_the_sample_builds_with_no_finding_and_has_pictures(lab, raw):
    write_sample(raw)
    built = lab.build()
    assert (set(built.outcomes.values()), built.findings) == ({"built"}, [])
    manifest = lab.manifest("clip_cache", "grip_cup")
    pictures = ClipCache().pictures(Inventory.of(lab.home).scope("clip_cache", ""), manifest)
    assert [read_number(picture, stretched_from=(120, 160)) for picture in pictures] == [
        int(clip.frames[0].source_path[-9:-4]) for clip in manifest.files
    ]


@pytest.mark.parametrize("flags", [[], ["--size=100", "--num-frames=3", "--max-episodes=2"]])
def test_convert_gives_the_scripts_names_and_values(lab, raw, shared, tmp_path, flags):
    """The script's starts are random, so each episode here is exactly one clip long."""
    length = 3 if flags else 8
    for episode in (shared / "real/raw/keygrip").glob("*/*"):
        (copy := raw / episode.parent.name / episode.name).mkdir(parents=True)
        for number in range(length):
            shutil.copyfile(episode / f"{number:02d}.png", copy / f"{number:02d}.png")
    record(raw / "sample/ep0", length, height=270, width=481, noise=0.05)
    flags = [*flags, "--data-root", raw, "--clips-per-episode=1", "--cache-dir"]
    run_script(shared / "baselines/extract_clips.py", *flags, tmp_path / "old")
    result = lab.cli("convert", "clips", *flags, tmp_path / "new", home=False)
    assert result.exit_code == 0, result.stderr
    names = sorted(path.name for path in (tmp_path / "new").rglob("*.pt"))
    assert names == list(tree(tmp_path / "old"))
    for name in names:
        theirs, ours = (
            torch.load(tmp_path / side / name, weights_only=True) for side in ("old", "new")
        )
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)
