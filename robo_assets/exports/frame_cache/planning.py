"""Plans one cache: a unit for each camera and for each run of rows, then cache.json."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import partition_key
from robo_assets.core.plan import Plan, Result, Unit
from robo_assets.core.recipe import Recipe, Request, Scope
from robo_assets.episode.stream import Stream
from robo_assets.exports.frame_cache.contents import SetContents
from robo_assets.exports.frame_cache.finishing import finish_cache
from robo_assets.exports.frame_cache.index import FORMAT_VERSION
from robo_assets.exports.frame_cache.jobs import WriteFrames, WriteRows
from robo_assets.sets.index import Member
from robo_assets.sets.reading import Files, camera_content, content_key, unit_groups

_BYTES_PER_PIXEL = {"lossless": 1.3, "jpeg": 0.27}  # of real footage
_ROW_BYTES_PER_SIGNAL = 32
_INDEX_BYTES_PER_PLACE = 100


def plan_cache(
    recipe: Recipe[Any],
    request: Request[Any],
    read_contents: Callable[[Scope[Any], Manifest], SetContents],
) -> Plan:
    scope, [(asset, parents)] = request.scope, request.upstream.items()
    built = next((parent.manifest for parent in parents), None)
    if built is None:
        folder = recipe.folder(scope, request.name)
        raise BadInput("set_empty", folder, "Its set has not been built.", f"Build {asset}.")
    if not built.files:  # exclusions have emptied it
        return Plan([], lambda outcomes, scratch: Result([]))
    contents, codec = read_contents(scope, built), recipe.settings(scope, request.name)["cache"]
    row_units = [_row_unit(group, contents.files) for group in unit_groups(contents.rows)]
    frame_units = [
        _frame_unit(camera, size, codec, contents.files)
        for cameras in contents.cameras
        for camera, size in zip(cameras, contents.sizes, strict=True)
    ]
    units, key = [*row_units, *frame_units], partition_key(scope.variant, request.name)
    index_bytes = _INDEX_BYTES_PER_PLACE * (len(contents.ids) + len(frame_units))
    return Plan(units, partial(finish_cache, key, codec, contents, units), finish_bytes=index_bytes)


def _row_unit(group: Sequence[Member], all_files: Files) -> Unit:
    members = [replace(member, dataset="") for member in group]
    files = {path: all_files[path] for member in members for path in member.episode.paths}
    key = digest("rows", FORMAT_VERSION, content_key(members, files))
    values = sum(member.num_steps * len(member.episode.signals) for member in members)
    job = WriteRows(key, members, files)
    return Unit(key, Path(next(iter(files))), job, output_bytes=values * _ROW_BYTES_PER_SIGNAL)


def _frame_unit(camera: Stream, size: tuple[int, int], codec: str, files: Files) -> Unit:
    """All of the camera, whatever the set keeps of it, so that no edit changes the key."""
    shown = camera.positions or (camera.first, camera.first + (camera.count or 0) - 1)
    positions = range(min(shown), max(shown) + 1)
    content, origin = camera_content(camera, files[camera.path][1])
    span = positions.start - origin, len(positions)
    key = digest("frames", FORMAT_VERSION, content, span, size, codec)
    job = WriteFrames(key, camera, positions, size, codec, {camera.path: files[camera.path]})
    estimate = int(len(positions) * math.prod(size) * _BYTES_PER_PIXEL[codec])
    return Unit(key, Path(camera.path), job, output_bytes=estimate)
