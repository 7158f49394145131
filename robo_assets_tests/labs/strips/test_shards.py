import json
import shutil
import zipfile

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from robo_assets.formats.pt.tensors import read_pt
from robo_assets.labs.strips import jobs
from robo_assets.labs.strips.cutting import cut, length_of
from robo_assets.labs.strips.jobs import DecodeStrip
from robo_assets.labs.strips.recipe import FrameShards
from robo_assets.samples.scene import read_number
from robo_assets.samples.strips import write_labels, write_sample, write_strip, write_task
from robo_assets_tests.lab import tree
from robo_assets_tests.labs.scripts import run_script
from robo_assets_tests.pngs import random_png


@pytest.fixture
def raw(lab):
    (lab.raw / "strips").mkdir()
    return lab.raw / "strips"


def shards(folder):
    """Each shard's frames, opened through the index as a trainer does."""
    index = json.loads((folder / f"{folder.name}_index.json").read_text())
    assert sorted(path.name for path in folder.glob("*shard*.pt")) == list(index)
    loaded = [torch.load(folder / name, weights_only=True, mmap=True) for name in index]
    assert [(list(one), len(one["frames"])) for one in loaded] == [
        (["frames"], count) for count in index.values()
    ]
    return [one["frames"] for one in loaded]


def numbers(folder):
    return [[read_number(f.permute(1, 2, 0).numpy()) for f in shard] for shard in shards(folder)]


def decoded(built):
    return [call.job.path.name for call in built.calls if isinstance(call.job, DecodeStrip)]


def as_frames(rgb):
    return torch.from_numpy(rgb).reshape(224, -1, 224, 3).permute(1, 3, 0, 2)


@given(st.lists(st.integers(1, 30), min_size=1, max_size=8), st.integers(1, 40))
def test_cutting_keeps_every_frame_in_order_in_full_shards(lengths, shard_size):
    cuts = cut(lengths, shard_size)
    placed = [
        (number * shard_size + piece.shard_start + i, piece.strip, piece.strip_start + i)
        for number, pieces in enumerate(cuts)
        for piece in pieces
        for i in range(piece.frames)
    ]
    frames = [(strip, i) for strip, length in enumerate(lengths) for i in range(length)]
    assert placed == [(position, *frame) for position, frame in enumerate(frames)]
    assert all(length_of(pieces) == shard_size for pieces in cuts[:-1])
    assert 0 < length_of(cuts[-1]) <= shard_size


def test_frames_cross_strips_into_exact_shards_and_lineage_names_each(lab, raw):
    write_task(raw, "mw-pick-2", (3, 9, 2))
    lab.configure("[strips]\nshard_size = 4")
    built = lab.build()
    assert decoded(built) == ["mw-pick-2-0.png", "mw-pick-2-1.png", "mw-pick-2-2.png"]
    assert built.findings == []
    folder = lab.out / "frame_shards/mw-pick-2"
    assert numbers(folder) == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11], [12, 13]]
    first_of = {f"raw/strips/mw-pick-2-{i}.png": first for i, first in enumerate((0, 3, 12))}
    traced = lab.sql(
        "FROM frame_lineage SELECT source_path, source_frame, output_path, output_frame"
    )
    assert len(traced) == 14
    for source, position, output, frame in traced:
        picture = read_pt(lab.root / output)["frames"][frame].transpose(1, 2, 0)
        assert read_number(picture) == first_of[source] + position


def test_a_shard_holds_no_spare_bytes(lab, raw):
    write_task(raw, "walk", (3,))
    lab.configure("[strips]\nshard_size = 2")
    lab.build()
    shard = lab.out / "frame_shards/walk/walk_shard0000.pt"
    assert 0 < shard.stat().st_size - 2 * 3 * 224 * 224 < 1500
    assert zipfile.ZipFile(shard).testzip() is None


@pytest.mark.parametrize(("colour_type", "depth"), [(0, 8), (2, 16), (3, 4), (4, 8), (6, 8)])
def test_any_kind_of_png_gives_three_channels(lab, raw, colour_type, depth):
    content, rgb = random_png(224, 448, colour_type, depth)
    (raw / "walk-0.png").write_bytes(content)
    lab.build()
    [frames] = shards(lab.out / "frame_shards/walk")
    assert torch.equal(frames, as_frames(np.rint(rgb * 255).astype(np.uint8)))


@pytest.mark.parametrize("size", [1, 37, 112, 224, 300])
def test_bands_of_any_height_give_the_bilinear_frames(lab, raw, monkeypatch, size):
    content, rgb = random_png(224, 448, 2, 8)
    (raw / "walk-0.png").write_bytes(content)
    lab.configure(f"[strips]\ntarget_size = {size}")
    lab.build()
    whole = tree(lab.out)
    exact = torch.nn.functional.interpolate(as_frames(rgb * 255), (size, size), mode="bilinear")
    [frames] = shards(lab.out / "frame_shards/walk")
    assert (frames - exact).abs().max() < (1e-9 if size == 224 else 1)
    facts = lab.manifest("frame_shards", "walk").episodes[0].facts
    for rows in (2, 13, 120):
        monkeypatch.setattr(jobs, "_BAND_BYTES", rows * 448 * 3)
        assert decoded(lab.build(force=True))
        assert tree(lab.out) == whole
        assert lab.manifest("frame_shards", "walk").episodes[0].facts == facts


def test_a_new_strip_rewrites_only_the_shards_from_there_on(lab, raw):
    write_task(raw, "walk", (4, 2))
    lab.configure("settle_seconds = 0\n[strips]\nshard_size = 4")
    lab.build()
    first = (lab.out / "frame_shards/walk/walk_shard0000.pt").stat()
    write_strip(raw / "walk-2.png", 3, first=6)
    write_labels(raw / "walk.pt", 9)
    built = lab.build(automatic=True)
    assert (decoded(built), built.units_run) == (["walk-1.png", "walk-2.png"], 2)
    assert numbers(lab.out / "frame_shards/walk") == [[0, 1, 2, 3], [4, 5, 6, 7], [8]]
    assert (lab.out / "frame_shards/walk/walk_shard0000.pt").stat().st_ino == first.st_ino
    assert lab.build().outcomes == {"frame_shards/walk": "fresh"}


def test_a_new_size_rebuilds_and_leaves_no_stale_shard(lab, raw):
    write_task(raw, "walk", (5,))
    lab.configure("[strips]\nshard_size = 2")
    lab.build()
    lab.configure("[strips]\nshard_size = 4\ntarget_size = 96")
    lab.build()
    folder = lab.out / "frame_shards/walk"
    assert [tuple(shard.shape) for shard in shards(folder)] == [(4, 3, 96, 96), (1, 3, 96, 96)]
    assert len(tree(folder)) == 3


@pytest.mark.parametrize(("shard_size", "lengths"), [(3, (2, 2)), (2, (3, 2)), (2, (2,))])
def test_sensors_hold_what_would_renumber_or_shrink(lab, raw, shard_size, lengths):
    write_task(raw, "walk", (2, 2))
    lab.configure("[strips]\nshard_size = 2")
    lab.build()
    (raw / "walk-1.png").unlink()
    write_task(raw, "walk", lengths)
    lab.configure(f"settle_seconds = 0\n[strips]\nshard_size = {shard_size}")
    assert lab.build(automatic=True).outcomes == {"frame_shards/walk": "held"}
    assert lab.build().outcomes == {"frame_shards/walk": "built"}


def test_strips_go_by_number_and_equal_ones_each_keep_their_place(lab, raw):
    write_task(raw, "walk", [1] * 11)
    shutil.copy(raw / "walk-0.png", raw / "walk-1.png")
    lab.configure("[strips]\nshard_size = 1")
    lab.build()
    assert numbers(lab.out / "frame_shards/walk") == [[0], [0], *([i] for i in range(2, 11))]


def test_black_frames_are_measured_and_named_after_a_reuse_too(lab, raw):
    write_task(raw, "walk", (2, 4))
    pixels = np.array(Image.open(raw / "walk-1.png"))
    pixels[:, 448:672] = 0
    Image.fromarray(pixels).save(raw / "walk-1.png")
    lab.build()
    write_labels(raw / "walk.pt", 6, seed=1)
    built = lab.build()
    [black] = built.found("black_camera")
    assert (decoded(built), black.path) == ([], "raw/strips/walk-1.png")
    assert "first at frame 2" in black.cause
    assert lab.sql("SELECT black_share FROM episodes ORDER BY path") == [(0,), (0.25,)]


def test_the_sample_builds_with_no_finding_and_has_pictures(lab, raw):
    from robo_assets.build.planning.inventory import Inventory

    write_sample(raw)
    built = lab.build()
    assert (set(built.outcomes.values()), built.findings) == ({"built"}, [])
    scope = Inventory.of(lab.home).scope("frame_shards", "")
    pictures = FrameShards().pictures(scope, lab.manifest("frame_shards", "val/pick-cube"))
    assert list(map(read_number, pictures)) == [0, 4, 8, 12, 16, 20]


@pytest.mark.parametrize(
    ("size", "shard_size"), [pytest.param(224, 4096, marks=pytest.mark.slow), (100, 32)]
)
def test_shards_equal_the_scripts(lab, raw, shared, tmp_path, size, shard_size):
    for file in (shared / "real/raw/strips").iterdir():
        shutil.copyfile(file, raw / file.name)
    write_task(raw, "walk", (30, 5), noise=0.02)
    tasks = ["move-towel", "pick-block", "walk"]
    flags = ["--tasks", *tasks, "--filedir", raw, "--outdir", tmp_path / "old", "--num_workers=1"]
    flags += [f"--target_size={size}", f"--shard_size={shard_size}"]
    run_script(shared / "baselines/preprocess_strips.py", *flags)
    lab.configure(f"[strips]\ntarget_size = {size}\nshard_size = {shard_size}")
    assert lab.build().findings == []
    for task in tasks:
        old, new = tmp_path / "old" / task, lab.out / "frame_shards" / task
        assert tree(old).keys() == tree(new).keys()
        assert tree(old)[f"{task}_index.json"] == tree(new)[f"{task}_index.json"]
        for theirs, ours in zip(shards(old), shards(new), strict=True):
            assert (theirs.dtype, theirs.shape) == (ours.dtype, ours.shape)
            assert (theirs.short() - ours.short()).abs().max() <= (size != 224)
