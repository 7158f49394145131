"""Video that does not start with a clean keyframe, or has no other."""

import random
import shutil
from functools import cache

import av
import numpy as np
import pytest

from robo_assets.core.errors import BadInput
from robo_assets.formats.video.probing import probe
from robo_assets.formats.video.seeking import VideoSeeker
from robo_assets.formats.video.sequential import read_frames
from robo_assets.samples.scene import draw, read_number
from robo_assets.samples.video import write_video
from robo_assets_tests.videos import ffmpeg, overwrite, packet_spans

COUNT = 40
X264 = "scenecut=0:b-adapt=0:"
ENCODINGS = {
    "h264": {},
    "h264_closed": {"b_frames": 3},
    "h264_open": {"b_frames": 3, "options": {"x264-params": X264 + "open-gop=1"}},
    "h264_refresh": {
        "options": {"tune": "zerolatency", "x264-params": X264 + "intra-refresh=1:slices=3"}
    },
    "h264_refresh_b": {"b_frames": 2, "options": {"x264-params": X264 + "intra-refresh=1"}},
    "h264_one_idr": {"gop": 250, "options": {"tune": "zerolatency", "x264-params": "slices=4"}},
    "hevc_open": {"codec": "hevc", "b_frames": 3},
    "hevc_closed": {"codec": "hevc", "options": {"x265-params": "log-level=none:open-gop=0"}},
    "hevc_refresh": {
        "codec": "hevc",
        "options": {"tune": "zerolatency", "x265-params": "log-level=none:intra-refresh=1"},
    },
    "av1": {"codec": "av1"},
    "vp9": {"codec": "vp9"},
}
LATE = "video_starts_late"


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    frames = [draw(number, 128, 160) for number in range(COUNT)]

    @cache
    def encode(name):
        path = tmp_path_factory.mktemp(name) / "whole.mp4"
        write_video(path, frames, **{"gop": 10} | ENCODINGS[name])
        return path

    return encode


@pytest.fixture(scope="module")
def cut(whole):
    @cache
    def copy(name, suffix, seconds, *, anywhere=False):
        source = whole(name)
        path = source.with_name(f"{seconds}-{anywhere}.{suffix}")
        if anywhere:
            ffmpeg("-i", source, "-ss", seconds, "-c", "copy", "-copyinkf", path)
        else:
            ffmpeg("-ss", seconds, "-i", source, "-c", "copy", path)
        return path

    return copy


def pictures(path, stride=1):
    video = probe(path)
    return [frame for _, frame in read_frames(path, video, range(0, video.num_frames, stride), [])]


sound_pictures = cache(pictures)  # for the files of `whole` and `cut`, which never change


def assert_shows(path, original, first, seeker):
    """Every way of reading gives the original's pixels, from its frame `first` to its end."""
    video, expected = probe(path), sound_pictures(original)[first:]
    assert read_number(expected[0]) == first
    assert np.array_equal(pictures(path), expected)
    assert np.array_equal(pictures(path, 3), expected[::3])
    positions = range(len(expected) if video.timed else 0)
    for at in [*random.Random(0).sample(positions, len(positions)), *positions]:
        frame = seeker.frame_at(str(path), video.seconds[at], 1e-3)
        assert np.array_equal(frame.to_ndarray(format="rgb24"), expected[at]), at
    assert video.timed == (path.suffix not in (".h264", ".hevc"))
    assert (LATE in [finding.rule for finding in video.findings]) == bool(video.passed_over)
    return video


@pytest.mark.parametrize("name", ["h264_closed", "h264_open", "hevc_closed", "hevc_open"])
@pytest.mark.parametrize(("seconds", "first"), [(0.5, 15), (0.63, 19), (0.66, 20)])
def test_cut_mp4_starts_where_its_edit_list_says(whole, cut, seeker, name, seconds, first):
    assert assert_shows(cut(name, "mp4", seconds), whole(name), first, seeker).passed_over == 0


@pytest.mark.parametrize("name", ["h264_closed", "h264_open", "hevc_closed", "hevc_open"])
def test_cut_matroska_starts_at_the_keyframe_before(whole, cut, seeker, name):
    video = assert_shows(cut(name, "mkv", 0.5), whole(name), 10, seeker)
    assert video.passed_over == name.endswith("open")


@pytest.mark.parametrize("name", ["h264_refresh", "h264_refresh_b", "h264_one_idr", "hevc_refresh"])
def test_low_latency_video_is_read_in_any_order(whole, seeker, name):
    assert assert_shows(whole(name), whole(name), 0, seeker).findings == ()


@pytest.mark.parametrize(("suffix", "passed_over"), [("mp4", 3), ("mkv", 8)])
def test_cut_intra_refresh_starts_at_its_first_whole_picture(
    whole, cut, seeker, suffix, passed_over
):
    video = assert_shows(cut("h264_refresh", suffix, 0.5), whole("h264_refresh"), 18, seeker)
    assert video.passed_over == passed_over


@pytest.mark.parametrize(
    ("name", "suffix"),
    [
        *(("h264", suffix) for suffix in ("mp4", "mkv", "ts", "h264")),
        *(("hevc_open", suffix) for suffix in ("mp4", "mkv", "ts", "hevc")),
        ("h264_open", "mp4"),
        ("av1", "mp4"),
        ("vp9", "mkv"),
    ],
)
def test_frames_before_the_first_keyframe_are_passed_over(whole, cut, name, suffix):
    path = cut(name, "ts" if suffix in ("h264", "hevc") else suffix, 0.45, anywhere=True)
    if path.suffix != f".{suffix}":
        ffmpeg("-i", path, "-c", "copy", "-copyinkf", path := path.with_suffix(f".{suffix}"))
    video = assert_shows(path, whole(name), 20, VideoSeeker())
    with av.open(path) as container:
        held = sum(1 for packet in container.demux() if packet.size and not packet.is_discard)
    assert video.passed_over == held - 20 > 0
    assert video.keyframes.tolist() == [0, 10] or not video.timed
    assert f"first {video.passed_over} frames" in video.findings[0].cause


@pytest.mark.parametrize("name", ["h264", "h264_refresh"])
def test_seeker_has_no_frame_before_the_first_whole_one(cut, seeker, name):
    path = cut(name, "mp4", 0.45, anywhere=True)
    with pytest.raises(BadInput, match="no frame at"):
        seeker.frame_at(str(path), probe(path).seconds[0] - 1 / 30, 1e-3)


@pytest.mark.parametrize("name", ["h264_one_idr", "hevc_refresh"])
def test_video_that_lost_its_only_keyframe_is_refused(cut, name):
    with pytest.raises(BadInput) as caught:
        probe(cut(name, "mp4", 0.45, anywhere=True))
    assert caught.value.finding.rule in ("video_unreadable", "video_damaged")


@pytest.mark.parametrize("name", ["h264_open", "hevc_open", "av1", "vp9"])
@pytest.mark.parametrize("spared", [0, 5])
def test_destroyed_first_keyframe_is_no_late_start(whole, tmp_path, name, spared):
    path = shutil.copy(whole(name), tmp_path / "a.mp4")
    start, end = packet_spans(path)[0]
    overwrite(path, start + spared, bytes(end - start - spared))
    with pytest.raises(BadInput):
        pictures(path)


@pytest.mark.parametrize("name", ["h264_open", "h264_refresh"])
def test_a_cut_hides_no_damage_that_the_whole_video_shows(whole, cut, tmp_path, name):
    def is_wrong_in_silence(source, packet):
        start, end = packet_spans(source)[packet]
        path = shutil.copy(source, tmp_path / "a.mp4")
        overwrite(path, (start + end) // 2, bytes((end - start) // 2))
        try:
            return not np.array_equal(pictures(path), sound_pictures(source))
        except BadInput:
            return False

    trimmed = cut(name, "mp4", 0.63)
    for packet in range(-len(packet_spans(trimmed)), 0):
        assert is_wrong_in_silence(trimmed, packet) <= is_wrong_in_silence(whole(name), packet)
