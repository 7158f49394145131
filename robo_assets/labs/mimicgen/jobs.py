"""The work that runs in worker processes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.plan import JobResult, Outcome
from robo_assets.episode.record import Episode, relocated
from robo_assets.labs.mimicgen.records import ScannedDemo, SourceRule

_DEMOS_FILE, _EPISODES_FILE = "demos", "episodes"


@dataclass(frozen=True)
class ScanWorker:
    path: Path

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        from robo_assets.labs.mimicgen.demos import scan_worker

        demos, findings = scan_worker(self.path)
        # They go to a file: with their metadata, they would swell the manifest.
        (folder / _DEMOS_FILE).write_bytes(msgspec.json.encode(demos))
        return JobResult(findings=findings)


def scanned_demos(outcome: Outcome) -> list[ScannedDemo]:
    """What `ScanWorker` wrote."""
    return msgspec.json.decode(outcome.files[_DEMOS_FILE].read_bytes(), type=list[ScannedDemo])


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
