"""What the three containers of a bag share: messages in the order in which the file has them."""

from abc import ABC, abstractmethod
from collections.abc import Container, Generator
from typing import Any, NamedTuple

from robo_assets.core.errors import BadInput
from robo_assets.storage import file_status
from robo_assets.storage.files import check_file, reading


class Connection(NamedTuple):
    """A topic as one publisher wrote it. MCAP calls this a channel."""

    topic: str
    type: str
    encoding: str  # of its messages: "cdr", "ros1", "protobuf" or "json"
    definition: bytes = b""  # of its type, where the file has one
    definition_format: str = ""
    is_latched: bool = False  # its last message stays valid, as ROS repeats it to newcomers


class Message(NamedTuple):
    connection: Connection
    log_ns: int  # when the recorder received it
    data: bytes
    address: int  # from which `messages` finds it again; those of one chunk share theirs


class BagFile(ABC):
    """It keeps no file open: each series of messages opens its own."""

    def __init__(self, path: str) -> None:
        self.path, self.head = path, check_file(path)
        with reading(path):
            self.size = file_status(path).stamp.size
        self.ros_distro = ""
        # These fill as messages are read.
        self.connections: dict[int, Connection] = {}
        self.metadata: dict[str, Any] = {}
        self.attachments: list[str] = []
        self.unreadable_from = 0  # in a file that is not closed, the byte at which reading ended

    @property
    @abstractmethod
    def is_closed(self) -> bool:
        """False while its recorder writes it, after a crash, and for a copy that was cut off."""

    @abstractmethod
    def messages(
        self, topics: Container[str] | None = None, address: int = 0
    ) -> Generator[Message, None, None]:
        """A file that is not closed gives what it holds. Damage in another raises BadInput."""

    @abstractmethod
    def last_log_ns(self) -> int | None:
        """By its index, without reading its messages. None if it has no index."""

    def damaged(self, cause: str) -> BadInput:
        remedy = "Copy it again, or save what is left with `mcap recover` or `rosbag reindex`."
        return BadInput("bag_damaged", self.path, cause, remedy)

    def of_another_kind(self, kind: str) -> BadInput:
        cause = f"It does not start as {kind} does."
        return BadInput("bag_damaged", self.path, cause, "Copy it again, or correct its suffix.")


def is_transient_local(qos_profiles: str) -> bool:
    """Whether ROS 2 latches a topic, by the YAML in which rosbag2 notes its publishers' QoS."""
    lines = {line.strip(" -") for line in qos_profiles.splitlines()}
    return not lines.isdisjoint({"durability: 1", "durability: transient_local"})
