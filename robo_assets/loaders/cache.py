"""Reads a frame cache, and serves only what was made from the content that the index names."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput, FindingError
from robo_assets.core.findings import AnyPath, warning
from robo_assets.core.names import counted
from robo_assets.exports.frame_cache.codecs import decode_depth_record, decode_picture, decode_rows
from robo_assets.exports.frame_cache.index import (
    CACHE_FILE,
    FORMAT_VERSION,
    FRAMES_SUFFIX,
    ROWS_SUFFIX,
    CachedEpisode,
    CacheIndex,
    Place,
    frames_content,
    rows_content,
)
from robo_assets.exports.frame_cache.records import read_record
from robo_assets.loaders.raw_files import RawFiles
from robo_assets.sets.contents import Entry
from robo_assets.sets.packed import Packed, Records
from robo_assets.storage.files import check_file, reading

_BUILD = "Run `robo-assets build`."


class CacheWarning(UserWarning):
    """The raw files are read in place of a frame cache. They give the same frames, slowly."""


class FrameCache:
    """What one dataset may take from a cache. It holds no file open."""

    def __init__(self, folder: Path, index: CacheIndex, episodes: Packed[CachedEpisode]) -> None:
        self.folder, self.codec, self.psnr_db = folder, index.codec, index.psnr_db
        self.episodes = episodes  # by position in the set

    def rows(self, place: Place | None) -> dict[str, NDArray[Any]] | None:
        record = place and self._record(place, ROWS_SUFFIX, place.first)
        return decode_rows(record) if record else None

    def pictures(self, place: Place, positions: Sequence[int]) -> list[NDArray[np.uint8]]:
        """Each (H, W, 3). There is none where the raw file has to give them, or say why not."""
        return [decode_picture(record, self.codec) for record in self._frames(place, positions)]

    def depth(self, place: Place, positions: Sequence[int]) -> list[NDArray[Any]]:
        """The same of depth maps, each (H, W)."""
        return list(map(decode_depth_record, self._frames(place, positions)))

    def _frames(self, place: Place, positions: Sequence[int]) -> list[bytes]:
        numbers = [position - place.first for position in positions]
        if not all(0 <= number < place.count for number in numbers):
            _warn("cache_stale", self.folder, "It lacks frames that the set shows.", _BUILD)
            return []
        records = [self._record(place, FRAMES_SUFFIX, number) for number in numbers]
        return records if all(records) else []

    def _record(self, place: Place, suffix: str, number: int) -> bytes:
        path = f"{self.folder}/{place.key}{suffix}"
        with reading(path):
            try:
                return read_record(path, place.key, number)
            except FileNotFoundError:
                cause = "It has lost files since the dataset was opened, as in a rebuild."
                _warn("cache_stale", self.folder, cause, "Open the dataset again.")
                return b""


def open_cache(
    folder: Path,
    entries: Records[Entry],
    files: RawFiles,
    sizes: list[tuple[int, int]],
    *,
    is_resized: bool,
    codecs: Sequence[str],
) -> FrameCache | None:
    """Warns of all that it cannot serve. `is_resized`: `sizes` are the caller's, not the set's."""
    try:
        index = _read_index(folder / CACHE_FILE)
        with reading(folder):
            names = set(os.listdir(folder))
    except FindingError as failure:
        finding = failure.finding
        _warn(finding.rule, finding.path, finding.cause, finding.remedy)
        return None
    if codecs and index.codec not in ("lossless", *codecs):
        cause = f"It holds {index.codec} pictures, and the config asks for {codecs[-1]} ones."
        _warn("cache_stale", folder, cause, _BUILD)
        return None
    if is_resized and sizes != index.sizes:
        held, asked = ("x".join(map(str, own[0])) for own in (index.sizes or sizes, sizes))
        cause = f"Its pictures are {held}, and the `size` option asks for {asked}."
        _warn("cache_size", folder, cause, "Leave that out, or give the set that size and build.")
        return None

    def valid(place: Place | None, suffix: str, content: object) -> Place | None:
        return place if place and place.key + suffix in names and place.holds(content) else None

    served: dict[int, CachedEpisode] = {}
    for entry in entries:
        episode, cached = entry.episode, index.of(entry)
        places = dict(enumerate(cached.cameras))
        rows = rows_content(entry.member, files.hash_of)
        cameras = (
            valid(places.get(n), FRAMES_SUFFIX, frames_content(camera, sizes[n], files.hash_of))
            for n, camera in enumerate(episode.cameras)
        )
        served[entry.position] = CachedEpisode(valid(cached.rows, ROWS_SUFFIX, rows), (*cameras,))
    if stale := sum(not (one.rows and all(one.cameras)) for one in served.values()):
        cause = f"It is stale or incomplete for {stale:,} of {counted(len(served), 'episode')}."
        _warn("cache_stale", folder, cause, _BUILD)
    if not any(one.rows or any(one.cameras) for one in served.values()):
        return None
    by_position = (served.get(position, CachedEpisode()) for position in range(max(served) + 1))
    return FrameCache(folder, index, Packed(by_position, CachedEpisode))


class _Version(msgspec.Struct):
    format_version: int


def _read_index(path: Path) -> CacheIndex:
    if not os.path.lexists(path):
        remedy = f"{_BUILD} A snapshot has a cache only if it froze that asset too."
        raise BadInput("cache_missing", path.parent, "There is no frame cache here.", remedy)
    check_file(path)
    with reading(path):
        content = path.read_bytes()
    try:
        if (version := msgspec.json.decode(content, type=_Version).format_version) > FORMAT_VERSION:
            cause = f"Its format is version {version}; this robo-assets reads {FORMAT_VERSION}."
            raise BadInput("index_too_new", path, cause, "Upgrade robo-assets in this environment.")
        return msgspec.json.decode(content, type=CacheIndex)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as failure:
        remedy = "Run `robo-assets verify` and then `robo-assets build`."
        raise BadInput("cache_damaged", path, f"It cannot be read: {failure}.", remedy) from None


def _warn(rule: str, path: AnyPath, cause: str, remedy: str) -> None:
    finding = warning(rule, path, f"{cause} The raw files are read instead, slowly.", remedy)
    warnings.warn(f"{finding.message} [{rule}]", CacheWarning, stacklevel=2)
