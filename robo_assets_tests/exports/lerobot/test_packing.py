import random

import av
import numpy as np
import pytest

from robo_assets.exports.lerobot import packing
from robo_assets.formats.video.probing import probe
from robo_assets.samples.scene import read_number
from robo_assets_tests.exported import export, keep, methods, videos_written
from robo_assets_tests.lab import tree
from robo_assets_tests.lerobot_datasets import Written
from robo_assets_tests.videos import ffmpeg

V3 = ["lerobot_v3"]
ENCODERS = {
    "h264": [["libx264", "-bf", 3, "-g", 6], ["libx264", "-profile:v", "baseline", "-crf", 12]],
    "hevc": [["libx265", "-x265-params", "log-level=none"], ["libx265", "-preset", "ultrafast"]],
    "av1": [["libsvtav1", "-g", 4], ["libaom-av1", "-cpu-used", 8]],
}


def encode_again(path, *options):
    ffmpeg("-i", path, "-c:v", *options, copy := path.with_name("copy.mp4"))
    copy.replace(path)


def exclude(lab, *episodes):
    lines = [f"lerobot/ada/blocks#{episode},x\n" for episode in episodes]
    lab.home.exclusions_file.write_text("".join(["episode_id,reason\n", *lines]))


def seeking_pyav(path, positions):
    with av.open(path) as container:
        stream = container.streams.video[0]
        for position in positions:
            container.seek(round(position / 30 / stream.time_base), stream=stream)
            frames = (one for one in container.decode(stream) if round(one.time * 30) == position)
            yield read_number(next(frames).to_ndarray(format="rgb24"))


def seeking_torchcodec(path, positions):
    decoders = pytest.importorskip("torchcodec.decoders")
    decoder = decoders.VideoDecoder(path, dimension_order="NHWC", seek_mode="approximate")
    return (read_number(decoder.get_frame_at(at).data.numpy()) for at in positions)


@pytest.mark.parametrize("codec", ENCODERS)
def test_videos_of_several_encoders_share_a_file_in_which_any_frame_is_found(lab, codec):
    dataset = Written(lab, lengths=(9, 9, 9, 9), cameras=("image",), height=64)
    for episode in range(4):
        encode_again(dataset.video(episode), *ENCODERS[codec][episode % 2])
    keep(lab, {2: "1,8"})
    [exported] = export(lab, formats=V3)
    assert methods(lab) == {"copied": 3, "encoded (cut)": 1}
    kept = [*range(18), *range(19, 26), *range(27, 36)]

    def check(numbers):
        [path] = exported.root.rglob("*.mp4")
        assert probe(path).codec == codec
        order = [*range(len(numbers)), *random.Random(0).sample(range(len(numbers)), len(numbers))]
        for seeking in (seeking_pyav, seeking_torchcodec):
            assert list(seeking(path, order)) == [numbers[at] for at in order]

    check(kept)
    exclude(lab, 0)
    export(lab, formats=V3)
    assert videos_written(lab) == 0
    check(kept[9:])


@pytest.mark.parametrize(
    "tags", [("-colorspace", "bt709"), ("-pix_fmt", "yuvj420p"), ("-pix_fmt", "yuv444p")]
)
def test_an_encoded_episode_takes_the_colour_format_of_the_others(lab, tags):
    dataset = Written(lab, lengths=(4, 4), cameras=("image",))
    for episode in (0, 1):
        dataset.film(episode, [np.full((48, 64, 3), (200, 60, 30), np.uint8)] * 4)
        encode_again(dataset.video(episode), "libx264", *tags)
    keep(lab, {1: "1,4"})
    [exported] = export(lab, formats=V3)
    [path] = exported.root.rglob("*.mp4")
    assert probe(path).format == probe(dataset.video(0)).format
    copied, encoded = (exported.pictures(episode, "image")[0] for episode in (0, 1))
    assert np.abs(copied.astype(int) - encoded).max() <= 5


def test_a_camera_has_one_codec_which_leaving_episodes_out_does_not_change(lab):
    Written(lab, lengths=(4, 4, 4), cameras=("image",), codec="av1")
    Written(lab, "eve/cups", lengths=(5,), cameras=("image",), seed=9)
    for _ in ("first", "after the exclusion"):
        for exported in export(lab):
            assert {probe(path).codec for path in exported.root.rglob("*.mp4")} == {"av1"}
            assert (
                exported.info["features"]["observation.images.image"]["info"]["video.codec"]
                == "av1"
            )
        written = videos_written(lab)
        exclude(lab, 0, 1)
    assert (written, methods(lab)) == (0, {"copied": 1, "encoded (codec)": 1})


def test_past_the_size_limit_an_exclusion_rewrites_one_file(lab, monkeypatch):
    monkeypatch.setattr(packing, "MOST_BYTES", 12_000)
    dataset = Written(lab, lengths=(2,) * 24, cameras=("image",))
    [exported] = export(lab, formats=V3)
    before = set(tree(exported.root / "videos").values())
    assert 3 < len(before) < 24
    exclude(lab, 5)
    [exported] = export(lab, formats=V3)
    assert len(set(tree(exported.root / "videos").values()) - before) == 1
    shown = [exported.shown(episode) for episode in range(23)]
    assert shown == [list(dataset.sample.numbers(n)) for n in range(24) if n != 5]
    assert "streaming reader cannot" in (exported.root / "README.md").read_text()


def test_no_video_is_stored_twice_and_a_damaged_file_is_made_again(lab):
    Written(lab, cameras=("image",))
    [exported] = export(lab, "size = [48, 32]", V3)
    assert not list((lab.home.records / "units").rglob("*-video"))
    path, _ = exported.video(0, "image")
    whole = path.read_bytes()
    path.write_bytes(whole[:-9])
    export(lab, "size = [48, 32]", V3)
    assert (videos_written(lab), path.read_bytes()) == (2, whole)
