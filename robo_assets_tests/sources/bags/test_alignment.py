"""Which message each step takes, by which clock, and where a bag is split."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from robo_assets.samples.bags import JOINTS
from robo_assets_tests.bag_recordings import TimedBag, read, refusal

TIMES = [frame / 30 for frame in range(30)]


def test_late_pictures_meet_the_joints_of_their_own_time_by_name(tmp_path):
    bag = (
        TimedBag()
        .film(range(30), delay=0.1)
        .joints_at("/joint_commands", TIMES, [5, 3, 1, 0, 2, 4])
    )
    bag.joints_at("/joint_states", np.arange(45) / 90)
    bag.joints_at("/joint_states", np.arange(45, 90) / 90, np.argsort(JOINTS))
    [episode] = read(bag.write(tmp_path / "take"))
    episode.assert_aligned(range(30))
    front, states, _ = episode.episode.topics
    assert (front.topic, front.rate, front.offset_ms, front.worst_age_ms) == ("/front", 30, 100, 0)
    assert (states.rate, states.offset_ms) == (90, 1)


def test_nodes_may_each_publish_some_joints_and_one_of_them_may_fall_silent(tmp_path):
    bag = (
        TimedBag()
        .arm(90, but=["/joint_states"])
        .joints_at("/joint_states", np.arange(90) / 30, range(5))
    )
    bag.joints_at("/joint_states", [n / 30 for n in range(90) if not 30 <= n < 60], [5])
    first, second = read(bag.write(tmp_path / "take"))
    first.assert_aligned(range(30))
    second.assert_aligned(range(60, 90))
    assert "/joint_states (gripper) is silent for 1.03 s" in first.findings[0].cause
    assert (first.part, second.part) == ("0", "1")


@settings(max_examples=12)
@given(st.integers(0, 10**6), st.sampled_from([20, 50, 125]), st.sampled_from([10, 24, 30]))
def test_no_step_takes_a_message_from_its_future_or_passes_over_a_later_one(
    tmp_path_factory, seed, rate, fps
):
    random = np.random.default_rng(seed)
    shots = 0.1 + np.arange(30) / 30 + random.uniform(-0.008, 0.008, 30)
    samples = (np.arange(int(1.3 * rate)) + random.uniform(0, 0.4, int(1.3 * rate))) / rate
    bag = TimedBag().film(range(30), times=list(shots)).joints_at("/joint_states", samples)
    path = bag.write_mcap(tmp_path_factory.mktemp("bag") / "a.mcap")
    [episode] = read(path, fps=fps, action=["/joint_states.position"])
    steps = shots[:: 30 // fps] if fps != 24 else np.arange(shots[0], shots[-1], 1 / 24)
    assert episode.shown() == (np.searchsorted(shots, steps + 1e-7, "right") - 1).tolist()
    latest = samples[np.searchsorted(samples, steps + 1e-6, "right") - 1]
    np.testing.assert_allclose(episode["state"][:, 0], latest, atol=1e-6)


def test_one_lost_picture_keeps_its_step_and_a_dropout_of_the_camera_splits(tmp_path):
    frames = [n for n in range(70) if n != 10 and not 30 <= n < 40]
    first, second = read(TimedBag().arm(70, but=["/front"]).film(frames).write(tmp_path / "take"))
    assert first.shown() == [*range(10), 9, *range(11, 30)]
    assert first.episode.topics[0].repeats == 1
    second.assert_aligned(range(40, 70))
    assert first.facts["recording_hash"] == second.facts["recording_hash"]


def test_a_topic_that_dies_ends_the_episode_and_is_named(tmp_path):
    bag = TimedBag().arm(90, but=["/joint_commands"]).joints_at("/joint_commands", TIMES)
    [episode] = read(bag.write(tmp_path / "take"))
    episode.assert_aligned(range(30))
    assert "The last 2 s are in no episode, as /joint_commands" in episode.findings[0].cause


def test_a_topic_that_comes_in_bursts_is_refused_until_it_is_said_to_hold(tmp_path):
    bursts = [n / 30 for n in range(240) if n % 20 < 6]
    bag = TimedBag().arm(240, but=["/joint_commands"]).joints_at("/joint_commands", bursts)
    path = bag.write(tmp_path / "take")
    assert "It has 11 dropouts, as /joint_commands" in refusal(path)
    assert 'write `hold = ["/joint_commands"]`' in refusal(path)
    assert "Did you mean '/joint_commands'" in refusal(path, hold=["/joint_command"])
    [episode] = read(path, hold=["/joint_commands"])
    assert episode["action"][[5, 19, 20, 239], 0] == pytest.approx(np.array([5, 5, 20, 225]) / 30)


def test_a_topic_that_is_published_on_change_holds_its_value(tmp_path):
    bag = TimedBag().arm(90).values("/gripper", "Float64", {-5: 0.25, 0.99: 1.0, 1.49: 0.5})
    action = ["/joint_commands.position", "/gripper.data"]
    [episode] = read(bag.write(tmp_path / "take"), action=action, hold=["/gripper"])
    assert episode["action"][:, 6].tolist() == [0.25] * 30 + [1] * 15 + [0.5] * 45
    assert episode.names("action")[-1] == "gripper.data"
    assert any("holds for /gripper" in sentence for sentence in episode.episode.changes)


def restamped(bag, topic, change):
    for _, own, message in bag.messages:
        if own == topic:
            message.header = bag.header(
                change(message.header.stamp.sec % 1000 + message.header.stamp.nanosec / 1e9)
            )
    return bag


@pytest.mark.parametrize(
    "change, doubt",
    [
        (lambda time: time - 3600, "/front is logged 1.0 hours after its stamps"),
        (lambda time: time + 0.08, "/front is logged 79 ms before its stamps"),
        (lambda time: time + (time > 2), "not throughout"),
        (lambda time: time + (time > 7.2), "not throughout"),
        (lambda time: time + 0.2 * (time > 7.2), "stamped later than they were logged"),
        (lambda time: time - 0.2 * (time > 2), "jump back by 167 ms"),
    ],
)
def test_clocks_that_disagree_are_asked_about(tmp_path, change, doubt):
    path = restamped(TimedBag().arm(240), "/front", change).write(tmp_path / "take")
    assert doubt in refusal(path) and 'clock = "log"' in refusal(path)
    read(path, clock="log")[0].assert_aligned(range(240))


def test_a_simulators_clock_is_used_where_all_topics_share_it(tmp_path):
    bag = TimedBag().arm(120, but=["/front"]).film(range(120), delay=0.05)
    bag.values("/recording", "Bool", {0.995: True, 1.995: False})
    # It ran at half the speed of the wall clock, years later.
    first = min(logged for logged, *_ in bag.messages)
    bag.messages = [(10**17 + 2 * logged - first, *rest) for logged, *rest in bag.messages]
    [episode] = read(bag.write(tmp_path / "take"), episodes={"topic": "/recording"})
    episode.assert_aligned(range(30, 60))


def test_stamps_that_start_again_are_never_sorted_into_one_run(tmp_path):
    bag = TimedBag().arm(60)
    for topic in ("/front", "/joint_states", "/joint_commands"):
        restamped(bag, topic, lambda time: time % 1.5)
    assert "jump back by 1.5 s" in refusal(bag.write(tmp_path / "take"), clock="header")


def test_a_topic_without_stamps_goes_by_its_log_time(tmp_path):
    bag = TimedBag().arm(but=["/front"]).film(range(30), delay=0.1)
    for time in TIMES:
        bag.array("/targets", time, [time, 1])
    [episode] = read(bag.write(tmp_path / "take"), action=["/targets.data"], fps=None)
    assert episode["action"][:, 0] == pytest.approx(TIMES) and episode.shown() == list(range(30))
    assert episode.episode.fps == 30 and episode.names("action") == []


@pytest.mark.parametrize(
    "kind, marks, rule",
    [
        ("Bool", {0: False, 0.33: True, 0.5: True, 0.99: False, 1.33: True, 1.99: False}, {}),
        ("String", {0.33: "start", 0.99: "STOP", 1.33: "start", 1.99: "stop"}, {}),
        (
            "String",
            {0.33: "go", 0.99: "no", 1.33: "go", 1.99: "no"},
            {"start": "go", "stop": "no"},
        ),
        ("Int32", {0: -1, 0.33: 7, 0.99: -1, 1.33: 8, 1.99: -1}, {}),
    ],
)
def test_a_marker_parts_episodes_and_a_topic_gives_their_tasks(tmp_path, kind, marks, rule):
    bag = TimedBag().arm(75).values("/mark", kind, marks)
    bag.values("/task", "String", {0: "Pick.", 1.4: "Place.", 1.89: "Wave."})
    path = bag.write(tmp_path / "take")
    first, second = read(path, episodes={"topic": "/mark", **rule}, task={"topic": "/task"})
    first.assert_aligned(range(10, 30))
    second.assert_aligned(range(40, 60))
    assert (first.episode.task, second.episode.task) == ("Pick.", "Place.")
    assert list(second.episode.task_changes) == [(17, "Wave.")]
    assert first.facts["recording_hash"] != second.facts["recording_hash"]


def test_an_episode_that_no_marker_stops_is_told_of_and_unknown_words_are_asked_about(tmp_path):
    bag = (
        TimedBag().arm().values("/mark", "Bool", {0.33: True}).values("/say", "String", {0: "los"})
    )
    [episode] = read(path := bag.write(tmp_path / "take"), episodes={"topic": "/mark"})
    assert "does not stop it before the bag ends" in episode.findings[0].cause
    assert "/say says 'los'" in refusal(path, episodes={"topic": "/say"})


def test_a_take_that_is_started_again_is_not_joined_to_the_next(tmp_path):
    marks = {0.1: "stop", 0.33: "start", 0.8: "discard", 1.33: "start", 1.99: "stop"}
    bag = TimedBag().arm(75).values("/mark", "String", marks)
    bag.values("/episode_index", "Int32", {0: 0, 0.99: 1})
    bag.values("/task", "String", {0: "Pick.", 0.9: ""})
    path, rule = bag.write(tmp_path / "take"), {"topic": "/mark", "start": "start", "stop": "stop"}
    first, second = read(path, episodes=rule)
    assert "starts it again before a stop" in first.errors[0].cause
    assert "never started" in first.findings[-1].cause
    second.assert_aligned(range(40, 60))
    assert "says 'discard'" in refusal(path, episodes=rule | {"stop": "halt"})
    counted = read(path, episodes={"topic": "/episode_index"}, task={"topic": "/task"})
    assert [(one.episode.num_steps, one.episode.task) for one in counted] == [
        (30, "Pick."),
        (45, ""),
    ]


def test_a_dropout_at_the_edge_of_a_marked_episode_is_told_of(tmp_path):
    bag = (
        TimedBag().arm(60, but=["/joint_states"]).values("/mark", "Bool", {0.33: True, 1.33: False})
    )
    bag.joints_at("/joint_states", [n / 30 for n in range(60) if not 34 <= n < 44])
    [episode] = read(bag.write(tmp_path / "take"), episodes={"topic": "/mark"})
    episode.assert_aligned(range(10, 34))
    assert "are in no episode, as /joint_states" in episode.findings[0].cause


def test_a_camera_that_dies_is_not_taken_for_a_gap_between_episodes(tmp_path):
    bag = TimedBag().arm([*range(20), *range(100, 120)], but=["/front"]).film(range(20))
    first, second = read(bag.write(tmp_path / "take"), episodes={"gap_s": 2})
    first.assert_aligned(range(20))
    assert "/front is silent" in second.errors[0].cause


def test_two_lost_pictures_are_a_dropout(tmp_path):
    bag = TimedBag().arm(50, but=["/front"]).film([*range(24), *range(26, 50)])
    assert [one.shown()[-1] for one in read(bag.write(tmp_path / "take"))] == [23, 49]


def test_pictures_that_come_twice_or_after_a_stall_keep_their_stamps(tmp_path):
    bag = TimedBag().arm(90, but=["/front"])
    for frame in range(90):
        delay = 2 - frame / 30 + frame / 1e4 if 30 <= frame < 58 else 0.1
        bag.film([frame], delay=delay).film([frame], delay=delay + 1e-5)
    [episode] = read(bag.write(tmp_path / "take"), fps=None)
    episode.assert_aligned(range(90))


@pytest.mark.parametrize(
    "values, steps_until_it_dies",
    [
        ({0: 20.1}, 0),
        ({0: 0.0, 1.5: 1.0}, 47),
        ({0: 20.1, 1.5: 20.3, 2: 20.2}, 62),
        ({0: 20.1, 0.5: 20.1, 1: 20.1}, 45),
        ({n * 0.3: float(n % 2) for n in range(6)}, 54),
    ],
    ids=["one", "two", "uneven", "even", "a switch"],
)
def test_a_topic_that_may_have_died_holds_only_by_the_users_word(
    tmp_path, values, steps_until_it_dies
):
    path = TimedBag().arm(90).values("/heat", "Float64", values).write(tmp_path / "take")
    columns = {"heat": "/heat"}
    [asked] = read(path, columns=columns)
    question = asked.episode.lacks["later value of /heat"]
    assert "`hold = []`" in question and question.endswith('hold = ["/heat"]')
    assert "an old message of /heat" in asked.findings[0].cause
    assert not any("holds for" in sentence for sentence in asked.episode.changes)
    [died], [held] = (read(path, columns=columns, hold=hold) for hold in ([], ["/heat"]))
    latest = np.searchsorted(list(values), np.arange(90) / 30 + 1e-6) - 1
    expected = np.array(list(values.values()))[latest].tolist()
    assert held["heat"].ravel().tolist() == expected and not held.findings
    assert (died["heat"].ravel().tolist() if died.episode else []) == expected[:steps_until_it_dies]
    assert "/heat is silent" in died.findings[0].cause
    assert all(one.episode.lacks.keys() == {"task"} for one in (died, held) if one.episode)


def test_a_latch_vouches_for_a_topic_but_not_for_measured_joints(tmp_path):
    bag = TimedBag().arm(60, but=["/joint_states"]).joints_at("/joint_states", [0, 0.3, 1.2])
    thrice = {time + repeat / 100: time for time in (0.0, 0.5, 1.7) for repeat in range(3)}
    bag.values("/grip", "Float64", thrice).values("/mode", "Int32", {0: 3})
    bag.values("/heat", "Float64", {0: 20.1})
    path = bag.write_mcap(tmp_path / "a.mcap", latched=["/joint_states", "/grip", "/mode"])
    [episode] = read(path, columns={name: f"/{name}" for name in ("grip", "mode", "heat")})
    question = episode.episode.lacks["later value of /joint_states and /heat"]
    assert '`hold = ["/grip", "/mode"]`' in question
    assert question.endswith('hold = ["/grip", "/mode", "/joint_states", "/heat"]')
    assert episode["grip"].ravel().tolist() == [0] * 15 + [0.5] * 36 + [1.7] * 9


@pytest.mark.parametrize(
    "values, max_age_s",
    [({0: 20.1, 1: 20.3, 2: 20.2}, None), ({0: 20.1, 0.4: 20.3, 2: 20.2}, 2), ({0: 20.1}, 3)],
)
def test_a_slow_topic_that_keeps_its_beat_or_the_given_age_is_not_asked_about(
    tmp_path, values, max_age_s
):
    path = TimedBag().arm(90).values("/slow", "Float64", values).write(tmp_path / "take")
    [episode] = read(path, columns={"slow": "/slow"}, max_age_s=max_age_s)
    assert episode.episode.lacks.keys() == {"task"} and episode.episode.num_steps == 90


def test_a_slow_sensor_that_repeats_its_readings_does_not_hold(tmp_path):
    readings = [20.1, 20.2, 20.2, 20.2, 20.3, 20.4]
    bag = TimedBag().arm(150).values("/heat", "Float64", {n / 2: v for n, v in enumerate(readings)})
    [episode] = read(bag.write(tmp_path / "take"), columns={"heat": "/heat"})
    episode.assert_aligned(range(90))


def test_gaps_part_episodes_without_a_warning(tmp_path):
    bag = TimedBag().arm([*range(20), *range(100, 120)])
    first, second = read(bag.write(tmp_path / "take"), episodes={"gap_s": 2})
    first.assert_aligned(range(20))
    second.assert_aligned(range(100, 120))
    assert not first.findings and not second.findings


def test_decisions_outlive_another_mapping_only_while_the_steps_stay(tmp_path):
    path = TimedBag().arm().write(tmp_path / "take")
    [usual], [fewer_joints], [slower] = read(path), read(path, joints=["lift"]), read(path, fps=15)
    assert usual.facts["trajectory_hash"] == fewer_joints.facts["trajectory_hash"]
    assert usual.facts["trajectory_hash"] != slower.facts["trajectory_hash"]
    assert usual.facts["recording_hash"] == slower.facts["recording_hash"]
