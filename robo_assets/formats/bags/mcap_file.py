"""An MCAP file, by the sequential reader of the mcap library."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from io import BytesIO
from typing import BinaryIO

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk

from robo_assets.formats.bags.bag_file import Connection, is_transient_local
from robo_assets.formats.bags.chunked_file import (
    DAMAGE,
    MAX_CHUNK_BYTES,
    ChunkedFile,
    Record,
    decompressed,
)
from robo_assets.storage import open_file
from robo_assets.storage.files import reading

_MAGIC = b"\x89MCAP0\r\n"  # at both ends


class McapFile(ChunkedFile):
    def __init__(self, path: str) -> None:
        super().__init__(path)
        if not self.head.startswith(_MAGIC):
            raise self.of_another_kind("an MCAP file")
        self._schemas: dict[int, records.Schema] = {}

    @cached_property
    def is_closed(self) -> bool:
        with reading(self.path), open_file(self.path) as file:
            file.seek(max(self.size - len(_MAGIC), len(_MAGIC)))
            return file.read(len(_MAGIC)) == _MAGIC

    def last_log_ns(self) -> int | None:
        with reading(self.path), open_file(self.path) as file, suppress(*DAMAGE):
            summary = SeekingReader(file).get_summary() if self.is_closed else None
            if summary and summary.statistics:
                return summary.statistics.message_end_time
        return None

    def _records(self, file: BinaryIO, address: int) -> Iterator[tuple[int, Record]]:
        address = file.seek(address or len(_MAGIC))
        try:
            for outer in StreamReader(file, skip_magic=True, emit_chunks=True).records:
                end = file.tell()
                yield from self._messages(address, _unpacked(outer))
                address = end
            if file.tell() < self.size:
                raise ValueError("more follows its end, as when two files are joined")
        except EndOfFile:
            if self.is_closed:
                raise
            file.seek(address)
            yield from self._messages(address, _start_of_chunk(ReadDataStream(file)))

    def _messages(
        self, address: int, unpacked: Iterable[records.McapRecord]
    ) -> Iterator[tuple[int, Record]]:
        for record in unpacked:
            if isinstance(record, records.Message):
                yield address, (record.channel_id, record.log_time, record.data)
            else:
                self._note(record)

    def _read_index(self, file: BinaryIO) -> None:
        file.seek(0)
        if self.is_closed and (summary := SeekingReader(file).get_summary()):
            for record in (*summary.schemas.values(), *summary.channels.values()):
                self._note(record)

    def _note(self, record: records.McapRecord) -> None:
        match record:
            case records.Schema():
                self._schemas[record.id] = record
            # Without its schema, which lies before the address, it is looked up when it is needed.
            case records.Channel() if not record.schema_id or record.schema_id in self._schemas:
                schema = self._schemas.get(record.schema_id)
                self.connections[record.id] = Connection(
                    record.topic,
                    schema.name if schema else "",
                    record.message_encoding,
                    schema.data if schema else b"",
                    schema.encoding if schema else "",
                    record.metadata.get("latching") in ("1", "true")
                    or is_transient_local(record.metadata.get("offered_qos_profiles", "")),
                )
            case records.Metadata() if record.name != "rosbag2":  # that repeats metadata.yaml
                self.metadata |= {f"{record.name}/{k}": text for k, text in record.metadata.items()}
            case records.Attachment():
                self.attachments.append(record.name)


def _unpacked(record: records.McapRecord) -> list[records.McapRecord]:
    if not isinstance(record, records.Chunk):
        return [record]
    if record.uncompressed_size > MAX_CHUNK_BYTES:
        raise ValueError(f"a chunk has over {MAX_CHUNK_BYTES:,} bytes")
    if record.compression not in ("", "zstd", "lz4"):  # the library would take it for none
        raise ValueError(f"its compression {record.compression!r} is not known")
    return breakup_chunk(record, validate_crc=True)


def _start_of_chunk(stream: ReadDataStream) -> Iterable[records.McapRecord]:
    """Those of a chunk that was cut off. They end with an error, at the first that is not whole."""
    opcode, _ = stream.read1(), stream.read8()
    if opcode != Opcode.CHUNK:
        return ()
    chunk = records.Chunk.read(stream)
    start = decompressed(chunk.compression, chunk.data)
    return StreamReader(BytesIO(start), skip_magic=True).records
