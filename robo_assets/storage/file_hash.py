"""The hash of a file's content."""

from threading import Event

import xxhash

from robo_assets.core.errors import Cancelled
from robo_assets.core.findings import AnyPath
from robo_assets.storage import open_file
from robo_assets.storage.regular_files import require_regular

_BLOCK_BYTES = 256 << 10  # stays in the CPU's cache between the read and the hash


def hash_file(path: AnyPath, stop: Event | None = None) -> str:
    """What `xxh128sum` prints for the file. Raises Cancelled once `stop` is set.

    A remote file is not read: its hash is that of its ETag.
    """
    if known := require_regular(path).content_hash:
        return known
    hasher = xxhash.xxh3_128()
    with open_file(path) as file:
        while block := file.read(_BLOCK_BYTES):
            if stop and stop.is_set():
                raise Cancelled
            hasher.update(block)
    return hasher.hexdigest()
