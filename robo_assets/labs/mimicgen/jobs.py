"""The work that runs in worker processes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.plan import JobResult, Outcome
from robo_assets.episode.record import Episode, relocated
from robo_assets.labs.mimicgen.records import SourceRule

_EPISODES_FILE = "episodes"


@dataclass(frozen=True)
class ScanWorker:
    path: Path

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        from robo_assets.labs.mimicgen.demos import scan_worker

        demos, findings = scan_worker(self.path)
        return JobResult(msgspec.to_builtins(demos), findings)


@dataclass(frozen=True)
class DescribeWorker:
    """Describes the streams of each demo, for sets. Its data is the faults, by the demo's name."""

    path: Path

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        from robo_assets.labs.mimicgen.episode import set_episodes

        episodes, faults = {}, {}
        for name, described in set_episodes(self.path):
            if isinstance(described, Episode):
                episodes[name] = relocated(described, lambda path: "")
            else:
                faults[name] = f"{described.cause} {described.remedy}"
        (folder / _EPISODES_FILE).write_bytes(msgspec.json.encode(episodes))
        return JobResult(faults)


def described_demos(outcome: Outcome, path: str) -> dict[str, Episode]:
    """What `DescribeWorker` wrote of the file that now lies at `path`, by the demo's name."""
    stored = outcome.files[_EPISODES_FILE].read_bytes()
    episodes = msgspec.json.decode(stored, type=dict[str, Episode])
    return {name: relocated(episode, lambda _: path) for name, episode in episodes.items()}


@dataclass(frozen=True)
class ScanSource:
    path: Path
    rule: SourceRule

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        from robo_assets.labs.mimicgen.demos import scan_source

        demos, findings = scan_source(self.path, self.rule)
        return JobResult(msgspec.to_builtins(demos), findings)
