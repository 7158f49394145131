import os
from itertools import product

import av
import numpy as np
import pytest

from robo_assets.formats.video.colours import RgbConverter
from robo_assets.formats.video.encoding import open_encoder
from robo_assets.formats.video.probing import probe
from robo_assets.formats.video.sequential import read_frames
from robo_assets.loaders.pictures import PictureMaker
from robo_assets_tests.videos import numbered_video

# Each matrix's code in H.273, and the shares of red and blue in its luma.
MATRICES = {
    "untagged": (2, 0.299, 0.114),
    "bt601": (6, 0.299, 0.114),
    "bt601_pal": (5, 0.299, 0.114),
    "bt709": (1, 0.2126, 0.0722),
    "bt2020": (9, 0.2627, 0.0593),
}
COLOURS = np.array(list(product((20, 235), repeat=3))).reshape(2, 4, 3)
PATCH = 32
LEVELS = 4  # FFmpeg's fast converters round down; a wrong matrix or range is over 10 off


def write_patches(path, encoder, matrix, full, bits):
    """The samples come from the standard's arithmetic, and no scaler touches them."""
    code, red_share, blue_share = MATRICES[matrix]
    red, green, blue = np.moveaxis(COLOURS / 255, 2, 0)
    luma = red_share * red + (1 - red_share - blue_share) * green + blue_share * blue
    chroma = [(blue - luma) / (2 - 2 * blue_share), (red - luma) / (2 - 2 * red_share)]
    step, top = 2 ** (bits - 8), 2**bits - 1
    samples = [luma * top if full else (16 + 219 * luma) * step]
    samples += [128 * step + part * (top if full else 224 * step) for part in chroma]
    frame = av.VideoFrame(4 * PATCH, 2 * PATCH, "yuv420p" if bits == 8 else "yuv420p10le")
    frame.colorspace, frame.color_range = code, 2 if full else 1
    for plane, values in zip(frame.planes, samples, strict=True):
        lines = np.frombuffer(plane, np.uint8 if bits == 8 else "<u2").reshape(plane.height, -1)
        lines[:, : plane.width] = np.kron(values.round(), np.ones((plane.height // 2,) * 2))
    os.environ.setdefault("SVT_LOG", "1")
    with av.open(path, "w") as container:
        stream = container.add_stream(encoder, rate=30, options={"crf": "1"})
        stream.width, stream.height, stream.pix_fmt = frame.width, frame.height, frame.format.name
        stream.codec_context.colorspace = frame.colorspace
        stream.codec_context.color_range = frame.color_range
        open_encoder(stream)
        container.mux([*stream.encode(frame), *stream.encode()])
    return str(path)


@pytest.fixture(
    scope="module",
    params=list(product(["libx264", "libsvtav1"], MATRICES, [False, True], [8, 10])),
    ids=lambda case: "-".join(map(str, case)),
)
def patches(request, tmp_path_factory):
    return write_patches(tmp_path_factory.mktemp("colours") / "a.mp4", *request.param)


def assert_true_colours(picture):
    side = len(picture) // 2
    centres = np.asarray(picture, int)[side // 2 :: side, side // 2 :: side]
    np.testing.assert_allclose(centres, COLOURS, atol=LEVELS)


def test_reader_gives_the_true_colours(patches):
    assert_true_colours(next(read_frames(patches, probe(patches), [0], []))[1])


def test_loader_and_thumbnails_give_the_true_colours(patches, seeker):
    frame = seeker.frame_at(patches, 0, 0.01)
    for size in (None, (32, 64)):
        assert_true_colours(PictureMaker(size, uint8=True).tensor([frame])[0].permute(1, 2, 0))
    assert_true_colours(RgbConverter().thumbnail(frame, 16, 32))


def test_one_videos_tags_do_not_colour_the_next(tmp_path):
    converter = RgbConverter()
    for matrix, full in product(["bt709", "bt601_pal", "bt2020", "untagged"], [True, False]):
        with av.open(write_patches(tmp_path / "a.mp4", "libx264", matrix, full, 10)) as container:
            assert_true_colours(converter.picture(next(container.decode(video=0))))


@pytest.mark.parametrize(
    ("pixel_format", "tags", "depends"),
    [
        ("yuv420p", "colormatrix=bt709:colorprim=bt709:transfer=bt709", False),
        ("yuvj420p", "colormatrix=bt470bg", False),
        ("yuv420p10le", "colormatrix=bt709", True),
        ("yuv420p", "transfer=arib-std-b67", True),
        ("yuv420p", "colorprim=smpte432", True),
        ("yuv420p", "interlaced=1", True),
    ],
)
def test_probe_tells_whether_the_library_decides_the_pixels(tmp_path, pixel_format, tags, depends):
    options = {"x264-params": tags}
    path = numbered_video(tmp_path / "a.mp4", [0], pixel_format=pixel_format, options=options)
    assert probe(path).depends_on_library == depends
