"""What `inspect` chooses among the topics of real drivers."""

import numpy as np
import pytest

from robo_assets.sources.bags.drafting import drafted_mapping
from robo_assets.sources.bags.scanning import scan
from robo_assets_tests.bag_recordings import TimedBag

TIMES = np.arange(30) / 30


def draft_of(tmp_path, bag):
    log = scan([str(bag.write_mcap(tmp_path / "a.mcap"))], {}, lambda topic: (), only_first=True)
    return drafted_mapping(log)


@pytest.mark.parametrize(
    "topics, state, action",
    [
        (
            ["/franka/measured_joint_states", "/franka/external_joint_torques", "/joint_states"],
            ["/joint_states"],
            "next_state",
        ),
        (
            ["/leader/joint_states", "/follower/joint_states", "/follower/joint_commands"],
            ["/follower/joint_states"],
            ["/follower/joint_commands"],
        ),
        (
            [
                f"/{arm}_{side}/joint_states"
                for arm in ("master", "puppet")
                for side in ("left", "right")
            ],
            ["/puppet_left/joint_states", "/puppet_right/joint_states"],
            ["/master_left/joint_states", "/master_right/joint_states"],
        ),
    ],
)
def test_each_arm_is_taken_once(tmp_path, topics, state, action):
    bag = TimedBag().values("/tool/interaction_force", "Float64", {0: 1.0})
    for topic in topics:
        bag.joints_at(topic, TIMES)
    draft = draft_of(tmp_path, bag)
    for key, expected in (("state", state), ("action", action)):
        fields = [f"{topic}.position" for topic in expected]
        assert draft[key].value == (expected if expected == "next_state" else fields)


def test_a_homing_command_a_status_and_a_debug_picture_are_passed_over(tmp_path):
    bag = TimedBag().arm(but=["/joint_commands"]).joints_at("/home/goal", [0])
    bag.film([0, 6], "/apriltag/debug_image").film([0, 6], "/ceiling")
    for time in TIMES:
        bag.array("/forward_position_controller/commands", time, range(6))
    bag.values("/gripper/command", "Float64", {0: 1.0})
    bag.values("/task/status", "String", {0: "RUNNING"}).values(
        "/task_description", "String", {0: "Pick."}
    )
    bag.values("/episode_active", "Bool", {0: True}).values("/episode_success", "Bool", {1: True})
    draft = draft_of(tmp_path, bag)
    assert draft["action"].value == [
        "/forward_position_controller/commands.data",
        "/gripper/command.data",
    ]
    assert "Passed over: /home/goal" in draft["action"].why
    assert list(draft["cameras"].value) == ["front", "ceiling"]
    assert draft["task"].value == {"topic": "/task_description"}
    assert draft["episodes"].value == {"topic": "/episode_active"}


def test_two_markers_are_left_to_the_user(tmp_path):
    bag = TimedBag().arm(3).values("/recording/start", "Empty", {0: None})
    draft = draft_of(tmp_path, bag.values("/recording/stop", "Empty", {1: None}))
    assert not draft["episodes"].is_chosen
