"""A file of records that are each read, and checked, by themselves.

It starts with a table that has each record's offset, length and checksum. The checksum is seeded
with the file's key and the record's number, so a sound record in the wrong place fails it too.
"""

import os
import struct
from collections.abc import Iterable
from pathlib import Path

from xxhash import xxh3_64_intdigest

from robo_assets.core.errors import BadInput

_ROW = struct.Struct("<QQQ")


def write_records(path: Path, key: str, count: int, records: Iterable[bytes]) -> None:
    table = bytearray()
    with open(path, "wb") as file:
        offset = file.seek(count * _ROW.size)
        for number, record in zip(range(count), records, strict=True):
            table += _ROW.pack(offset, len(record), _checksum(record, key, number))
            offset += file.write(record)
        file.seek(0)
        file.write(table)


def read_record(path: str, key: str, number: int) -> bytes:
    """Keeps no file open. Raises OSError, or BadInput if the record is not as it was written."""
    file = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # a pipe in its place must not block
    try:
        if len(row := os.pread(file, _ROW.size, number * _ROW.size)) == _ROW.size:
            offset, length, checksum = _ROW.unpack(row)
            if offset + length <= os.fstat(file).st_size:
                record = os.pread(file, length, offset)
                if _checksum(record, key, number) == checksum:
                    return record
    finally:
        os.close(file)
    cause = f"Its record {number:,} is not as it was built."
    remedy = "Run `robo-assets verify` and then `robo-assets build`, or train without the cache."
    raise BadInput("cache_damaged", path, cause, remedy)


def _checksum(record: bytes, key: str, number: int) -> int:
    return xxh3_64_intdigest(record, xxh3_64_intdigest(key.encode(), number))
