"""A ROS 1 bag, by rosbags' reader of records. Its reader of files refuses one without an index."""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from typing import BinaryIO

from rosbags.rosbag1.reader import Header, RecordType, read_bytes, read_uint32

from robo_assets.core.errors import BadInput
from robo_assets.formats.bags.bag_file import Connection
from robo_assets.formats.bags.chunked_file import DAMAGE, ChunkedFile, Record, decompressed
from robo_assets.storage import open_file
from robo_assets.storage.files import reading

_MAGIC = b"#ROSBAG V2.0\n"


class Ros1File(ChunkedFile):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        if not self.head.startswith(_MAGIC):
            raise self.of_another_kind("a ROS 1 bag of version 2.0")
        try:
            header = Header.read(BytesIO(self.head[len(_MAGIC) :]), RecordType.BAGHEADER)
            self._index_address = header.get_uint64("index_pos")
        except DAMAGE as cause:
            raise self.damaged("Its first record is damaged.") from cause
        if header.get("encryptor"):
            raise BadInput("bag_damaged", path, "It is encrypted.", "Run `rosbag decrypt` on it.")

    @property
    def is_closed(self) -> bool:
        return 0 < self._index_address <= self.size

    def last_log_ns(self) -> int | None:
        with reading(self.path), open_file(self.path) as file, suppress(*DAMAGE):
            chunks = (header for header, _ in self._index(file) if "end_time" in header)
            return max((header.get_time("end_time") for header in chunks), default=None)
        return None

    def _records(self, file: BinaryIO, address: int) -> Iterator[tuple[int, Record]]:
        address = file.seek(address or len(_MAGIC))
        while address < (self._index_address if self.is_closed else self.size):
            header, size = Header.read(file), read_uint32(file)
            if header.get_uint8("op") == RecordType.CHUNK:
                chunk = decompressed(header.get_string("compression"), file.read(size))
                if self.is_closed and len(chunk) != header.get_uint32("size"):
                    raise ValueError("a chunk has another size than it states")
                inner = _records_of(BytesIO(chunk), len(chunk))
            else:
                inner = iter([(header, read_bytes(file, size))])
            for header, data in inner:
                if header.get_uint8("op") == RecordType.MSGDATA:
                    yield address, (header.get_uint32("conn"), header.get_time("time"), data)
                else:
                    self._note(header, data)
            address = file.tell()

    def _read_index(self, file: BinaryIO) -> None:
        for header, data in self._index(file):
            self._note(header, data)

    def _index(self, file: BinaryIO) -> Iterator[tuple[Header, bytes]]:
        file.seek(self._index_address if self.is_closed else self.size)
        return _records_of(file, self.size)

    def _note(self, header: Header, data: bytes) -> None:
        if header.get_uint8("op") == RecordType.CONNECTION:
            details = Header.read(BytesIO(len(data).to_bytes(4, "little") + data))
            self.connections[header.get_uint32("conn")] = Connection(
                header.get_string("topic"),
                details.get_string("type"),
                "ros1",
                details["message_definition"],
                "ros1msg",
                details.get("latching") == b"1",
            )


def _records_of(stream: BinaryIO, end: int) -> Iterator[tuple[Header, bytes]]:
    while stream.tell() < end:
        yield Header.read(stream), read_bytes(stream, read_uint32(stream))
