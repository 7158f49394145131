"""Opens text files. One that is not Unicode is refused, since its encoding would be a guess."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from io import TextIOWrapper
from typing import TextIO

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.core.names import human_bytes
from robo_assets.storage import open_file, stamp_of
from robo_assets.storage.files import check_file, reading

MAX_TEXT_BYTES = 128_000_000

_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a spreadsheet workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "gzip data",
    b"PAR1": "a Parquet file",
}
_SAVE_AGAIN = 'Save it as plain text in UTF-8, which Excel calls "CSV UTF-8".'


class UnknownEncoding(BadInput):
    """The file has no byte-order mark, and is not UTF-8."""


def read_text(
    path: AnyPath, *, encoding: str | None = None, max_bytes: int = MAX_TEXT_BYTES
) -> str:
    """The whole of a file, which may be empty, by the rules of `open_text`."""
    with open_text(path, encoding=encoding, max_bytes=max_bytes) as file:
        return file.read()


@contextmanager
def open_text(
    path: AnyPath, *, encoding: str | None = None, max_bytes: int = MAX_TEXT_BYTES
) -> Iterator[TextIO]:
    """Opens UTF-8, UTF-16 or UTF-32, without its byte-order mark and with "\\n" for line ends.

    Any other encoding must be given. Bytes that do not decode raise BadInput when they are read.
    """
    head = check_file(path, allow_empty=True)
    with reading(path):
        _require_text(path, head, max_bytes)
        # It tells the Unicode encodings apart by their first four bytes, in any kind of text.
        encoding = encoding or json.detect_encoding(head)
        try:
            with TextIOWrapper(open_file(path), encoding) as file:
                yield file
        except UnicodeDecodeError:
            raise _undecodable(path, encoding) from None


def _require_text(path: AnyPath, head: bytes, max_bytes: int) -> None:
    size = stamp_of(path).size
    if size > max_bytes:
        cause = f"It holds {human_bytes(size)}; the limit is {human_bytes(max_bytes)}."
        remedy = "Check that it is the right file, or split it."
        raise BadInput("file_too_large", path, cause, remedy)
    for signature, kind in _NOT_TEXT.items():
        if head.startswith(signature):
            raise BadInput("not_text", path, f"This is {kind}, not text.", _SAVE_AGAIN)


def _undecodable(path: AnyPath, encoding: str) -> BadInput:
    """The decoder's own error counts bytes within a block, so the line is looked up here."""
    line = 1
    with TextIOWrapper(open_file(path), encoding, errors="replace") as file:
        while block := file.read(1 << 20):
            before, replaced, _ = block.partition("\N{REPLACEMENT CHARACTER}")
            line += before.count("\n")
            if replaced:
                break
    cause = f"Line {line:,} is not valid {encoding.removesuffix('-sig').upper()}."
    refusal = UnknownEncoding if encoding == "utf-8" else BadInput
    return refusal("text_encoding", path, cause, f"{_SAVE_AGAIN} If it is damaged, copy it again.")
