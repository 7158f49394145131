"""Decodes PNG of any colour type and depth to RGB. Alpha is dropped, not blended.

Most of a decoder's time goes to zlib. So plain files are inflated by ISA-L, which is about three
times as fast, and handed to libspng as small uncompressed PNGs, for it only to unfilter. That
also lets a picture be read in bands, whatever its width.
"""

import logging
import struct
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import imagecodecs
import numpy as np
from isal import igzip_lib, isal_zlib
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.formats.png.chunks import END, PALETTE, Header, chunk, damaged, read_chunks

_STORED_BLOCK_BYTES = 0xFFFF  # the most that deflate allows
_STEP_BYTES = 16 << 20  # of rows that are unfiltered at once
_LIBPNG_MAX_WIDTH = 1_000_000
_MAX_WHOLE_BYTES = 2 << 30


def read_rgb(path: AnyPath, header: Header) -> NDArray[Any]:
    """The whole picture as (H, W, 3): uint16 if the file has 16 bits a channel, else uint8."""
    [(_, pixels)] = read_bands(path, header, header.height)
    return pixels


def read_bands(path: AnyPath, header: Header, rows: int) -> Iterator[tuple[int, NDArray[Any]]]:
    """The number of its first row and the pixels, as `read_rgb` gives them, for each band.

    A band has up to `rows` rows, starts with the last row of the one before, and is overwritten
    by the next. Damage may only show after the last band. A file that is not plain is decoded
    whole first.
    """
    step = max(1, rows - 1)
    spans = [
        (top, min(top + step + 1, header.height))
        for top in range(0, max(1, header.height - 1), step)
    ]
    if not header.is_plain:
        pixels = _as_rgb(_decode_whole(path, header))
        yield from ((top, pixels[top:end]) for top, end in spans)
        return
    decoder = _RowDecoder(path, header)
    band = np.empty((spans[0][1], header.width, header.channels), np.uint8)
    for top, end in spans:
        if top:
            band[0] = band[-1]
        decoder.fill(band[: end - top], known=1 if top else 0)
        yield top, _as_rgb(band[: end - top])
    decoder.finish()


class _RowDecoder:
    """Decodes a plain file from top to bottom."""

    def __init__(self, path: AnyPath, header: Header) -> None:
        self._path = path
        self._header = header
        self._compressed = (data for kind, data in read_chunks(path) if kind == b"IDAT")
        self._inflater = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_ZLIB)
        self._row_bytes = 1 + header.width * header.channels  # with the filter's number
        self._step = min(header.height, max(1, _STEP_BYTES // self._row_bytes))
        payload = (self._step + 1) * self._row_bytes
        self._scratch = np.empty(payload + payload // 1000 + 1000, np.uint8).data

    def fill(self, band: NDArray[np.uint8], *, known: int) -> None:
        """Puts the next rows below the first `known` rows of `band`."""
        for start in range(known, len(band), self._step):
            # A filter may refer to the row above, so that row goes first, unfiltered.
            target = band[max(0, start - 1) : start + self._step]
            above = b"\x00" + target[0].data if start else b""
            stored = self._stored_png(len(target), above)
            try:
                imagecodecs.spng_decode(stored, out=target)  # type: ignore[arg-type]
            except imagecodecs.SpngError as cause:
                raise damaged(self._path, "its rows cannot be decoded") from cause

    def finish(self) -> None:
        """Checks the checksums that follow the last row."""
        if self._inflate(1):
            raise damaged(self._path, "it holds more rows than its header gives")
        for _ in self._compressed:
            pass

    def _stored_png(self, rows: int, above: bytes) -> memoryview:
        end = 0
        for part in self._stored_parts(rows, above):
            self._scratch[end : end + len(part)] = part
            end += len(part)
        return self._scratch[:end]

    def _stored_parts(self, rows: int, above: bytes) -> Iterator[bytes]:
        yield self._header._replace(height=rows).encode()
        yield chunk(b"IDAT", b"\x78\x01")  # zlib's header
        checksum, total = 1, rows * self._row_bytes
        for start in range(0, total, _STORED_BLOCK_BYTES):
            size = min(_STORED_BLOCK_BYTES, total - start)
            block = above[start : start + size]
            block += self._inflate(size - len(block))
            if len(block) < size:
                raise damaged(self._path, "it holds fewer rows than its header gives")
            checksum = isal_zlib.adler32(block, checksum)
            is_last = start + size == total
            yield chunk(b"IDAT", struct.pack("<?HH", is_last, size, size ^ 0xFFFF) + block)
        yield chunk(b"IDAT", checksum.to_bytes(4)) + END

    def _inflate(self, count: int) -> bytes:
        """Fewer than `count` bytes only at the end of the stream."""
        pieces = []
        while count and not self._inflater.eof:
            more = next(self._compressed, None) if self._inflater.needs_input else b""
            try:
                piece = self._inflater.decompress(more or b"", count)
            except igzip_lib.IsalError as cause:  # type: ignore[misc]
                raise damaged(self._path, "its data cannot be decompressed") from cause
            if more is None and not piece and not self._inflater.eof:
                raise damaged(self._path, "its compressed data stops short")
            pieces.append(piece)
            count -= len(piece)
        return b"".join(pieces)


def _decode_whole(path: AnyPath, header: Header) -> NDArray[Any]:
    """(H, W, C), with palettes and depths below 8 bits expanded."""
    too_wide = header.width > _LIBPNG_MAX_WIDTH
    # libspng has no limit on the width, but its binding lacks some colour types.
    spng_reads_it = header.depth <= 8 and header.channels != 2
    if header.decoded_bytes > _MAX_WHOLE_BYTES or (too_wide and not spng_reads_it):
        raise BadInput(
            "png_too_large",
            path,
            "A PNG of this colour type and depth cannot be decoded at this size.",
            "Save it as 8-bit RGB without interlacing.",
        )
    # Colour profiles and the like stay behind: libpng would warn of their flaws.
    parts, unused = [], None
    for kind, data in read_chunks(path):
        if kind == b"PLTE" and header.colour_type == PALETTE:
            data, unused = _filled_palette(data, header.depth)
        if kind in (b"PLTE", b"IDAT"):
            parts.append(chunk(kind, data))
    decode = imagecodecs.spng_decode if too_wide else imagecodecs.png_decode
    try:
        with _libpng_warnings() as warnings:
            pixels = decode(b"".join([header.encode(), *parts, END]))
    except (imagecodecs.PngError, imagecodecs.SpngError, UnicodeDecodeError) as cause:
        raise damaged(path, "its rows cannot be decoded") from cause
    for text in warnings:
        if "Interlace handling" not in text:  # that one is about the binding, not the file
            raise damaged(path, text)
    pixels = pixels.reshape(header.height, header.width, -1)
    if unused and any((row[:, :3] == tuple(unused)).all(axis=1).any() for row in pixels):
        raise damaged(path, "it uses a colour that its palette lacks")
    return pixels


def _filled_palette(palette: bytes, depth: int) -> tuple[bytes, bytes | None]:
    """Decoders paint an index past the palette black. This gives it a colour that tells."""
    lacking = 2**depth - len(palette) // 3
    if lacking <= 0:
        return palette, None
    used = {palette[start : start + 3] for start in range(0, len(palette), 3)}
    unused = next(colour for n in range(256) if (colour := bytes([n, 1, 2])) not in used)
    return palette + unused * lacking, unused


@contextmanager
def _libpng_warnings() -> Iterator[list[str]]:
    """libpng only warns of some damage, through a logger. This collects those of this thread."""
    warnings: list[str] = []
    thread = threading.get_ident()

    def collect(record: logging.LogRecord) -> bool:
        if threading.get_ident() == thread:
            warnings.append(record.getMessage())
        return threading.get_ident() != thread

    logger = logging.getLogger("imagecodecs")
    logger.addFilter(collect)
    try:
        yield warnings
    finally:
        logger.removeFilter(collect)


def _as_rgb(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.shape[2] >= 3:
        return pixels[..., :3]
    return np.broadcast_to(pixels[..., :1], (*pixels.shape[:2], 3))
