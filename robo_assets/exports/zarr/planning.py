"""Plans a Zarr export: a unit for each run of rows and for each camera of each episode."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from robo_assets.core.digest import digest
from robo_assets.core.errors import TransientError
from robo_assets.core.plan import Outcome, Plan, Result, Unit
from robo_assets.episode.record import ACTION, EXTRA, STATE
from robo_assets.episode.stream import Stream
from robo_assets.exports.clock import uneven_clock
from robo_assets.exports.named_arrays import SOURCE_STEP, ArrayNames, exported_features
from robo_assets.exports.request import EpisodeUnit, ExportRequest
from robo_assets.exports.steps import Pictures, Signals
from robo_assets.exports.zarr.chunks import ChunkedArray
from robo_assets.exports.zarr.jobs import ROWS, WritePictures, WriteRows, read_rows
from robo_assets.exports.zarr.store import Store
from robo_assets.formats.lerobot.keys import SUBTASK
from robo_assets.formats.zarr.files import EPISODE_ENDS
from robo_assets.sets.index import Member, SetIndex
from robo_assets.sets.reading import unit_groups
from robo_assets.storage.file_hash import hash_file

_VERSION = 1
_USUAL = {"next.reward": "reward", "next.done": "done", SUBTASK: "subtask"}


def plan_zarr(request: ExportRequest) -> Plan:
    _require_no_added_episodes(request)
    index, features = request.index, exported_features(request.index)
    cameras = {name: _camera_array(index, name) for name in index.cameras}
    row_units = [_row_unit(index, group) for group in unit_groups(index.episodes)]
    picture_units = [
        _picture_unit(index, member, camera, cameras[camera.name])
        for member in index.episodes
        for camera in member.episode.cameras
    ]
    units = [*row_units, *picture_units]

    def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
        names, of_rows = _array_names(index), outcomes[: len(row_units)]
        stores = {split: Store(request, split, names, cameras, scratch) for split in request.shares}
        signals = (rows for one in of_rows for rows in read_rows(one.files[ROWS], features))
        chunks = (outcome.files for outcome in outcomes[len(row_units) :])
        for member, rows in zip(index.episodes, signals, strict=True):
            stores[member.split].add(member, rows, [next(chunks) for _ in cameras])
        distances = [seconds for outcome in of_rows for seconds in outcome.data]
        content_hash, outputs = digest([unit.key for unit in units]), []
        for split, store in stores.items():
            pairs = zip(index.episodes, distances, strict=True)
            worst = max(distance for member, distance in pairs if member.split == split)
            outputs += store.finish(content_hash, worst)
        return Result(outputs, findings=list(uneven_clock(index, distances)))

    return Plan(units, finish, finish_bytes=sum(unit.output_bytes for unit in row_units))


def _require_no_added_episodes(request: ExportRequest) -> None:
    """A ReplayBuffer can be opened for appending, and may then hold an episode's only copy."""
    for output in request.previous.files if request.previous and not request.prune else ():
        path = request.home.absolute(output.file.path)
        is_list = path.match(f"{EPISODE_ENDS}/*") and path.is_file()
        if is_list and hash_file(path) != output.file.hash:
            cause = "Episodes have been added or replaced here since the export, and would be lost."
            remedy = (
                "Move the store away, or export to another folder. To do without, pass --prune."
            )
            raise TransientError("export_only_copy", path, cause, remedy)


def _array_names(index: SetIndex) -> ArrayNames:
    """A column that was read from a Zarr gets its own name back, by which a trainer knows it."""

    def folder(name: str) -> str:
        return re.sub(r"^\.|[^\w.-]|^$", "_", name)

    signals = sorted(exported_features(index), key=lambda name: name not in (STATE, ACTION))
    return ArrayNames.unique(
        {name: folder(_USUAL.get(name, name).removeprefix(EXTRA)) for name in signals},
        {name: folder(name) for name in index.cameras},
        [SOURCE_STEP],
    )


def _camera_array(index: SetIndex, camera: str) -> ChunkedArray:
    size, depth = index.cameras[camera], index.depth.get(camera)
    return ChunkedArray(depth.dtype, size) if depth else ChunkedArray("uint8", (*size, 3))


def _row_unit(index: SetIndex, group: Sequence[Member]) -> Unit:
    signals = Signals.of(index, group)
    row_bytes = 4 * sum(feature.dim for feature in index.features.values())
    return Unit(
        key=digest("zarr rows", _VERSION, *signals.content),
        base=Path(next(iter(signals.files))),
        job=WriteRows(signals, exported_features(index)),
        output_bytes=row_bytes * sum(member.num_steps for member in group),
    )


def _picture_unit(index: SetIndex, member: Member, camera: Stream, array: ChunkedArray) -> Unit:
    pictures, depth = Pictures.of(index, member, camera), index.depth.get(camera.name)
    picture_bytes = math.prod(array.row_shape) * np.dtype(array.dtype).itemsize
    return EpisodeUnit(
        episode_id=member.episode.id,
        key=digest("zarr pictures", _VERSION, *pictures.content, array, depth),
        base=Path(camera.path),
        job=WritePictures(pictures, array, depth),
        output_bytes=member.num_steps * picture_bytes,
    )
