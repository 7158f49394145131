from robo_assets.core.manifest import EpisodeRow
from robo_assets.episodes.quality.lengths import length_outliers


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
