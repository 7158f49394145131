"""How a camera is cropped and turned. It is apart from its reader, which loads FFmpeg."""

from typing import Any

from msgspec.structs import replace

from robo_assets.episode.stream import Locator, ReaderOptions, Stream

Box = tuple[int, int, int, int]  # top, left, height and width


class Cropped(ReaderOptions, frozen=True):
    """Wraps the options of the reader that gives the whole picture."""

    reader = "cropped"

    inner_reader: str
    inner_options: dict[str, Any]
    inner_size: tuple[int, int]
    box: Box
    degrees: int = 0  # clockwise, after the crop


def cropped(camera: Stream, box: Box, degrees: int) -> Stream:
    """It has no `video_format`, so that no export copies the raw video."""
    assert camera.size
    inner, (_, _, height, width) = camera.data, box
    options = Cropped(inner.reader, inner.options, camera.size, box, degrees)
    data = Locator.of(inner.uri, options, inner.further_uris)
    # The box is in pixels, so a rendered camera must now be drawn at one size.
    camera = replace(camera, data=data, video_format=None, is_rendered=False)
    return camera.sized((width, height) if degrees % 180 else (height, width))


def is_cropped(camera: Stream) -> bool:
    return camera.data.reader == Cropped.reader


def uncropped(camera: Stream) -> Stream:
    """The camera as its container's reader takes it."""
    if not is_cropped(camera):
        return camera
    options = camera.data.options
    data = replace(camera.data, reader=options["inner_reader"], options=options["inner_options"])
    height, width = options["inner_size"]
    return replace(camera, data=data).sized((height, width))
