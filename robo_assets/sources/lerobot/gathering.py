"""Turns the results of checks into each episode's row, record and findings."""

import glob
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import astuple, replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.manifest import EpisodeRow
from robo_assets.core.plan import JobResult, Outcome
from robo_assets.episode.record import PAIRING, Episode
from robo_assets.formats.lerobot.keys import Columns
from robo_assets.formats.lerobot.lists import ListedEpisode
from robo_assets.sources.lerobot import arms
from robo_assets.sources.lerobot.arms import JOINTS
from robo_assets.sources.lerobot.check_records import CheckedEpisode
from robo_assets.sources.lerobot.columns import how_to_choose
from robo_assets.sources.lerobot.mapping import mapped
from robo_assets.sources.lerobot.opened import OpenedDataset
from robo_assets.sources.lerobot.placement import PlacedEpisode
from robo_assets.sources.lerobot.reading import (
    CameraReading,
    Reading,
    StoredRaw,
    TaskChange,
    described,
)
from robo_assets.table.mapping import config_place


class GatheredEpisode(NamedTuple):
    row: EpisodeRow
    record: Episode | None  # None if no set can use it
    findings: Sequence[Finding]


class Gathering:
    """A build adds the results of all its units, and `read` adds each when it is needed."""

    def __init__(self, dataset: OpenedDataset) -> None:
        self._dataset = dataset
        self.checked: dict[int, CheckedEpisode] = {}  # by index
        self._found: dict[int, list[Finding]] = defaultdict(list)

    def add(self, result: JobResult | Outcome) -> None:
        self.checked |= {c.index: c for c in msgspec.convert(result.data, list[CheckedEpisode])}
        for finding in result.findings:
            self._found[int(str(finding.episode_id))].append(finding)

    def reject(self, group: Sequence[PlacedEpisode], fault: Finding) -> None:
        for placed in group:
            self._found[placed.index].append(fault)

    def episode(
        self, listed: ListedEpisode, units: Mapping[arms.Units, arms.Units]
    ) -> GatheredEpisode:
        """`units` are those that the whole dataset settles on. They change only the row."""
        index, placement = listed.index, self._dataset.placement
        known = [placement.notes.get(index), *placement.camera_faults.get(index, ())]
        findings = [*filter(None, [*known, placement.problems.get(index)]), *self._found[index]]
        row, reading = self._row(listed, self.checked.get(index), units, findings)
        record = self._record(listed, row, reading) if reading else None
        return GatheredEpisode(row, record, [self._about(listed, row, one) for one in findings])

    def _record(self, listed: ListedEpisode, row: EpisodeRow, reading: Reading) -> Episode:
        lists = {"tasks": self._dataset.tasks or {}, "subtasks": self._dataset.subtasks}
        episode = described(
            str(self._dataset.path),
            self._dataset.description,
            reading,
            row,
            self._dataset.mapping,
            lists,
        )
        in_rows = {row.task, *(task for _, task in episode.task_changes)}
        in_rows.update(text for stream in episode.streams for text in stream.texts.values())
        others = [task for task in listed.tasks if task not in in_rows]
        episode = replace(
            episode,
            metadata=self._dataset.fields(listed) | ({"other_tasks": others} if others else {}),
            split=self._dataset.info.split_of(listed.index),
            pairing="after" if listed.metadata.get(PAIRING) == "after" else "before",
        )
        place = config_place(
            self._dataset.request.scope, "lerobot", glob.escape(self._dataset.name)
        )
        return mapped(episode, self._dataset.mapping, place)

    def _row(
        self,
        listed: ListedEpisode,
        checked: CheckedEpisode | None,
        units: Mapping[arms.Units, arms.Units],
        findings: list[Finding],
    ) -> tuple[EpisodeRow, Reading | None]:
        """Adds what else is odd to `findings`, whose last entry is the reason for a quarantine."""
        placed = self._dataset.placement.placed.get(listed.index)
        episode = EpisodeRow(
            episode_id=self._dataset.episode_id(listed.index),
            source="lerobot",
            task=listed.tasks[0] if listed.tasks else "",
            path=str(self._dataset.path / (placed or listed).data_file),
            num_frames=listed.length,
            content_hash=None,
            facts=self._dataset.declared_facts(listed.index),
        )
        if placed and checked:
            try:
                tasks = self._task_texts(listed, checked, Path(episode.path), findings)
            except BadInput as bad:
                findings.append(bad.finding)
            else:
                findings += _other_length(listed, checked)
                facts = episode.facts | checked.facts
                if facts.get("state_dim") == facts["action_dim"] == len(JOINTS):
                    facts["joint_units"] = units.get(checked.units, checked.units)
                episode = replace(
                    episode,
                    task=tasks[0].task,
                    num_frames=checked.num_rows,
                    content_hash=checked.content_hash,
                    facts=facts,
                )
                faults = [one for one in findings if one.camera and one.severity == "error"]
                reading = self._reading(placed, checked, tasks[1:], faults)
                if faults:  # a set that does without these cameras can still take it
                    reason = self._reason(faults[0])
                    return replace(
                        episode, status="quarantined", reason=reason, content_hash=None
                    ), (reading if reading.cameras else None)
                return episode, reading
        return replace(episode, status="quarantined", reason=self._reason(findings[-1])), None

    def _reason(self, fault: Finding) -> str:
        return f"{fault.path.removeprefix(f'{self._dataset.path}/')}: {fault.cause}"

    def _task_texts(
        self, listed: ListedEpisode, checked: CheckedEpisode, path: Path, findings: list[Finding]
    ) -> list[TaskChange]:
        """By the rows' `task_index`, as LeRobot does."""
        if self._dataset.tasks is None and len(listed.tasks) == 1:
            return [TaskChange(0, listed.tasks[0])]  # the dataset has a finding for that
        tasks = self._dataset.tasks or {}
        unknown = [index for _, index in checked.tasks if index not in tasks]
        if checked.tasks and not unknown:
            texts = [TaskChange(frame, tasks[index]) for frame, index in checked.tasks]
            unlisted_task = next(
                (change.task for change in texts if change.task not in listed.tasks), None
            )
            if listed.tasks and unlisted_task is not None:
                cause = (
                    f"Its rows name the task {unlisted_task!r}, but its entry {listed.tasks[0]!r}."
                )
                remedy = "The rows count. Mend their task_index if they are wrong."
                findings.append(warning("task_differs", path, cause, remedy))
            return texts
        cause = f"The list of tasks has no task {unknown[0]}" if unknown else "It has no task_index"
        remedy = "Mend the task_index column or the list of tasks."
        if len(listed.tasks) != 1:
            cause += ", and the episode's entry does not name one task."
            raise BadInput("task_unknown", path, cause, remedy)
        cause += f", so the task of the episode's entry is used: {listed.tasks[0]!r}."
        findings.append(warning("task_from_entry", path, cause, remedy))
        return [TaskChange(0, listed.tasks[0])]

    def _reading(
        self,
        placed: PlacedEpisode,
        checked: CheckedEpisode,
        changes: list[TaskChange],
        faults: Sequence[Finding],
    ) -> Reading:
        files = {key: span.file for key, span in placed.videos.items()}
        files |= dict.fromkeys(self._dataset.info.images, placed.data_file)
        cameras = [
            CameraReading(key, StoredRaw(name), *astuple(checked.shown[key]))
            for key, name in files.items()
            if key in checked.shown
        ]
        first_row = placed.rows[0] if placed.rows else 0
        columns = None if self._dataset.columns == Columns() else self._dataset.columns
        data_file = StoredRaw(placed.data_file)
        broken = [(str(fault.camera), self._reason(fault)) for fault in faults]
        return Reading(
            checked.usable_frames,
            data_file,
            first_row,
            cameras,
            changes,
            columns,
            checked.stored,
            broken,
            checked.apparent_control,
        )

    def _about(self, listed: ListedEpisode, episode: EpisodeRow, finding: Finding) -> Finding:
        """Names the episode where the file's name does not."""
        if finding.rule == "column_absent" and "no column 'timestamp'" not in finding.cause:
            finding = replace(finding, remedy=how_to_choose(self._dataset.info, self._dataset.name))
        shared = self._dataset.info.packed or finding.path in (
            str(listed.listed_in),
            str(self._dataset.path),
        )
        if shared and not finding.cause.startswith("Episode"):
            finding = replace(finding, cause=f"Episode {listed.index}: {finding.cause}")
        return finding.about(episode.episode_id)


def _other_length(listed: ListedEpisode, checked: CheckedEpisode) -> list[Finding]:
    if listed.length in (None, checked.num_rows):
        return []
    cause = (
        f"It is listed with {listed.length:,} frames, but has {checked.num_rows:,}, which count."
    )
    return [warning("length_differs", listed.listed_in, cause, "Mend its `length`.")]
