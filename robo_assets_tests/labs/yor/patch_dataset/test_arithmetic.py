import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from robo_assets.labs.yor.matching import nearest
from robo_assets.labs.yor.patch_dataset.square import CentreSquares
from robo_assets.readers.csv import forward_fill
from robo_assets.samples.yor import START_NS

CLOCKS = st.lists(st.integers(START_NS, START_NS + 40), min_size=1, max_size=12)


@given(CLOCKS, CLOCKS)
def test_nearest_is_exact_to_the_nanosecond_in_any_order_and_a_tie_goes_earlier(times, moments):
    found = nearest(np.array(times), np.array(moments))
    best = [min(times, key=lambda time: (abs(time - moment), time)) for moment in moments]
    assert [times[index] for index in found] == best


@given(st.lists(st.floats(width=32), max_size=12))
def test_forward_fill_repeats_the_last_finite_value_from_zero(values):
    expected = [0.0]
    for value in values:
        expected.append(value if np.isfinite(value) else expected[-1])
    filled = forward_fill(np.array(values, np.float32))
    assert filled.tobytes() == np.array(expected[1:], np.float32).tobytes()


def opencv_square(square, size):
    return cv2.resize(square, (size, size), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("side", [192, 224, 240, 360, 448, 480, 720, 1080])
def test_usual_frame_is_cropped_and_resized_as_by_opencv(side):
    frame = np.random.default_rng(side).integers(0, 256, (side, side + 161, 3), np.uint8)
    expected = opencv_square(frame[:, 80 : 80 + side], 224)
    np.testing.assert_array_equal(CentreSquares(224).of(frame), expected)


def test_small_ratios_are_resized_as_by_opencv():
    # Bright pixels make the largest rounding errors.
    pixels = np.random.default_rng(0).integers(200, 256, (130, 130, 3), np.uint8)
    for narrow in range(1, 66, 3):
        squares = CentreSquares(2 * narrow)
        for wide in range(narrow, 66):
            square = pixels[: 2 * wide, : 2 * wide]
            assert np.array_equal(squares.of(square), opencv_square(square, 2 * narrow)), wide
