"""Files among the records that only save time. Each can be deleted, and none need be writable."""

import zlib
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import msgspec

from robo_assets.core.home import Home
from robo_assets.records.atomic_io import write_atomically
from robo_assets.records.locks import Busy, give_up, lock
from robo_assets.storage.regular_files import read_regular

T = TypeVar("T")
_CHECKSUM_BYTES = 4


def save(home: Home, path: Path, content: bytes) -> None:
    if not home.exists:  # `convert --dry-run` must not make one
        return
    name = "-".join(path.relative_to(home.records).parts)
    with suppress(OSError, Busy), lock(home, name, give_up):
        write_atomically(path, content, durable=False)


def save_checked(home: Home, path: Path, value: object) -> None:
    """With a checksum, for what is believed without a look at the record that it came from."""
    content = msgspec.json.encode(value)
    save(home, path, _checksum(content) + content)


def load_checked(path: Path, kind: type[T]) -> T | None:
    """None if it is absent or damaged."""
    with suppress(OSError, msgspec.DecodeError):
        stored = memoryview(read_regular(path))
        if stored[:_CHECKSUM_BYTES] == _checksum(content := stored[_CHECKSUM_BYTES:]):
            return msgspec.json.decode(content, type=kind)
    return None


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES, "big")
