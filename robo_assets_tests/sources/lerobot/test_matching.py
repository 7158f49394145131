from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from robo_assets.core.errors import BadInput
from robo_assets.sources.lerobot.matching import Clocks, Proof, frames_between, match_rows

PERIOD = 1 / 30


def ticks(count, dtype=np.float64):
    return (np.arange(count) / 30).astype(dtype).astype(np.float64)


def match(stamps, times, period=PERIOD, tolerance=2, **evidence):
    clocks = Clocks(Path("a.mp4"), stamps, times, period, evidence.pop("cut_off", False))
    found = match_rows(clocks, tolerance=tolerance, **evidence)
    return found.positions.tolist(), [finding.rule for finding in found.findings]


@pytest.mark.parametrize(("first", "count"), [(0, 373), (373, 50), (40_001, 90), (0, 70_000)])
@pytest.mark.parametrize("error", [0, -2e-4, 2e-4])
def test_float32_times_find_their_own_frames_however_deep_in_a_video(first, count, error):
    seconds = ticks(80_000)
    start, stop = (float(np.float32(frame / 30)) + error for frame in (first, first + count))
    frames = frames_between(seconds, start, stop, PERIOD)
    assert frames == range(first, first + count)
    assert match(ticks(count, np.float32), seconds[frames] - start) == (list(range(count)), [])


@pytest.mark.parametrize("rate", [15, 27.7, 29.8, 30.4, 33])
@pytest.mark.parametrize("start", [0, 0.4, 1.7e9])
def test_a_frame_for_each_row_is_paired_in_order_whatever_the_clock(rate, start):
    stamps = start + np.arange(300) / rate
    assert match(stamps, ticks(300)) == (list(range(300)), ["wall_clock_timestamps"])


def test_a_camera_on_its_own_clock_is_paired_by_time():
    stamps = np.arange(600) / 29.8
    assert match(stamps, ticks(604)) == (np.rint(stamps * 30).tolist(), ["frames_uneven"])


def test_a_drifting_clock_and_spare_frames_need_other_evidence():
    stamps = np.arange(600) / 29.8
    with pytest.raises(BadInput, match="Neither the counts nor the clocks agree"):
        match(stamps, ticks(640))
    for frames in (604, 640):
        assert match(stamps, ticks(frames), proof=Proof(30 / 29.8, False))[0] == list(range(600))
    assert match(stamps, ticks(601))[0] == list(range(600))


def test_a_slow_recorders_proof_counts_only_for_its_own_camera_at_that_pace():
    stamps, own, other = np.arange(40) / 24, Proof(1.25, True), Proof(1.25, False)
    assert match(stamps, ticks(70), proof=own)[0] == list(range(40))
    assert match(stamps, ticks(70), proof=other)[0][-1] == 49
    assert match(stamps, np.arange(140) / 60, 1 / 60, proof=own)[0][2] == 5


def test_any_number_of_spare_frames_is_harmless():
    assert match(ticks(30), ticks(500)) == (list(range(30)), ["frames_without_row"])


@pytest.mark.parametrize(("cut_off", "words"), [(True, "breaks off"), (False, "shows where")])
def test_a_short_video_is_called_cut_only_if_it_is(cut_off, words):
    with pytest.raises(BadInput, match=words) as refusal:
        match(ticks(60), ticks(50), cut_off=cut_off)
    assert "frame_tolerance" not in str(refusal.value)


def test_a_hole_in_the_videos_own_clock_is_found():
    positions, rules = match(ticks(60), np.delete(ticks(60), 5))
    assert (positions[6:], rules) == (list(range(5, 59)), ["frames_lost"])
    with pytest.raises(BadInput, match="inside the episode: those of 10 rows, first row 5"):
        match(ticks(60), np.delete(ticks(60), range(5, 15)))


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
    assume(len(stamps) != len(times))
    positions, _ = match(stamps, times, period=1e-6, tolerance=100)
    nearest = np.abs(stamps[:, None] - times).min(axis=1)
    np.testing.assert_allclose(np.abs(times[positions] - stamps), nearest, atol=1e-12)
