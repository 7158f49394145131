import os

import numpy as np

from robo_assets.formats.video.encoding import Encoding, encode_video
from robo_assets.formats.video.format import VideoFormat


def test_av1_leaves_the_process_at_its_ordinary_priority(tmp_path):
    encode_video(
        tmp_path / "a.mp4", np.zeros((3, 16, 16, 3), np.uint8), 30, Encoding(VideoFormat("av1"))
    )
    assert os.sched_getscheduler(0) == os.SCHED_OTHER
