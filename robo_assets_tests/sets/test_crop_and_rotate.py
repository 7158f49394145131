import shutil

import numpy as np
import pytest
import zarr

from robo_assets import RobotDataset
from robo_assets.config.loading import load_config
from robo_assets.core.errors import UsageError
from robo_assets.readers.episode_reader import messages_of
from robo_assets.samples.bags import arm_bag
from robo_assets_tests import tiny_model
from robo_assets_tests.accounted import STEPS, aloha, printed, refusal, robomimic
from robo_assets_tests.contracts.export_readers import READERS
from robo_assets_tests.exported import export, methods
from robo_assets_tests.exports.test_language import with_language
from robo_assets_tests.lerobot_datasets import Written
from robo_assets_tests.sets.test_sets import build, index

KEY = "observation.images.scene"
CUT = "crop = { scene = [3, 10, 32, 40] }\nrotate = { scene = 90 }\n"


def cut(pictures):
    """(N, H, W, ...). Turned clockwise, the left column is the top row, from the right."""
    return pictures[:, 3:35, 10:50].swapaxes(1, 2)[:, :, ::-1]


def loaded(lab, key=KEY, **options):
    dataset = RobotDataset.open(lab.out / "sets/s", episode_ends=True, uint8=True, **options)
    return np.stack([sample[key].permute(1, 2, 0).numpy().copy() for sample in dataset])


def test_every_export_the_cache_and_the_loader_show_the_same_part_of_a_video(lab):
    written = Written(lab, version="v3.0", lengths=(4, 3))
    cameras = 'cameras = { scene = "image", wrist = "image2" }\n'
    build(lab, cameras)
    expected = cut(loaded(lab))
    formats = ["lerobot_v3", "lerobot_v21", "rlds", "zarr"]
    build(lab, f'{cameras}{CUT}cache = "lossless"\nexport = {formats}')
    assert set(lab.build().outcomes.values()) <= {"built", "fresh"}
    np.testing.assert_array_equal(loaded(lab, cache=False), expected)
    np.testing.assert_array_equal(loaded(lab), expected)
    for name in formats:
        pictures = np.concatenate([one.streams[KEY] for one in READERS[name](lab.out / name / "s")])
        assert abs(pictures.astype(int) - expected).mean() < (0.01 if name == "zarr" else 8), name
        assert "from 48x64 to 32x40, at top 3" in (lab.out / name / "s/README.md").read_text()
    assert methods(lab) == {"encoded (crop or turn)": 2, "remuxed": 2}
    assert "and then turned by 90 degrees clockwise" in printed(lab)
    dataset = RobotDataset.open(lab.out / "sets/s", episode_ends=True)
    assert dataset.cache and dataset.source(5).pictures[KEY] == (written.video(1), 5)

    lab.configure(f'[sets.s]\n{cameras}{CUT.replace("90", "270")}cache = "lossless"')
    assert lab.build("frame_cache").outcomes["frame_cache/s"] == "built"
    np.testing.assert_array_equal(loaded(lab), expected[:, ::-1, ::-1])


def test_torchcodec_gives_the_same_crop(lab):
    pytest.importorskip("torchcodec.decoders", exc_type=(ImportError, RuntimeError, OSError))
    Written(lab, lengths=(3,))
    build(lab, f'cameras = {{ scene = "image" }}\n{CUT}')
    assert abs(loaded(lab, video_backend="torchcodec").astype(int) - loaded(lab)).mean() < 1


def test_a_half_turn_keeps_the_size_and_still_no_video_is_copied(lab):
    Written(lab, lengths=(3,), cameras=("scene",))
    [plain] = export(lab, formats=["lerobot_v3"])
    expected = np.stack(plain.pictures(0, "scene"))[:, ::-1, ::-1]
    [turned] = export(lab, "rotate = { scene = 180 }", ["lerobot_v3"])
    assert abs(np.stack(turned.pictures(0, "scene")).astype(int) - expected).mean() < 8
    [odd] = export(lab, "crop = { scene = [1, 1, 33, 35] }", ["lerobot_v3"])
    assert odd.pictures(0, "scene")[0].shape == (33, 35, 3)


def test_stored_jpegs_are_not_passed_through(lab):
    Written(lab, lengths=(3,), cameras=("scene",))
    lab.configure('[sets.s]\nexport = ["rlds"]')
    lab.build()
    shutil.copytree(lab.out / "rlds/s", lab.raw / "rlds/copy")
    [whole] = READERS["rlds"](lab.out / "rlds/s")
    where = "where = \"source = 'rlds'\"\nrotate = { scene = 180 }\n"
    lab.configure(f'[sets.s]\n{where}export = ["rlds", "lerobot_v3"]')
    lab.build()
    for name in ("rlds", "lerobot_v3"):
        [turned] = READERS[name](lab.out / name / "s")
        assert abs(turned.streams[KEY].astype(int) - whole.streams[KEY][:, ::-1, ::-1]).mean() < 8


def test_depth_is_cropped_exactly(lab):
    depths = np.arange(STEPS * 48 * 64, dtype="u2").reshape(STEPS, 48, 64)
    with aloha(lab) as file:
        file["observations/depths/near"] = depths
    settings = (
        CUT.replace("scene", "near_depth") + 'task = "Fold."\ncache = "jpeg"\nexport = ["zarr"]\n'
    )
    lab.configure(f'[sets.s]\n{settings}[hdf5.files."*"]\ndepth_unit = "mm"')
    built = lab.build()
    assert built.outcomes["zarr/s"] == "built", [one.message for one in built.findings]
    for cache in (True, False):
        pictures = loaded(lab, "observation.images.near_depth", cache=cache)
        np.testing.assert_array_equal(pictures[..., 0], cut(depths))
    np.testing.assert_array_equal(
        zarr.open_group(lab.out / "zarr/s")["data/near_depth"][:], cut(depths)
    )


def test_a_rendered_camera_is_cropped_at_its_default_size(lab):
    with robomimic(lab) as file:
        del file["data/demo_0/obs/agentview_image"]
        path = file.filename
    tiny_model.simulate(path, "demo_0")
    tiny_model.write_mesh(lab.root / "meshes")
    settings = 'replay = true\ntask = "Lift."\ncameras = { scene = "agentview" }\n'
    folders = '[hdf5]\nasset_folders = ["meshes"]'
    pictures = []
    for crop in ("", CUT):
        build(lab, f"{settings}{crop}{folders}")
        dataset = RobotDataset.open(lab.out / "sets/s", episode_ends=True, uint8=True)
        pictures.append(dataset[1][KEY].permute(1, 2, 0).numpy()[None].copy())
    np.testing.assert_array_equal(pictures[1], cut(pictures[0]))


def test_a_cropped_camera_of_a_bag_is_traced_to_its_messages(lab):
    arm_bag(seed=0).write(lab.raw / "bags/take")
    drafted = lab.cli("inspect", lab.raw / "bags", home=False).stdout.splitlines()
    mapping = "\n".join(line for line in drafted if not line.startswith("note:"))
    runs = []
    for line in ("", "rotate = { wrist = 90 }"):
        lab.configure(f"{mapping}\n[sets.s]\n{line}")
        lab.build("training_set")
        runs.append(messages_of(index(lab).episodes[0].episode.cameras[-1], [2, 3]))
    assert runs[0] and runs[0] == runs[1]


def test_the_card_warns_of_pixel_coordinates_in_language(lab):
    with_language(lab)
    [exported] = export(lab, "rotate = { image = 180, image2 = 180 }", ["lerobot_v3"])
    assert "pixel coordinates in it are those of the recorded picture" in exported.card


def test_a_bad_crop_or_camera_is_told_what_fits(lab):
    Written(lab)
    assert "are 48 high and 64 wide" in refusal(lab, "crop = { image = [0, 30, 48, 35] }")
    assert "names, are: image, image2." in refusal(lab, "rotate = { front = 90 }")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rotate = { a = 45 }", "only 90, 180 or 270"),
        ("crop = { a = [0, 0, 5] }", r"\[top, left, height, width\]"),
        ("crop = { a = [0, -1, 5, 5] }", "top and left from 0"),
        ("crop = { a = [0, 0, 0, 5] }", "height and width from 1"),
        ("joints = []", "at least one joint"),
        ("relative_actions = [-1]", "numbers from 0"),
    ],
)
def test_the_config_says_what_is_allowed(lab, line, message):
    lab.configure(f"[sets.s]\n{line}")
    with pytest.raises(UsageError, match=message):
        load_config(lab.home)
