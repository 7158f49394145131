import json

import numpy as np
import pytest

from robo_assets.checks.motion import moving_steps
from robo_assets_tests.lerobot_datasets import Written, set_column

CUTS = """
    SELECT first_step, num_steps, idle_steps_before, idle_steps_after FROM set_episodes
    WHERE set_name = 's' ORDER BY position
"""


def reach(before=40, after=30):
    """Two joints move for 20 steps, wait for 30 and move for 20 more. Four never do."""
    ramp = np.linspace(0, 1, 20)
    path = np.concatenate([np.zeros(before), ramp, np.ones(30), 1 + ramp, np.full(after, 2)])
    return np.outer(path, [40, -25, 0, 0, 0, 0]) + 10


@pytest.mark.parametrize("unit", [1, np.pi / 180, 4096 / 360, np.array([1e3, 1e-3, 1, 1, 1, 1])])
@pytest.mark.parametrize("noise", ["none", "white", "flicker", "spike"])
def test_the_motion_is_found_in_any_units_through_noise(noise, unit):
    values, random = reach(), np.random.default_rng(0)
    values += random.normal(0, 0.1, values.shape) * (noise == "white")
    values += 0.088 * random.integers(0, 2, values.shape) * (noise == "flicker")
    values[10, 0] += 30 * (noise == "spike")
    steps = moving_steps(values * unit, (), is_delta=False)
    # Without noise, a step of the even ramp looks like a tick of the encoder.
    assert (steps.start, steps.stop) == ((43, 107) if noise == "none" else (41, 109))


def test_a_steady_delta_is_motion_and_a_held_gripper_is_not():
    deltas = np.diff(reach(before=0), axis=0)
    deltas[:, :2] *= np.linspace(1, 1.001, len(deltas))[:, None]
    deltas[:, -1] = -1
    assert moving_steps(deltas, (), is_delta=True) == range(69)


def test_a_gripper_that_opens_last_is_kept_however_small_its_units():
    values = reach()
    values[125:, -1] += 0.04
    assert moving_steps(values, (), is_delta=False).stop == 125


def test_a_set_cuts_both_shares_within_their_edits_and_tallies_what_is_left(lab):
    paths = [reach(), reach(), reach(0, 0), np.ones((20, 6))]
    paths[1] += 1
    dataset = Written(lab, lengths=[len(path) for path in paths], cameras=("image",))
    for episode, path in enumerate(paths):
        for column in ("action", "observation.state"):
            set_column(dataset.data(episode), column, path.astype(np.float32).tolist())
    header = "episode_id,keep_from,keep_to,task,labels"
    lab.home.edits_file.write_text(f"{header}\nlerobot/ada/blocks#1,30,80,,\n")
    lab.configure("[sets.s]\ntrim_idle = true\nidle_margin_s = 0.1")
    assert "blocks#3" in lab.build("training_set").found("never_moves")[0].cause
    cuts = [(40, 70, 40, 30), (40, 20, 10, 20), (1, 68, 1, 1), (0, 20, 0, 0)]
    assert lab.sql(CUTS) == cuts
    kept = np.concatenate([p[at : at + n] for p, (at, n, *_) in zip(paths, cuts, strict=True)])
    stats = json.loads((lab.out / "sets/s/stats.json").read_text())["action"]
    assert (stats["count"], stats["mean"]) == ([178], pytest.approx(kept.mean(0)))
    lab.configure("[sets.s]\ntrim_idle = true\nidle_margin_s = 0.1\nvalidation_share = 0.15")
    lab.build("training_set")
    assert lab.sql("SELECT count(DISTINCT split) FROM set_episodes") == [(2,)]
    assert lab.sql(CUTS) == cuts


def test_neither_a_drift_nor_an_absolute_part_among_deltas_is_motion():
    values = reach()
    values[:, 2] += np.linspace(0, 1e-3, len(values))
    assert moving_steps(values, (), is_delta=False) == range(43, 107)
    deltas = np.diff(values, axis=0) + np.random.default_rng(0).normal(0, 0.01, (139, 6))
    deltas[:, 3] += 20
    assert moving_steps(deltas, (), is_delta=np.arange(6) < 3) == range(40, 109)
