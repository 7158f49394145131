import random
from fractions import Fraction

import av
import numpy as np
import pytest

from robo_assets.core.errors import BadInput
from robo_assets.formats.video.seeking import VideoSeeker
from robo_assets.samples.scene import draw, read_number
from robo_assets.samples.video import write_video
from robo_assets_tests.videos import set_orientation

FRAMES = 60
TOLERANCE = 0.25 / 30
ENCODINGS = {
    "av1_short_gop": {"codec": "av1", "gop": 2},
    "av1_long_gop": {"codec": "av1", "gop": 40},
    "h264_all_keyframes": {"gop": 1},
    "h264_one_keyframe": {"gop": 250},
    "h264_b_frames": {"gop": 25, "b_frames": 3},
    "h264_16_b_frames": {"gop": 250, "b_frames": 16},
    "h264_open_gop": {
        "gop": 12,
        "b_frames": 3,
        "options": {"x264-params": "scenecut=0:b-adapt=0:open-gop=1"},
    },
    "hevc_open_gop": {"codec": "hevc", "gop": 12, "b_frames": 3},
    "vp9": {"codec": "vp9", "gop": 20},
}


def film(path, first=0, count=FRAMES, **encoding):
    write_video(path, (draw(first + number, 64, 64) for number in range(count)), **encoding)
    return str(path)


def number_at(seeker, path, seconds, tolerance=TOLERANCE):
    return read_number(seeker.frame_at(path, seconds, tolerance).to_ndarray(format="rgb24"))


def remux(source, target, move):
    """Copies the packets, with each timestamp (in frames) passed through `move`."""
    with av.open(source) as old, av.open(target, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in old.demux():
            if packet.size:
                frame = 1 / (30 * packet.time_base)
                packet.pts, packet.dts = (
                    round(move(Fraction(stamp) / frame) * frame)
                    for stamp in (packet.pts, packet.dts)
                )
                packet.stream = stream
                new.mux(packet)
    return str(target)


def wandering():
    """Forwards, backwards, in runs, with repeats and at random."""
    shuffled = random.Random(0).sample(range(FRAMES), FRAMES)
    runs = [min(start + step, FRAMES - 1) for start in shuffled[:12] for step in (0, 1, 0, 2, 5)]
    return [*range(FRAMES), *reversed(range(FRAMES)), *shuffled, *runs]


@pytest.fixture(scope="module", params=ENCODINGS)
def encoded(request, tmp_path_factory):
    return film(tmp_path_factory.mktemp("video") / "a.mp4", **ENCODINGS[request.param])


def test_any_order_gives_the_pixels_of_a_plain_decode(encoded, seeker):
    with av.open(encoded) as container:
        plain = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    assert [read_number(rgb) for rgb in plain] == list(range(FRAMES))
    for number in wandering():
        frame = seeker.frame_at(encoded, float(np.float32(number / 30)), TOLERANCE)
        assert np.array_equal(frame.to_ndarray(format="rgb24"), plain[number]), number


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_frames_come_as_stored(tmp_path, seeker, degrees, mirrored):
    path = film(tmp_path / "a.mp4", count=2)
    stored = VideoSeeker().frame_at(path, 0, TOLERANCE).to_ndarray(format="rgb24")
    frame = seeker.frame_at(set_orientation(path, degrees, mirrored), 0, TOLERANCE)
    assert np.array_equal(frame.to_ndarray(format="rgb24"), stored)


def test_videos_that_share_a_decoder_do_not_mix(tmp_path, seeker):
    paths = [film(tmp_path / f"{n}.mp4", 100 * n, 12, gop=250, b_frames=2) for n in range(3)]
    for number in range(12):
        for video, path in enumerate(paths):
            assert number_at(seeker, path, number / 30) == 100 * video + number


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_time_between_frames_takes_the_nearer(tmp_path, seeker, suffix):
    path = film(tmp_path / f"a.{suffix}", gop=8, b_frames=3)
    for number in random.Random(1).sample(range(FRAMES - 1), 30):
        assert number_at(seeker, path, (number + 0.4) / 30, 1 / 30) == number
        assert number_at(seeker, path, (number + 0.6) / 30, 1 / 30) == number + 1


def test_frames_that_an_edit_list_hides_are_not_given(tmp_path, seeker):
    whole = film(tmp_path / "a.mp4", gop=25, b_frames=2)
    path = remux(whole, tmp_path / "trimmed.mp4", lambda frame: frame - 7)
    assert [number_at(seeker, path, n / 30) for n in (30, 0, 1, 17, 18)] == [37, 7, 8, 24, 25]
    with pytest.raises(BadInput, match="no frame at"):
        seeker.frame_at(path, -1 / 30, TOLERANCE)


def test_clock_may_start_late_and_run_unevenly(tmp_path, seeker):
    def move(frame):
        return 3000 + frame + 20 * (frame >= 30)

    path = remux(film(tmp_path / "a.mp4", gop=25), tmp_path / "b.mp4", move)
    for number in wandering():
        assert number_at(seeker, path, move(number) / 30) == number
    with pytest.raises(BadInput, match="no frame at"):
        seeker.frame_at(path, 3040 / 30, TOLERANCE)


def test_time_past_the_end_is_refused_and_later_reads_work(tmp_path, seeker):
    path = film(tmp_path / "a.mp4", count=10, b_frames=2)
    with pytest.raises(BadInput, match=r"a\.mp4: It has no frame at 0\.3333 s; .* at 0\.3000 s"):
        seeker.frame_at(path, 10 / 30, 0.75 / 30)
    assert number_at(seeker, path, 9 / 30) == 9


def test_damaged_frame_is_refused_and_other_gops_still_read(tmp_path):
    path = tmp_path / "a.mp4"
    film(path, gop=20)
    with av.open(path) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux()][20]
    content = bytearray(path.read_bytes())
    content[start + size // 4 : start + size] = bytes(size - size // 4)
    path.write_bytes(content)
    seeker = VideoSeeker()
    with pytest.raises(BadInput, match="damaged"):
        seeker.frame_at(str(path), 25 / 30, TOLERANCE)
    assert [number_at(seeker, str(path), n / 30) for n in (45, 5)] == [45, 5]


def test_lfs_pointer_is_named(tmp_path, seeker):
    path = tmp_path / "a.mp4"
    path.write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(BadInput, match="git lfs pull"):
        seeker.frame_at(str(path), 0, TOLERANCE)


def test_neighbours_are_decoded_once(tmp_path, monkeypatch):
    class Counting:
        packets = 0

        def __init__(self, decoder):
            self.flush_buffers, self._decoder = decoder.flush_buffers, decoder

        def decode(self, packet):
            Counting.packets += packet is not None
            return self._decoder.decode(packet)

    path, seeker = film(tmp_path / "a.mp4", gop=25, b_frames=3), VideoSeeker()
    real = seeker._decoder_for
    monkeypatch.setattr(seeker, "_decoder_for", lambda *model: Counting(real(*model)))
    for number in [*range(1, 30), 45, 46]:
        assert number_at(seeker, path, (number - 1) / 30) == number - 1
        assert number_at(seeker, path, number / 30) == number
    assert Counting.packets <= 47 + 4  # and a few that the B-frames hold back
