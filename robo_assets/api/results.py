"""What a build or an export gives a Python program."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from robo_assets.api.errors import BuildError, in_python, messages, warn, warn_of
from robo_assets.api.report import Report, left_out
from robo_assets.core.findings import Finding


@dataclass(frozen=True)
class BuildResult:
    """What `Home.build` did.

    Attributes:
        outcomes: By "asset/partition": "built", "fresh", "removed" or "orphaned".
        folders: By the same keys, where each partition's files lie.
        units_run: The units of work that were not reused.
        summary: What each set took and left out, in words.
        findings: All that is known of these partitions, also from earlier builds.
    """

    outcomes: dict[str, str]
    folders: dict[str, Path] = field(repr=False)
    units_run: int
    summary: str
    findings: Sequence[Finding] = field(repr=False)


@dataclass(frozen=True)
class ExportResult:
    """What `export` wrote. It can stand for its `folder` wherever a path is taken.

    Attributes:
        folder: The dataset's root.
        validation_folder: That of the held-out share, if there is one.
        num_episodes: In both folders.
        num_frames: In both folders.
        num_held_out: The episodes in `validation_folder`.
        left_out: The reason for each episode that was not exported, by its id.
        changed: False if the folder already held just this.
        summary: What the set took and left out, in words.
        findings: All that is known of the recordings and the export, also from earlier runs.
    """

    folder: Path
    validation_folder: Path | None
    num_episodes: int
    num_frames: int
    num_held_out: int
    left_out: dict[str, str] = field(repr=False)
    changed: bool
    summary: str = field(repr=False)
    findings: Sequence[Finding] = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.folder)


def raise_or_warn(report: Report, failure: str) -> None:
    """Says what the command would print on standard error. `failure` opens an error's message."""
    home = report.home.root if report.home.exists else None
    if report.has_failed:
        faults = [finding for finding in report.told if finding.severity != "info"]
        lines = [failure, *(text for text, _ in messages(faults)), *report.remarks]
        raise BuildError(in_python("\n".join(lines), home), report.findings)
    warn_of(report.told, home)
    for remark in report.remarks:
        warn(remark, home)
    if not report.statuses:
        warn(report.nothing_to_build)
    if not any(finding.severity == "error" for finding in report.told):
        # An earlier build found why. These episodes are still missing.
        for sentence in left_out(report.statuses):
            if not sentence.endswith("excluded."):
                warn(f"{sentence} The result's `findings` say why.")


def summary_of(report: Report) -> str:
    notes = [note.message for note in report.told if note.severity == "info"]
    return "\n".join([*report.headlines, *notes, *left_out(report.statuses)])
