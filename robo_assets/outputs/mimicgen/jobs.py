"""The work on shards, which runs in worker processes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robo_assets.core.digest import hash_file
from robo_assets.core.errors import TransientError
from robo_assets.core.plan import JobResult
from robo_assets.sources.mimicgen.records import RunPart

SHARD = "shard"


@dataclass(frozen=True)
class ConfirmRun:
    """A shard's key holds the hash that `episode_times` saw, so the file must still have it."""

    path: Path
    hash: str

    def run(self, folders: Mapping[str, Path]) -> None:
        if not self.path.exists():
            raise TransientError(
                "worker_gone",
                self.path,
                "It is gone, but a shard that must be written again holds its demos.",
                "Restore it, or run `robo-assets build --prune` to select without it.",
            )
        if hash_file(self.path) != self.hash:
            raise TransientError(
                "selection_outdated",
                self.path,
                "It has changed since its demos were selected.",
                "Run `robo-assets build`, which brings the selection up to date first.",
            )


@dataclass(frozen=True)
class WriteShard:
    """Reports, for each part, the settings in which its `env_args` differ from the first's."""

    parts: Sequence[RunPart]

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        from robo_assets.outputs.mimicgen.shard_file import write_shard

        return JobResult(write_shard(folder / SHARD, self.parts))
