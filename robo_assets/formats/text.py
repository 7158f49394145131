"""Bytes to text, in the encodings and line ends that people's tools save."""

import codecs
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding, warning
from robo_assets.core.names import human_bytes
from robo_assets.formats.files import check_file, reading

MAX_TEXT_BYTES = 128_000_000

_SAMPLE_BYTES = 16 << 20  # a table may not fit in memory
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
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
    # Left to rank them all, the library takes some UTF-8 and Windows-1252 for UTF-16.
    if wide := b"\0" in head[:2] or head.startswith(_WIDE_MARKS):
        cause = "It is not valid UTF-16 or UTF-32."
    elif line := _first_bad_line(path, "utf-8"):
        cause = f"Line {line:,} is not valid UTF-8."
    else:
        return "utf-8-sig"
    from charset_normalizer import from_bytes

    # A power cut may leave half a character, or zeros that any threshold would count as noise.
    with open(path, "rb") as file:
        sample = file.read(min(_SAMPLE_BYTES, os.path.getsize(path) // 2 * 2 or 1))
    candidates = _WIDE if wide else ["cp1252"]
    match = from_bytes(sample, cp_isolation=candidates, threshold=math.inf).best()
    against_mark = match and not match.bom and head.startswith((codecs.BOM_UTF8, *_WIDE_MARKS))
    untold = not wide and findings is None
    if not match or against_mark or untold or _first_bad_line(path, match.encoding):
        raise BadInput("text_encoding", path, cause, _SAVE_AGAIN)
    if not wide and findings is not None:
        guess = f"{cause} The file was read as Windows-1252, so letters outside ASCII may be wrong."
        findings.append(warning("text_encoding_guessed", path, guess, _SAVE_AGAIN))
    return match.encoding


def _first_bad_line(path: AnyPath, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    line, only_ascii = 1, encoding == "utf-8"
    with open(path, "rb") as file:
        try:
            while block := file.read(1 << 20):
                text = decoder.decode(block)
                line, only_ascii = line + text.count("\n"), only_ascii and text.isascii()
            # After plain ASCII, a last byte such as "é" is Windows-1252, not UTF-8 cut in two.
            decoder.decode(b"", final=only_ascii)
        except UnicodeDecodeError as failure:
            return line + failure.object.count(b"\n", 0, failure.start)
    return None
