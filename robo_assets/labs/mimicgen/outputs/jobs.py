"""The work on shards and previews, which runs in worker processes."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.errors import TransientError
from robo_assets.core.inputs import RawFile
from robo_assets.core.plan import JobResult
from robo_assets.labs.mimicgen.outputs.preview_records import PreviewRequest
from robo_assets.labs.mimicgen.records import RunPart
from robo_assets.storage import exists, stamp_of
from robo_assets.storage.file_hash import hash_file

SHARD, PREVIEW = "shard", "preview"


@dataclass(frozen=True)
class ConfirmRun:
    """A unit's key holds the hash that `episode_times` saw, so the file must still have it."""

    path: Path
    hash: str

    def run(self, folders: Mapping[str, Path]) -> None:
        if not exists(self.path):
            raise TransientError(
                "worker_gone",
                self.path,
                "It is gone, but an output that must be written again holds its demos.",
                "Restore it, or run `robo-assets build --prune` to select without it.",
            )
        if hash_file(self.path) != self.hash:
            raise TransientError(
                "selection_outdated",
                self.path,
                "It has changed since its demos were selected.",
                "Run `robo-assets build`, which brings the selection up to date first.",
            )


def reads(path: Path, run_hash: str) -> list[RawFile]:
    with suppress(OSError):  # what was made of an orphaned worker is reused without it
        return [RawFile(str(path), run_hash, stamp_of(path))]
    return []


@dataclass(frozen=True)
class WriteShard:
    """Reports, for each part, the settings in which its `env_args` differ from the first's."""

    parts: Sequence[RunPart]

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        from robo_assets.labs.mimicgen.outputs.shard_file import write_shard

        return JobResult(write_shard(folder / SHARD, self.parts))


@dataclass(frozen=True)
class WritePreview:
    request: PreviewRequest

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        from robo_assets.labs.mimicgen.outputs.preview_file import write_preview

        return JobResult(msgspec.to_builtins(write_preview(folder / PREVIEW, self.request)))
