"""The kinds of message, in ROS's and Foxglove's schemas."""

import base64
import json
import sqlite3
import struct
from contextlib import closing

import av
import cv2
import foxglove
import numpy as np
import pytest
from foxglove import messages as fox
from mcap.writer import Writer
from rosbags.typesys import get_types_from_msg

from robo_assets.formats.bags.images import Image
from robo_assets.formats.bags.rvl import decode_rvl
from robo_assets.formats.bags.video import VideoDecoder
from robo_assets.samples.bags import JOINTS, START_NS
from robo_assets.samples.scene import draw
from robo_assets_tests.bag_recordings import CONFIG, SIZE, TimedBag, read, refusal
from robo_assets_tests.exported import export

FEW = range(4)
DEPTH = np.random.default_rng(0).integers(0, 3, SIZE).astype(np.uint16) * 30_011
METRES = (0.5 + np.arange(48 * 64).reshape(SIZE) / 1000).astype("f4")
PICTURE = draw(7, *SIZE)


def with_images(tmp_path, kind, *fields):
    bag = TimedBag().arm(FEW, but=["/front"])
    for frame in FEW:
        bag.add("/front", frame / 30, f"sensor_msgs/{kind}", bag.header(frame / 30), *fields)
    return bag.write(tmp_path / "take")


def raw(tmp_path, encoding, pixels, is_bigendian=0):
    rows = np.pad(np.ascontiguousarray(pixels).view(np.uint8).reshape(48, -1), ((0, 0), (0, 6)))
    return with_images(
        tmp_path, "Image", *SIZE, encoding, is_bigendian, rows.shape[1], rows.ravel()
    )


def compressed(tmp_path, format, data):
    return with_images(tmp_path, "CompressedImage", format, np.frombuffer(data, np.uint8))


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def rvl(depth):
    """A pixel at a time, as the paper gives it."""
    values, numbers, at, last = depth.ravel().astype(np.int16).tolist(), [], 0, 0
    while at < len(values):
        start = at
        while at < len(values) and not values[at]:
            at += 1
        end = at
        while end < len(values) and values[end]:
            end += 1
        numbers += [at - start, end - at]
        for value in values[at:end]:
            numbers.append((value - last << 1) ^ (value - last >> 31))
            last = value
        at = end
    digits = ""
    for number in numbers:
        while True:
            number, low = divmod(number, 8)
            digits += f"{low + 8 * bool(number):x}"
            if not number:
                break
    words = [int(digits[at : at + 8].ljust(8, "0"), 16) for at in range(0, len(digits), 8)]
    return struct.pack(f"<{2 + len(words)}I", *depth.shape[::-1], *words)


@pytest.mark.parametrize(
    "encoding, pixels, is_bigendian",
    [
        ("rgb8", PICTURE, 0),
        ("bgr8", PICTURE[..., ::-1], 0),
        ("bgra8", np.dstack([PICTURE[..., ::-1], PICTURE[..., :1]]), 0),
        ("rgb16", (PICTURE.astype("u2") * 256 + 3).astype(">u2"), 1),
    ],
)
def test_raw_pictures_come_in_rgb(tmp_path, encoding, pixels, is_bigendian):
    [episode] = read(raw(tmp_path, encoding, pixels, is_bigendian))
    assert np.array_equal(episode.frames()[0], PICTURE)


@pytest.mark.parametrize(
    "encoding, tile",
    [
        ("bayer_rggb8", [[250, 0], [0, 0]]),
        ("bayer_gbrg8", [[0, 0], [250, 0]]),
        ("yuv422", [[90, 81, 240, 81]] * 2),
        ("yuv422_yuy2", [[81, 90, 81, 240]] * 2),
    ],
)
def test_red_stays_red(tmp_path, encoding, tile):
    [episode] = read(raw(tmp_path, encoding, np.tile(np.uint8(tile), (24, 32))))
    assert episode.frames()[0][20, 20].tolist() == pytest.approx([250, 0, 0], abs=6)


def test_a_colour_order_that_the_message_leaves_open_is_asked_for(tmp_path):
    path = raw(tmp_path, "8UC3", PICTURE[..., ::-1])
    assert "colour order" in read(path)[0].episode.lacks
    assert np.array_equal(read(path, bgr=True)[0].frames()[0], PICTURE)


HEADER = struct.pack("<iff", 0, 10100.0, -1009.0)
INVERSE = (10100 / METRES - 1009).astype(np.uint16)


@pytest.mark.parametrize(
    "write, expected, unit",
    [
        (lambda at: raw(at, "16UC1", DEPTH.astype(">u2"), 1), DEPTH, "mm"),
        (lambda at: raw(at, "32FC1", METRES), METRES, "m"),
        (lambda at: compressed(at, "16UC1; png compressed", png(DEPTH)), DEPTH, "mm"),
        (lambda at: compressed(at, "16UC1; compressedDepth", HEADER + png(DEPTH)), DEPTH, "mm"),
        (lambda at: compressed(at, "16UC1; compressedDepth rvl", HEADER + rvl(DEPTH)), DEPTH, "mm"),
        (
            lambda at: compressed(at, "32FC1; compressedDepth png", HEADER + png(INVERSE)),
            METRES,
            "m",
        ),
    ],
)
def test_depth_is_never_taken_for_colour(tmp_path, write, expected, unit):
    [episode] = read(write(tmp_path))
    np.testing.assert_allclose(episode.frames()[0], expected, rtol=1e-3 * (unit == "m"))
    assert episode.episode.cameras[0].depth.unit == unit


def test_damaged_pictures_are_refused(tmp_path):
    assert decode_rvl(rvl(DEPTH)[:-8]) is None
    cut = cv2.imencode(".jpg", PICTURE)[1].tobytes()[:-200]
    assert "Message 0 of /front holds a picture that is cut off" in refusal(
        compressed(tmp_path, "jpeg", cut)
    )
    assert "which is not 64 x 48 of rgb8" in refusal(
        raw(tmp_path / "short", "rgb8", PICTURE[..., :1])
    )


def stamp(frame):
    return fox.Timestamp(*divmod(START_NS + round(frame * 1e9 / 30), 10**9))


def write_foxglove(path, pictures):
    """`pictures` are messages, by frame."""
    context = foxglove.Context()
    with foxglove.open_mcap(path, context=context):
        channels = {}
        for frame in range(max(pictures) + 1):
            joints = [
                fox.JointState(name=name, position=10 * j + frame / 30)
                for j, name in enumerate(JOINTS)
            ]
            sent = {"/front": pictures.get(frame)}
            sent["/joint_states"] = fox.JointStates(timestamp=stamp(frame), joints=joints)
            sent["/joint_commands"] = fox.JointStates(timestamp=stamp(frame), joints=joints[::-1])
            for topic, message in sent.items():
                if message:
                    if topic not in channels:
                        channels[topic] = foxglove.Channel(
                            topic,
                            schema=message.get_schema(),
                            message_encoding="protobuf",
                            context=context,
                        )
                    channels[topic].log(
                        message.encode(), log_time=START_NS + frame * 33_333_333 + 10**6
                    )
    return path


def video_data(codec, format, frames, further=""):
    encoder = av.CodecContext.create(codec, "w")
    encoder.height, encoder.width = 2 * SIZE[0], 2 * SIZE[1]
    encoder.pix_fmt, encoder.framerate = "yuv420p", 30
    settings = "keyint=10:min-keyint=10:bframes=0:scenecut=0:repeat-headers=1:open-gop=0"
    settings += further
    encoder.options = {
        "crf": "10",
        "preset": "ultrafast",
        f"{codec[3:]}-params": settings + ":log-level=none" * (format == "h265"),
    }
    if format == "vp9":
        encoder.options = {"crf": "10", "g": "10", "keyint_min": "10", "lag-in-frames": "0"}
    packets = []
    for number in range(frames):
        frame = av.VideoFrame.from_ndarray(draw(number, encoder.height, encoder.width), "rgb24")
        frame.pts = number
        packets += encoder.encode(frame)
    return list(map(bytes, [*packets, *encoder.encode(None)]))


def video_messages(codec, format, frames=40, without_later_headers=False, cut_short=None):
    packets = video_data(codec, format, frames)
    for number in range(10, frames, 10) if without_later_headers else ():
        packets[number] = packets[number][packets[number].index(b"\0\0\1\x65") :]
    if cut_short is not None:
        packets[cut_short] = packets[cut_short][: -min(40, len(packets[cut_short]) // 3)]
    return {
        number: fox.CompressedVideo(timestamp=stamp(number), data=bytes(packet), format=format)
        for number, packet in enumerate(packets)
    }


CODECS = [("libx264", "h264"), ("libx265", "h265"), ("libvpx-vp9", "vp9")]


@pytest.mark.parametrize("codec, format", CODECS)
@pytest.mark.parametrize("cut_short, fps", [(10, 30), (14, 30), (13, 15)])
def test_a_frame_that_was_cut_short_gives_no_picture_and_nor_do_those_that_need_it(
    tmp_path, codec, format, cut_short, fps
):
    messages = video_messages(codec, format, 20, cut_short=cut_short)
    [episode] = read(write_foxglove(tmp_path / "a.mcap", messages), fps=fps)
    first_lost = cut_short + cut_short % 2
    assert f"Message {first_lost} of /front gives no picture" in episode.findings[0].cause


@pytest.mark.parametrize("codec, format", CODECS)
def test_video_is_whole_again_from_the_keyframe_after_a_damaged_frame(tmp_path, codec, format):
    messages = video_messages(codec, format, 20, cut_short=9)
    [episode] = read(write_foxglove(tmp_path / "a.mcap", messages), fps=15)
    episode.assert_aligned(range(0, 20, 2))


@pytest.mark.parametrize("codec, format", CODECS)
def test_video_that_starts_between_keyframes_shows_each_step_its_own_frame(tmp_path, codec, format):
    messages = {frame: one for frame, one in video_messages(codec, format).items() if frame >= 4}
    [episode] = read(write_foxglove(tmp_path / "a.mcap", messages))
    episode.assert_aligned(range(10, 40))
    assert episode.shown(steps=[25, 3, 3, 29, 0, 12]) == [35, 13, 13, 39, 10, 22]


def decoded(format, messages):
    images = [Image("video", format, data) for data in messages]
    decoder = VideoDecoder(images[0])
    pictures = {}
    for number, image in enumerate(images):  # frames are let go, so that their buffers are reused
        pictures |= {one.pts: one.to_ndarray().tobytes() for one in decoder.frames(image, number)}
    return pictures | {one.pts: one.to_ndarray().tobytes() for one in decoder.last_frames()}


@pytest.mark.parametrize(
    "codec, format, further", [("libx264", "h264", ":cabac=1:qp=30"), ("libx265", "h265", ":aud=1")]
)
def test_no_cut_near_either_end_of_a_frame_gives_a_wrong_picture(codec, format, further):
    first, second, third = messages = video_data(codec, format, 3, further=further)
    whole = decoded(format, messages)
    assert len(whole) == 3
    for end in (*range(1, 20), *range(-40, 0)):
        assert decoded(format, [first, second[:end], third]).items() <= whole.items(), end


@pytest.mark.parametrize("number", [0, 16])
def test_a_frame_of_h265_that_lacks_its_last_slice_gives_no_picture(number):
    *earlier, last = video_data("libx265", "h265", number + 1, further=":slices=2")
    assert len(decoded("h265", [*earlier, last])) == number + 1
    cut = last[: last.rindex(b"\0\0\1")]
    assert list(decoded("h265", [*earlier, cut])) == list(range(number))


def test_vp9_that_libvpx_cannot_read_is_checked_too(tmp_path, monkeypatch):
    monkeypatch.setattr(av, "codecs_available", set())
    whole, cut = (video_messages("libvpx-vp9", "vp9", 20, cut_short=at) for at in (None, 14))
    read(write_foxglove(tmp_path / "whole.mcap", whole))[0].assert_aligned(range(20))
    [episode] = read(write_foxglove(tmp_path / "cut.mcap", cut))
    assert "Message 14 of /front gives no picture" in episode.findings[0].cause


def test_video_with_its_parameter_sets_only_at_the_start_is_read_in_any_order(tmp_path):
    messages = video_messages("libx264", "h264", without_later_headers=True)
    [episode] = read(write_foxglove(tmp_path / "a.mcap", messages))
    assert episode.shown(steps=[25, 12]) == [25, 12]


def test_the_frames_after_a_lost_one_of_a_video_are_not_used(tmp_path):
    messages = video_messages("libx264", "h264", 50)
    del messages[22]
    first, second = read(write_foxglove(tmp_path / "a.mcap", messages))
    first.assert_aligned(range(22))
    second.assert_aligned(range(30, 50))


def test_three_writers_and_encodings_give_the_same_export(lab):
    folder = lab.raw / "bags"
    folder.mkdir()
    jpegs = {n: cv2.imencode(".jpg", draw(n, *SIZE)[..., ::-1])[1].tobytes() for n in range(10)}
    pictures = {
        n: fox.CompressedImage(timestamp=stamp(n), data=data, format="jpeg")
        for n, data in jpegs.items()
    }
    with open(folder / "json.mcap", "wb") as file:
        writer = Writer(file)
        writer.start()
        topics = ("/front", "/joint_states", "/joint_commands")
        channels = [writer.register_channel(topic, "json", 0) for topic in topics]
        for frame, data in jpegs.items():
            sec, nsec = divmod(time := START_NS + round(frame * 1e9 / 30), 10**9)
            joints = [
                {"position": 10 * j + frame / 30, "name": name} for j, name in enumerate(JOINTS)
            ]
            picture = {"format": "jpeg", "data": base64.b64encode(data).decode()}
            for channel, fields in zip(channels, [picture, *[{"joints": joints}] * 2], strict=True):
                text = json.dumps(fields | {"timestamp": {"sec": sec, "nsec": nsec}})
                writer.add_message(channel, time, text.encode(), time)
        writer.finish()
    write_foxglove(folder / "protobuf.mcap", pictures)
    TimedBag().arm(10).write(folder / "cdr")
    [exported] = export(lab, CONFIG, ["lerobot_v3"])
    assert len(exported.sources) == 3 and exported.shown(0, "front") == list(range(10))
    for episode in (1, 2):
        assert np.array_equal(exported.pictures(episode, "front"), exported.pictures(0, "front"))
        for key in ("observation.state", "action", "timestamp"):
            assert exported.column(key, episode) == exported.column(key, 0)


def test_poses_wrenches_trajectories_and_text_become_columns(tmp_path):
    bag = TimedBag().arm(FEW)
    for frame in FEW:
        header, time = bag.header(frame / 30), frame / 30
        force, torque = (bag.message("geometry_msgs/Vector3", frame, 2.0, z) for z in (3.0, 4.0))
        bag.add(
            "/ft",
            time,
            "geometry_msgs/WrenchStamped",
            header,
            bag.message("geometry_msgs/Wrench", force, torque),
        )
        bag.add("/cmd_vel", time, "geometry_msgs/Twist", force, torque)
        lasting, none = bag.message("builtin_interfaces/Duration", 0, 0), np.zeros(0)
        points = [
            bag.message(
                "trajectory_msgs/JointTrajectoryPoint",
                np.array([to, frame], float),
                none,
                none,
                none,
                lasting,
            )
            for to in (5, 6)
        ]
        bag.add("/plan", time, "trajectory_msgs/JointTrajectory", header, ["lift", "pan"], points)
        bag.add(
            "/next", time, "trajectory_msgs/JointTrajectory", header, ["lift", "pan"], points[:1]
        )
        bag.values("/phase", "String", {time: f"phase {frame}"}).values(
            "/ticks", "Int64", {time: 2**60 + frame}
        )
    columns = {
        "wrench": "/ft.wrench",
        "turn": "/cmd_vel.angular.z",
        "phase": "/phase",
        "ticks": "/ticks",
    }
    columns |= {"goal": "/plan.points[-1].positions", "elbow": "/joint_states.position.elbow"}
    [episode] = read(
        path := bag.write(tmp_path / "take"), action=["/next.positions"], columns=columns
    )
    assert episode.names("action") == ["pan", "lift"] and episode["action"][3].tolist() == [3, 5]
    assert episode.names("wrench")[::3] == ["force.x", "torque.x"]
    row = {name: episode[name][3].tolist() for name in columns}
    assert row == {
        **{"wrench": [3, 2, 3, 3, 2, 4], "turn": [4], "phase": ["phase 3"]},
        **{"ticks": [2**60 + 3], "goal": [3, 6], "elbow": [20.1]},
    }
    assert {
        "/joint_commands",
        "/cmd_vel.linear",
        "/cmd_vel.angular.x",
    } < episode.episode.left_out.keys()
    assert "trajectory of 2 points" in refusal(path, action=["/plan.positions"])
    assert "whose order may change" in refusal(path, action=["/joint_states.position[2]"])
    assert "absent or empty in every message" in refusal(path, state=["/joint_states.effort"])
    assert "Did you mean '/joint_states'" in refusal(path, state=["/joint_state.position"])
    assert "is not all numbers" in refusal(path, action=["/phase.data"])
    assert "`joints` names hip" in refusal(path, joints=["pan", "hip"])


def write_json(path, message_at, stamp=lambda sec, nsec: {"sec": sec, "nsec": nsec}):
    """One topic, /j, which is logged 0.1 s after its stamps."""
    with open(path, "wb") as file:
        writer = Writer(file)
        writer.start()
        channel = writer.register_channel("/j", "json", 0)
        for frame in FEW:
            time = START_NS + round(frame * 1e9 / 30)
            fields = message_at(frame) | {"timestamp": stamp(*divmod(time, 10**9))}
            writer.add_message(channel, time + 10**8, json.dumps(fields).encode(), time)
        writer.finish()
    return path


def action_of(path, reference):
    return {"path": path, "state": [], "cameras": {}, "action": [reference]}


@pytest.mark.parametrize(
    "reference, message_at",
    [
        ("/j.q", lambda n: {"joint_name": ["a", "b"][:: (-1) ** n], "q": [1, 2][:: (-1) ** n]}),
        (
            "/j.motors.q",
            lambda n: {"motors": [{"label": "a", "q": 1}, {"label": "b", "q": 2}][:: (-1) ** n]},
        ),
        ("/j.a.pos", lambda n: {"a.pos": [1, 2]}),
    ],
)
def test_json_is_read_by_name_and_by_its_stamps(tmp_path, reference, message_at):
    path = write_json(
        tmp_path / "a.mcap", message_at, lambda s, ns: {"seconds": str(s), "nanos": float(ns)}
    )
    [episode] = read(**action_of(path, reference))
    assert episode["action"].tolist() == [[1, 2]] * 4
    assert episode.episode.topics[0].offset_ms == 100


def test_values_in_different_frames_are_never_mixed(tmp_path):
    def transform(frame):
        child = ["left", "right"][frame % 2]
        return {"parent_frame_id": "base", "child_frame_id": child, "translation": {"x": frame}}

    path = write_json(tmp_path / "a.mcap", transform)
    assert "which are different frames" in refusal(**action_of(path, "/j.translation"))
    assert set(read(**action_of(path, "/j.right.translation"))[0]["action"].flat) == {1, 3}
    ragged = write_json(tmp_path / "b.mcap", lambda frame: {"v": [[1, 2], 3]})
    assert "mixes lists and single values" in refusal(**action_of(ragged, "/j.v"))


def test_unsigned_numbers_keep_their_values(tmp_path):
    bag = (
        TimedBag()
        .arm(FEW)
        .values("/big", "UInt64", {0: 2**63 + 1})
        .values("/byte", "Byte", {0: -56})
    )
    [episode] = read(bag.write(tmp_path / "take"), columns={"big": "/big", "byte": "/byte"})
    assert (episode["big"][0].item(), episode["byte"][0].item()) == (2**63 + 1, 200)


def test_a_definition_in_idl_may_include_others(tmp_path):
    line = "=" * 80
    idl = f"""{line}
IDL: lab/msg/Hand
#include "lab/msg/Tip.idl"
module lab {{ module msg {{ struct Hand {{ lab::msg::Tip tip; }}; }}; }};
{line}
IDL: lab/msg/Tip
module lab {{ module msg {{ struct Tip {{ double z; }}; }}; }};
"""
    with open(tmp_path / "a.mcap", "wb") as file:
        writer = Writer(file)
        writer.start()
        schema = writer.register_schema("lab/msg/Hand", "ros2idl", idl.encode())
        channel = writer.register_channel("/j", "cdr", schema)
        for frame in FEW:
            writer.add_message(
                channel, frame * 33_333_333, b"\0\1\0\0" + struct.pack("<d", frame), 0
            )
        writer.finish()
    assert read(**action_of(tmp_path / "a.mcap", "/j.tip.z"))[0]["action"].ravel().tolist() == [
        0,
        1,
        2,
        3,
    ]


def test_joints_without_names_are_asked_for(tmp_path):
    bag = TimedBag().arm(FEW, but=["/joint_commands"])
    for frame in FEW:
        bag.joints("/joint_commands", frame / 30, 10 * np.arange(6)[::-1] + frame / 30, names=[])
    path = bag.write(tmp_path / "take")
    assert "array_names" in refusal(path)
    [episode] = read(path, array_names={"/joint_commands.position": JOINTS[::-1]})
    episode.assert_aligned(FEW)


def test_a_type_that_the_bag_does_not_define_is_read_by_the_users_msg_file(tmp_path):
    bag, text = TimedBag().arm(FEW), "float32[2] pads\ngeometry_msgs/Point tip\n"
    bag.store.register(get_types_from_msg(text, "lab/msg/Hand"))
    for frame in FEW:
        tip = bag.message("geometry_msgs/Point", 1.0, 2.0, frame)
        bag.add("/hand", frame / 30, "lab/Hand", np.float32([frame, 9]), tip)
    path, columns = (
        bag.write(tmp_path / "take", "SQLITE3"),
        {"pad": "/hand.pads[0]", "z": "/hand.tip.z"},
    )
    assert read(path, columns=columns)[0]["pad"].ravel().tolist() == [0, 1, 2, 3]
    with closing(sqlite3.connect(path / "take.db3")) as database:
        database.execute("DROP TABLE message_definitions")
    read(path)[0].assert_aligned(FEW)
    assert "`msg_folders`" in refusal(path, columns=columns)
    assert "is no lab/msg/Hand" in refusal(
        path, columns={"z": "/hand"}, definitions={"lab/msg/Hand": "int8 z"}
    )
    assert read(path, {"lab/msg/Hand": text}, columns=columns)[0]["z"].ravel().tolist() == [
        0,
        1,
        2,
        3,
    ]
