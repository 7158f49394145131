"""PNG files written from first principles, in forms that no common encoder offers."""

import struct
import zlib

import numpy as np

ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
ADAM7 += [(1, 0, 2, 1)]
CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}
FORMS = [(0, 1), (0, 2), (0, 4), (0, 8), (0, 16), (2, 8), (2, 16), (3, 1), (3, 4), (3, 8)]
FORMS += [(4, 8), (4, 16), (6, 8), (6, 16)]


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def assemble(width, height, compressed, colour_type=2, depth=8, interlace=False, before=b""):
    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, interlace)
    data = b"".join(chunk(b"IDAT", compressed[i : i + 999]) for i in range(0, len(compressed), 999))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + before + data + chunk(b"IEND", b"")


def filtered_rows(samples, depth=8):
    """(H, W, C) samples as scanlines that take the five filters in turn."""
    flat = samples.reshape(len(samples), -1)
    if depth < 8:
        bits = np.unpackbits(flat.astype("u1")[..., None], axis=2)[..., -depth:]
        rows = np.packbits(bits.reshape(len(flat), -1), axis=1)
    else:
        rows = np.ascontiguousarray(flat, f">u{depth // 8}").view("u1")
    step = max(1, samples.shape[2] * depth // 8)
    padded = np.pad(rows.astype("i2"), ((1, 0), (step, 0)))
    left, up, corner = padded[1:, :-step], padded[:-1, step:], padded[:-1, :-step]
    near = np.stack([left, up, corner])
    paeth = np.choose(np.abs(left + up - corner - near).argmin(axis=0), near)
    guesses = [0 * left, left, up, (left + up) // 2, paeth]
    return b"".join(
        bytes([y % 5]) + (row - guesses[y % 5][y]).astype("u1").tobytes()
        for y, row in enumerate(rows)
    )


def random_png(height, width, colour_type, depth, *, interlace=False, seed=0):
    """A file's bytes, and the RGB in [0, 1] that they stand for."""
    random = np.random.default_rng(seed)
    samples = random.integers(0, 2**depth, (height, width, CHANNELS[colour_type]))
    before = b""
    if colour_type == 3:
        palette = random.integers(0, 256, (2**depth, 3), np.uint8)
        before = chunk(b"PLTE", palette.tobytes()) + chunk(b"tRNS", b"\x00")
        rgb = palette[samples[..., 0]] / 255
    else:
        rgb = samples[..., [0, 1, 2] if colour_type in (2, 6) else [0, 0, 0]] / (2**depth - 1)
    passes = [samples[y::dy, x::dx] for y, x, dy, dx in ADAM7] if interlace else [samples]
    rows = b"".join(filtered_rows(part, depth) for part in passes if part.size)
    compressed = zlib.compress(rows, 1)
    return assemble(width, height, compressed, colour_type, depth, interlace, before), rgb
