"""The arrays that are neither the state, the action nor a camera: columns, fields, or left out."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.names import printable
from robo_assets.episode import left_out
from robo_assets.episode.record import EXTRA
from robo_assets.episode.stream import Locator, Stream
from robo_assets.formats import hdf5, hdf5_unwritten
from robo_assets.formats.json_values import json_value
from robo_assets.readers.hdf5 import Hdf5Datasets
from robo_assets.sources.hdf5.arrays import is_numeric
from robo_assets.sources.hdf5.cameras import holds_pictures
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.streams import Steps, is_of_sane_shape, without_column
from robo_assets.table.mapping import plain_path
from robo_assets.table.stated import METADATA_GROUPS

Arrays = Mapping[str, hdf5.Node]  # by their paths in the episode

_MOST_AXES = 5  # of a step, in lerobot
_MOST_FIELD_VALUES, _MOST_FIELD_BYTES = 1024, 1 << 16
_MOST_MATRIX_VALUES = 16  # of a pose or a camera's matrix, which may be stored flat
_MOST_ROWS_PER_STEP = 200  # more are rather sound, of which one sample a step is of no use
_NO_SERIES = re.compile(
    rf"^({'|'.join(METADATA_GROUPS)})/|calib|(in|ex)trinsic|distortion|matrix|limits|embed|token|"
    r"cloud|mesh|vertices|(?<![a-z])(init|initial|goal|lang|language|emb|points|lut)(?![a-z])",
    re.IGNORECASE,
)
_NEXT_OBSERVATION = re.compile(r"next_(obs(ervations?)?(/.*)?)")


def repeats_observation(steps: Steps, name: str, array: hdf5.Node) -> bool:
    """Whether it is robomimic's `next_obs`: each row is the following one of `obs`."""
    with suppress(BadInput), hdf5.decoding(steps.path):
        named = _NEXT_OBSERVATION.fullmatch(name)
        earlier = steps.dataset(named[1]) if named else None
        if earlier is not None and array.ndim and earlier.shape == array.shape:
            is_small = is_of_sane_shape(array.shape) and array.ndim < 3
            rows = range(len(array) - 1)
            if is_small:
                return np.array_equal(array[:-1], earlier[1:], equal_nan=array.dtype.kind == "f")
            spread = rows[:: max(1, len(rows) // 2)]  # pictures take long to read
            return all(np.array_equal(array[row], earlier[row + 1]) for row in spread)
    return False


def final_observation(steps: Steps, name: str, array: hdf5.Node) -> dict[str, Any]:
    """The last row of an array that `repeats_observation`, which is all that it adds, as a field.

    Empty if the list of episodes cannot hold it, or if the rows that it repeats are not kept.
    """
    is_small = array.size <= _MOST_FIELD_VALUES * len(array) and array.ndim < 3
    is_repeated_kept = not steps.settings.ignores(name.removeprefix("next_"))
    if array.size and is_small and is_repeated_kept and is_numeric(array):
        with suppress(BadInput), hdf5.decoding(steps.path):
            is_written = hdf5_unwritten.first_unstored_row(array, len(array)) is None
            if is_written and not holds_pictures(steps.path, array):
                return {f"source.final/{name}": json_value(array[len(array) - 1])}
    return {}


def small_arrays(steps: Steps, arrays: Arrays) -> dict[str, Any]:
    """Those without a row for each step that the list of episodes can hold, as JSON's values."""
    fields: dict[str, Any] = {}
    for name, array in arrays.items():
        if not _is_by_step(steps, name, array):
            fields |= as_field(steps.path, name, array)
    return fields


def as_field(path: Path, name: str, array: hdf5.Node) -> dict[str, Any]:
    """Empty if the list of episodes cannot hold it."""
    is_small = array.size <= _MOST_FIELD_VALUES and array.nbytes <= _MOST_FIELD_BYTES
    if is_small and _column_dtype(array):
        with suppress(BadInput), hdf5.decoding(path):
            is_unwritten = (
                array.ndim and hdf5_unwritten.first_unstored_row(array, len(array)) is not None
            )
            if not (is_unwritten or holds_pictures(path, array)):
                return {name: json_value(array[()])}
    return {}


def given_columns(steps: Steps) -> dict[str, Stream]:
    """Those that the config names. One that cannot be read costs only itself."""
    columns = {}
    for column, name in (steps.settings.columns or {}).items():
        steps.taken.add(name := plain_path(name))
        try:
            with hdf5.decoding(steps.path):
                array = steps.dataset(name)
                if array is None or not _column_dtype(array) or not array.ndim:
                    array = steps.numbers(name, "Correct `columns` in the config.")
                if reason := _why_unfit(array):
                    raise hdf5.too_large(steps.path, f"{name} is {reason}.")
                columns[column] = _column(steps, column, name, array)
        except BadInput as failure:
            steps.findings.append(without_column(column, failure.finding))
            steps.leave_out([name], left_out.DAMAGED)
    return columns


def further_columns(
    steps: Steps, layout: Layout, arrays: Arrays, taken: Mapping[str, Stream]
) -> dict[str, Stream]:
    """Each of `arrays` that can be a column. The others are noted as left out."""
    known = {name: column for column, name in layout.columns.items() if column not in taken}
    columns: dict[str, Stream] = {}
    for name, array in arrays.items():
        try:
            with hdf5.decoding(steps.path):
                if name not in known and not _is_by_step(steps, name, array):
                    steps.leave_out([name], left_out.NOT_BY_STEP)
                elif reason := _why_unfit(array) or _why_not_plain(steps, array):
                    steps.leave_out([name], reason)
                else:
                    column = known.get(name) or EXTRA + printable(name).replace("/", ".")
                    while column in taken or column in columns:  # `a/b` beside `a.b`
                        column += "_"
                    columns[column] = _column(steps, column, name, array)
        except BadInput as failure:
            steps.findings.append(without_column(name, failure.finding))
            steps.leave_out([name], left_out.DAMAGED)
    return columns


def _is_by_step(steps: Steps, name: str, array: hdf5.Node) -> bool:
    """A recorder may add a last row, for the state in which the last action left the robot."""
    has_own_rate = name in steps.rows_per_step or _may_be_faster_series(steps, name, array)
    return bool(array.ndim and (has_own_rate or len(array) in (steps.count, steps.count + 1)))


def _may_be_faster_series(steps: Steps, name: str, array: hdf5.Node) -> bool:
    """Whether its rows are plausibly times, so that a set is to ask how they align."""
    if name.partition("/")[0] in steps.unclocked:
        return False
    if not is_numeric(array) or _NO_SERIES.search(name) or _why_unfit(array):
        return False
    rows = len(array)
    is_tall = rows > max((_MOST_MATRIX_VALUES, *array.shape[1:]))
    return is_tall and steps.is_far_longer(rows) and rows <= _MOST_ROWS_PER_STEP * steps.count


def _column_dtype(array: hdf5.Node) -> str | None:
    if h5py.check_string_dtype(array.dtype):
        return "string"
    if array.dtype.kind not in "fiub" or array.dtype.itemsize > 8:
        return None
    return "float32" if array.dtype.name == "float16" else str(array.dtype.name)


def _why_unfit(array: hdf5.Node) -> str | None:
    dtype = _column_dtype(array)
    most_axes = 1 if dtype == "string" else _MOST_AXES
    if not (dtype and array.size and 0 < array.ndim <= most_axes + 1):
        return left_out.UNFIT_TYPE
    is_sane = is_of_sane_shape(array.shape) and array.nbytes <= hdf5.MAX_ARRAY_BYTES
    return None if is_sane else left_out.TOO_LARGE


def _why_not_plain(steps: Steps, array: hdf5.Node) -> str | None:
    if holds_pictures(steps.path, array):
        return left_out.UNFIT_TYPE
    if _column_dtype(array) != "string":
        return None
    try:
        texts = {text.decode() for text in array[()].flat}
    except UnicodeDecodeError:
        return left_out.UNFIT_TYPE
    return left_out.PRIVATE_PATH if left_out.holds_private_path(texts) else None


def _column(steps: Steps, column: str, name: str, array: hdf5.Node) -> Stream:
    dtype, shape = str(_column_dtype(array)), tuple(array.shape[1:]) or (1,)
    stream = Stream(
        name=column,
        data=Locator.of(steps.path, Hdf5Datasets([steps.prefix + name])),
        recorded_as=[name],
        dtype=dtype,
        shape=shape,
        positions=steps.positions(name, len(array)),
    )
    if dtype == "string":
        return replace(stream, kind="text")
    return replace(stream, kind="tensor") if len(shape) > 1 else stream
