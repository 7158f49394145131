from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robo_assets.core.errors import BadInput
from robo_assets.sources.lerobot.matching import frames_between, match_rows

PERIOD = 1 / 30


def ticks(count, dtype=np.float64):
    return (np.arange(count) / 30).astype(dtype).astype(np.float64)


def match(stamps, times, period=PERIOD, tolerance=2):
    found = match_rows(Path("a.mp4"), stamps, times, period=period, tolerance=tolerance)
    return found.positions.tolist(), [finding.rule for finding in found.findings]


@pytest.mark.parametrize(("first", "count"), [(0, 373), (373, 50), (40_001, 90), (0, 70_000)])
@pytest.mark.parametrize("error", [0, -2e-4, 2e-4])
def test_float32_times_find_their_own_frames_however_deep_in_a_video(first, count, error):
    seconds = ticks(80_000)
    start, stop = (float(np.float32(frame / 30)) + error for frame in (first, first + count))
    frames = frames_between(seconds, start, stop, PERIOD)
    assert frames == range(first, first + count)
    assert match(ticks(count, np.float32), seconds[frames] - start) == (list(range(count)), [])


def test_a_small_drift_takes_the_nearest_frames_and_a_large_one_is_refused():
    assert match(ticks(10) * 0.9, ticks(10) + 0.001) == (
        [0, 1, 2, 3, 4, 4, 5, 6, 7, 8],
        ["frames_without_row", "frames_uneven"],
    )
    with pytest.raises(BadInput, match=r"drift apart: row \d+ is stamped"):
        match(ticks(300) * 1.02, ticks(300))


def test_a_video_at_twice_the_rate_gives_every_other_frame():
    assert match(ticks(4), ticks(8) / 2, PERIOD / 2) == ([0, 2, 4, 6], ["frames_uneven"])


def test_rows_before_the_first_frame_are_not_clamped_to_it():
    with pytest.raises(BadInput, match="before the first frame"):
        match(ticks(9) - 0.1, ticks(6))


@given(
    st.lists(st.integers(1, 90), min_size=3, max_size=20),
    st.lists(st.floats(0, 1), min_size=2, max_size=20, unique=True),
)
def test_each_row_gets_a_nearest_frame(gaps_ms, shares):
    times = np.cumsum([0, *gaps_ms]) / 1000
    stamps = np.unique(np.round(np.array([0, *shares, 1]) * times[-1], 6))
    positions, _ = match(stamps, times, tolerance=100)
    nearest = np.abs(stamps[:, None] - times).min(axis=1)
    np.testing.assert_allclose(np.abs(times[positions] - stamps), nearest, atol=1e-12)
