"""Depth from each source, through sets, exports, the loader, the cache and the review page."""

import io
import json
import shutil

import av
import numpy as np
import pytest
from PIL import Image

from robo_assets import RobotDataset
from robo_assets.episode import left_out
from robo_assets.formats.depth.format import Quantization
from robo_assets.formats.depth.values import false_colours, millimetres_by_code, quantized_format
from robo_assets.formats.video.encoding import Encoding, encode_video
from robo_assets.formats.video.format import VideoFormat
from robo_assets.review.footage import Footage
from robo_assets.review.live_catalog import LiveCatalog
from robo_assets_tests.accounted import (
    STEPS,
    add_column,
    aloha,
    encoded,
    printed,
    refusal,
    store_encoded,
)
from robo_assets_tests.exported import export, keep, methods
from robo_assets_tests.lab import Lab
from robo_assets_tests.lerobot_datasets import Written, read_index

KEY = "observation.images.cam_high_depth"
VIDEO_KEY = "observation.images.range"


def scene(step, far=60_000):
    """A near box before a far wall, with a hole that has no reading."""
    depth = np.full((48, 64), far, np.uint16)
    depth[10:31, 21:40], depth[:6, :6] = 500 + step, 0
    return depth


DEPTHS = np.stack([scene(step) for step in range(STEPS)])


def images(exported, key=KEY):
    return np.stack(
        [np.array(Image.open(io.BytesIO(cell["bytes"]))) for cell in exported.column(key)]
    )


def loaded(lab, key=KEY, **options):
    dataset = RobotDataset.open(lab.out / "sets/s", chunk_size=1, episode_ends=True, **options)
    return np.stack([dataset[index][key].numpy() for index in range(len(dataset))])


def with_depth_video(lab, name="ada/blocks", **notes):
    """As lerobot writes it. Gives the dataset, and each episode's codes."""
    written = Written(lab, name, lengths=(STEPS,), cameras=("image", "range"))
    codes = np.stack([scene(step, far=4000) for step in range(STEPS)])
    lossless = Encoding(VideoFormat("hevc", "gray12le"), keyframe_interval=4)
    encode_video(written.video(0, "range"), codes, 30, lossless)
    features = written.info()["features"]
    features[VIDEO_KEY] |= {"shape": [48, 64, 1], "info": {"is_depth_map": True, **notes}}
    written.edit_info(features=features)
    return written, codes


def codes_in(exported):
    with av.open(exported.video(0, "range")[0]) as container:
        planes = [frame.planes[0] for frame in container.decode(video=0)]
    shapes = ((plane, (plane.height, plane.line_size // 2)) for plane in planes)
    return np.stack(
        [np.frombuffer(one, "<u2").reshape(shape)[:, : one.width] for one, shape in shapes]
    )


@pytest.mark.parametrize("form", ["plain", "last axis", "first axis", "png"])
def test_hdf5_depth_is_exported_exactly_with_its_holes_and_far_values(lab, form):
    with aloha(lab) as file:
        name = "observations/depth/cam_high"
        if form == "png":
            store_encoded(file, name, list(map(encoded, DEPTHS)))
        else:
            file[name] = {"last axis": DEPTHS[..., None], "first axis": DEPTHS[:, None]}.get(
                form, DEPTHS
            )
        file[name].attrs["unit"] = "millimeters"
    v3, v21 = export(lab, 'task = "fold"')
    for exported, dtype in ((v3, np.uint16), (v21, np.float32)):
        feature = exported.info["features"][KEY]
        assert (feature["dtype"], feature["shape"]) == ("image", [48, 64, 1])
        assert feature["info"] == {"is_depth_map": True, "depth_unit": "mm"}
        assert images(exported).dtype == dtype and np.array_equal(images(exported), DEPTHS)
        assert exported.shown(0, "cam_high") == list(range(STEPS))
    assert v3.json("meta/stats.json")[KEY]["max"] == [[[60_000]]]
    assert KEY not in json.dumps(v21.json("meta/modality.json"))
    query = "SELECT source_frame FROM frame_lineage WHERE stream = ? AND output_path LIKE '%v3%'"
    assert sorted(lab.sql(query, KEY)) == [(step,) for step in range(STEPS)]


def test_a_resize_makes_no_value_that_was_not_recorded_in_exports_loader_or_cache(lab):
    with aloha(lab) as file:
        file["observations/depth/cam_high"] = DEPTHS
    [exported] = export(lab, 'task = "fold"\nsize = [30, 30]\ncache = "jpeg"', ["lerobot_v3"])
    fitted = images(exported)
    assert fitted.shape == (STEPS, 30, 30) and set(fitted[3].flat) == {0, 503, 60_000}
    assert "a unit that its source does not state" in exported.card
    lab.build("frame_cache")
    for cache in (False, True):
        assert np.array_equal(loaded(lab, cache=cache, uint8=True), fitted[:, None])
    assert set(loaded(lab, cache=False, size=(100, 100))[3].flat) == {0, 503, 60_000}
    assert np.array_equal(
        loaded(lab, image_transforms=lambda picture: picture * 0), fitted[:, None]
    )


def test_metres_stay_floats_and_the_loader_gives_millimetres(lab):
    metres = np.where(DEPTHS == 60_000, np.inf, DEPTHS / 1000).astype("f4")
    with aloha(lab) as file:
        file["observations/range"] = metres
    mapping = (
        '[hdf5.files."*"]\ndepth = { cam_high_depth = "observations/range" }\ndepth_unit = "m"'
    )
    [exported] = export(lab, f'task = "fold"\n{mapping}', ["lerobot_v3"])
    assert np.array_equal(images(exported), metres)
    assert exported.info["features"][KEY]["info"]["depth_unit"] == "m"
    assert np.allclose(loaded(lab)[:, 0, 20, 30], 500 + np.arange(STEPS))


def test_a_set_pools_depth_only_where_it_knows_the_units(lab):
    for number, depths in enumerate((DEPTHS, (DEPTHS / 1000).astype("f4"))):
        with aloha(lab, f"{number}/0.hdf5", seed=number) as file:
            file["observations/depth/cam_high"] = depths
    assert "several kinds of the camera cam_high_depth" in refusal(lab, 'task = "fold"')
    units = '[hdf5.files.0]\ndepth_unit = "mm"\n[hdf5.files.1]\ndepth_unit = "m"'
    [exported] = export(lab, f'task = "fold"\n{units}', ["lerobot_v3"])
    assert np.allclose(images(exported), np.concatenate([DEPTHS, DEPTHS]))


def test_depth_is_never_taken_for_a_colour_camera(lab):
    with aloha(lab, "a/0.hdf5", cameras=["wrist_rgb1"], seed=1) as file:
        file["observations/images/wrist_depth"] = DEPTHS
    config = 'task = "fold"\nrecorded_fps = 50\ncameras = { hand = %s }'
    [exported] = export(lab, config % '"wrist*"', ["lerobot_v3"])
    assert exported.shown(0, "hand") == list(range(STEPS))
    assert f"{left_out.NOT_CHOSEN}: wrist_depth" in printed(lab)
    aloha(lab, "b/0.hdf5").close()
    assert "Colour: 1 episode of b" in refusal(lab, config % '["wrist_depth", "cam_high"]')


def test_16_bit_pictures_in_parquet_are_depth_and_an_export_reads_back(lab, tmp_path):
    written = Written(lab, lengths=(STEPS,))
    cells = [{"bytes": encoded(depth), "path": None} for depth in DEPTHS]
    add_column(written, KEY, lambda *_: cells, dtype="image", shape=[48, 64, 1])
    for number, exported in enumerate(export(lab)):
        again = Lab.create(tmp_path / f"again{number}")
        shutil.copytree(exported.root, again.raw / "lerobot/copy")
        assert np.array_equal(images(export(again, formats=["lerobot_v3"])[0]), DEPTHS)
    lab.build("so100_index")
    assert KEY not in read_index(lab).datasets["ada/blocks"].cameras.values()


def test_lerobots_depth_video_keeps_its_codes_when_copied_cut_and_resized(lab):
    _, codes = with_depth_video(lab, **{"video.depth_max": 8.0, "depth_unit": "m"})
    [exported] = export(lab, formats=["lerobot_v3"])
    info = exported.info["features"][VIDEO_KEY]["info"]
    assert (info["video.depth_max"], info["is_depth_map"], methods(lab)) == (8, True, {"copied": 2})
    millimetres = millimetres_by_code(Quantization(depth_max=8.0))[codes]
    assert np.array_equal(loaded(lab, VIDEO_KEY)[:, 0], millimetres)
    assert np.array_equal(loaded(lab, VIDEO_KEY, video_backend="torchcodec")[:, 0], millimetres)

    keep(lab, {0: "3,9"})
    [exported] = export(lab, 'size = [24, 32]\ncodec = "av1"\ncrf = 50', ["lerobot_v3"])
    assert np.array_equal(codes_in(exported), codes[3:9, 1::2, 1::2])

    # Bars would read as the nearest distance.
    v3, v21 = export(lab, "size = [64, 64]")
    for exported in (v3, v21):
        assert np.array_equal(images(exported, VIDEO_KEY)[:, 8:56], millimetres[3:9])
        assert not images(exported, VIDEO_KEY)[:, :8].any()


def test_depth_that_lies_in_a_colour_video_is_named_and_not_exported(lab):
    written = Written(lab, cameras=("image", "range"))
    features = written.info()["features"]
    features[VIDEO_KEY]["info"] = {"video.is_depth_map": True}
    written.edit_info(features=features)
    [exported] = export(lab, formats=["lerobot_v3"])
    assert VIDEO_KEY not in exported.info["features"]
    assert f"{VIDEO_KEY}: {left_out.LOSSY_DEPTH}" in exported.card


def test_the_review_page_shows_depth_in_false_colours(lab):
    with_depth_video(lab)
    built = lab.build("lerobot_episodes")
    assert [finding.rule for finding in built.findings if finding.camera == "range"] == []
    jpeg = Footage(LiveCatalog(lab.home)).thumbnail("lerobot/ada/blocks#0", 0.5, "range", None)
    picture = np.array(Image.open(io.BytesIO(jpeg))).astype(int)
    near, far = picture[20, 30], picture[40, 55]
    assert near[0] > near[2] + 50 and far[2] > far[0] + 50
    codes = Quantization()
    hole, nearest = false_colours(millimetres_by_code(codes)[None, :2], quantized_format(codes))[0]
    assert not hole.any() and nearest.any()
    query = "SELECT kind, dtype, shape FROM streams WHERE stream = 'range'"
    assert lab.sql(query) == [("depth", "uint16", [48, 64, 1])]
