"""What a store holds: its arrays, where its episodes end, and what it says of them."""

import math
import posixpath
from collections.abc import Iterable
from typing import Any

import numpy as np

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.episode import left_out
from robo_assets.formats.export_description import DESCRIPTION_KEY, description_in
from robo_assets.formats.json_values import json_value
from robo_assets.formats.zarr.arrays import StoredArray, group_attributes
from robo_assets.formats.zarr.files import (
    EPISODE_ENDS,
    METADATA_FILES,
    StoreFiles,
    first_chunk_index,
)
from robo_assets.storage import is_file
from robo_assets.storage.listing import list_folder
from robo_assets.table.arrays.recording import StepArray

DATA, _META = "data/", "meta/"

_MAX_EPISODES = 1_000_000
_MOST_FIELD_VALUES = 1024


class ReplayBuffer:
    """Raises BadInput unless its episodes can be told apart. `keys` are those of all its files."""

    def __init__(self, files: StoreFiles, keys: Iterable[str], *, zeros_recorded: bool) -> None:
        self.files, self._zeros_recorded = files, zeros_recorded
        self.chunk_keys: dict[str, dict[int, list[str]]] = {}  # by array, and by index in its rows
        self._keys = set(keys)
        self._sort(sorted(self._keys))
        self.ends = self._episode_ends()
        attributes = group_attributes(files, "")
        self.description = description_in(files.root, attributes)
        self._fields = {name: attributes[name] for name in attributes if name != DESCRIPTION_KEY}
        for group in (_META, DATA):
            own = group_attributes(files, group)
            self._fields |= {group + name: value for name, value in own.items()}
        self._by_episode: dict[str, list[Any]] = {}
        self.arrays: dict[str, StoredArray] = {}  # those that have a row for each step
        self.faults: dict[str, Finding] = {}  # of the other arrays in `data`
        self.left_out: dict[str, str] = {}
        for key in sorted(self.chunk_keys.keys() - {EPISODE_ENDS}):
            if key.startswith(DATA):
                self._add_steps(key)
            else:
                self._add_field(key)

    def fields(self, episode: int) -> dict[str, Any]:
        own = {name: values[episode] for name, values in self._by_episode.items()}
        fields: dict[str, Any] = json_value(self._fields) | own
        return fields

    def _sort(self, keys: list[str]) -> None:
        """An array is found by its chunks too, so that one without its metadata is not missed."""
        described = [key for key in keys if posixpath.basename(key) in METADATA_FILES]
        nodes = set(map(posixpath.dirname, described))
        groups = {*map(posixpath.dirname, nodes), "data", "meta"}
        groups |= {posixpath.dirname(key) for key in described if key.endswith(".zgroup")}
        for group in () if self.files.is_zip else groups - {""}:
            # A copy makes an array's folder before it fills it.
            listing = list_folder(self.files.path(group))
            paths = (f"{group}/{name}" for name in (*listing.folders, *listing.temporary))
            nodes |= {path for path in paths if not is_file(self.files.path(path))}
        self.chunk_keys = {name: {} for name in nodes - groups}
        for key in keys:
            folders = key.split("/")[:-1]
            above = ["/".join(folders[: depth + 1]) for depth in range(len(folders))]
            array = next((folder for folder in above if folder not in groups), None)
            if array and (index := first_chunk_index(key[len(array) + 1 :])) is not None:
                self.chunk_keys.setdefault(array, {}).setdefault(index, []).append(key)

    def _episode_ends(self) -> list[int]:
        def refusal(cause: str) -> BadInput:
            return BadInput("zarr_layout", self.files.root, cause, "Copy or write it again.")

        if EPISODE_ENDS not in self.chunk_keys:
            raise refusal(f"It has no {EPISODE_ENDS}, as Diffusion Policy's replay buffers do.")
        array = StoredArray(self.files, EPISODE_ENDS)
        if len(array.shape) != 1 or array.dtype.kind not in "iu":
            raise refusal(f"{EPISODE_ENDS} is {array.dtype} of shape {array.shape}, and no rows.")
        if not 0 < array.shape[0] <= _MAX_EPISODES:
            raise refusal(f"It lists {array.shape[0]:,} episodes, not 1 to {_MAX_EPISODES:,}.")
        ends = array.whole().astype(np.int64)
        if (falls := np.flatnonzero(np.diff(ends, prepend=0) < 0)).size:
            raise refusal(f"{EPISODE_ENDS} falls at episode {falls[0]:,}, and must be cumulative.")
        return list(map(int, ends))

    def _add_steps(self, key: str) -> None:
        try:
            array = StoredArray(self.files, key, zeros_recorded=self._zeros_recorded)
        except BadInput as failure:
            self.faults[key] = failure.finding
            return
        if not self.files.is_zip and array.path.removeprefix(self.files.path("")) not in self._keys:
            cause = f"{key} is named like a copy that is under way."
            remedy = "Let the copy finish, or rename the array, or name it in `ignore`."
            self.faults[key] = BadInput("zarr_layout", array.path, cause, remedy).finding
            return
        if (rows := array.shape[0] if array.shape else 0) != self.ends[-1]:
            cause = f"{key} has {rows:,} rows, but {EPISODE_ENDS} ends at {self.ends[-1]:,}."
            remedy = "Let its writer finish, or copy it again. Or name the array in `ignore`."
            self.faults[key] = BadInput("zarr_layout", array.path, cause, remedy).finding
            return
        self.arrays[key] = array
        name = key.removeprefix(DATA)
        self._fields |= {f"{name}/{own}": value for own, value in array.attributes.items()}

    def _add_field(self, key: str) -> None:
        """An array of `meta` with a row for each episode gives each its own value."""
        name = key.removeprefix(_META)
        try:
            array = StoredArray(self.files, key, zeros_recorded=self._zeros_recorded)
            is_by_episode = array.shape[:1] == (len(self.ends),)
            size = math.prod(array.shape[is_by_episode:])
            if size > _MOST_FIELD_VALUES or not step_array(array).dtype:
                self.left_out[key] = left_out.NOT_BY_STEP
            elif is_by_episode:
                self._by_episode[name] = json_value(array.whole())
            else:
                self._fields[name] = json_value(array.whole())
        except BadInput as failure:
            self.faults[key] = failure.finding


def step_array(array: StoredArray) -> StepArray:
    dtype = array.dtype
    if dtype.kind in "SUTO":
        return StepArray("string", array.shape[1:])
    is_plain = dtype.kind in "fiub" and dtype.itemsize <= 8
    return StepArray(dtype.name if is_plain else "", array.shape[1:])
