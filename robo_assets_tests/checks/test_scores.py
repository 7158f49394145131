"""The scores that rank episodes."""

from functools import partial
from pathlib import Path

import numpy as np
import pytest

from benchmarks import scores as trial
from robo_assets.checks.outlier import outlier_scores
from robo_assets_tests.lerobot_datasets import Written, set_column

FPS = 30
REAL = Path(__file__).resolve().parents[3] / "shared/real"


def wave(steps=150, late=0.0, phase=0.0):
    """Six joints, `late` steps behind."""
    seconds = (np.arange(steps)[:, None] - late) / FPS
    return np.sin(seconds * np.linspace(1, 2.5, 6) + phase) * 50


def scores(states, actions):
    return {name: values[0] for name, values in trial.scores_of([(states, actions)], FPS).items()}


@pytest.mark.parametrize("late", [-4, 0, 2.5, 9])
def test_the_lag_is_found_between_steps_and_whatever_the_zero(late):
    found = scores(wave(late=late) + 20, wave())
    assert found["action_lag_s"] == pytest.approx(late / FPS, abs=0.002)
    assert found["tracking_error"] < 0.01


def test_scores_are_the_same_in_any_unit():
    states, actions = trial.blocked(wave(late=3), wave(), FPS, np.random.default_rng(0))
    assert scores(states / 57, actions / 57) == pytest.approx(scores(states, actions), nan_ok=True)
    assert scores(states, actions)["tracking_error"] > 0.03


def test_what_cannot_be_compared_is_not_measured():
    unrelated = scores(np.random.default_rng(0).normal(size=(150, 6)), wave())
    assert np.isnan([unrelated["action_lag_s"], unrelated["tracking_error"]]).all()
    assert np.isnan(scores(wave(12), wave(12))["tracking_error"])
    in_radians = scores(wave(late=3) / 57, wave())
    assert in_radians["action_lag_s"] > 0.09 and np.isnan(in_radians["tracking_error"])
    for actions in (np.zeros((150, 6)), np.full((150, 6), np.nan), wave(5)):
        assert np.isnan(list(scores(wave(len(actions)), actions).values())).all()


def test_jitter_runs_from_smooth_to_reversing_at_every_step():
    ramp = np.arange(100.0)[:, None] * np.ones(6)
    assert scores(ramp, ramp)["jitter"] == 0
    assert scores(ramp, ramp % 2)["jitter"] == pytest.approx(2, abs=0.03)


def test_only_a_rest_between_moves_is_a_pause():
    repeats = np.ones(101, int)
    repeats[[0, 50, 70, -1]] = 60, 26, 4, 60
    actions = np.arange(101.0).repeat(repeats)[:, None] * np.ones(6)
    assert scores(actions, actions)["pause_share"] == pytest.approx(25 / 128, abs=1e-4)


def test_an_outlier_is_found_among_more_episodes_than_are_compared():
    paths = np.random.default_rng(0).normal(size=(1200, 8, 3))
    paths[1101] += 6
    found = outlier_scores(paths)
    assert found.argmax() == 1101 and np.median(found) == 1 and found.min() > 0.5


def test_the_scores_are_columns_that_a_set_can_use(lab):
    written = Written(lab, lengths=(40,) * 6)
    for episode in range(6):
        column = partial(wave, 40, phase=3 if episode == 4 else episode / 20)
        set_column(written.data(episode), "action", column().tolist())
        set_column(written.data(episode), "observation.state", column(late=2).tolist())
    lab.configure('[sets.s]\nwhere = "outlier < 3 AND action_lag_s BETWEEN 0.06 AND 0.07"')
    lab.build("training_set")
    left_out = "SELECT episode_id FROM set_episodes WHERE set_name = 's' AND reason IS NOT NULL"
    assert lab.sql(left_out) == [("lerobot/ada/blocks#4",)]
    assert lab.sql("FROM episodes WHERE facts::TEXT LIKE '%waypoints%'") == []


@pytest.mark.skipif(not REAL.exists(), reason="needs the real recordings in ../shared")
def test_each_planted_fault_is_found_by_its_score_in_real_demos():
    demos = trial.read_demos(REAL / "raw/lerobot/phospho/bounding-box-test1")
    for fault, score in zip(trial.FAULTS.values(), trial.SCORES, strict=True):
        assert trial.auroc(demos, FPS, fault, rounds=2)[score] > 0.9, score
