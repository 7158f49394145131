"""Which frames the episodes of one v3.0 video get, when its list or its recorder was off."""

import numpy as np
import pytest

from robo_assets.samples.scene import draw
from robo_assets_tests.lerobot_datasets import (
    EPISODE_LIST,
    Written,
    numbers_shown,
    read_index,
    set_column,
)

FROM, TO = (f"videos/observation.images.image/{side}_timestamp" for side in ("from", "to"))


@pytest.fixture
def dataset(lab):
    return Written(lab, version="v3.0", lengths=(8,) * 5)


def list_ranges(dataset, starts, lengths=8):
    set_column(dataset.folder / EPISODE_LIST, FROM, np.divide(starts, 30))
    set_column(dataset.folder / EPISODE_LIST, TO, np.add(starts, lengths) / 30)


def film(dataset, numbers):
    dataset.film(0, (draw(number, 48, 64) for number in numbers))


def served(dataset):
    """The episodes in the set. Each of their rows must show its own frame."""
    dataset.built = dataset.lab.build()
    index = read_index(dataset.lab)
    for episode in index.episodes:
        own = list(dataset.sample.numbers(episode.episode_index))
        assert numbers_shown(dataset.lab, index, episode) == own
    return [episode.episode_index for episode in index.episodes]


@pytest.mark.parametrize(
    ("starts", "sound"),
    [
        ([0, 8, 24, 32, 40], [0, 1]),  # a gap, and past the end
        ([0, 8, 16, 20, 28], [0, 1]),  # an overlap, into episode 2's own frames
        ([0, 8, 16, 8, 16], [0]),  # times that start again
    ],
)
def test_ranges_that_do_not_fit_cast_doubt_on_all_after_them(dataset, starts, sound):
    list_ranges(dataset, starts)
    assert served(dataset) == sound
    assert all(dataset.rules(episode) for episode in range(len(sound), 5))


def test_ranges_that_are_all_late_leave_no_episode(dataset):
    list_ranges(dataset, [8, 16, 24, 32, 40])
    assert {row["status"] for row in dataset.check()} == {"quarantined"}


@pytest.mark.parametrize(
    ("starts", "lengths", "corrected"),
    [
        ([0, 7, 16, 27, 32], [8, 9, 8, 8, 6], [0, 1, 3, 4]),  # single ends
        ([1, 9, 17, 25, 33], 8, [0, 1, 2, 3, 4]),  # all late
        ([0, 10, 20, 30, 40], 10, [0, 1, 2, 3, 4]),  # an error that adds up
    ],
)
def test_ranges_a_little_off_yield_to_a_frame_for_each_row(dataset, starts, lengths, corrected):
    list_ranges(dataset, starts, lengths)
    assert served(dataset) == [0, 1, 2, 3, 4]
    assert [dataset.rules(episode) for episode in range(5)] == [
        {"video_range_corrected"} if episode in corrected else set() for episode in range(5)
    ]


def test_ranges_that_fill_the_video_as_well_as_the_rows_do_leave_a_start_in_doubt(dataset):
    list_ranges(dataset, [0, 7, 16, 24, 32], [7, 9, 8, 8, 8])
    assert [row["status"] for row in dataset.check()] == ["ok", "quarantined", "ok", "ok", "ok"]
    assert dataset.rules(1) == {"video_ranges"}


def test_a_gap_alone_is_footage_that_was_trimmed_off(dataset):
    film(dataset, [*range(16), *[999] * 7, *range(16, 40)])
    list_ranges(dataset, [0, 8, 23, 31, 39])
    assert served(dataset) == [0, 1, 2, 3, 4]
    assert not dataset.built.findings


def test_the_tail_of_a_discarded_take_is_passed_over(dataset):
    film(dataset, [*range(16), *[999] * 20, *range(16, 40)])
    list_ranges(dataset, [0, 8, 36, 44, 52], [8, 28, 8, 8, 8])
    assert served(dataset) == [0, 1, 2, 3, 4]
    assert dataset.rules(1) == {"frames_without_row"}


def test_frames_that_the_list_does_not_know_to_be_lost_put_every_episode_in_doubt(dataset):
    film(dataset, [*range(10), *range(14, 40)])
    dataset.check()
    assert [dataset.rules(episode) for episode in range(5)] == [
        *[{"video_ranges"}] * 4,
        {"video_too_short"},
    ]


def test_one_camera_shows_how_the_recorder_paired_the_other(lab):
    dataset = Written(lab, version="v3.0", lengths=(40,))
    set_column(dataset.data(0), "timestamp", np.arange(40) / 27.5)
    film(dataset, [*range(40), 999, 999, 999, 999])
    list_ranges(dataset, [0], 44)
    assert served(dataset) == [0]
    assert dataset.rules(0) == {"wall_clock_timestamps", "frames_without_row", "fps_differs"}


def test_a_tail_on_the_last_episode_hides_no_shift(dataset):
    film(dataset, [*range(40), *[999] * 6])
    list_ranges(dataset, [0, 12, 20, 28, 36], [8, 8, 8, 8, 14])
    assert served(dataset) == [0]


@pytest.mark.parametrize("spare", [1, 5])
def test_spare_frames_that_the_list_does_not_know_put_later_episodes_in_doubt(dataset, spare):
    film(dataset, [*range(8), *[999] * spare, *range(8, 40)])
    dataset.check()
    assert [dataset.rules(episode) for episode in range(5)] == [set(), *[{"video_ranges"}] * 4]


def test_the_first_episodes_show_how_a_far_later_one_was_paired(lab):
    dataset = Written(lab, lengths=(40, *[2] * 7, 40))
    for episode in (0, 8):
        set_column(dataset.data(episode), "timestamp", np.arange(40) / 28.6)
    pictures = [draw(number, 48, 64) for number in [*dataset.sample.numbers(8), 999, 999]]
    dataset.film(8, pictures), dataset.film(8, pictures, "image2")
    assert served(dataset) == list(range(9))
