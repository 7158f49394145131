"""Manifests without their long lists, so that a look at a home neither decodes nor holds those.

summaries/<asset>/<slot>.v1    a cache, of the partition's last manifest
"""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import asdict, replace

from robo_assets.core.digest import digest
from robo_assets.core.home import Home
from robo_assets.core.manifest import (
    FORMAT_VERSION,
    InputRecord,
    Manifest,
    OutputFile,
    SetEntry,
    StoredFile,
    UnitRecord,
)
from robo_assets.records import caches, manifests
from robo_assets.records.unit_timeouts import timed_out_under
from robo_assets.storage import file_status

_KEPT_WHOLE = 160  # more than are built at once
_FORMAT = digest(FORMAT_VERSION, Manifest.__struct_fields__)


class InputOutline(Struct, frozen=True, array_like=True, gc=False):
    id: str
    path: str
    content_hash: str
    first_file: str | None


class Outline(Struct, frozen=True, gc=False):
    """What it takes of a manifest's long lists to judge its partition and to report on it."""

    inputs: list[InputOutline]
    outputs: list[StoredFile]
    unit_files: list[StoredFile]  # those that are no outputs
    timeouts: list[float]  # the settings under which units ran out of time


class _Summary(Struct, frozen=True):
    key: str  # of the manifest's file
    short: Manifest
    outline: Outline


class _Summarized(Manifest, frozen=True, kw_only=True):
    """A manifest that reads its long lists when they are asked for."""

    outline: Outline
    whole: Callable[[], Manifest]

    @property  # type: ignore[misc]
    def inputs(self) -> list[InputRecord]:
        return self.whole().inputs

    @property  # type: ignore[misc]
    def files(self) -> list[OutputFile]:
        return self.whole().files

    @property  # type: ignore[misc]
    def units(self) -> dict[str, UnitRecord]:
        return self.whole().units

    @property  # type: ignore[misc]
    def set_entries(self) -> list[SetEntry]:
        return self.whole().set_entries


def outline(manifest: Manifest) -> Outline:
    """Code that runs for every partition uses this, and not `inputs`, `files` or `units`."""
    if isinstance(manifest, _Summarized):
        return manifest.outline
    inputs = [
        InputOutline(one.id, one.path, one.content_hash, one.files[0][0] if one.files else None)
        for one in manifest.inputs
    ]
    outputs, units = [output.file for output in manifest.files], manifest.units.values()
    published = set(outputs)
    kept = (file for unit in units for file in unit.files.values() if file not in published)
    timeouts = {seconds for seconds in map(timed_out_under, units) if seconds is not None}
    return Outline(inputs, outputs, list(dict.fromkeys(kept)), sorted(timeouts))


class Summaries:
    """Gives the last manifests of a home's partitions, and holds only a few of them whole."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._whole = lru_cache(_KEPT_WHOLE)(manifests.read_manifest)
        self._given: dict[Path, Manifest] = {}

    def manifest(self, path: Path) -> Manifest:
        if (known := self._given.get(path)) is not None:
            return known
        asset, slot, name = path.parts[-3:]
        key = digest(_FORMAT, name, file_status(path).identity)
        cache = self._home.records.joinpath("summaries", asset, f"{slot}.v1")
        summary = caches.load_checked(cache, _Summary)
        if summary is None or summary.key != key:
            whole = self._whole(path)
            short = replace(whole, inputs=[], files=[], units={}, set_entries=[])
            summary = _Summary(key, manifests.as_stored(short), outline(whole))
            caches.save_checked(self._home, cache, summary)
        fields = asdict(manifests.with_shards_in(path.parent, summary.short))
        made = _Summarized(**fields, outline=summary.outline, whole=partial(self._whole, path))
        return self._given.setdefault(path, made)
