"""Plans one dataset's checks, and gathers their results into its table."""

import glob
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from robo_assets.checks.registry import checks_version
from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, error, warning
from robo_assets.core.manifest import EpisodeRow, Fact, Origin
from robo_assets.core.names import counted, some
from robo_assets.core.plan import Outcome, Plan, Result, Unit
from robo_assets.core.recipe import Request
from robo_assets.episode.left_out import NOT_RECORDED, OUTSIDE_EPISODES, holds_private_path
from robo_assets.episode.record import PAIRING, Episode
from robo_assets.formats.lerobot.info import INFO_FILE
from robo_assets.formats.lerobot.keys import SOURCE_SPLIT, Columns, short_name
from robo_assets.formats.lerobot.lists import ListedEpisode, read_subtasks
from robo_assets.formats.parquet import column_names
from robo_assets.sources.lerobot import arms
from robo_assets.sources.lerobot.arms import JOINTS
from robo_assets.sources.lerobot.check_job import CheckEpisodes
from robo_assets.sources.lerobot.check_records import CheckedEpisode, Rules
from robo_assets.sources.lerobot.columns import choose_columns, declared_vector, how_to_choose
from robo_assets.sources.lerobot.description import describe
from robo_assets.sources.lerobot.discovery import collection, unmatched_patterns
from robo_assets.sources.lerobot.earlier_checks import EarlierChecks
from robo_assets.sources.lerobot.hub_cache import unfinished_download
from robo_assets.sources.lerobot.mapping import mapped, with_chosen_cameras
from robo_assets.sources.lerobot.metadata import read_metadata
from robo_assets.sources.lerobot.misnamed_folders import misnamed_folders
from robo_assets.sources.lerobot.modality import annotation_columns
from robo_assets.sources.lerobot.placement import PlacedEpisode, place_episodes
from robo_assets.sources.lerobot.reading import (
    CameraReading,
    Reading,
    StoredRaw,
    TaskChange,
    described,
)
from robo_assets.sources.lerobot.renumbering import with_first_hashes, with_first_names
from robo_assets.sources.lerobot.settings import LeRobotSettings
from robo_assets.table.described import Described
from robo_assets.table.mapping import FileMapping, config_place
from robo_assets.table.writing import with_table

EPISODES_PER_UNIT = 8  # where each has its own files
_PACKED_EPISODES_PER_UNIT = 16  # more, as each unit first reads all of a shared video's packets
_WITNESSES = 2


def plan_episodes(request: Request[LeRobotSettings], asset: str, version: int) -> Plan:
    dataset = DatasetPlan(request, asset)
    groups = dataset.groups()
    earlier = EarlierChecks(request, asset, version)
    units = [dataset.unit(group, version, earlier) for group in groups]
    return Plan(units, lambda outcomes, scratch: dataset.finish(groups, outcomes, scratch))


class DatasetPlan:
    def __init__(self, request: Request[LeRobotSettings], asset: str) -> None:
        self._request, self._asset = request, asset
        self._name = request.scope.named(request.name)
        [self._input] = request.inputs
        self._path, problem = self._input.path, self._input.problem
        if problem and not self._input.files:
            raise BadInput.of(problem)
        below = f"{self._path}/"
        self._files = {file.path.removeprefix(below): file for file in self._input.files}
        dataset = collection(request.scope).datasets[request.name]
        findings = [*dataset.notes]
        self._info, self._listed, self._tasks = read_metadata(self._path, findings)
        self._mapping = request.scope.settings.of_dataset(self._name)
        self._info, unchosen = with_chosen_cameras(self._info, self._mapping)
        self._subtasks = read_subtasks(self._path, self._info, findings)
        findings += misnamed_folders(self._path, self._listed, self._files)
        self._placement = place_episodes(
            self._path, self._info, self._listed, self._files, findings
        )
        chosen = request.scope.settings.columns_of(self._name)
        self._columns = choose_columns(self._info, self._stored_names(), chosen, findings)
        in_use = [name for placed in self._placement.placed.values() for name in placed.files]
        shared = describe(self._path, self._info, self._columns, in_use, findings)
        unfilmed = [key for key in self._info.videos if key not in self._placement.videos]
        self._description = replace(
            shared,
            left_out=shared.left_out | unchosen | dict.fromkeys(unfilmed, NOT_RECORDED),
            only_keyframes_checked=request.scope.settings.check_frames == "keyframes",
        )
        if not self._listed:
            cause = "It lists no episode."
            findings.append(
                warning("dataset_empty", self._path, cause, "Copy it again, or remove it.")
            )
        is_partial = self._placement.problems or any(self._placement.camera_faults.values())
        partial = is_partial and unfinished_download(self._path, dataset.repository)
        if partial:
            cause = "The dataset's download has not finished, so episodes are missing."
            remedy = "Let it finish, or start it again."
            findings.append(warning("download_unfinished", partial, cause, remedy))
        for inner in (name for name in self._files if name.endswith(f"/{INFO_FILE}")):
            cause = "This dataset lies inside another, and is not read."
            remedy = "Move it beside the other one."
            findings.append(warning("dataset_nested", self._path / inner, cause, remedy))
        for pattern in unmatched_patterns(request.scope, request.name):
            cause = f"In [lerobot], {pattern!r} matches no dataset, such as {self._name}."
            remedy = "Write it as a dataset's name, in which * stands for anything."
            findings.append(
                warning("glob_unmatched", request.scope.home.config_file, cause, remedy)
            )
        self._findings = findings

    def _stored_names(self) -> list[str]:
        """The columns of the first data file that can be read."""
        for placed in self._placement.placed.values():
            with suppress(BadInput):  # its own check reports that
                return column_names(self._path / placed.data_file)
        return list(self._info.vectors)

    def groups(self) -> list[list[PlacedEpisode]]:
        """By index and by shared files, so that a new episode leaves other groups alone."""
        grouped = defaultdict(list)
        for episode in self._placement.placed.values():
            files = tuple(episode.files) if self._info.packed else ()
            size = _PACKED_EPISODES_PER_UNIT if self._info.packed else EPISODES_PER_UNIT
            grouped[files, episode.index // size].append(episode)
        return list(grouped.values())

    def _rules(self) -> Rules:
        declared, settings = self._info, self._request.scope.settings
        state, action = (declared_vector(declared, names) for names in astuple(self._columns))
        annotations = annotation_columns(self._description.modality)
        if self._subtasks:
            annotations.discard("subtask_index")  # it has a list of its own
        return Rules(
            declared.fps,
            declared.images,
            self._columns,
            state,
            action,
            settings.frame_tolerance,
            every_frame=settings.check_frames == "all",
            depth=declared.depth,
            annotations=tuple(sorted(annotations)),
        )

    def first_episode(self) -> tuple[Episode | None, int, list[Finding]]:
        """Checks it in this process, by its keyframes. Also counts the episodes."""
        findings = [*self._findings, *list(self._placement.problems.values())[:1]]
        listed = next((one for one in self._listed if one.index in self._placement.placed), None)
        if listed is None:
            return None, len(self._listed), findings
        rules = replace(self._rules(), every_frame=False)
        job = CheckEpisodes(self._path, rules, [self._placement.placed[listed.index]])
        result = job.run(self._path, ())
        own = [*self._placement.camera_faults[listed.index], *result.findings]
        checked = next(iter(msgspec.convert(result.data, list[CheckedEpisode])), None)
        row, reading = self._row(listed, checked, {}, own)
        return (
            self._record(listed, row, reading) if reading else None,
            len(self._listed),
            findings + own,
        )

    def each_episode(self) -> Iterator[Described | Finding]:
        """Checks them in this process, each when it is asked for."""
        yield from self._findings
        placement = self._placement
        # Episodes that share a video are checked together, as each job reads all of its packets.
        groups = self.groups() if self._info.packed else [[p] for p in placement.placed.values()]
        unchecked = {placed.index: group for group in groups for placed in group}
        checked: dict[int, CheckedEpisode] = {}
        found: dict[int, list[Finding]] = defaultdict(list)
        for listed in self._listed:
            index = listed.index
            if group := unchecked.get(index):
                self._check_here(group, checked, found)
                for placed in group:
                    del unchecked[placed.index]
            known = [placement.notes.get(index), *placement.camera_faults.get(index, ())]
            own = [*filter(None, [*known, placement.problems.get(index)]), *found.pop(index, ())]
            row, reading = self._row(listed, checked.pop(index, None), {}, own)
            episode = self._record(listed, row, reading) if reading else None
            yield Described(row.episode_id, episode, [self._about(listed, row, one) for one in own])

    def _check_here(
        self,
        group: Sequence[PlacedEpisode],
        checked: dict[int, CheckedEpisode],
        found: dict[int, list[Finding]],
    ) -> None:
        """Adds the results to `checked` and `found`, by index."""
        witnesses = self._witnesses(group)
        try:
            result = CheckEpisodes(self._path, self._rules(), group, witnesses).run(self._path, ())
        except BadInput as failure:
            for placed in group:
                found[placed.index].append(failure.finding)
            return
        checked |= {one.index: one for one in msgspec.convert(result.data, list[CheckedEpisode])}
        for finding in result.findings:
            found[int(str(finding.episode_id))].append(finding)

    def _witnesses(self, group: Sequence[PlacedEpisode]) -> list[PlacedEpisode]:
        first = islice(self._placement.placed.values(), _WITNESSES)
        return [episode for episode in first if episode not in group]

    def unit(self, group: Sequence[PlacedEpisode], version: int, earlier: EarlierChecks) -> Unit:
        rules = self._rules()
        witnesses = self._witnesses(group)
        names = {name for episode in (*group, *witnesses) for name in episode.files}
        files = {name: self._files[name] for name in sorted(names)}
        hashes = [file.hash for file in files.values()]
        videos = self._placement.videos
        key = digest(version, checks_version(), rules, videos, group, witnesses, hashes)
        # A unit that the last build has runs only under --force, which reuses nothing.
        is_new = not (self._request.previous and key in self._request.previous.units)
        known = earlier.of_files(files) if is_new else {}
        job = CheckEpisodes(self._path, rules, group, witnesses, known)
        return Unit(key=key, base=self._path, job=job, reads=list(files.values()))

    def finish(
        self, groups: Sequence[Sequence[PlacedEpisode]], outcomes: Sequence[Outcome], scratch: Path
    ) -> Result:
        checked: dict[int, CheckedEpisode] = {}
        findings_of: dict[int, list[Finding]] = defaultdict(list)
        for index, note in self._placement.notes.items():
            findings_of[index].append(note)
        for index, faults in self._placement.camera_faults.items():
            findings_of[index] += faults
        for index, problem in self._placement.problems.items():
            findings_of[index].append(problem)
        for group, outcome in zip(groups, outcomes, strict=True):
            if outcome.rejected:
                for placed in group:
                    findings_of[placed.index].append(outcome.rejected)
                continue
            checked |= {c.index: c for c in msgspec.convert(outcome.data, list[CheckedEpisode])}
            for finding in outcome.findings:
                findings_of[int(str(finding.episode_id))].append(finding)
        units = arms.resolved(episode.units for episode in checked.values())

        episodes, readings, findings = [], [], list(self._findings)
        for listed in self._listed:
            episode, reading = self._row(
                listed, checked.get(listed.index), units, findings_of[listed.index]
            )
            episodes.append(episode)
            readings.append(reading)
            findings += [
                self._about(listed, episode, finding) for finding in findings_of[listed.index]
            ]
        episodes = with_first_hashes(self._request, self._asset, episodes)
        episodes = with_first_names(self._request, self._asset, episodes)
        if episodes and not any(readings):
            cause = (
                f"None of its {counted(len(episodes), 'episode')} is usable. The first: "
                f"{episodes[0].reason}"
            )
            remedy = "Mend what its episodes' findings name, or move it out of the raw folder."
            findings.append(error("no_usable_episode", self._path, cause, remedy))
        summary = self._summary(episodes) | (
            {} if any(readings) else {"caveat": "no episode is usable"}
        )
        memory = msgspec.to_builtins(self._description)
        records = {}
        for listed, row, reading in zip(self._listed, episodes, readings, strict=True):
            record = Episode(metadata=self._fields(listed))
            records[row.episode_id] = self._record(listed, row, reading) if reading else record
        if unused := self._unused_texts(checked.values(), records.values()):
            records = {
                id_: one.leaving_out(unused, OUTSIDE_EPISODES) for id_, one in records.items()
            }
        rows = [_as_mapped(row, records[row.episode_id], self._mapping) for row in episodes]
        result = Result([], rows, findings, summary=summary, memory=memory)
        return with_table(result, self._request, records, self._origins(), scratch)

    def _unused_texts(
        self, checked: Iterable[CheckedEpisode], episodes: Iterable[Episode]
    ) -> list[str]:
        """For each list of texts, one name for all those to which nothing that is kept points."""
        used = {("tasks", number) for episode in checked for _, number in episode.tasks}
        for stream in (stream for episode in episodes for stream in episode.streams):
            used.update((stream.text_list, int(number)) for number in stream.texts)
        in_entries = {task for listed in self._listed for task in listed.tasks}
        names = []
        for text_list, texts in (("tasks", self._tasks or {}), ("subtasks", self._subtasks)):
            unused = [
                f"number {number}" if holds_private_path(text) else repr(text[:60])
                for number, text in texts.items()
                if (text_list, number) not in used and text not in in_entries
            ]
            if unused:
                count = counted(len(unused), "text")
                names.append(f"{count} of the list of {text_list} ({some(unused)})")
        return names

    def _fields(self, listed: ListedEpisode) -> dict[str, Any]:
        split = self._info.split_of(listed.index)
        return listed.metadata | ({SOURCE_SPLIT: split} if split else {})

    def _record(self, listed: ListedEpisode, row: EpisodeRow, reading: Reading) -> Episode:
        lists = {"tasks": self._tasks or {}, "subtasks": self._subtasks}
        episode = described(str(self._path), self._description, reading, row, self._mapping, lists)
        in_rows = {row.task, *(task for _, task in episode.task_changes)}
        in_rows.update(text for stream in episode.streams for text in stream.texts.values())
        others = [task for task in listed.tasks if task not in in_rows]
        episode = replace(
            episode,
            metadata=self._fields(listed) | ({"other_tasks": others} if others else {}),
            split=self._info.split_of(listed.index),
            pairing="after" if listed.metadata.get(PAIRING) == "after" else "before",
        )
        place = config_place(self._request.scope, "lerobot", glob.escape(self._name))
        return mapped(episode, self._mapping, place)

    def _row(
        self,
        listed: ListedEpisode,
        checked: CheckedEpisode | None,
        units: dict[arms.Units, arms.Units],
        findings: list[Finding],
    ) -> tuple[EpisodeRow, Reading | None]:
        """Adds what else is odd to `findings`, whose last entry is the reason for a quarantine."""
        placed = self._placement.placed.get(listed.index)
        episode = EpisodeRow(
            episode_id=self._episode_id(listed.index),
            source="lerobot",
            task=listed.tasks[0] if listed.tasks else "",
            path=str(self._path / (placed or listed).data_file),
            num_frames=listed.length,
            content_hash=None,
            facts=self._declared_facts(listed.index),
        )
        if placed and checked:
            try:
                tasks = self._task_texts(listed, checked, Path(episode.path), findings)
            except BadInput as bad:
                findings.append(bad.finding)
            else:
                findings += _other_length(listed, checked)
                facts = episode.facts | checked.facts
                if facts["state_dim"] == facts["action_dim"] == len(JOINTS):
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
        return f"{fault.path.removeprefix(f'{self._path}/')}: {fault.cause}"

    def _episode_id(self, index: int) -> str:
        return f"{self._input.id}#{index}"

    def _declared_facts(self, index: int) -> dict[str, Fact]:
        cameras = [short_name(key) for key in (*self._placement.videos, *self._info.images)]
        return {
            "dataset": self._name,
            "episode_index": index,
            "format_version": self._info.version,
            "robot_type": self._info.robot_type,
            "fps": self._info.fps,
            "cameras": cameras,
            "num_cameras": len(cameras),
        }

    def _task_texts(
        self, listed: ListedEpisode, checked: CheckedEpisode, path: Path, findings: list[Finding]
    ) -> list[TaskChange]:
        """By the rows' `task_index`, as LeRobot does."""
        if self._tasks is None and len(listed.tasks) == 1:  # the dataset has a finding for that
            return [TaskChange(0, listed.tasks[0])]
        tasks = self._tasks or {}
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
        files |= dict.fromkeys(self._info.images, placed.data_file)
        cameras = [
            CameraReading(key, StoredRaw(name), *astuple(checked.shown[key]))
            for key, name in files.items()
            if key in checked.shown
        ]
        first_row = placed.rows[0] if placed.rows else 0
        columns = None if self._columns == Columns() else self._columns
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
            finding = replace(finding, remedy=how_to_choose(self._info, self._name))
        shared = self._info.packed or finding.path in (str(listed.listed_in), str(self._path))
        if shared and not finding.cause.startswith("Episode"):
            finding = replace(finding, cause=f"Episode {listed.index}: {finding.cause}")
        return finding.about(episode.episode_id)

    def _origins(self) -> list[Origin]:
        meta = [file.path for name, file in self._files.items() if name.startswith("meta/")]
        origins = [Origin(None, path) for path in meta]
        for listed in self._listed:
            placed = self._placement.placed.get(listed.index)
            names = [(placed or listed).data_file, *(span.file for span in listed.videos.values())]
            episode_id = self._episode_id(listed.index)
            origins += [Origin(episode_id, self._files[n].path) for n in names if n in self._files]
        return origins

    def _summary(self, episodes: Sequence[EpisodeRow]) -> dict[str, Any]:
        usable = [episode for episode in episodes if episode.status == "ok"]
        units = Counter(
            episode.facts["joint_units"] for episode in usable if "joint_units" in episode.facts
        )
        return {
            "episodes": len(usable),
            "quarantined": len(episodes) - len(usable),
            "frames": sum(episode.num_frames or 0 for episode in usable),
            "format_version": self._info.version,
            "robot_type": self._info.robot_type,
            "fps": self._info.fps,
            "cameras": self._declared_facts(0)["cameras"],
            "joint_units": dict(units),
        }


def _as_mapped(row: EpisodeRow, episode: Episode, mapping: FileMapping) -> EpisodeRow:
    """The catalog shows what a set would take."""
    if not episode.streams:
        return row
    cameras = [*(camera.name for camera in episode.cameras), *episode.broken_cameras]
    facts: dict[str, Fact] = {"robot_type": episode.robot_type, "fps": episode.fps}
    if mapping != FileMapping() or len(cameras) != row.facts["num_cameras"]:
        facts |= {"cameras": cameras, "num_cameras": len(cameras)}
    return replace(row, task=episode.task, num_frames=episode.num_steps, facts=row.facts | facts)


def _other_length(listed: ListedEpisode, checked: CheckedEpisode) -> list[Finding]:
    if listed.length in (None, checked.num_rows):
        return []
    cause = (
        f"It is listed with {listed.length:,} frames, but has {checked.num_rows:,}, which count."
    )
    return [warning("length_differs", listed.listed_in, cause, "Mend its `length`.")]
