from itertools import chain
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from robo_assets.core.errors import BadInput
from robo_assets.labs.clips.numbering import number_frames
from robo_assets.labs.clips.sampling import choose_starts, possible_starts


def pngs(text):
    return [f"{stem}.png" for stem in text.split()]


@pytest.mark.parametrize(
    "runs",
    [
        "frame_2 frame_3 Frame_4 | frame_9 frame_10",
        "98 99 100 101",
        "0 5 10 15 | 25 30",
        "0 5 10 15 20 25 26",
        "1000 1033 1067 1100 | 1167 1200",
        "0.5 0.75 1.0 1.25",
        "t1700000000.9 t1700000000.95 t1700000001.0 | t1700000001.25",
        "t_0.5 t_0.75 t_1.0 t_1.25 | t_1.75",
        "take1.9 take1.10 take1.11",
        "view_0_100 view_1_133 view_2_167",
        "ep3_7_cam1 ep3_8_cam1 | ep3_10_cam1",
        "0_1700000000 1_1700000000 2_1700000001 | 4_1700000001",
        "12-00-58 12-00-59 12-01-00 12-01-01",
        "first last",
        "7",
    ],
)
def test_frames_go_in_natural_order_and_part_at_gaps(runs):
    expected = [pngs(run) for run in runs.split("|")]
    names = sorted(chain(*expected), reverse=True)
    assert number_frames(Path("ep"), names).runs == expected


@pytest.mark.parametrize(
    ("names", "globs"),
    [
        ("rgb_0 rgb_1 depth_0 depth_1", ["rgb_*.png", "depth_*.png"]),
        ("00 01 00_mask 01_mask", ["*[0-9].png", "*_mask.png"]),
        ("9 10 depth9 depth10", ["[0-9]*.png", "depth*.png"]),
        ("cam0_0 cam0_1 cam0_2 cam1_0 cam1_1", ["cam0_*.png", "cam1_*.png"]),
        ("100_cam0 105_cam1 133_cam0 138_cam1", ["*_cam0.png", "*_cam1.png"]),
        ("camera_0_100 camera_0_133 camera_1_105 camera_1_138", ["camera_0_*.png"]),
        ("0_c1 0_c2 1_c1 1_c2 2_c1 2_c2", ["*_c1.png", "*_c2.png"]),
    ],
)
def test_two_series_are_refused_with_a_glob_for_each(names, globs):
    with pytest.raises(BadInput, match="2 series") as refusal:
        number_frames(Path("ep"), pngs(names))
    assert all(f"frame_glob {glob!r}" in str(refusal.value) for glob in globs)


def test_two_files_with_one_number_are_refused():
    with pytest.raises(BadInput, match=r"same number as '01\.png'"):
        number_frames(Path("ep"), pngs("00 01 1 02"))


@given(st.lists(st.integers(1, 20), min_size=1, max_size=4), st.integers(1, 8), st.integers(1, 30))
def test_starts_are_distinct_and_no_clip_leaves_its_run(lengths, frames, count):
    run_of = [run for run, length in enumerate(lengths) for _ in range(length)]
    fits = [i for i in range(len(run_of) - frames + 1) if run_of[i] == run_of[i + frames - 1]]
    assert possible_starts(lengths, frames) == fits
    starts = choose_starts(fits, count, seed=0, episode="task/ep")
    assert len(starts) == len(set(starts) & set(fits)) == min(count, len(fits))
    assert choose_starts(fits, count + 1, seed=0, episode="task/ep")[:count] == starts


def test_starts_are_fixed_for_ever_by_seed_and_episode():
    pinned = [85, 66, 41, 74, 25]
    assert choose_starts(range(93), 5, seed=0, episode="task/ep") == pinned
    others = [(1, "task/ep"), (0, "task/other")]
    assert all(choose_starts(range(93), 5, seed=s, episode=e) != pinned for s, e in others)
