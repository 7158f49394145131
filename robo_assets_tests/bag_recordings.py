"""Bags whose messages tell their own times: frame n shows n, and joint j at t is 10 j + t."""

import os
from contextlib import closing

import msgspec
import numpy as np
from mcap.reader import make_reader
from mcap.writer import CompressionType, Writer

from robo_assets.core.errors import BadInput
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.samples.bags import JOINTS, START_NS, SampleBag
from robo_assets.samples.scene import draw, read_number
from robo_assets.sources.bags.checking import check_bag
from robo_assets.sources.bags.settings import BagMapping, BagRequest
from robo_assets.table.file_table import Checked

SIZE = 48, 64
MAPPING = {
    "fps": 30,
    "state": ["/joint_states.position"],
    "action": ["/joint_commands.position"],
    "cameras": {"front": "/front"},
}
CONFIG = """[bags.files."*"]
task = "Stack."
state = ["/joint_states.position"]
action = ["/joint_commands.position"]
cameras = { front = "/front" }
"""


class TimedBag(SampleBag):
    def joints_at(self, topic, times, which=range(6), **options):
        for time in times:
            values, names = [10 * joint + time for joint in which], [JOINTS[j] for j in which]
            self.joints(topic, time, values, names, **options)
        return self

    def film(self, frames, topic="/front", times=None, **options):
        for frame, time in zip(frames, times or [frame / 30 for frame in frames], strict=True):
            self.jpeg(topic, time, draw(frame, *SIZE), **options)
        return self

    def arm(self, frames=30, *, but=()):
        """With all that `MAPPING` names, but for these topics."""
        frames = range(frames) if isinstance(frames, int) else frames
        for topic in sorted({"/joint_states", "/joint_commands"} - set(but)):
            self.joints_at(topic, [frame / 30 for frame in frames])
        return self if "/front" in but else self.film(frames)

    def values(self, topic, kind, by_time):
        for time, value in by_time.items():
            fields = [] if value is None else [value]
            self.add(topic, time, f"std_msgs/{kind}", *fields)
        return self

    def array(self, topic, time, values):
        layout = self.message("std_msgs/MultiArrayLayout", [], 0)
        self.add(topic, time, "std_msgs/Float64MultiArray", layout, np.array(values, float))

    def write_mcap(
        self, path, since=-np.inf, until=np.inf, compression="ZSTD", latched=(), **options
    ):
        """By the mcap library, in small chunks."""
        path.parent.mkdir(parents=True, exist_ok=True)
        options = {"chunk_size": 4096, "compression": CompressionType[compression]} | options
        encoding = "cdr" if self.ros == 2 else "ros1"
        serialize = getattr(self.store, f"serialize_{encoding}")
        with open(path, "wb") as file:
            writer, channels = Writer(file, **options), {}
            writer.start()
            for logged, topic, message in sorted(self.messages, key=lambda entry: entry[0]):
                if since <= (logged - START_NS) / 1e9 < until:
                    kind = message.__msgtype__
                    if topic not in channels:
                        text = self.store.generate_msgdef(kind, ros_version=self.ros)[0]
                        schema = writer.register_schema(kind, f"ros{self.ros}msg", text.encode())
                        qos = {"offered_qos_profiles": "- durability: 1" * (topic in latched)}
                        channels[topic] = writer.register_channel(topic, encoding, schema, qos)
                    data = bytes(serialize(message, kind))
                    writer.add_message(channels[topic], logged, data, logged)
            writer.finish()
        return path


def messages_in(path, topic):
    """By the mcap library's indexed reader."""
    with open(path, "rb") as file:
        return [message for *_, message in make_reader(file).iter_messages([topic])]


class Read:
    """One episode of a bag, as its check leaves it."""

    def __init__(self, checked):
        self.episode, self.part, self.facts = checked.episode, checked.part, checked.facts
        self.findings = [one for one in checked.findings if one.rule.startswith(("bag_", "image"))]
        self.errors = [one for one in checked.findings if one.severity == "error"]

    def __getitem__(self, name):
        return EpisodeReader().signals(self.episode, name)[name]

    def names(self, name):
        return list(self.episode.signals[name].names)

    def frames(self, name="front", steps=None):
        [camera] = (camera for camera in self.episode.cameras if camera.name == name)
        with closing(EpisodeReader()) as reader:
            read = reader.of(camera).depth if camera.depth else reader.picture
            return [read(camera, step) for step in steps or range(camera.count)]

    def shown(self, name="front", steps=None):
        return list(map(read_number, self.frames(name, steps)))

    def assert_aligned(self, frames):
        assert not self.errors
        assert self.shown() == list(frames)
        expected = np.array(frames)[:, None] / 30 + 10 * np.arange(6)
        for name in ("state", "action"):
            assert self.names(name) == list(JOINTS)
            np.testing.assert_allclose(self[name], expected, atol=1e-4)


def read(path, definitions=None, **changes):
    """The episodes of a bag under `MAPPING` with these changes."""
    files = sorted(os.listdir(path)) if path.is_dir() else ["."]
    metadata = files.pop(files.index("metadata.yaml")) if "metadata.yaml" in files else None
    mapping = msgspec.convert(MAPPING | changes, BagMapping)
    try:
        results = list(check_bag(path, BagRequest(mapping, files, metadata, definitions or {})))
    except BadInput as failure:
        results = [Checked(findings=[failure.finding])]
    return list(map(Read, results))


def refusal(path, **changes):
    [episode] = read(path, **changes)
    return f"{episode.errors[0].rule}: {episode.errors[0].cause} {episode.errors[0].remedy}"
