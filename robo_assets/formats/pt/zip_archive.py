"""The container of a .pt file: an uncompressed zip whose records start on 64-byte bounds.

Sizes are always given in zip64's fields, so that small files and those past 4 GB take one path.
"""

import struct
from collections.abc import Mapping
from typing import IO, NamedTuple
from zipfile import ZIP_STORED, ZipInfo

_ALIGNMENT = 64
_LOCAL_HEADER = struct.Struct("<4s22xHH")  # signature, lengths of the name and the extra fields
_SIZES_FIELD_BYTES = 20
_PADDING_FIELD_BYTES = 4
_ZIP64_VERSION = 45
_FIRST_DOS_DATE = 0x21  # a fixed date keeps the bytes the same from run to run
_SEE_ZIP64 = 0xFFFFFFFF


class Record(NamedTuple):
    name: bytes
    header_start: int
    start: int
    size: int


def lay_out(sizes: Mapping[str, int]) -> list[Record]:
    """Places the records one after the other, in the given order."""
    records = []
    end = 0
    for short_name, size in sizes.items():
        name = f"archive/{short_name}".encode()
        start = end + _LOCAL_HEADER.size + len(name) + _SIZES_FIELD_BYTES + _PADDING_FIELD_BYTES
        start += -start % _ALIGNMENT
        records.append(Record(name, end, start, size))
        end = start + size
    return records


def local_header(record: Record, crc: int) -> bytes:
    """The bytes from `record.header_start` up to `record.start`."""
    extra = record.start - record.header_start - _LOCAL_HEADER.size - len(record.name)
    padding = extra - _SIZES_FIELD_BYTES - _PADDING_FIELD_BYTES
    return (
        b"PK\x03\x04"
        + _common_fields(record, crc, extra)
        + record.name
        + struct.pack("<HHQQ", 1, 16, record.size, record.size)
        + struct.pack("<2sH", b"FB", padding)
        + bytes(padding)
    )


def directory(records: list[Record], crcs: list[int]) -> bytes:
    """All that follows the last record."""
    entries = b"".join(map(_directory_entry, records, crcs))
    start, count = records[-1].start + records[-1].size, len(records)
    versions = (_ZIP64_VERSION, _ZIP64_VERSION)
    return (
        entries
        + struct.pack("<4sQ2H8x4Q", b"PK\x06\x06", 44, *versions, count, count, len(entries), start)
        + struct.pack("<4s4xQI", b"PK\x06\x07", start + len(entries), 1)
        + struct.pack("<4s4x2H2I2x", b"PK\x05\x06", 0xFFFF, 0xFFFF, _SEE_ZIP64, _SEE_ZIP64)
    )


def _directory_entry(record: Record, crc: int) -> bytes:
    extra = struct.pack("<HHQQQ", 1, 24, record.size, record.size, record.header_start)
    return (
        struct.pack("<4sH", b"PK\x01\x02", _ZIP64_VERSION)
        + _common_fields(record, crc, len(extra))
        + struct.pack("<10xI", _SEE_ZIP64)
        + record.name
        + extra
    )


def _common_fields(record: Record, crc: int, extra_bytes: int) -> bytes:
    fields = (crc, _SEE_ZIP64, _SEE_ZIP64, len(record.name), extra_bytes)
    return struct.pack("<H6xH3I2H", _ZIP64_VERSION, _FIRST_DOS_DATE, *fields)


def data_start(file: IO[bytes], entry: ZipInfo) -> int:
    """Where the bytes of an uncompressed record begin."""
    file.seek(entry.header_offset)
    signature, name_bytes, extra_bytes = _LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))
    if signature != b"PK\x03\x04" or entry.compress_type != ZIP_STORED:
        raise ValueError("a record is compressed or damaged")
    return int(entry.header_offset + _LOCAL_HEADER.size + name_bytes + extra_bytes)
