import shutil

import numpy as np
import pytest

from robo_assets.readers.video import VideoReader
from robo_assets.samples.scene import draw
from robo_assets_tests.exported import export
from robo_assets_tests.lerobot_datasets import Written, set_column
from robo_assets_tests.videos import overwrite, packet_spans

KEYFRAMES = '[lerobot]\ncheck_frames = "keyframes"'


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_damage_between_keyframes_costs_its_episode(lab, version):
    dataset = Written(lab, version=version, lengths=(20, 20, 20), gop=10, cameras=("image",))
    start, _ = packet_spans(dataset.video(1))[16 if version == "v2.1" else 36]
    overwrite(dataset.video(1), start, b"\xff" * 8)
    [exported] = export(lab, formats=["lerobot_v3"])
    assert exported.sources == ["lerobot/ada/blocks#0", "lerobot/ada/blocks#2"]
    assert lab.built.found("video_damaged")[0].episode_id == "lerobot/ada/blocks#1"


def test_a_damaged_image_costs_its_episode(lab):
    dataset = Written(lab, storage="image", lengths=(12, 4), cameras=("image",))

    def cut_short(cells):
        return [cells[0], cells[1] | {"bytes": cells[1]["bytes"][:60]}, *cells[2:]]

    set_column(dataset.data(0), "observation.images.image", cut_short)
    assert [row["status"] for row in dataset.check()] == ["quarantined", "ok"]


def test_short_spells_are_found_unless_only_keyframes_are_checked(lab):
    dataset = Written(lab, lengths=(200,), cameras=("image",))
    pictures = [draw(110 if 110 < step < 180 else step, 48, 64) for step in range(200)]
    pictures[20:28] = [np.zeros_like(pictures[0])] * 8
    dataset.film(0, pictures, gop=50)
    dataset.check()
    assert dataset.rules(0) == {"black_camera", "frozen_camera"}
    [exported] = export(lab, KEYFRAMES, ["lerobot_v3"])
    assert not lab.built.found("black_camera")
    assert "only keyframes were checked" in (exported.root / "README.md").read_text()


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
def test_no_frame_is_decoded_again_for_a_new_neighbour_or_name(lab, monkeypatch, version):
    decoded, frame = [], VideoReader.stored_frame
    monkeypatch.setattr(
        VideoReader, "stored_frame", lambda *args: decoded.append(1) or frame(*args)
    )
    settings = {"version": version, "cameras": ("image",), "gop": 1}
    Written(lab, lengths=(6, 8), **settings).check()
    assert len(decoded) == 14
    dataset = Written(lab, lengths=(6, 8, 4), **settings)
    dataset.check()
    shutil.move(dataset.folder, dataset.folder.with_name("cubes"))
    assert lab.build("lerobot_episodes").outcomes["lerobot_episodes/ada/cubes"] == "built"
    assert len(decoded) == 18
    lab.build("lerobot_episodes", force=True)
    assert len(decoded) == 36
