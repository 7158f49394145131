import io
import zlib

import numpy as np
import pytest
from PIL import Image

from robo_assets.core.errors import BadInput
from robo_assets.formats.png import decoding
from robo_assets.formats.png.chunks import END, PALETTE, Header, read_header
from robo_assets_tests.pngs import FORMS, assemble, chunk, filtered_rows, random_png


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "a.png"
        path.unlink(missing_ok=True)
        path.write_bytes(content)
        pixels = decoding.read_rgb(path, read_header(path, max_pixels=10**7))
        return pixels / np.iinfo(pixels.dtype).max

    return read


def saved(form, **options):
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, form, **options)
    return file.getvalue()


@pytest.mark.parametrize("interlace", [False, True])
@pytest.mark.parametrize(("colour_type", "depth"), FORMS)
def test_every_colour_type_and_depth_becomes_rgb(
    read, capfd, caplog, colour_type, depth, interlace
):
    content, rgb = random_png(11, 13, colour_type, depth, interlace=interlace)
    np.testing.assert_allclose(read(content), rgb, atol=1e-12)
    assert not capfd.readouterr().err + caplog.text


@pytest.mark.parametrize("colour_type", [0, 2, 3, 6])
@pytest.mark.parametrize(("height", "rows"), [(1, 5), (2, 2), (12, 2), (12, 5), (12, 11), (12, 99)])
def test_bands_share_a_row_and_cover_the_picture(tmp_path, monkeypatch, colour_type, height, rows):
    monkeypatch.setattr(decoding, "_STEP_BYTES", 80_000)
    content, rgb = random_png(height, 9000, colour_type, 8)
    path = tmp_path / "a.png"
    path.write_bytes(content)
    last_row = 0
    for top, band in decoding.read_bands(path, read_header(path, max_pixels=10**7), rows):
        assert top == last_row
        assert len(band) <= rows
        assert np.array_equal(band / 255, rgb[top : top + len(band)])
        last_row = top + len(band) - 1
    assert last_row == height - 1


@pytest.mark.parametrize(("colour_type", "depth"), [(2, 8), (3, 4)])
def test_a_picture_may_be_wider_than_a_million_pixels(read, colour_type, depth):
    content, rgb = random_png(1, 1_000_001, colour_type, depth)
    assert np.array_equal(read(content), rgb)


@pytest.mark.parametrize("colour_type", [2, 3])
def test_every_cut_and_every_flipped_byte_is_noticed(read, colour_type):
    content, _ = random_png(5, 6, colour_type, 8 if colour_type == 2 else 4)
    for position in range(1, len(content)):
        with pytest.raises(BadInput, match="ends before"):
            read(content[:position])
        with pytest.raises(BadInput):
            read(content[:position] + bytes([content[position] ^ 4]) + content[position + 1 :])


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda rows: zlib.compress(rows[: len(rows) // 2]),
        lambda rows: zlib.compress(rows)[:-40],
        lambda rows: zlib.compress(b"\x09" + rows[1:]),
        lambda rows: zlib.compress(rows + rows),
        lambda rows: zlib.compress(rows)[:-4] + bytes(4),
        lambda rows: zlib.compress(rows)[:-4],
        lambda rows: b"no deflate stream",
        lambda rows: b"",
    ],
    ids=["few rows", "short", "filter", "many rows", "adler", "no adler", "garbage", "no data"],
)
def test_bad_data_under_good_chunk_checksums_is_noticed(read, spoil, depth):
    rows = filtered_rows(np.random.default_rng(0).integers(0, 256, (6, 7, 3)), depth)
    with pytest.raises(BadInput, match="damaged"):
        read(assemble(7, 6, spoil(rows), depth=depth))


@pytest.mark.parametrize("size", [1, 3, 10**6])
def test_data_may_be_split_into_chunks_anywhere(read, size):
    samples = np.random.default_rng(0).integers(0, 256, (6, 7 if size < 10 else 20_000, 3))
    data = zlib.compress(filtered_rows(samples))
    chunks = [chunk(b"IDAT", data[i : i + size]) for i in range(0, len(data), size)]
    content = assemble(samples.shape[1], 6, b"", before=chunk(b"IDAT", b"").join(chunks))
    assert np.array_equal(read(content), samples / 255)


def test_bytes_after_the_end_and_unknown_chunks_are_harmless(read):
    content, rgb = random_png(4, 4, 2, 8)
    assert np.array_equal(read(content[:33] + chunk(b"laBs", b"x") + content[33:] + b"\n"), rgb)


@pytest.mark.parametrize(
    ("content", "rule", "words"),
    [
        (b"", "file_empty", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "lfs_pointer", "LFS"),
        (saved("jpeg"), "not_png", "JPEG"),
        (saved("bmp"), "not_png", "not a PNG"),
        (assemble(10**5, 10**5, b"x"), "png_too_large", "100,000 x 100,000"),
        (assemble(3000, 3000, b"x"), "png_damaged", "too short"),
        (assemble(10**6 + 1, 1, bytes(9000), depth=16), "png_too_large", "8-bit RGB"),
        (
            saved("png", save_all=True, append_images=[Image.new("RGB", (8, 8), "red")]),
            "png_animated",
            "animated",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_gives_the_true_reason(read, content, rule, words):
    with pytest.raises(BadInput, match=words) as refusal:
        read(content)
    assert refusal.value.finding.rule == rule


def test_an_index_past_the_palette_is_damage_not_black(read):
    def picture(index):
        start = Header(2, 1, 8, PALETTE, 0).encode() + chunk(b"PLTE", bytes([0, 1, 2, 9, 9, 9]))
        return start + chunk(b"IDAT", zlib.compress(bytes([0, 0, index]))) + END

    assert np.rint(read(picture(1)) * 255).tolist() == [[[0, 1, 2], [9, 9, 9]]]
    with pytest.raises(BadInput, match="palette lacks"):
        read(picture(5))
