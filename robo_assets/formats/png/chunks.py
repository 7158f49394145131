"""A PNG file's header and its checksummed chunks. Nothing is decoded, and numpy is not loaded."""

import os
import struct
from collections.abc import Iterator
from typing import NamedTuple

from isal.isal_zlib import crc32

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.storage import open_file
from robo_assets.storage.files import check_file, reading

SIGNATURE = b"\x89PNG\r\n\x1a\n"
END = b"\x00\x00\x00\x00IEND\xaeB`\x82"
GREY, RGB, PALETTE, GREY_ALPHA, RGBA = 0, 2, 3, 4, 6

_CHANNELS = {GREY: 1, RGB: 3, PALETTE: 1, GREY_ALPHA: 2, RGBA: 4}
_DEPTHS = {GREY: (1, 2, 4, 8, 16), PALETTE: (1, 2, 4, 8)}  # the others have 8 or 16 bits
_HEADER_FIELDS = struct.Struct(">IIBBxxB")
_HEADER_END = 33
_PIECE_BYTES = 256 << 10
_BEST_DEFLATE_RATIO = 1032


class Header(NamedTuple):
    width: int
    height: int
    depth: int  # bits a channel
    colour_type: int
    interlace: int

    @property
    def channels(self) -> int:
        return _CHANNELS[self.colour_type]

    @property
    def is_plain(self) -> bool:
        """Its rows, once unfiltered, are the pixels; so it can be decoded a few rows at a time."""
        return self.depth == 8 and self.colour_type in (GREY, RGB, RGBA) and not self.interlace

    @property
    def decoded_bytes(self) -> int:
        channels = 3 if self.colour_type == PALETTE else self.channels
        return self.width * self.height * channels * (2 if self.depth == 16 else 1)

    def encode(self) -> bytes:
        """The start of a file, up to the end of this header."""
        return SIGNATURE + chunk(b"IHDR", _HEADER_FIELDS.pack(*self))


def chunk(kind: bytes, data: bytes) -> bytes:
    return b"".join((len(data).to_bytes(4), kind, data, crc32(data, crc32(kind)).to_bytes(4)))


def read_header(path: AnyPath, *, max_pixels: int) -> Header:
    """Raises BadInput for a file that is no PNG, is too large or has lost its end."""
    head = check_file(path)
    if not head.startswith(SIGNATURE[: len(head)]):
        kind = "a JPEG file" if head.startswith(b"\xff\xd8\xff") else "not a PNG file"
        raise BadInput(
            "not_png", path, f"It is {kind}, despite its name.", "Save the picture as PNG."
        )
    if len(head) < _HEADER_END:
        raise cut_off(path)
    header = Header(*_HEADER_FIELDS.unpack_from(head, 16))
    if (
        not head.startswith(header.encode())
        or header.colour_type not in _CHANNELS
        or header.depth not in _DEPTHS.get(header.colour_type, (8, 16))
        or header.interlace > 1
        or not header.width * header.height
    ):
        raise damaged(path, "its header is not valid")
    if header.width * header.height > max_pixels:
        raise BadInput(
            "png_too_large",
            path,
            f"It has {header.width:,} x {header.height:,} pixels; the limit is {max_pixels:,}.",
            "Save it as smaller pictures.",
        )
    _check_end(path, header)
    return header


def _check_end(path: AnyPath, header: Header) -> None:
    with reading(path), open_file(path) as file:
        size = file.seek(-len(END), os.SEEK_END) + len(END)
        ends_well = file.read() == END
    if not ends_well:  # it is cut off, unless some tool only added bytes after the end
        for _ in read_chunks(path):
            pass
    if header.width * header.height * header.channels * header.depth // 8 > (
        size * _BEST_DEFLATE_RATIO
    ):
        raise damaged(path, "it is too short for the size that its header gives")


def read_chunks(path: AnyPath) -> Iterator[tuple[bytes, bytes]]:
    """The kind and data of each chunk, a long one in pieces. Read to the end to check them all."""
    with reading(path), open_file(path, _PIECE_BYTES) as file:

        def read(count: int) -> bytes:
            if len(data := file.read(count)) < count:
                raise cut_off(path)
            return data

        read(len(SIGNATURE))
        kind = b""
        while kind != b"IEND":
            left, kind = struct.unpack(">I4s", read(8))
            if not kind.isalpha():
                raise damaged(path, f"no chunk starts at byte {file.tell() - 8:,}")
            crc = crc32(kind)
            while left:
                piece = read(min(left, _PIECE_BYTES))
                left, crc = left - len(piece), crc32(piece, crc)
                yield kind, piece
            if read(4) != crc.to_bytes(4):
                raise damaged(path, f"the checksum at byte {file.tell() - 4:,} does not match")
            if kind == b"fdAT":
                raise BadInput(
                    "png_animated",
                    path,
                    "It is an animated PNG, of which only one picture would be read.",
                    "Save each picture on its own.",
                )


def cut_off(path: AnyPath) -> BadInput:
    return BadInput("png_cut_off", path, "The file ends before its picture does.", "Copy it again.")


def damaged(path: AnyPath, reason: str) -> BadInput:
    return BadInput("png_damaged", path, f"The file is damaged: {reason}.", "Copy it again.")
