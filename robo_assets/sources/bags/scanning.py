"""One pass through a bag. It keeps each message's times and place, and none of its content."""

import struct
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from xxhash import xxh3_64, xxh3_128

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.formats.bags.bag_file import BagFile, Connection, Message
from robo_assets.formats.bags.decoding import Decoders, Definitions
from robo_assets.formats.bags.fields import (
    FieldError,
    Keys,
    frames_of,
    parsed_path,
    stamp_ns,
    values_at,
)
from robo_assets.formats.bags.images import Image, image_in
from robo_assets.formats.bags.opening import open_bag_file
from robo_assets.storage.files import check_file

_TIME = struct.Struct("<Q")
_FIRST_MESSAGES = 1000
_LATEST_NS = 2**63 - 1
_numbers = partial(array, "q")


@dataclass
class FieldLog:
    """What one field held. A *layout* is the keys of a message's values."""

    layouts: dict[tuple[str, ...], int] = field(default_factory=dict)  # with their numbers
    layout_of: "array[int]" = field(default_factory=_numbers)  # each message
    kinds: set[Keys] = field(default_factory=set)
    types: set[type] = field(default_factory=set)
    single_values: list[Any] = field(default_factory=list)  # of each message that has just one
    frames: dict[str, set[str]] = field(default_factory=dict)  # of reference, by each moving body
    exceeds_int64: bool = False


@dataclass
class TopicLog:
    connection: Connection
    count: int = 0
    first_numbers: list[int] = field(default_factory=list)  # in each of the bag's files
    first_fields: Any = None
    problem: Finding | None = None  # why its messages cannot be decoded
    # Of each message.
    log_ns: "array[int]" = field(default_factory=_numbers)
    stamp_ns: "array[int]" = field(default_factory=_numbers)
    addresses: "array[int]" = field(default_factory=_numbers)

    fields: dict[str, FieldLog] = field(default_factory=dict)
    image: Image | None = None  # its first
    formats: set[str] = field(default_factory=set)  # of all its images
    keyframes: list[int] = field(default_factory=list)


@dataclass
class BagLog:
    paths: Sequence[str]
    topics: dict[str, TopicLog] = field(default_factory=dict)
    identity: str = ""  # a hash of all messages, on which no mapping has any effect
    start_identity: str = ""  # the same of its first messages, which stays as a recording grows
    file_starts: list[str] = field(default_factory=list)  # the same of each file with messages
    metadata: dict[str, Any] = field(default_factory=dict)
    attachments: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


# For a topic: the fields to follow, which a camera has none of. None to only count its messages.
Interest = Callable[[str], Collection[str] | None]


def scan(
    paths: Sequence[str], definitions: Definitions, interest: Interest, *, only_first: bool = False
) -> BagLog:
    """With `only_first`, no other message of a topic is decoded."""
    log, identity, count = BagLog(paths), xxh3_128(), 0
    watchers: dict[str, _Watcher] = {}
    first_numbers: dict[str, list[int]] = defaultdict(lambda: [0] * len(paths))
    for place, path in enumerate(paths):
        for topic, own in log.topics.items():
            first_numbers[topic][place] = own.count
        if place and path == paths[-1] and _is_empty(path):
            cause = "It is empty, as when a recorder crashes just as it begins another file."
            log.findings.append(warning("bag_cut_off", path, cause, "Else copy it again."))
            break
        file = open_bag_file(path)
        decoders = Decoders(file, definitions)
        start, earlier = xxh3_64(), count
        for message in file.messages():
            topic = message.connection.topic
            if topic not in watchers:
                log.topics[topic] = TopicLog(message.connection)
                watchers[topic] = _Watcher(log.topics[topic], interest(topic), only_first)
            if not (type(message.data) is bytes and 0 <= message.log_ns <= _LATEST_NS):
                raise file.damaged(f"A message of {topic} has no data, or an impossible time.")
            identity.update(_TIME.pack(message.log_ns))
            identity.update(message.data)
            if count - earlier < _FIRST_MESSAGES:
                start.update(_TIME.pack(message.log_ns))
                start.update(message.data)
            if (count := count + 1) == _FIRST_MESSAGES:
                log.start_identity = identity.hexdigest()
            watchers[topic].see(path, message, decoders)
        if count > earlier:
            log.file_starts.append(start.hexdigest())
        log.metadata |= file.metadata
        log.attachments += file.attachments
        log.findings += _cut_off(file)
        for connection in file.connections.values():  # also those without a message
            if connection.topic not in watchers:
                log.topics.setdefault(connection.topic, TopicLog(connection))
    for topic, own in log.topics.items():
        own.first_numbers = first_numbers[topic]
    log.identity = identity.hexdigest()
    log.start_identity = log.start_identity or log.identity
    return log


def _is_empty(path: str) -> bool:
    return not check_file(path, allow_empty=True)


def _cut_off(file: BagFile) -> list[Finding]:
    if file.is_closed:
        return []
    cause = "It was cut off, or its recorder never closed it. Its messages are read"
    stopped_at = file.unreadable_from
    cause += (
        f" up to byte {stopped_at:,} of {file.size:,}."
        if stopped_at
        else " as far as they are whole."
    )
    remedy = "If it is still being written or copied, build again afterwards."
    if file.path.endswith(".db3"):
        remedy += " If it has a -wal file, run `sqlite3 FILE 'PRAGMA wal_checkpoint'` on a copy."
    return [warning("bag_cut_off", file.path, cause, remedy)]


class _Watcher:
    """Fills one topic's log. A fault is kept, as only a topic that is used must be readable."""

    def __init__(self, log: TopicLog, fields: Collection[str] | None, only_first: bool) -> None:
        self._log, self._is_followed, self._only_first = log, fields is not None, only_first
        self._paths = {name: parsed_path(name) for name in fields or ()}
        log.fields = {name: FieldLog() for name in self._paths}

    def see(self, path: str, message: Message, decoders: Decoders) -> None:
        log, number = self._log, self._log.count
        log.count += 1
        if not self._is_followed:
            return
        log.log_ns.append(message.log_ns)
        log.addresses.append(message.address)
        if log.problem or (number and self._only_first):
            return
        try:
            fields = decoders.decode(message)
            log.stamp_ns.append(stamp_ns(fields))
            if not number:
                log.first_fields, log.image = fields, image_in(fields)
            if log.image:
                self._see_image(image_in(fields), number)
            for name, own in log.fields.items():
                self._see_field(path, fields, name, own)
        except BadInput as failure:
            log.problem = failure.finding

    def _see_field(self, path: str, fields: Any, name: str, own: FieldLog) -> None:
        try:
            keys, values, kind = values_at(fields, self._paths[name])
        except FieldError as fault:
            topic = self._log.connection.topic
            cause = f"In message {self._log.count - 1:,} of {topic}, {name or 'it'} {fault}."
            raise BadInput("bag_field", path, cause, "Correct the mapping.") from fault
        own.layout_of.append(own.layouts.setdefault(keys, len(own.layouts)))
        if keys:
            own.kinds.add(kind)
            own.types.update(map(type, values))
            if int in own.types and any(type(one) is int and one > _LATEST_NS for one in values):
                own.exceeds_int64 = True
            for child, frame in frames_of(fields, name, keys, kind):
                own.frames.setdefault(child, set()).add(frame)
        if len(keys) == 1:
            own.single_values.append(values[0])

    def _see_image(self, image: Image | None, number: int) -> None:
        self._log.formats.add(image.format if image else "no picture")
        if image and image.form == "video":
            from robo_assets.formats.bags.video import is_keyframe

            self._log.keyframes += [number] if is_keyframe(image) else []
