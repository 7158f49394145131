import tracemalloc

import numpy as np
import pyarrow.parquet as pq
import pytest

from robo_assets.checks.actions import check_actions
from robo_assets.checks.camera_skew import check_skew
from robo_assets.checks.clock_gaps import check_clock
from robo_assets.checks.dead_state import check_state
from robo_assets.checks.result import combine
from robo_assets.samples.scene import joints

NANOSECONDS = 1_760_000_000_000_000_001 + 20_000_000 * np.arange(200)


def said(assessment):
    return [(found.rule, found.severity) for found in assessment.findings]


def clock(stamps):
    return check_clock("ticks.csv", stamps, per_second=10**9)


def test_steady_clock_is_measured_exactly_in_any_order():
    for stamps in (NANOSECONDS, NANOSECONDS[::-1], NANOSECONDS.repeat(3)):
        assert clock(stamps).facts == {"dropped_frames": 0, "max_gap_ms": 20}
        assert not clock(stamps).findings


def test_stall_is_a_gap_with_its_row_and_length():
    result = clock(np.delete(NANOSECONDS, range(50, 74)))
    assert said(result) == [("clock_gap", "warning")]
    assert result.facts == {"dropped_frames": 24, "max_gap_ms": 500}
    assert "500 ms after row 49" in result.findings[0].cause


@pytest.mark.parametrize(("lost", "severity"), [(9, "info"), (10, "warning")])
def test_dropped_ticks_are_counted_and_warn_from_one_in_twenty(lost, severity):
    result = clock(np.delete(NANOSECONDS, 5 + 7 * np.arange(lost)))
    assert said(result) == [("dropped_frames", severity)]
    assert result.facts["dropped_frames"] == lost


def test_late_tick_is_not_a_dropped_one():
    stamps = NANOSECONDS.copy()
    stamps[10::10] += 16_000_000
    assert clock(stamps).facts["dropped_frames"] == 0


@pytest.mark.parametrize("stamps", [[], [1.0], [1.0, 1.0, 1.0], [np.nan] * 5])
def test_clock_without_intervals_is_not_judged(stamps):
    assert check_clock("ticks.csv", stamps).facts == {}


def test_skew_warns_past_its_limit_in_either_direction():
    assert not check_skew("wrist.csv", [3, -200]).findings
    result = check_skew("wrist.csv", [3, -201])
    assert said(result) == [("camera_skew", "warning")]
    assert result.facts == {"max_skew_ms": 201}
    assert check_skew("wrist.csv", [3, 60], limit_ms=50).findings


@pytest.mark.parametrize("length", [10, 16, 30, 90, 900])
def test_sample_motion_raises_nothing(length):
    for seed in range(20):
        assert not check_actions("a", joints(range(length), seed=seed, count=8)).findings


def test_constant_dimension_is_named():
    actions = joints(range(90))
    actions[:, 2] = 0.4
    result = check_actions("a", actions, names=list("abcdef"))
    assert said(result) == [("constant_action", "info")]
    assert result.facts["constant_dims"] == ["c"]


@pytest.mark.parametrize(("rows", "jumps"), [(slice(40, 41), 2), (slice(40, None), 1)])
def test_spike_and_step_are_jumps(rows, jumps):
    actions = joints(range(90))
    actions[rows, 1] += 2
    result = check_actions("a", actions)
    assert said(result) == [("action_jump", "warning")]
    assert result.facts["jumps"] == jumps
    assert "action[1]" in result.findings[0].cause


def test_gripper_may_snap_shut_whether_named_or_last():
    actions = joints(range(90))
    actions[40:, 5] += 3
    assert check_actions("a", actions).facts["jumps"] == 0
    assert check_actions("a", actions, names=["gripper", *"bcdef"]).facts["jumps"] == 1
    assert check_actions("a", actions[:, ::-1], names=["gripper", *"bcdef"]).facts["jumps"] == 0


def test_switch_is_no_jump():
    actions = joints(range(90))
    actions[:, 0] = np.arange(90) // 30
    assert check_actions("a", actions).facts["jumps"] == 0


def test_long_wait_is_idle():
    result = check_actions("a", joints(np.arange(201).clip(140, None)))
    assert said(result) == [("mostly_idle", "warning")]
    assert result.facts["idle_share"] == 0.7


@pytest.mark.filterwarnings("error")
def test_blanks_are_neither_jumps_nor_errors():
    actions = joints(range(90))
    actions[10, 0], actions[20, 1], actions[:, 2] = np.nan, np.inf, np.nan
    assert check_actions("a", actions).facts["jumps"] == 0


def test_long_episode_is_judged_in_little_more_than_one_copy():
    actions = joints(np.arange(5000), count=58)
    actions[40, 1] += 2
    check_actions("a", actions[:90])  # numpy imports some modules at their first use
    tracemalloc.start()
    jumps = check_actions("a", actions).facts["jumps"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert jumps == 2 and peak < 2 * 8 * actions.size


def test_worst_stream_stands_for_the_episode():
    both = combine(check_skew("left", [900]), check_skew("right", [300]))
    assert both.facts == {"max_skew_ms": 900}
    assert [found.path for found in both.findings] == ["left", "right"]


def test_real_arm_raises_nothing_though_its_gripper_snaps(shared):
    files = sorted((shared / "real/raw/lerobot").rglob("episode_*.parquet"))
    assert len(files) == 20
    for file in files:
        rows = pq.read_table(file).to_pydict()
        result = combine(check_clock(file, rows["timestamp"]), check_actions(file, rows["action"]))
        assert not result.findings


def test_frequent_sign_flips_do_not_hide_one_another_and_name_the_files_rows():
    actions = joints(range(41))
    actions[:, 0] += 20
    actions[[5, 20, 30], 0] *= -1
    actions[5, 0] -= 9
    result = check_actions("a", actions, stride=3)
    assert result.facts["jumps"] == 6
    assert result.findings[0].cause.endswith(("row 12 to 15.", "row 15 to 18."))


@pytest.mark.parametrize(("value", "words"), [(0, "all zeros"), (12.5, "the same")])
def test_state_that_never_changes_while_the_action_moves_is_dead(value, words):
    result = check_state("a", np.full((60, 9), value), joints(range(60)))
    assert said(result) == [("state_dead", "warning")]
    assert f"The state is {words} in all 60 rows" in result.findings[0].cause


def test_arm_at_rest_is_not_dead_though_its_leader_flickers():
    actions = np.full((60, 6), 30.0)
    assert not check_state("a", np.zeros((60, 6)), actions).findings
    actions[::3] += 0.088
    assert not check_state("a", np.full((60, 6), 30.0), actions).findings


def test_dead_joint_is_named_where_the_others_follow_their_actions():
    actions = joints(range(90))
    states = np.roll(actions, 1, axis=0)[1:] * 0.98
    assert not check_state("a", states, actions[1:]).findings
    states[:, 2] = 7
    states[40] = np.nan
    (finding,) = check_state("a", states, actions[1:], names=list("abcdef")).findings
    assert finding.cause.startswith("The state of c is the same in all 89 rows")


def test_constant_dimension_of_a_state_in_another_space_is_not_dead():
    states = np.random.default_rng(0).normal(size=(90, 6))
    states[:, 2] = 1
    assert not check_state("a", states, joints(range(90))).findings


def test_gripper_that_holds_something_is_not_dead():
    actions = joints(range(90))
    states = actions.copy()
    states[:, -1] = 20
    assert not check_state("a", states, actions).findings
