"""One export to a folder of its own, which is taken back if it fails."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from robo_assets.api.building import BuildOptions
from robo_assets.api.report import Report, refusal_of, report_of
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.config.export_attempt import ExportAttempt
from robo_assets.config.exporting import GivenConfig, export_config
from robo_assets.config.loading import Config, require_known_exports
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home

Builder = Callable[[Config, PartitionSelection], tuple[list[PartitionStatus], float]]
Outcome = Literal["built", "fresh", "failed", "refused"]  # a refusal leaves no records

# After these faults, which are not the data's, the same command may succeed.
_WORTH_RESUMING = {"disk_full", "io_error", "out_of_memory", "worker_died"}
_WORTH_RESUMING |= {"input_changed", "changed_since_check"}


def _is_worth_keeping(status: PartitionStatus, to: str) -> bool:
    """Whether the way on needs the records of a first export that has failed.

    A second try resumes from them, and `exclude` finds in them an episode that cannot be written.
    """
    if any(finding.rule in _WORTH_RESUMING for finding in status.findings):
        return True
    faults = [finding for finding in status.findings if finding.severity == "error"]
    return status.partition.asset == to and any(fault.episode_id for fault in faults)


class ExportJob:
    """`settings` are those of the set. One that is None is not given."""

    def __init__(
        self,
        paths: Sequence[Path],
        out_dir: Path,
        to: str,
        settings: Mapping[str, Any],
        given: GivenConfig | None,
        options: BuildOptions,
    ) -> None:
        require_known_exports([to], "--to")
        self._paths = list(dict.fromkeys(path.resolve() for path in paths))
        self._home, self._to, self._given, self._options = Home.at(out_dir), to, given, options
        self._settings = {name: value for name, value in settings.items() if value is not None}
        self.selection = PartitionSelection([to], options.partition, "")

    def config(self) -> Config:
        """Also stores it in the folder, unless this is a dry run."""
        settings, record = self._settings | {"export": [self._to]}, not self._options.dry_run
        return export_config(self._home, self._paths, settings, self._given, record=record)

    def run(self, build: Builder) -> tuple[Outcome, Report]:
        attempt = ExportAttempt(self._home, self._to)
        try:
            config = self.config()
            statuses, seconds = build(config, self.selection)
        except RoboAssetsError:
            attempt.restore_settings()
            attempt.remove_records()
            raise
        outcomes = [status.outcome for status in statuses if status.partition.asset == self._to]
        if outcomes in (["built"], ["fresh"]):
            report = report_of(config, statuses, self._options.policy, seconds)
            return ("built" if outcomes == ["built"] else "fresh"), report
        is_worth_keeping = any(_is_worth_keeping(status, self._to) for status in statuses)
        if attempt.is_first and not (attempt.has_committed or is_worth_keeping):
            report = refusal_of(config, statuses)
            attempt.remove_records()
            return "refused", report
        report = report_of(config, statuses, self._options.policy, seconds)
        attempt.restore_settings()
        return "failed", replace(report, has_failed=True)
