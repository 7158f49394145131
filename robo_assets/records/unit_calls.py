"""What a worker does for a unit or a shared step. It imports little, so workers start fast."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.findings import Finding
from robo_assets.core.inputs import RawFile
from robo_assets.core.manifest import UnitRecord, packed
from robo_assets.core.plan import Job, SharedJob
from robo_assets.core.uris import is_remote
from robo_assets.records.staging import stored
from robo_assets.storage import forget_remote_files, stamp_of

if TYPE_CHECKING:
    from robo_assets.storage.remote import RemoteEntry

INPUT_CHANGED = "input_changed"


@dataclass(frozen=True)
class SharedStepCall:
    job: SharedJob
    folders: Mapping[str, Path]
    versions: Sequence["RemoteEntry"] = ()  # of its remote files, as the build listed them

    def __call__(self) -> Any:
        forget_remote_files(but=self.versions)
        return self.job.run(self.folders)


@dataclass(frozen=True)
class UnitCall:
    job: Job
    base: Path
    reads: Sequence[RawFile]
    folder: Path
    shared_results: Sequence[Any]
    sync: bool  # else the build does it, and the worker need not wait for the disk
    versions: Sequence["RemoteEntry"] = ()

    def __call__(self) -> UnitRecord:
        forget_remote_files(but=self.versions)
        try:
            result = self.job.run(self.folder, self.shared_results)
        except BadInput as bad:
            record = rejection(bad.finding, self.base)
        else:
            record = UnitRecord(
                packed_data=packed(result.data),
                files={
                    path.name: stored(path, sync=self.sync)
                    for path in sorted(self.folder.iterdir())
                },
                findings=[_from_base(finding, self.base) for finding in result.findings],
            )
        require_unchanged(self.reads)
        return record


class StartedBefore(Exception):
    """The call is being repeated, since its first worker was lost."""


class Unshared(Exception):
    """The worker's files are not the build's. The arguments are the worker and the problem."""


@dataclass(frozen=True)
class RemoteCall:
    """Runs a call at most once, and only on a host that sees the same files as the build."""

    call: Callable[[], Any]
    start_marker: Path  # a new name in the staging folder
    reads: Sequence[RawFile]

    def __call__(self) -> Any:
        worker = f"on {os.uname().nodename}"
        try:
            self.start_marker.mkdir()
            for file in (file for file in self.reads if not is_remote(file.path)):
                open(file.path, "rb").close()  # also makes NFS renew what it has cached
                if stamp_of(file.path) != file.stamp:
                    raise Unshared(worker, f"{file.path} (It has another file by that name)")
        except FileExistsError:
            raise StartedBefore from None
        except (FileNotFoundError, NotADirectoryError, PermissionError) as cause:
            raise Unshared(worker, f"{cause.filename} ({cause.strerror})") from None
        return self.call()


def rejection(finding: Finding, base: Path) -> UnitRecord:
    return UnitRecord(rejected=_from_base(finding, base))


def _from_base(finding: Finding, base: Path) -> Finding:
    return msgspec.structs.replace(finding, path=os.path.relpath(base / finding.path, base))


def at_base(finding: Finding, base: Path) -> Finding:
    return msgspec.structs.replace(finding, path=os.path.normpath(base / finding.path))


def require_unchanged(files: Sequence[RawFile]) -> None:
    for file in files:
        try:
            stamp = stamp_of(file.path)
        except OSError:
            stamp = None
        if stamp != file.stamp:
            raise TransientError(
                "input_changed",
                file.path,
                "It changed while it was being read.",
                "Build again once it is quiet.",
            )
