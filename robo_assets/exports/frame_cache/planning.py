"""Plans one cache: a unit for each camera and for each run of rows, then cache.json."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import partition_key
from robo_assets.core.plan import Plan, Result, Unit
from robo_assets.core.recipe import Recipe, Request, Scope
from robo_assets.episode.stream import Stream
from robo_assets.exports.frame_cache.finishing import finish_cache
from robo_assets.exports.frame_cache.index import FORMAT_VERSION
from robo_assets.exports.frame_cache.jobs import WriteFrames, WriteRows
from robo_assets.sets.contents import Entry, SetContents, set_contents
from robo_assets.sets.index import Member, read_set
from robo_assets.sets.reading import Files, camera_content, content_key, signals_only, unit_groups

_BYTES_PER_PIXEL = {"lossless": 1.3, "jpeg": 0.27}  # of real footage
_ROW_BYTES_PER_SIGNAL = 32
_INDEX_BYTES_PER_PLACE = 100

WholeCameras = Callable[[Entry], Sequence[Stream]]  # with the frames that trims cut off


def _read_set(scope: Scope[Any], built: Manifest) -> tuple[SetContents, WholeCameras]:
    return set_contents(read_set(scope.home, built)), lambda entry: entry.episode.cameras


def plan_cache(
    recipe: Recipe[Any],
    request: Request[Any],
    read: Callable[[Scope[Any], Manifest], tuple[SetContents, WholeCameras]] = _read_set,
) -> Plan:
    """`read` gives the set that was built, with absolute paths."""
    scope, [(asset, parents)] = request.scope, request.upstream.items()
    built = next((parent.manifest for parent in parents), None)
    if built is None:
        folder = recipe.folder(scope, request.name)
        raise BadInput("set_empty", folder, "Its set has not been built.", f"Build {asset}.")
    if not built.files:  # exclusions have emptied it
        return Plan([], lambda outcomes, scratch: Result([]))
    contents, whole_cameras = read(scope, built)
    codec = recipe.settings(scope, request.name)["cache"]
    entries, files = list(contents.all_entries()), contents.files.by_path()
    sizes = list(contents.sizes.values())
    units = [_row_unit(group, files) for group in unit_groups([one.member for one in entries])]
    units += [
        _frame_unit(camera, size, codec, files)
        for entry in entries
        for camera, size in zip(whole_cameras(entry), sizes, strict=True)
    ]
    key = partition_key(scope.variant, request.name)
    finish = partial(finish_cache, key, codec, entries, sizes, files, units)
    index_bytes = _INDEX_BYTES_PER_PLACE * len(entries) * (1 + len(sizes))
    return Plan(units, finish, finish_bytes=index_bytes)


def _row_unit(group: Sequence[Member], all_files: Files) -> Unit:
    members = [signals_only(member, member.episode.signals) for member in group]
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
    job = WriteFrames(
        key, camera, positions, size, codec, {path: files[path] for path in camera.paths}
    )
    estimate = int(len(positions) * math.prod(size) * _BYTES_PER_PIXEL[codec])
    return Unit(key, Path(camera.path), job, output_bytes=estimate)
