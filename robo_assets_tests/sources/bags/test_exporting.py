"""From `inspect` to an export, and back to the messages."""

import json
import shutil
import tomllib

import cv2
import numpy as np
import pytest

from robo_assets import RobotDataset
from robo_assets.formats.video.probing import probe
from robo_assets.samples.bags import JOINTS, START_NS, arm_bag
from robo_assets.samples.scene import read_number
from robo_assets_tests.bag_recordings import CONFIG, TimedBag, messages_in
from robo_assets_tests.exported import Exported, export


def test_the_draft_of_inspect_exports_the_usual_arm_unchanged(lab, tmp_path):
    bags, out, config = tmp_path / "stack", tmp_path / "merged", tmp_path / "mapping.toml"
    for number in range(2):
        bag = arm_bag(frames=12, seed=number, ros=number + 1)
        bag.add("/rosout", 0, "std_msgs/String", "hello")
        bag.write(bags / ("take_1" if number else "take_0.bag"))
    command = ["export", bags, "--to", "lerobot_v3", "--out-dir", out]
    assert "`robo-assets inspect` drafts one" in lab.cli(*command, home=False).stderr
    config.write_text(lab.cli("inspect", bags, home=False).stdout)
    assert "# These hold numbers, and are named like commands." in config.read_text()
    assert tomllib.loads(config.read_text())["bags"]["files"]["*"] == {
        "state": ["/joint_states.position"],
        "action": ["/joint_commands.position"],
        "cameras": {"front": "/front/image/compressed", "wrist": "/wrist/image/compressed"},
        "task": {"folder": True},
    }
    done = lab.cli(*command, "--config", config, home=False)
    assert "not named in the bag's mapping: /rosout" in done.stdout + done.stderr
    exported = Exported(out)
    assert exported.shown(1, "wrist") == list(range(12)) and exported.texts() == {0: "stack"}
    assert "The task is only the name of the folder." in exported.card
    lab.cli(*command, "--config", config, "--task", "Stack.", home=False)
    assert Exported(out).texts() == {0: "Stack."}


@pytest.mark.parametrize("kind", [".jpg", ".png"])
def test_an_exports_colours_are_those_of_the_pictures(lab, kind):
    bag = TimedBag().arm(6, but=["/front"])
    colours = np.uint8(
        [[0, 0, 0], [255, 255, 255], [230, 30, 20], [20, 60, 210], [128] * 3, [9, 200, 9]]
    )
    for frame, colour in enumerate(colours):
        data = cv2.imencode(kind, np.tile(colour[::-1], (136, 144, 1)))[1].ravel()
        bag.add(
            "/front", frame / 30, "sensor_msgs/CompressedImage", bag.header(frame / 30), "", data
        )
    bag.write(lab.raw / "bags/take")
    [exported] = export(lab, CONFIG, ["lerobot_v3"])
    shown = [picture[60, 60].tolist() for picture in exported.pictures(0, "front")]
    np.testing.assert_allclose(shown, colours, atol=5)
    assert probe(exported.video(0, "front")[0]).keyframes.tolist() == [0, 2, 4]


def test_any_file_of_a_bag_can_be_named_by_itself(lab, tmp_path):
    bag, config = TimedBag().arm(20), tmp_path / "mapping.toml"
    config.write_text(CONFIG)
    for number in range(2):
        file = bag.write_mcap(
            tmp_path / f"run/run_{number}.mcap", 0.35 * number, 0.35 * (number + 1)
        )
    done = lab.cli(
        "export",
        file,
        "--config",
        config,
        "--to",
        "lerobot_v3",
        "--out-dir",
        tmp_path / "out",
        home=False,
    )
    assert done.exit_code == 0 and Exported(tmp_path / "out").shown(0, "front") == list(range(20))


def test_bags_of_any_folder_get_one_order_of_joints(lab):
    TimedBag().arm(10).write(lab.raw / "bags/a/take")
    other = TimedBag().film(range(12))
    for topic in ("/joint_states", "/joint_commands"):
        other.joints_at(topic, np.arange(12) / 30, [4, 2, 0, 1, 5, 3])
    other.write(lab.raw / "bags/b/take")
    [exported] = export(lab, CONFIG, ["lerobot_v3"])
    for key in ("observation.state", "action"):
        assert exported.info["features"][key]["names"] == list(JOINTS)
        np.testing.assert_allclose(exported.column(key, 1)[3], 10 * np.arange(6) + 0.1, atol=1e-5)


def test_the_parts_of_one_take_stay_on_one_side_of_the_split(lab):
    for number in range(6):
        TimedBag().arm([*range(16 + number), *range(40, 56)]).write(lab.raw / f"bags/take_{number}")
    lab.configure(f"{CONFIG}[sets.s]\nvalidation_share = 0.5")
    lab.build("training_set")
    members = json.loads((lab.out / "sets/s/index.json").read_text())["episodes"]
    sides = {(one["episode"]["id"].partition("#")[0], one.get("split")) for one in members}
    assert (len(members), len(sides), len({side for _, side in sides})) == (12, 6, 2)


def test_they_do_so_too_when_their_export_is_read_again(lab):
    for number in range(6):
        steps = [*range(16 + number), *range(40, 56 + number)]  # so that no part is a copy
        TimedBag().arm(steps).write(lab.raw / f"bags/take_{number}")
    export(lab, CONFIG, ["lerobot_v3"])
    shutil.copytree(lab.out / "lerobot_v3/s", lab.raw / "lerobot/again")
    lab.configure(f"""{CONFIG}[sets.t]\nvalidation_share = 0.5\nwhere = "source = 'lerobot'" """)
    lab.build("training_set")
    sides = lab.sql(
        "SELECT split FROM set_episodes WHERE set_name = 't' AND reason IS NULL ORDER BY position"
    )
    assert len(sides) == 12 and len(set(sides)) == 2 and sides[::2] == sides[1::2]


def test_what_was_excluded_stays_out_when_its_bag_is_split_anew(lab):
    def in_the_set(settings):
        lab.configure(f"{CONFIG}{settings}\n[sets.s]")
        lab.build("training_set")
        members = json.loads((lab.out / "sets/s/index.json").read_text())["episodes"]
        return [member["episode"]["id"] for member in members]

    TimedBag().arm(10).write(lab.raw / "bags/other")
    TimedBag().arm([*range(20), *range(26, 46)]).write(lab.raw / "bags/take")
    assert in_the_set("") == ["bags/other", "bags/take#0", "bags/take#1"]
    lab.cli("exclude", "bags/take#1", "--reason", "dropped the cup")
    assert in_the_set("joints = ['pan']") == ["bags/other", "bags/take#0"]
    assert in_the_set("max_age_s = 1") == ["bags/other"]
    assert in_the_set("fps = 15") == ["bags/other"]
    lab.cli("include", "bags/take#1")
    assert in_the_set("max_age_s = 1") == ["bags/other", "bags/take"]


def test_a_set_asks_whether_a_slow_topic_died(lab):
    bag = TimedBag().arm(90).values("/heat", "Float64", {0: 20.1, 0.5: 20.3, 1: 20.2})
    bag.write(lab.raw / "bags/take")
    config = f'{CONFIG}columns = {{ heat = "/heat" }}\n'
    lab.configure(f"{config}[sets.s]")
    [refusal] = lab.build("training_set").found("set_incomplete")
    assert "`hold = []`" in refusal.remedy
    assert refusal.remedy.endswith('[bags] in robo_assets.toml: files."*".hold = ["/heat"]')
    [exported] = export(lab, f"{config}hold = []\n", ["lerobot_v3"])
    assert exported.column("heat") == [20.1] * 15 + [20.3] * 15 + [20.2] * 15


def members_of_the_set(lab):
    lab.build("training_set", prune=True)
    members = json.loads((lab.out / "sets/s/index.json").read_text())["episodes"]
    return sorted(member["episode"]["id"] for member in members)


@pytest.mark.parametrize(
    "decision, late_file, is_built_between",
    [("exclude", 1, True), ("exclude", 0, False), ("edit", 1, False)],
)
def test_a_decision_follows_a_bag_that_gains_a_file_and_is_renamed(
    lab, decision, late_file, is_built_between
):
    def write(number):
        bag.write_mcap(
            lab.raw / f"bags/a/run/run_{number}.mcap", 0.35 * number, 0.35 * number + 0.35
        )

    def doubts():
        return lab.sql("SELECT rule FROM findings WHERE rule LIKE '%_outdated'")

    bag = TimedBag().arm(20)
    TimedBag().arm(8).write(lab.raw / "bags/other")
    write(1 - late_file)
    lab.configure(f"{CONFIG}[sets.s]")
    [name] = set(members_of_the_set(lab)) - {"bags/other"}
    options = ["--reason", "dropped the cup"] if decision == "exclude" else ["--keep", "2:6"]
    lab.cli(decision, name, *options)
    write(late_file)
    if is_built_between:
        assert members_of_the_set(lab) == ["bags/other"]
    (lab.raw / "bags/a").rename(lab.raw / "bags/b")
    assert members_of_the_set(lab) == ["bags/other"]
    assert doubts() == [("exclusion_outdated" if decision == "exclude" else "edit_outdated",)]
    if decision == "exclude":
        lab.cli("include", "bags/b/run")
    else:
        lab.cli("edit", "bags/b/run", *options)
    assert members_of_the_set(lab) == ["bags/b/run", "bags/other"] and not doubts()


def test_an_excluded_bag_stays_out_when_its_files_move_apart(lab):
    bag, folder = TimedBag().arm(20), lab.raw / "bags"
    TimedBag().arm(8).write(folder / "other")
    files = [
        bag.write_mcap(folder / f"run/run_{n}.mcap", 0.35 * n, 0.35 * n + 0.35) for n in (0, 1)
    ]
    lab.configure(f"{CONFIG}[sets.s]")
    assert members_of_the_set(lab) == ["bags/other", "bags/run"]
    lab.cli("exclude", "bags/run", "--reason", "dropped the cup")
    for file, name in zip(files, ("reach", "grasp"), strict=True):
        file.rename(folder / f"{name}.mcap")
    assert members_of_the_set(lab) == ["bags/other"]


@pytest.fixture
def split_bag(lab):
    bag = TimedBag().film(range(30), delay=0.05).joints_at("/joint_states", np.arange(90) / 90)
    bag.joints_at("/joint_commands", np.arange(30) / 30).values("/grip", "Bool", {0: True})
    files = [lab.raw / f"bags/run/run_{number}.mcap" for number in range(3)]
    for number, file in enumerate(files):
        bag.write_mcap(file, 0.4 * number, 0.4 * (number + 1), latched=["/grip"])
    config = CONFIG.replace('commands.position"', 'commands.position", "/grip"')
    export(lab, f"cache = 'lossless'\n{config}", ["lerobot_v3"])
    return files


def test_why_leads_to_the_file_topic_message_and_stamp(lab, split_bag):
    for output in ("lerobot_v3/s", "sets/s"):
        answer = lab.cli("why", lab.out / output, "--episode", 0, "--frame", 25, "--format", "json")
        rows = {row["source_topic"]: row for row in json.loads(answer.stdout)}
        assert rows.keys() == {"/front", "/joint_states", "/joint_commands", "/grip"}
        assert (rows["/grip"]["source_path"], rows["/grip"]["stamp_ns"]) == (
            "raw/bags/run/run_0.mcap",
            START_NS,
        )
        for topic, delay in (("/front", 50), ("/joint_states", 1), ("/joint_commands", 1)):
            row = rows[topic]
            message = messages_in(lab.root / row["source_path"], topic)[row["source_frame"]]
            assert row["stamp_ns"] == START_NS + 833_333_333
            assert message.log_time == pytest.approx(
                row["stamp_ns"] + delay * 10**6, abs=1000, rel=0
            )
    query = "SELECT topic, rate, offset_ms, holds FROM topics WHERE episode_id = 'bags/run'"
    assert lab.sql(query)[::3] == [("/front", 30, 50, False), ("/grip", None, None, True)]


def test_the_loader_reads_a_split_bag_and_notices_a_change_in_any_of_its_files(lab, split_bag):
    lab.build("frame_cache")
    for cache in (True, False):
        dataset = RobotDataset.open(
            lab.out / "sets/s", chunk_size=1, episode_ends=True, cache=cache
        )
        for step in (27, 2, 14):
            sample = dataset[step]
            picture = sample["observation.images.front"].permute(1, 2, 0).numpy()
            assert read_number(picture if picture.max() > 1 else picture * 255) == step
            assert sample["observation.state"].ravel()[0] == pytest.approx(step / 30)
    split_bag[2].write_bytes(split_bag[2].read_bytes() + b"x")
    with pytest.raises(Exception, match=r"run_2\.mcap.*has changed"):
        dataset[28]


@pytest.mark.parametrize(
    "line, advice",
    [
        ('task = "/task"', 'task = { topic = "/task" }'),
        ("episodes = {}", "gap_s = 2"),
        ('joints = ["a", "a"]', "listed twice"),
    ],
)
def test_a_wrong_setting_says_what_is_allowed(lab, line, advice):
    lab.configure(f'[bags.files."*"]\n{line}')
    assert advice in lab.cli("status").stderr
