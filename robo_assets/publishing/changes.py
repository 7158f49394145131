"""What must change at a destination, and whether we may change it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from msgspec.structs import replace

from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.names import some
from robo_assets.pipelines import registered_exports
from robo_assets.publishing.local_files import LocalDataset, include_flags
from robo_assets.publishing.record import Record, SentFile
from robo_assets.storage.remote import RemoteEntry

_ZARR_GROUP = ".zgroup"  # zarr's own entry file. Ours, beside it, must never be absent alone
_ZARR_OVERRIDES = (".zmetadata", "zarr.json")  # where zarr finds one, it opens that first
_SHARES = {"train": "training share", "validation": "held-out share"}


@dataclass(frozen=True)
class Found:
    """A destination's files, by name."""

    listed: Mapping[str, RemoteEntry]
    record: Record | None
    ours: Mapping[str, SentFile]  # those that are as we sent them

    @classmethod
    def of(cls, listed: Mapping[str, RemoteEntry], record: Record | None) -> "Found":
        recorded = record.files.items() if record else ()
        ours = {n: file for n, file in recorded if n in listed and listed[n].etag in file.etags}
        return cls(listed, record, ours)


@dataclass(frozen=True)
class Changes:
    dataset: LocalDataset
    send: list[str]  # entry files last
    delete: list[str]
    kept: dict[str, SentFile]

    def record(
        self, files: Mapping[str, SentFile], pending: dict[str, SentFile] | None = None
    ) -> Record:
        format, split = self.dataset.export.manifest.asset, self.dataset.export.split
        return Record(format=format, split=split, files=dict(files), pending=pending)


def entry_files(names: Iterable[str]) -> list[str]:
    """Those that a reader of any format opens first, in the order in which they must come."""
    known = [export.entry_file for export in registered_exports().values()]
    known += [_ZARR_GROUP, *_ZARR_OVERRIDES]
    return sorted(set(known).intersection(names), key=known.index)


def strays(dataset: LocalDataset, found: Found) -> list[str]:
    """The files there that a trainer would take for a part of the dataset, and that are none."""
    globs = "|".join(map(re.escape, dataset.export.format.data_globs))
    is_read = re.compile(globs.replace(r"\*", "[^/]*")).fullmatch
    return [name for name in found.listed if name not in dataset.files and is_read(name)]


def plan_changes(
    dataset: LocalDataset, found: Found, destination: str, *, overwrite: bool, prune: bool
) -> Changes:
    recorded = {*found.record.files, *(found.record.pending or ())} if found.record else set()
    kept = {
        name: replace(file, etags=found.ours[name].etags)
        for name, file in dataset.files.items()
        if name in found.ours and found.ours[name].hash == file.hash
    }
    send = sorted(dataset.files.keys() - kept, key=PurePosixPath)
    concerned = found.listed.keys() & {*dataset.files, *recorded, *strays(dataset, found)}
    outdated = _outdated(dataset, found, [*send, *concerned - dataset.files.keys()]) - concerned
    if not overwrite:
        _require_same_kind(dataset, found.record, destination)
        _require_ours(concerned - found.ours.keys(), recorded, outdated, destination)
    if not prune:
        _require_users_files(dataset, found, destination)
    last = entry_files(send)
    delete = sorted((concerned | outdated) - dataset.files.keys())
    return Changes(dataset, [*(name for name in send if name not in last), *last], delete, kept)


def _outdated(dataset: LocalDataset, found: Found, changed: Sequence[str]) -> set[str]:
    """The files there that a reader has computed from those that change, and would not renew."""
    derived = dataset.export.format.trainer_use.derived_files
    return {
        name
        for name in derived.keys() & found.listed.keys()
        if any(PurePosixPath(one).is_relative_to(at) for at in derived[name] for one in changed)
    }


def _require_same_kind(dataset: LocalDataset, record: Record | None, destination: str) -> None:
    export = dataset.export
    if record and (record.format, record.split) != (export.manifest.asset, export.split):
        raise RoboAssetsError(
            f"{destination} holds the {_SHARES.get(record.split, record.split)} of a "
            f"{record.format} export, and {export.root} is the {_SHARES[export.split]} of a "
            f"{export.manifest.asset} export. Choose another destination, or pass --replace."
        )


def _require_ours(
    foreign: set[str], recorded: set[str], outdated: set[str], destination: str
) -> None:
    causes = {
        "Changed by someone else since it was published": foreign & recorded,
        "Not published by robo-assets, and in the dataset's place": foreign - recorded,
        "Computed there from files that now change, and would mislead readers": outdated,
    }
    if foreign or outdated:
        told = " ".join(f"{why}: {some(sorted(names))}." for why, names in causes.items() if names)
        raise RoboAssetsError(
            f"{destination}: {told} Nothing was touched. Choose another destination, or pass "
            "--replace to overwrite or delete these files."
        )


def _require_users_files(dataset: LocalDataset, found: Found, destination: str) -> None:
    """A build writes an edited file anew, so one that is included may no longer hold the edit."""

    def is_lost(name: str, there: SentFile) -> bool:
        here = dataset.files.get(name)
        return there.is_users and not (here and (here.is_users or here.hash == there.hash))

    lost = [name for name, file in found.ours.items() if is_lost(name, file)]
    if lost:
        raise RoboAssetsError(
            f"{destination}: Added or edited by hand for an earlier publish, and would be lost: "
            f"{some(lost)}. Put your version into {dataset.export.root} and pass "
            f"{include_flags(lost)}, or pass --prune to do without."
        )
