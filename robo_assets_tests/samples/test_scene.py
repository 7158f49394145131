import av
import cv2
import numpy as np
import pytest

from robo_assets.samples.scene import draw, joints, read_number
from robo_assets.samples.stamp import LARGEST_NUMBER
from robo_assets.samples.video import write_video

NUMBERS = [0, 1, 2, 255, 4007, 65536, 174762, LARGEST_NUMBER]


@pytest.mark.parametrize("codec", ["h264", "av1"])
@pytest.mark.parametrize(("height", "width"), [(120, 160), (160, 90), (48, 64)])
def test_number_survives_compression_a_centre_crop_and_shrinking(tmp_path, codec, height, width):
    frames = (draw(n, height, width, view=n, seed=n, noise=0.02) for n in NUMBERS)
    write_video(tmp_path / "a.mp4", frames, codec=codec)
    side = min(height, width)
    top, left = (height - side) // 2, (width - side) // 2
    with av.open(tmp_path / "a.mp4") as video:
        decoded = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    squares = [cv2.resize(rgb[top : top + side, left : left + side], (48, 48)) for rgb in decoded]
    assert [read_number(square) for square in squares] == NUMBERS


def test_number_is_read_from_stretched_and_letterboxed_pictures():
    picture = draw(4007, 120, 200)
    assert read_number(cv2.resize(picture, (80, 80)), stretched_from=(120, 200)) == 4007
    boxed = np.pad(cv2.resize(picture, (100, 60)), ((20, 20), (0, 0), (0, 0)))
    assert read_number(boxed, letterboxed_from=(120, 200)) == 4007


@pytest.mark.parametrize("level", [0, 255])
def test_blank_picture_is_not_read_as_a_number(level):
    with pytest.raises(ValueError, match="no frame number"):
        read_number(np.full((48, 48, 3), level, np.uint8))


def test_seed_and_view_change_the_picture_and_nothing_else_does():
    pictures = [draw(5, 48, 64, seed=s, view=v, noise=0.01) for s in range(3) for v in range(4)]
    assert len({picture.tobytes() for picture in pictures}) == 12
    assert np.array_equal(pictures[0], draw(5, 48, 64, noise=0.01))


def test_joints_depend_on_the_frame_number_alone():
    assert np.array_equal(joints(range(40), count=9)[[7, 30]], joints([7, 30], count=9))


def test_video_has_the_keyframes_and_b_frames_asked_for(tmp_path):
    write_video(tmp_path / "a.mp4", (draw(n, 48, 48) for n in range(20)), gop=8, b_frames=2)
    with av.open(tmp_path / "a.mp4") as video:
        packets = [packet for packet in video.demux(video=0) if packet.size]
    times = [packet.pts for packet in packets]
    assert times != sorted(times)
    assert [sorted(times).index(p.pts) for p in packets if p.is_keyframe] == [0, 8, 16]
