"""The work that runs in worker processes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.plan import JobResult
from robo_assets.labs.mimicgen.records import SourceRule


@dataclass(frozen=True)
class ScanWorker:
    path: Path

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        from robo_assets.labs.mimicgen.demos import scan_worker

        demos, findings = scan_worker(self.path)
        return JobResult(msgspec.to_builtins(demos), findings)


@dataclass(frozen=True)
class ScanSource:
    path: Path
    rule: SourceRule

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        from robo_assets.labs.mimicgen.demos import scan_source

        demos, findings = scan_source(self.path, self.rule)
        return JobResult(msgspec.to_builtins(demos), findings)
