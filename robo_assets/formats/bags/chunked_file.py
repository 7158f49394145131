"""MCAP and ROS 1 bags, which both are a series of records, most of them in compressed chunks.

They are read in turn and not by their index, which a file that was cut off does not have.
"""

import bz2
import struct
from abc import abstractmethod
from collections.abc import Container, Generator, Iterator
from contextlib import suppress
from typing import BinaryIO

import lz4.frame
import zstandard
from mcap.exceptions import McapError
from rosbags.rosbag1 import ReaderError

from robo_assets.formats.bags.bag_file import BagFile, Connection, Message
from robo_assets.storage import open_file
from robo_assets.storage.files import reading

Record = tuple[int, int, bytes]  # a message: its connection's number, its log time and its data

# lz4 raises RuntimeError.
DAMAGE = (
    *(McapError, ReaderError, zstandard.ZstdError, struct.error),
    *(ValueError, KeyError, RuntimeError, EOFError, OverflowError),
)
MAX_CHUNK_BYTES = 2 << 30


class ChunkedFile(BagFile):
    @abstractmethod
    def _records(self, file: BinaryIO, address: int) -> Iterator[tuple[int, Record]]:
        """Each with its address. It notes the connections that it passes."""

    @abstractmethod
    def _read_index(self, file: BinaryIO) -> None:
        """Notes the connections that a closed file repeats at its end."""

    def messages(
        self, topics: Container[str] | None = None, address: int = 0
    ) -> Generator[Message, None, None]:
        with reading(self.path), open_file(self.path) as file:
            try:
                for at, (number, log_ns, data) in self._records(file, address):
                    connection = self.connections.get(number) or self._find_connection(number)
                    if topics is None or connection.topic in topics:
                        yield Message(connection, log_ns, data, at)
            except DAMAGE as cause:
                self.unreadable_from = file.tell()
                if self.is_closed:
                    detail = " ".join(str(cause).split())[:100] or type(cause).__name__
                    text = f"It is damaged before byte {file.tell():,} ({detail})."
                    raise self.damaged(text) from cause

    def _find_connection(self, number: int) -> Connection:
        """One that was declared before the address from which messages are read."""
        with open_file(self.path) as file:
            with suppress(*DAMAGE):
                self._read_index(file)
            for _ in () if number in self.connections else self._records(file, 0):
                if number in self.connections:
                    break
        if number not in self.connections:
            raise ValueError("a message has no topic")
        return self.connections[number]


def decompressed(compression: str, data: bytes) -> bytes:
    """Of a chunk that was cut off, it gives the start."""
    match compression:
        case "" | "none":
            return data
        case "zstd":
            return zstandard.ZstdDecompressor().decompressobj().decompress(data)
        case "lz4":
            return bytes(lz4.frame.LZ4FrameDecompressor().decompress(data, MAX_CHUNK_BYTES))
        case "bz2":
            try:
                return bz2.BZ2Decompressor().decompress(data, MAX_CHUNK_BYTES)
            except OSError as cause:  # which would be taken for a fault of the disk
                raise ValueError(str(cause)) from cause
    raise ValueError(f"its compression {compression!r} is not known")
