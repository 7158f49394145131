"""An episode's cameras and depth maps: the config's, the layout's, and those that are found."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.names import printable
from robo_assets.episode import left_out
from robo_assets.episode.stream import Locator, Stream, as_depth, camera_stream
from robo_assets.formats import hdf5
from robo_assets.formats.depth.format import DepthFormat, depth_unit
from robo_assets.formats.depth.images import decode_depth, holds_depth
from robo_assets.formats.picture_arrays import UNUSABLE_REMEDY
from robo_assets.readers.hdf5 import Hdf5Pictures
from robo_assets.sources.hdf5.arrays import is_numeric
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.picture_arrays import (
    may_hold_pictures,
    picture_options,
)
from robo_assets.sources.hdf5.streams import Steps
from robo_assets.table.mapping import plain_path
from robo_assets.table.stated import Levels, stated_bgr, stated_depth_unit

Arrays = Mapping[str, hdf5.Node]  # by their paths in the episode

_DEPTH = re.compile(r"depth|distance_to")
# What else a camera gives, often in the shape of a picture or of a depth map.
_OTHER_KINDS = re.compile(
    r"normals|segment|semantic|motion_vec|confidence|point_?cloud|(in|ex)trinsic|disparity|"
    r"(?<![a-z])(seg|segmap|mask|label|instance|flow|point|cloud|pcd|xyz|normal|conf|heatmap)s?"
    r"(?![a-z])"
)
_NOT_COLOUR = re.compile(r"mask|tactile|(?<![a-z])(touch|taxels?)(?![a-z])")
_NOT_DEPTH = re.compile(
    r"(?<![a-z])(ir|infrared|gr[ae]y|intensity|amplitude|valid|validity|std|variance|"
    r"uncertainty|error|features?|embeddings?)(?![a-z])"
)
_CAMERA_SUFFIXES = ("_image", "_rgb")
_ONLY_A_KIND = re.compile(r"rgb|colou?r|images?|depth|distance_to_\w+", re.IGNORECASE)
_SMALLEST_SIDE = 5  # anything smaller is rather a pose or a camera's matrix
_PICTURE_STARTS = (b"\xff\xd8\xff", b"\x89PNG")


def is_named_as_colour(name: str) -> bool:
    words = _words(name)
    if _OTHER_KINDS.search(words) or _NOT_COLOUR.search(words):
        return False
    # A depth camera has colour pictures too.
    is_its_colour = re.search(r"depth_?cam(era)?[\w-]*[/_](rgb|colou?r)$", words)
    return bool(is_its_colour or not re.search("depth|distance", words))


def _is_named_as_depth(name: str) -> bool:
    """By its own name, or else by that of the group that it lies in."""
    parts = _words(name).split("/")
    words = parts[-1] if _DEPTH.search(parts[-1]) else "/".join(parts[-2:])
    return bool(
        _DEPTH.search(words) and not (_OTHER_KINDS.search(words) or _NOT_DEPTH.search(words))
    )


def _words(name: str) -> str:
    """`depthMask` becomes `depth_mask`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()


def camera_name(key: str) -> str:
    suffix = next((suffix for suffix in _CAMERA_SUFFIXES if key.endswith(suffix)), "")
    return printable(key.removesuffix(suffix) or key)


def cameras_in(steps: Steps, folder: str, *, all_cameras: bool) -> dict[str, str]:
    """The arrays of a layout's group that are meant as cameras, whatever they hold, by camera."""
    keys = [key for key in steps.members(folder) if all_cameras or camera_name(key) != key]
    keys = list(filter(is_named_as_colour, keys))
    shorts = list(map(camera_name, keys))
    return {
        short if shorts.count(short) == 1 else key: f"{folder}/{key}"
        for key, short in zip(keys, shorts, strict=True)
    }


def found_colour(steps: Steps, arrays: Arrays) -> list[str]:
    return [
        name
        for name, array in arrays.items()
        if is_named_as_colour(name)
        and _is_long_enough(steps, array)
        and holds_colour(steps.path, array)
    ]


def found_depth(steps: Steps, arrays: Arrays) -> list[str]:
    return [
        name
        for name, array in arrays.items()
        if _is_named_as_depth(name)
        and _is_long_enough(steps, array)
        and (_depth_size(array) or holds_depth(_first_encoded(steps.path, array)))
    ]


def holds_pictures(path: Path, array: hdf5.Node) -> bool:
    """Whether its rows are encoded pictures, which no column should take for text or numbers."""
    return _first_encoded(path, array).startswith(_PICTURE_STARTS)


def with_names(found: list[str], taken: Mapping[str, str], *, suffix: str = "") -> dict[str, str]:
    """A camera's name for each array: the end of its path, or all of it where that is taken."""
    named: dict[str, str] = {}
    for name in found:
        *folders, key = name.split("/")
        short = folders[-1] if folders and _ONLY_A_KIND.fullmatch(key) else camera_name(key)
        short = short if suffix.strip("_") in short.lower() else short + suffix
        while short in taken or short in named:
            short = name.replace("/", "_") if short != name.replace("/", "_") else f"{short}_2"
        named[printable(short)] = name
    return named


class Cameras:
    """Describes them. A fault costs only its own camera."""

    def __init__(self, steps: Steps, layout: Layout, fields: Levels) -> None:
        self._steps, self._layout, self._fields = steps, layout, fields
        self.broken: dict[str, str] = {}
        self.lacks: dict[str, str] = {}
        self.conventions_used: set[str] = set()

    def take(self, arrays: Arrays) -> list[Stream]:
        """`arrays` are those that are not yet taken or ignored."""
        steps, given = self._steps, self._steps.settings
        chosen = {
            *map(plain_path, (*(given.cameras or {}).values(), *(given.depth or {}).values()))
        }
        free = {name: array for name, array in arrays.items() if name not in chosen}
        usual = {
            camera: name
            for camera, name in self._layout.cameras.items()
            if name not in chosen | steps.taken and not given.ignores(name)
        }
        unnamed = {name: array for name, array in free.items() if name not in usual.values()}
        usual |= with_names(found_colour(steps, unnamed), usual | (given.depth or {}))
        colour = usual if given.cameras is None else given.cameras
        usual_depth = with_names(found_depth(steps, unnamed), colour, suffix="_depth")
        depth = given.depth if given.depth is not None or given.cameras == {} else usual_depth
        for found, taken in ((usual, colour), (usual_depth, depth)):
            if found is not taken:
                steps.leave_out(found.values(), left_out.NOT_CHOSEN)

        streams = []
        for describe, named in ((self._colour, colour), (self._depth, depth or {})):
            for camera, name in named.items():
                steps.taken.add(plain_path(name))
                try:
                    with hdf5.decoding(steps.path):
                        streams.append(self._oriented(describe(camera, plain_path(name))))
                except BadInput as failure:
                    self.broken[camera] = failure.finding.cause
                    steps.findings.append(replace(failure.finding, camera=camera))
        return streams

    def _colour(self, camera: str, name: str) -> Stream:
        steps = self._steps
        array, place = steps.dataset(name), steps.prefix + name
        if array is not None and hdf5.is_encoded_stream(array):
            if holds_depth(_first_encoded(steps.path, array)):
                return self._depth(camera, name)
            options, size = Hdf5Pictures(place, encoded=True), None
        elif array is not None and hdf5.is_picture_stream(array):
            options, size = Hdf5Pictures(place), array.shape[1:3]
        elif array is not None and may_hold_pictures(array):
            options = picture_options(steps.path, array, place, min(steps.count, len(array)))
            size = array.shape[2:] if options.channels_first else array.shape[1:3]
        else:
            raise self._unusable(name, array, "JPEG pictures or (steps, height, width, 3) bytes")
        options = replace(options, bgr=self._is_bgr(name, encoded=options.encoded))
        return self._stream(camera, name, len(array), options, size)

    def _depth(self, camera: str, name: str) -> Stream:
        steps = self._steps
        array, place = steps.dataset(name), steps.prefix + name
        if array is not None and (size := _depth_size(array)):
            dtype = array.dtype
            options = Hdf5Pictures(place, channels_first=array.shape[1] == 1)
        elif array is not None and (first := _first_encoded(steps.path, array)):
            depth = decode_depth(steps.path, first, f"Frame 0 of {name}")
            dtype, size, options = depth.dtype, depth.shape, Hdf5Pictures(place, encoded=True)
        else:
            raise self._unusable(name, array, "PNG pictures or (steps, height, width) numbers")
        stated = stated_depth_unit(self._fields, name)
        unit = steps.settings.depth_unit or depth_unit(stated)
        if not (unit or stated) and self._layout.depth_unit:
            unit = self._layout.depth_unit
            self.conventions_used.add("depth_unit")
        is_short = np.can_cast(dtype, np.uint16)
        if not np.can_cast(dtype, np.float32):
            steps.changes.append(f"{name} is {dtype.name}, and becomes float32.")
        stream = self._stream(camera, name, len(array), options, size)
        return as_depth(stream, DepthFormat("uint16" if is_short else "float32", unit))

    def _stream(
        self, camera: str, name: str, rows: int, options: Hdf5Pictures, size: Any
    ) -> Stream:
        steps = self._steps
        return camera_stream(
            camera,
            Locator.of(steps.path, options),
            size,
            recorded_as=[name],
            count=steps.count,
            positions=steps.positions(name, rows),
        )

    def _is_bgr(self, name: str, *, encoded: bool) -> bool:
        given = self._steps.settings.bgr
        if (stated := stated_bgr(self._fields, name) if given is None else given) is not None:
            # "bgr" may tell what an encoder was given, and then its picture is an ordinary one.
            if given is None and stated and encoded:
                self.lacks["colour order"] = (
                    "It states BGR, of pictures that are encoded. `bgr` is true only if a viewer "
                    "shows them with red and blue swapped."
                )
            return stated
        if encoded and self._layout.bgr is None:
            self.lacks["colour order"] = self._layout.about_bgr
        elif encoded:
            self.conventions_used.add("bgr")
        return encoded and bool(self._layout.bgr)

    def _oriented(self, camera: Stream) -> Stream:
        upside_down = self._steps.settings.upside_down
        if upside_down is None:
            upside_down = self._layout.upside_down
            self.conventions_used.add("upside_down")
        return camera.with_options(Hdf5Pictures, upside_down=upside_down)

    def _unusable(self, name: str, array: hdf5.Node | None, wanted: str) -> BadInput:
        held = "no array" if array is None else f"{array.dtype} of shape {array.shape}"
        cause = f"{name} holds {held}, not {wanted} of up to {hdf5.MAX_PIXELS:,} pixels."
        return BadInput("camera_unusable", self._steps.path, cause, UNUSABLE_REMEDY)


def _is_long_enough(steps: Steps, array: hdf5.Node) -> bool:
    """A single picture, such as one of the goal, is no camera."""
    return bool(array.ndim and len(array) >= steps.count)


def holds_colour(path: Path, array: hdf5.Node) -> bool:
    """Floats may be anything, so they count only where a name or the config says so."""
    if may_hold_pictures(array) and array.dtype == np.uint8:
        return bool(sorted(array.shape[1:])[1] >= _SMALLEST_SIDE)
    return holds_pictures(path, array)


def _depth_size(array: hdf5.Node) -> tuple[int, ...] | None:
    shape = tuple(array.shape[1:])
    if len(shape) == 3:
        shape = shape[1:] if shape[0] == 1 else shape[:2] if shape[2] == 1 else ()
    fits = len(shape) == 2 and min(shape) >= _SMALLEST_SIDE and math.prod(shape) <= hdf5.MAX_PIXELS
    return shape if fits and is_numeric(array) else None


def _first_encoded(path: Path, array: hdf5.Node) -> bytes:
    with suppress(BadInput), hdf5.decoding(path):
        if hdf5.is_encoded_stream(array) and len(array):
            return hdf5.unpadded(array[0])
    return b""
