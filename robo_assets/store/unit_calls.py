"""What a worker does for a unit or a feed. It imports little, so that workers start fast."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.findings import Finding
from robo_assets.core.manifest import UnitRecord
from robo_assets.core.plan import FeedJob, Job
from robo_assets.core.sources import RawFile, Stamp
from robo_assets.store.staging import stored, write_marker

INPUT_CHANGED = "input_changed"


@dataclass(frozen=True)
class FeedCall:
    job: FeedJob
    folders: Mapping[str, Path]

    def __call__(self) -> Any:
        return self.job.run(self.folders)


@dataclass(frozen=True)
class UnitCall:
    job: Job
    base: Path
    reads: Sequence[RawFile]
    folder: Path
    marker: Path
    fed: Sequence[Any]

    def __call__(self) -> UnitRecord:
        try:
            made = self.job.run(self.folder, self.fed)
        except BadInput as bad:
            record = rejection(bad.finding, self.base)
        except Exception:
            require_unchanged(self.reads)  # a file that changes can break a reader in any way
            raise
        else:
            record = UnitRecord(
                data=msgspec.json.decode(msgspec.json.encode(made.data)),  # as when reused
                files={path.name: stored(path) for path in sorted(self.folder.iterdir())},
                findings=[_from_base(finding, self.base) for finding in made.findings],
            )
        require_unchanged(self.reads)
        write_marker(self.marker, record)
        return record


def rejection(finding: Finding, base: Path) -> UnitRecord:
    return UnitRecord(rejected=_from_base(finding, base))


def _from_base(finding: Finding, base: Path) -> Finding:
    return msgspec.structs.replace(finding, path=os.path.relpath(base / finding.path, base))


def at_base(finding: Finding, base: Path) -> Finding:
    return msgspec.structs.replace(finding, path=os.path.normpath(base / finding.path))


def require_unchanged(files: Sequence[RawFile]) -> None:
    for file in files:
        try:
            stamp = Stamp.of(file.path)
        except OSError:
            stamp = None
        if stamp != file.stamp:
            raise TransientError(
                "input_changed",
                file.path,
                "It changed while it was being read.",
                "Build again once it is quiet.",
            )
