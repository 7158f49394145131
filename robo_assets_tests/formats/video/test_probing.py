import shutil

import av
import cv2
import numpy as np
import pytest

from robo_assets.core.errors import BadInput
from robo_assets.episode.stream import Locator, camera_stream
from robo_assets.formats.video import opening, probing
from robo_assets.formats.video.colours import HAS_NEW_SCALER
from robo_assets.formats.video.probing import probe
from robo_assets.formats.video.sequential import read_frames
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.video_file import VideoFile
from robo_assets.samples.scene import read_number
from robo_assets_tests.videos import (
    ffmpeg,
    numbered_video,
    overwrite,
    packet_spans,
    set_orientation,
    stream_copy,
)

COUNT = 25
INDEX_FIRST = {"options": {"movflags": "faststart"}}
NEW_SCALER = pytest.mark.skipif(not HAS_NEW_SCALER, reason="OpenCV has the newer scaler")


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "source.mp4"
    return numbered_video(path, range(COUNT), gop=12, b_frames=3)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "camera.mp4"


def shown(path, stride=1):
    """The numbers in the pictures, and the rules of the findings."""
    video = probe(path)
    findings = list(video.findings)
    frames = read_frames(path, video, range(0, video.num_frames, stride), findings)
    return [read_number(frame) for _, frame in frames], [found.rule for found in findings]


def refusal(path):
    with pytest.raises(BadInput) as caught:
        shown(path)
    assert caught.value.finding.path == str(path)
    return caught.value.finding


def assert_equal_to_opencv(path):
    video, capture = probe(path), cv2.VideoCapture(str(path))
    for _, frame in read_frames(path, video, range(video.num_frames), []):
        np.testing.assert_array_equal(frame, capture.read()[1][..., ::-1])
    assert not capture.read()[0]


def test_probe_describes_the_video(source):
    video = probe(source)
    assert (video.num_frames, video.fps, video.keyframes.tolist()) == (COUNT, 30, [0, 12, 24])
    assert (video.width, video.height, video.codec, video.timed) == (80, 64, "h264", True)
    np.testing.assert_allclose(video.seconds, np.arange(COUNT) / 30)


@pytest.mark.parametrize("codec", ["h264", "hevc", "av1", "vp9", "mpeg4"])
def test_chosen_frames_come_once_each_and_in_order(path, codec):
    numbered_video(path, range(12), codec=codec, gop=5, b_frames=2 * (codec not in ("av1", "vp9")))
    video = probe(path)
    frames = read_frames(path, video, [11, 1, 5, 1, 8], [])
    assert [(at, read_number(frame)) for at, frame in frames] == [(n, n) for n in (1, 5, 8, 11)]
    assert video.codec == codec


@pytest.mark.parametrize("stride", [2, 3, 7])
def test_skipping_unneeded_frames_changes_no_pixel(source, stride):
    video = probe(source)
    every = dict(read_frames(source, video, range(COUNT), []))
    some = dict(read_frames(source, video, range(0, COUNT, stride), []))
    assert list(some) == list(range(0, COUNT, stride))
    assert all(np.array_equal(frame, every[at]) for at, frame in some.items())


def test_position_past_the_end_is_a_callers_mistake(source):
    with pytest.raises(IndexError):
        next(read_frames(source, probe(source), [COUNT], []))


@pytest.mark.parametrize(
    "pixel_format",
    ["yuv420p", "yuvj420p", "yuv444p", pytest.param("yuv420p10le", marks=NEW_SCALER), "gray"],
)
def test_pixels_are_those_of_opencv(path, pixel_format):
    assert_equal_to_opencv(numbered_video(path, range(3), pixel_format=pixel_format))


@NEW_SCALER
@pytest.mark.parametrize(
    "colours",
    [
        "colormatrix=bt709:colorprim=bt709:transfer=bt709",
        "colormatrix=bt2020nc:colorprim=bt2020:transfer=arib-std-b67",
    ],
)
def test_tagged_colours_are_those_of_opencv(path, colours):
    options = {"x264-params": colours}
    assert_equal_to_opencv(numbered_video(path, [0], pixel_format="yuv420p10le", options=options))


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_rotated_video_is_upright_as_in_opencv(source, path, degrees):
    set_orientation(stream_copy(source, path), degrees)
    assert probe(path).rotation == degrees
    assert_equal_to_opencv(path)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_upright_is_what_a_player_shows_and_stored_is_untouched(source, path, degrees, mirrored):
    video = probe(set_orientation(stream_copy(source, path), degrees, mirrored))
    assert (video.rotation, video.mirrored) == (degrees, mirrored)
    played = ffmpeg("-i", path, "-frames:v", 1, "-pix_fmt", "rgb24", "-f", "rawvideo", "-")
    stored = next(read_frames(source, probe(source), [0], []))[1]
    for upright in (True, False):
        track = camera_stream("eye", Locator.of(path, VideoFile(upright)))
        reader = EpisodeReader()
        for picture in (reader.picture(track, 0), next(reader.pictures(track, [0], []))[1]):
            expected = np.frombuffer(played, np.uint8) if upright else stored.ravel()
            np.testing.assert_allclose(picture.ravel().astype(int), expected, atol=3)


def test_trimmed_copy_holds_the_frames_that_play_not_those_of_its_header(source, path):
    stream_copy(source, path, retime=lambda time: time - 5)
    assert shown(path) == (list(range(5, COUNT)), ["video_header_count"])
    assert_equal_to_opencv(path)


def test_late_start_and_variable_rate_move_no_frame(source, path):
    stream_copy(source, path, retime=lambda time: 150 + time + 2 * max(time - 10, 0))
    assert shown(path, 3) == (list(range(0, COUNT, 3)), [])
    assert probe(path).seconds[[0, 10, 11]].tolist() == pytest.approx([5, 5 + 10 / 30, 5 + 13 / 30])


@pytest.mark.parametrize("container", ["matroska", "mpegts", "h264"])
def test_other_container_named_mp4_is_read(source, path, container):
    assert shown(stream_copy(source, path, format=container), 3) == (list(range(0, COUNT, 3)), [])


def test_timestamps_in_decoding_order_are_not_trusted(source, path):
    with av.open(source) as old, av.open(path, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for number, packet in enumerate(one for one in old.demux(video=0) if one.size):
            packet.pts = packet.dts = number * packet.duration
            packet.stream = stream
            new.mux(packet)
    assert not probe(path).timed
    assert shown(path, 2) == (list(range(0, COUNT, 2)), [])


def test_size_change_is_told_and_each_frame_keeps_its_size(tmp_path, path):
    first = numbered_video(tmp_path / "first.h264", range(3))
    second = numbered_video(tmp_path / "second.h264", range(3, 6), 96, 128)
    path.write_bytes(first.read_bytes() + second.read_bytes())
    assert shown(path) == (list(range(6)), ["video_size_changes"])


def test_file_cut_anywhere_keeps_only_frames_at_their_true_positions(source, tmp_path, path):
    whole = stream_copy(source, tmp_path / "whole.mp4", **INDEX_FIRST)
    for kept, (start, end) in list(enumerate(packet_spans(whole)))[1:]:
        for length in (start, (start + end) // 2):
            path.write_bytes(whole.read_bytes()[:length])
            numbers, rules = shown(path)
            assert (numbers, rules) == (list(range(len(numbers))), ["video_cut_off"]), length
            assert kept - 3 <= len(numbers) <= kept


def test_file_that_lost_its_index_with_its_last_2_kb_is_called_cut_off(source, path):
    path.write_bytes(source.read_bytes()[:-2048])
    assert refusal(path).rule == "video_cut_off"


def test_no_destroyed_packet_shifts_the_frames_after_it(source, path):
    for start, end in packet_spans(source):
        shutil.copy(source, path)
        overwrite(path, start, bytes(end - start))
        assert refusal(path).rule in ("video_damaged", "video_unreadable")


def test_half_destroyed_picture_is_not_painted_over(source, path):
    start, end = packet_spans(source)[12]
    shutil.copy(source, path)
    overwrite(path, (start + end) // 2, bytes((end - start) // 2))
    assert refusal(path).rule == "video_damaged"


def test_gap_in_a_container_that_lists_no_frames_is_told(source, path):
    stream_copy(source, path, format="matroska", retime=lambda time: time + 3 * (time > 8))
    assert shown(path) == (list(range(COUNT)), ["video_time_gaps"])


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mp4\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.mp4\n#EXT-X-ENDLIST\n",
    ],
)
def test_playlist_cannot_lead_to_another_file(source, path, playlist):
    shutil.copy(source, path.with_name("other.mp4"))
    path.write_text(playlist)
    assert refusal(path).rule == "video_playlist"


def test_name_is_never_taken_for_a_protocol(source, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(source, "concat:a|b %d.mp4")
    assert probe("concat:a|b %d.mp4").num_frames == COUNT


@pytest.mark.parametrize(
    ("content", "rule"),
    [
        (b"", "file_empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "lfs_pointer"),
        (b"<html>Not found</html>", "video_unreadable"),
        (b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\0mdat" + bytes(100), "video_unreadable"),
    ],
)
def test_what_is_no_video_is_refused_by_name(path, content, rule):
    path.write_bytes(content)
    assert refusal(path).rule == rule


@pytest.mark.parametrize(("limit", "value"), [("MAX_PIXELS", 80 * 64 - 1), ("MAX_FRAMES", 24)])
def test_video_past_a_limit_is_refused(source, monkeypatch, limit, value):
    monkeypatch.setattr(opening if limit == "MAX_PIXELS" else probing, limit, value)
    assert refusal(source).rule == "video_too_large"
