"""TFRecord files. A record is a length, its checksum, the bytes, and their checksum."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import google_crc32c

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.storage import file_status, open_file
from robo_assets.storage.files import check_file, reading

MAX_RECORD_BYTES = 2**31 - 1  # protobuf's limit

_LENGTH, _CHECKSUM = struct.Struct("<Q"), struct.Struct("<I")
_HEADER_BYTES = _LENGTH.size + _CHECKSUM.size
_MASK = 0xA282EAD8


def record_offsets(path: AnyPath) -> Iterator[int]:
    """Where each record starts. Raises BadInput at the first whose end cannot be known."""
    check_file(path, allow_empty=True)
    with reading(path), open_file(path) as file:
        size, offset = file_status(path).stamp.size, 0
        while offset < size:
            length = _length_at(path, file, offset)
            yield offset
            offset += _HEADER_BYTES + length + _CHECKSUM.size


def read_record(path: AnyPath, offset: int) -> bytes:
    with reading(path), open_file(path) as file:
        content = file.read(_length_at(path, file, offset))
        if file.read(_CHECKSUM.size) != _checksum(content):
            raise damaged(path, f"The record at byte {offset:,} does not match its checksum.")
    return content


def write_record(file: BinaryIO, content: bytes) -> None:
    length = _LENGTH.pack(len(content))
    file.writelines([length, _checksum(length), content, _checksum(content)])


def damaged(path: AnyPath, cause: str) -> BadInput:
    return BadInput("tfrecord_damaged", path, cause, "Copy or download the shard again.")


def _length_at(path: AnyPath, file: BinaryIO, offset: int) -> int:
    file.seek(offset)
    length, checksum = file.read(_LENGTH.size), file.read(_CHECKSUM.size)
    cut_off = damaged(path, f"It is cut off within the record at byte {offset:,}.")
    if len(checksum) < _CHECKSUM.size:
        raise cut_off
    if checksum != _checksum(length):
        raise damaged(path, f"No record starts at byte {offset:,}: its length fails its checksum.")
    count: int = _LENGTH.unpack(length)[0]
    if offset + _HEADER_BYTES + count + _CHECKSUM.size > file_status(path).stamp.size:
        raise cut_off
    if count > MAX_RECORD_BYTES:
        raise damaged(path, f"The record at byte {offset:,} is larger than the format's 2 GiB.")
    return count


def _checksum(content: bytes) -> bytes:
    """CRC-32C, rotated and shifted as TensorFlow does it."""
    crc = google_crc32c.value(content)
    return _CHECKSUM.pack(((crc >> 15 | crc << 17) + _MASK) & 0xFFFFFFFF)
