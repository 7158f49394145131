"""What the jobs report, and what each asset hands on in its manifest's `memory`."""

from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from robo_assets.core.findings import Finding
from robo_assets.core.manifest import Manifest, Origin

T = TypeVar("T")

ORIGIN_STEPS = "origin_steps"  # the attribute of a trimmed demo in a shard, as "from:to"


class SourceRule(Struct, frozen=True):
    """Which of the source demos a run drew from."""

    filter_key: str | None = None
    start: int | None = None
    n: int | None = None
    dataset_path: str | None = None  # on the machine that ran it
    dropped: list[str] = []  # by RoboCasa's branch, which could not split them into subtasks


class SourceDemo(Struct, frozen=True, array_like=True):
    name: str
    object: str | None


class ScannedDemo(Struct, frozen=True, omit_defaults=True):
    name: str
    num_frames: int | None = None
    content_hash: str | None = None
    source_indices: list[int] = []  # distinct, in the order of its subtasks
    facts: dict[str, Any] = {}
    metadata: dict[str, Any] = {}
    findings: list[Finding] = []
    problem: Finding | None = None


class Run(Struct, frozen=True):
    """A finished worker. Paths are as `Home.relative` gives them."""

    worker: str
    target: str
    path: str  # of its merged file
    hash: str
    bytes_per_frame: int
    source_path: str
    times_path: str
    rule_paths: list[str] = []  # its mg_config.json and log.txt

    @property
    def shared_paths(self) -> list[str]:
        """The files that time and name all of its demos."""
        return [self.source_path, self.times_path, *self.rule_paths]


class Success(Struct, frozen=True):
    episode_id: str
    worker: str
    demo: str
    t: float
    source_demo: str
    source_object: str
    num_frames: int


class WorkerMemory(Struct, frozen=True):
    run: Run
    successes: list[Success]  # the usable ones
    pinned: dict[str, float]  # padded times, by the demo's name and content
    dataset_path: str | None


class SelectionMemory(Struct, frozen=True):
    """Only what is kept: any other worker may come and go, and nothing downstream is stale."""

    kept: list[Success]
    runs: dict[str, Run]

    def origins(self, successes: list[Success]) -> list[Origin]:
        runs = [self.runs[success.worker] for success in successes]
        shared = dict.fromkeys(path for run in runs for path in run.shared_paths)
        origins = [
            Origin(success.episode_id, self.runs[success.worker].path) for success in successes
        ]
        return origins + [Origin(None, path) for path in shared]


class RunPart(Struct, frozen=True):
    """What one run gives to one shard."""

    path: Path
    demos: dict[str, dict[str, str]]  # by name: the attributes that its copy gets


def recall(manifest: Manifest, kind: type[T]) -> T:
    return msgspec.convert(manifest.memory, kind)
