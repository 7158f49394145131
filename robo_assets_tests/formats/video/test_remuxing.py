"""Which runs of frames can be moved into another file without decoding them."""

import numpy as np

from robo_assets.formats.video.probing import probe
from robo_assets.formats.video.remuxing import find_cut
from robo_assets.samples.video import write_video


def test_no_cut_ends_at_an_open_keyframe_after_which_lerobot_would_lose_frames(tmp_path):
    path, frames = tmp_path / "a.mp4", [np.zeros((64, 64, 3), np.uint8)] * 6
    options = {"x265-params": "log-level=none:bframes=1:b-adapt=0:keyint=2"}
    write_video(path, frames, fps=30, codec="hevc", b_frames=1, options=options)
    video = probe(path)
    assert find_cut(path, video, range(6)).order == [0, 2, 1, 4, 3, 5]
    assert find_cut(path, video, range(3)) is None
