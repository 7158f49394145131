"""MCAP, sqlite3 and ROS 1 files: whole, split, cut off and damaged."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from robo_assets.formats.bags.opening import open_bag_file
from robo_assets_tests.bag_recordings import CONFIG, TimedBag, read, refusal
from robo_assets_tests.lab import tree

REAL = Path(__file__).resolve().parents[4] / "shared/real/bags"
needs_real = pytest.mark.skipif(not REAL.is_dir(), reason="needs the real bags in ../shared")

WRITERS = {
    "ros 1": lambda at: TimedBag(ros=1).arm(60).write(at / "a?b #1%.bag"),
    "ros 1 in mcap": lambda at: (
        TimedBag(ros=1).arm(60).write_mcap(at / "a.mcap", compression="LZ4")
    ),
    "no chunks": lambda at: TimedBag().arm(60).write_mcap(at / "a.mcap", use_chunking=False),
    "zstd": lambda at: TimedBag().arm(60).write_mcap(at / "a.mcap"),
    "one chunk": lambda at: TimedBag().arm(60).write(at / "take") / "take.mcap",
    "sqlite3": lambda at: (TimedBag().arm(60).write(at / "take", "SQLITE3") / "take.db3").rename(
        at / "a?b #1%.db3"
    ),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
def test_each_is_read_in_any_order_and_gives_what_it_holds_when_cut_off(tmp_path, write):
    path = write(tmp_path)
    [whole] = read(path)
    whole.assert_aligned(range(60))
    assert whole.shown(steps=[41, 3, 3, 59, 0, 4]) == [41, 3, 3, 59, 0, 4] and not whole.findings
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3 + 1])
    before = tree(tmp_path)
    [cut] = read(path)
    assert 25 < cut.episode.num_steps < 60 and "bag_cut_off" in [one.rule for one in cut.findings]
    cut.assert_aligned(range(cut.episode.num_steps))
    assert tree(tmp_path) == before


def test_a_cut_database_gives_no_message_whose_end_is_missing(tmp_path):
    bag = TimedBag().values("/text", "String", dict.fromkeys(range(4), "x" * 9000))
    path = bag.write(tmp_path / "long", "SQLITE3") / "long.db3"
    whole = path.read_bytes()
    for size in range(len(whole) - 12_000, len(whole), 1000):
        path.write_bytes(whole[:size])
        counts = [one.data.count(b"x") for one in open_bag_file(str(path)).messages()]
        assert set(counts) == {9000} and len(counts) < 4


def test_damage_within_a_closed_file_is_an_error(tmp_path):
    path = TimedBag().arm(60).write_mcap(tmp_path / "a.mcap", compression="NONE")
    data = bytearray(path.read_bytes())
    data[len(data) // 2 : len(data) // 2 + 300] = b"\x01" * 300
    (tmp_path / "joined.mcap").write_bytes(path.read_bytes() * 2)
    assert "as when two files are joined" in refusal(tmp_path / "joined.mcap")
    (tmp_path / "open.mcap").write_bytes(data[:-8])
    assert f"of {len(data) - 8:,}." in read(tmp_path / "open.mcap")[0].findings[-1].cause
    path.write_bytes(data)
    assert refusal(path).startswith("bag_damaged: It is damaged before byte")
    assert "does not start as a ROS 1 bag" in refusal(path.rename(tmp_path / "a.bag"))
    assert "zstd -d" in refusal((tmp_path / "a.bag").rename(tmp_path / "a.mcap.zstd"))


def test_metadata_yaml_must_list_the_files_that_are_there(tmp_path):
    path = TimedBag().arm().write(tmp_path / "take")
    shutil.copy(path / "take.mcap", path / "recovered.mcap")
    assert "does not list recovered.mcap" in refusal(path)
    (path / "take.mcap").unlink()
    assert "lists take.mcap, which the folder does not have" in refusal(path)


def test_files_are_one_recording_only_if_each_goes_on_where_the_last_ended(lab):
    bag, raw = TimedBag().arm(90), lab.raw / "bags"
    for number in range(11):
        for stem in ("run/run", "renamed/first_name"):
            bag.write_mcap(raw / f"{stem}_{number}.mcap", number * 0.28, (number + 1) * 0.28)
    for number in range(2):
        frames = range(200 * number, 200 * number + 10)
        TimedBag().arm(frames).write_mcap(raw / f"takes/take_{number}.mcap")
        split = TimedBag(ros=1).arm(range(20 * number, 20 * number + 20))
        split.write(raw / f"ros1/arm_2025-06-15-15-06-4{number}_{number}.bag")
    lab.configure(CONFIG)
    lab.build("bag_episodes")
    assert dict(lab.sql("SELECT episode_id, num_frames FROM episodes")) == {
        "bags/run": 90,
        "bags/renamed/first_name_0.mcap": 90,
        "bags/takes/take_0.mcap": 10,
        "bags/takes/take_1.mcap": 10,
        "bags/ros1/arm_2025-06-15-15-06-40_0.bag": 40,
    }


def test_a_missing_or_an_empty_file_of_a_split_bag_is_told_of(lab):
    bag = TimedBag().arm(90)
    for number in (0, 2):
        bag.write_mcap(lab.raw / f"bags/run/run_{number}.mcap", number, number + 1)
    (lab.raw / "bags/run/run_3.mcap").touch()
    lab.configure(CONFIG)
    built = lab.build("bag_episodes")
    assert lab.sql("SELECT num_frames FROM episodes WHERE status = 'ok'") == [(30,), (30,)]
    assert built.found("bag_dropout") and "It is empty" in built.found("bag_cut_off")[0].cause


def test_a_sensor_waits_until_the_recorder_has_closed_a_bag(lab):
    lab.configure(f"settle_seconds = 0\n{CONFIG}")
    TimedBag().arm(5).write(lab.raw / "bags/done")
    open_file = TimedBag().arm(6).write_mcap(lab.raw / "bags/open.mcap")
    whole = open_file.read_bytes()
    open_file.write_bytes(whole[:-30])
    folder = TimedBag().arm(7).write(lab.raw / "bags/sql", "SQLITE3")
    (folder / "sql.db3").rename(folder / "sql_0.db3")
    metadata = (folder / "metadata.yaml").read_text().replace("sql.db3", "sql_0.db3")
    (folder / "metadata.yaml").unlink()
    lab.build("bag_episodes", automatic=True)
    assert lab.sql("SELECT episode_id FROM episodes") == [("bags/done",)]
    open_file.write_bytes(whole)
    (folder / "metadata.yaml").write_text(metadata)
    lab.build("bag_episodes", automatic=True)
    assert lab.sql("SELECT num_frames FROM episodes ORDER BY 1") == [(5,), (6,), (7,)]


@needs_real
def test_every_layout_of_mcaps_conformance_suite_gives_its_messages():
    paths = sorted((REAL / "mcap_conformance").glob("*.mcap"))
    assert len(paths) == 154
    for path in paths:
        records = json.loads(path.with_suffix(".json").read_text())["records"]
        fields = [dict(record["fields"]) for record in records if record["type"] == "Message"]
        expected = [(int(one["log_time"]), bytes(map(int, one["data"]))) for one in fields]
        assert [one[1:3] for one in open_bag_file(str(path)).messages()] == expected, path.name


@needs_real
@pytest.mark.parametrize("name", ["example", "example-bz2", "example-lz4"])
def test_ros_1_compressions_give_the_same_messages(name):
    messages = open_bag_file(str(REAL / f"ros1_compression/{name}.bag")).messages()
    counts = Counter(message.connection.topic for message in messages)
    assert (counts.total(), counts["/turtle1/cmd_vel"]) == (8647, 357)


@needs_real
def test_real_bags_give_episodes():
    [video] = read(
        REAL / "so100_h264.mcap",
        state=["/joints.position"],
        action="next_state",
        cameras={"cam": "/cam"},
    )
    assert video.episode.num_steps == 89 and not video.errors
    assert np.array_equal(video["action"][:-1], video["state"][1:])
    mapping = {"action": ["/cmd_vel"], "cameras": {}, "fps": 5}
    assert "53.9 years after its stamps" in refusal(REAL / "turtlebot", **mapping)
    assert read(REAL / "turtlebot", clock="header", **mapping)[0]["action"].shape[1] == 6
    device = "/device_0/sensor_{}_0/image/data".format
    mapping = {"state": [], "action": ["/file_version"], "fps": None}
    for camera in (device("1/Color"), device("0/Depth")):
        [realsense] = read(REAL / "test_rs.bag", cameras={"front": camera}, **mapping)
        assert [frame.shape[:2] for frame in realsense.frames(steps=[0, 4])] == [(480, 640)] * 2
