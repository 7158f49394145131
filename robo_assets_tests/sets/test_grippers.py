import json

import h5py
import numpy as np
import pytest

from robo_assets.samples import hdf5 as samples
from robo_assets.samples.mimicgen import write_campaign
from robo_assets_tests.exported import Exported
from robo_assets_tests.lerobot_datasets import Written
from robo_assets_tests.sets.test_sets import with_joints


def absolute_places(lab, settings=""):
    """Of the action, as GR00T reads them."""
    lab.configure(f'[sets.s]\nexport = ["lerobot_v21"]\ntask = "Go."\ncameras = {{}}\n{settings}')
    lab.built = lab.build("lerobot_v21")
    assert lab.built.outcomes["lerobot_v21/s"] == "built", lab.built.findings
    exported = Exported(lab.out / "lerobot_v21/s")
    slices = exported.json("meta/modality.json")["action"].values()
    kinds = {
        at: one.get("absolute", True) for one in slices for at in range(one["start"], one["end"])
    }
    assert sorted(kinds) == list(range(len(exported.column("action")[0])))
    return sorted(place for place, is_absolute in kinds.items() if is_absolute)


def write_mimicgen(path):
    write_campaign(root := path.parents[1] / "mimicgen", workers=1, demos=1)
    samples.write_robomimic(next(root.rglob("demo.hdf5")), demos=[0])


@pytest.mark.parametrize(
    ("write", "places"),
    [
        (samples.write_robomimic, [6]),
        (samples.write_libero, [6]),
        (samples.write_robocasa, [4, 11]),
        (write_mimicgen, [6]),
    ],
)
def test_robosuites_gripper_and_mode_stay_absolute(lab, write, places):
    write(lab.raw / "hdf5/demos.hdf5")
    assert absolute_places(lab) == places


@pytest.mark.parametrize(
    ("robots", "controller", "dim", "places"),
    [(2, "OSC_POSE", 14, [6, 13]), (1, "OSC_POSITION", 4, [3]), (2, "JOINT_POSITION", 16, [7, 15])],
)
def test_so_does_each_robots_gripper_under_any_controller(lab, robots, controller, dim, places):
    with h5py.File(samples.write_robomimic(lab.raw / "hdf5/0.h5", demos=[0]), "a") as file:
        options = {"robots": ["Panda"] * robots, "controller_configs": {"type": controller}}
        file["data"].attrs["env_args"] = json.dumps({"env_kwargs": options})
        file["data/demo_0/actions"] = np.tile(file.pop("data/demo_0/actions"), 3)[:, :dim]
    assert absolute_places(lab) == places
    assert not lab.built.found("gripper_unnamed")


def test_actions_that_a_config_calls_deltas_keep_their_grippers_absolute(lab):
    samples.write_aloha(lab.raw / "hdf5/x/0.h5", cameras=[])
    assert absolute_places(lab, '[hdf5.files.x]\ncontrol = "delta"') == [6, 13]


def test_so_do_those_that_a_rule_calls_deltas(lab):
    names = ["gripper_x", "gripper_y", "gripper_z", "gripper_open", "base", "lift"]
    with_joints(Written(lab, robot_type="stretch"), 6, names)
    assert absolute_places(lab, 'convert = [{ control = "delta" }]') == [3]


def test_an_unnamed_gripper_is_the_last_joint_until_a_rule_names_it(lab):
    with_joints(Written(lab, robot_type="panda"), 7)
    assert absolute_places(lab, 'convert = [{ control = "delta" }]') == [6]
    line = lab.built.found("gripper_unnamed")[0].remedy.partition(": ")[2]
    assert absolute_places(lab, line.replace('"6"', '"0"')) == [0]
    assert absolute_places(lab, line.replace('"6"', "")) == []
    assert not lab.built.found("gripper_unnamed")
