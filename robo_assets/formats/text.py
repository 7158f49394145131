"""Bytes to text, in the encodings and line ends that people's tools save."""

import codecs
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding, warning
from robo_assets.core.names import human_bytes
from robo_assets.formats.files import check_file, reading

MAX_TEXT_BYTES = 128_000_000

_MARKS = (  # UTF-32's little-endian mark starts with UTF-16's
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8-sig"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or a spreadsheet workbook",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"\x1f\x8b": "gzip data",
    b"PAR1": "a Parquet file",
}
_SAVE_AGAIN = "Save it as plain text in UTF-8."


def read_text(
    path: AnyPath, findings: list[Finding] | None = None, *, max_bytes: int = MAX_TEXT_BYTES
) -> str:
    """The whole of a file, which may be empty, by the rules of `open_text`."""
    with open_text(path, findings, max_bytes=max_bytes) as file:
        return file.read()


@contextmanager
def open_text(
    path: AnyPath, findings: list[Finding] | None = None, *, max_bytes: int = MAX_TEXT_BYTES
) -> Iterator[TextIO]:
    """Opens UTF-8, UTF-16 or UTF-32, without its byte-order mark and with "\\n" for line ends.

    Other bytes are taken for Windows-1252. That is a guess, so it needs `findings` to be told in;
    without them the file is refused.
    """
    head = check_file(path, allow_empty=True)
    with reading(path):
        if (size := os.path.getsize(path)) > max_bytes:
            raise BadInput(
                "file_too_large",
                path,
                f"It holds {human_bytes(size)}; the limit is {human_bytes(max_bytes)}.",
                "Check that it is the right file, or split it.",
            )
        encoding = _encoding(path, head, findings)
        # Every byte is known to decode, but for a last character that was cut in two.
        with open(path, encoding=encoding, errors="replace") as file:
            yield file


def _encoding(path: AnyPath, head: bytes, findings: list[Finding] | None) -> str:
    for signature, kind in _NOT_TEXT.items():
        if head.startswith(signature):
            raise BadInput("not_text", path, f"This is {kind}, not text.", _SAVE_AGAIN)
    declared = _declared_encoding(head)
    line = _first_bad_line(path, declared or "utf-8")
    if line is None:
        return declared or "utf-8"
    cause = f"Line {line:,} is not valid {(declared or 'utf-8').removesuffix('-sig').upper()}."
    if declared or findings is None or _first_bad_line(path, "cp1252") is not None:
        raise BadInput("text_encoding", path, cause, _SAVE_AGAIN)
    guess = f"{cause} The file was read as Windows-1252, so letters outside ASCII may be wrong."
    findings.append(warning("text_encoding_guessed", path, guess, _SAVE_AGAIN))
    return "cp1252"


def _declared_encoding(head: bytes) -> str | None:
    for marks, encoding in _MARKS:
        if head.startswith(marks):
            return encoding
    # Without a mark, UTF-16 shows in ASCII letters that alternate with zeros.
    even, odd = head[0:8:2], head[1:8:2]
    if odd and all(even) and not any(odd):
        return "utf-16-le"
    return "utf-16-be" if odd and all(odd) and not any(even) else None


def _first_bad_line(path: AnyPath, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line = 1
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            try:
                line += decoder.decode(block).count("\n")
            except UnicodeDecodeError as failure:
                return line + failure.object.count(b"\n", 0, failure.start)
    return None
