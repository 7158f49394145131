import h5py
import numpy as np

from robo_assets.checks.lengths import length_outliers
from robo_assets.checks.reading import check_episode
from robo_assets.core.manifest import EpisodeRow
from robo_assets.episode.record import Episode
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.samples.scene import draw, joints
from robo_assets_tests.streams import hdf5_camera, hdf5_signal


def episodes(lengths, task="fold", source="yor", status="ok"):
    return [
        EpisodeRow(f"{task}/{number}", source, task, f"raw/{task}/{number}", length, None, status)
        for number, length in enumerate(lengths)
    ]


def test_very_short_and_very_long_episodes_are_named():
    found = length_outliers(episodes([300, 12, 310, 290, 305, 2000, 280]))
    assert [each.episode_id for each in found] == ["fold/1", "fold/5"]
    assert "12 frames" in found[0].cause
    assert "cut short" in found[0].remedy


def test_twice_the_length_of_equal_episodes_is_no_outlier():
    assert not length_outliers(episodes([100] * 9 + [200]))


def test_task_whose_lengths_vary_widely_has_no_outlier():
    assert not length_outliers(episodes([40, 80, 160, 320, 640, 1280, 2560]))


def test_tasks_are_judged_apart():
    assert not length_outliers(episodes([100] * 9) + episodes([900] * 5, task="cook"))


def test_small_tasks_strips_and_unused_episodes_are_not_judged():
    lengths = [300, 300, 300, 300, 5]
    assert length_outliers(episodes(lengths))
    assert not length_outliers(episodes(lengths[1:]))
    assert not length_outliers(episodes(lengths, source="strips"))
    assert not length_outliers(episodes(lengths, status="excluded"))


def test_any_source_warns_of_a_camera_that_is_shorter_than_the_episode(tmp_path):
    path = str(tmp_path / "episode.h5")
    with h5py.File(path, "w") as file:
        file.update(action=joints(range(12)), state=np.zeros((12, 6)))
        file["eye"] = np.stack([draw(number, 48, 48) for number in range(9)])
    episode = Episode(
        num_steps=12,
        streams=[
            *(hdf5_signal(name, path, name) for name in ("action", "state")),
            hdf5_camera("eye", path, count=9),
        ],
    )
    findings = check_episode(EpisodeReader(), episode)[1].findings
    assert [found.rule for found in findings] == ["state_dead", "signal_lengths_differ"]
    assert "12 steps, but 9 rows of eye" in findings[1].cause
