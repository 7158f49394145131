"""The record, at a destination, of the files that `publish` has put there."""

import msgspec
from msgspec import Struct

from robo_assets.core.errors import RoboAssetsError

OWN_PREFIX = ".published-by-robo-assets"  # of the record, and of a bucket's locks
RECORD_FILE = f"{OWN_PREFIX}.json"
_VERSION = 1


class SentFile(Struct, frozen=True, array_like=True, gc=False):
    bytes: int
    hash: str  # as in a manifest
    is_users: bool = False  # added or edited by hand
    etags: tuple[str, ...] = ()  # the store knows this content by one of them


class Record(Struct, frozen=True, kw_only=True):
    version: int = _VERSION
    format: str
    split: str
    files: dict[str, SentFile]
    # What an unfinished publish set out to send. Any of it may have arrived.
    pending: dict[str, SentFile] | None = None

    def encode(self) -> bytes:
        return msgspec.json.encode(self, order="deterministic")


class _Versioned(Struct):
    version: int


def decode_record(path: str, content: bytes) -> Record:
    try:
        if msgspec.json.decode(content, type=_Versioned).version > _VERSION:
            raise RoboAssetsError(f"{path}: A later robo-assets wrote it. Upgrade robo-assets.")
        return msgspec.json.decode(content, type=Record)
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise RoboAssetsError(
            f"{path}: This list of the published files is damaged. Delete it, and pass --replace."
        ) from None
