"""From a message's bytes to its fields, in ROS 1's encoding, CDR, protobuf or JSON."""

import json
import re
import struct
from collections.abc import Callable, Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

import zstandard
from rosbags.interfaces import Nodetype
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.msg import normalize_msgtype
from rosbags.typesys.store import Typestore

from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput
from robo_assets.formats.bags.bag_file import BagFile, Connection, Message

Decoder = Callable[[bytes], Any]
Definitions = Mapping[str, str]  # the text of each .msg file, by its type

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # rosbag2 can compress each message, and no CDR starts so
_CDR_HEADER_BYTES = 4
_IDL_SEPARATOR = re.compile(r"^=+\nIDL: .*\n", re.MULTILINE)
_IDL_INCLUDE = re.compile(r"^#include .*$", re.MULTILINE)
_UNDECODABLE = (
    *(SerdeError, zstandard.ZstdError, struct.error),
    *(ValueError, IndexError, AssertionError, RecursionError),
)


class Decoders:
    """Of one file. `definitions` are the user's, for types that the file does not define."""

    def __init__(self, file: BagFile, definitions: Definitions) -> None:
        self._file, self._definitions = file, tuple(definitions.items())
        self._decoders: dict[Connection, Decoder] = {}

    def decode(self, message: Message) -> Any:
        """A dict, or an object with the fields as its attributes."""
        connection = message.connection
        if connection not in self._decoders:
            self._decoders[connection] = self._decoder(connection)
        try:
            return self._decoders[connection](message.data)
        except _UNDECODABLE as cause:
            text = (
                f"The message of {connection.topic} that was logged at {message.log_ns} ns is no "
                f"{connection.type or connection.encoding}."
            )
            remedy = "If its .msg file was given, check its version. Else copy the bag again."
            raise BadInput("bag_message", self._file.path, text, remedy) from cause

    def _decoder(self, connection: Connection) -> Decoder:
        subject = f"{connection.topic} is of the type {connection.type!r}"
        remedy = "Leave that topic out of the mapping."
        try:
            match connection.encoding:
                case "json":
                    return json.loads
                case "protobuf":
                    return _protobuf_decoder(connection.type, connection.definition)
                case "cdr" | "ros1":
                    return _ros_decoder(connection, self._file.ros_distro, self._definitions)
            cause = f"{subject}, in the encoding {connection.encoding!r}, which is not read."
        except KeyError as absent:
            if str(absent).endswith("/wstring'"):
                cause = f"{subject}, which has a `wstring`. Those are not read."
                raise BadInput("bag_type_unknown", self._file.path, cause, remedy) from None
            cause = f"{subject}, and the bag does not define {absent}."
            remedy = f"Name the folder of its ROS package in `msg_folders` {under('bags')}."
        except (TypesysError, ValueError):
            cause = f"{subject}, whose definition cannot be read."
        raise BadInput("bag_type_unknown", self._file.path, cause, remedy)


def used_definitions(definitions: Definitions, connections: Iterable[Connection]) -> dict[str, str]:
    """Those that these may need, so that a stream need not carry all that the user has."""
    used: dict[str, str] = {}
    texts = [f"{one.type} {one.definition.decode(errors='replace')}" for one in connections]
    while texts:
        words = set(re.findall(r"\w+", texts.pop()))
        named = {name for name in definitions if name.rpartition("/")[2] in words} - used.keys()
        used |= {name: definitions[name] for name in named}
        texts += (definitions[name] for name in named)
    return dict(sorted(used.items()))


@lru_cache(maxsize=256)
def _ros_decoder(
    connection: Connection, distro: str, given: tuple[tuple[str, str], ...]
) -> Decoder:
    name = normalize_msgtype(connection.type)
    store = _typestore(connection, name, distro, given)
    definition = store.get_msgdef(name)

    def decode(data: bytes) -> Any:
        if connection.encoding == "ros1":
            return definition.deserialize_ros1(memoryview(data), 0, definition.cls, store)[0]
        if data.startswith(_ZSTD_MAGIC):
            data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
        # ROS accepts spare bytes, as after RealSense's pictures. But where the definition is not
        # the bag's own, they show that it is the wrong one.
        if not connection.definition or not data.startswith(b"\x00\x01"):
            return store.deserialize_cdr(memoryview(data), name)
        body = memoryview(data)[_CDR_HEADER_BYTES:]
        return definition.deserialize_cdr_le(body, 0, definition.cls, store)[0]

    return decode


def _typestore(
    connection: Connection, name: str, distro: str, given: tuple[tuple[str, str], ...]
) -> Typestore:
    """The bag's own definitions outrank the user's, and those outrank ROS's standard ones."""
    types: dict[str, Any] = {}
    if connection.encoding == "cdr":
        usual = Stores.__members__.get(f"ROS2_{distro.upper()}", Stores.ROS2_HUMBLE)
        types |= _standard_types(usual)
    for own, text in given:
        types |= get_types_from_msg(text, own)
    definition = connection.definition.decode(errors="replace")
    if connection.definition_format == "ros2idl":
        for text in filter(str.strip, _IDL_SEPARATOR.split(_IDL_INCLUDE.sub("", definition))):
            types |= get_types_from_idl(text)
    elif definition or connection.encoding == "ros1":
        types |= get_types_from_msg(definition, name)
    types = {own: types[own] for own in _needed(name, types)}
    if connection.encoding == "cdr":
        types = {own: _with_unsigned_bytes(fields) for own, fields in types.items()}
    store = get_typestore(Stores.EMPTY)
    store.register(types)
    return store


@cache
def _standard_types(distro: Stores) -> Mapping[str, Any]:
    return get_typestore(distro).fielddefs


def _needed(name: str, types: Mapping[str, Any]) -> set[str]:
    """The type and all within it, but for those that every store has. Raises KeyError."""
    needed, pending = set[str](), [name]
    while pending:
        if (own := pending.pop()) not in needed and own not in _standard_types(Stores.EMPTY):
            needed.add(own)
            for _, (kind, detail) in types[own][1]:
                kind, detail = (
                    detail[0] if kind in (Nodetype.ARRAY, Nodetype.SEQUENCE) else (kind, detail)
                )
                pending += [detail] if kind == Nodetype.NAME else []
    return needed


def _with_unsigned_bytes(node: Any) -> Any:
    """rosbags reads `byte` with a sign, as ROS 1 has it. In ROS 2 it has none."""
    if node == (Nodetype.BASE, ("byte", 0)):
        return Nodetype.BASE, ("uint8", 0)
    return type(node)(map(_with_unsigned_bytes, node)) if type(node) in (tuple, list) else node


@lru_cache(maxsize=256)
def _protobuf_decoder(name: str, descriptors: bytes) -> Decoder:
    from google.protobuf.message import Error
    from mcap.exceptions import McapError
    from mcap.records import Schema
    from mcap_protobuf.decoder import DecoderFactory

    schema = Schema(id=1, name=name, encoding="protobuf", data=descriptors)
    try:
        parse = DecoderFactory().decoder_for("protobuf", schema)
    except (Error, McapError, TypeError) as cause:
        raise ValueError(name) from cause
    assert parse

    def decode(data: bytes) -> Any:
        try:
            return _plain(parse(data))
        except Error as cause:
            raise ValueError(name) from cause

    return decode


def _plain(message: Any) -> dict[str, Any]:
    """Without the fields that were not set, for which protobuf would give zeros."""
    fields: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        if field.has_presence and not message.HasField(field.name):
            continue
        value = getattr(message, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            items = sorted(value.items())
            value = {str(k): _plain(v) if hasattr(v, "DESCRIPTOR") else v for k, v in items}
        elif field.is_repeated:
            value = list(map(_plain, value) if field.message_type else value)
        elif field.message_type:
            value = _plain(value)
        fields[field.name] = value
    return fields
