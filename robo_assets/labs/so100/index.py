"""The SO-100 preset of a set: which episodes it takes, and its index in the script's format."""

import math
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from msgspec.structs import astuple

from robo_assets.core.errors import BadInput, did_you_mean
from robo_assets.core.findings import Finding, warning
from robo_assets.core.plan import Plan, Result
from robo_assets.core.recipe import Request
from robo_assets.episode.record import ACTION, STATE
from robo_assets.episode.stream import Regular, Stream
from robo_assets.formats import so100_index
from robo_assets.formats.so100_index import (
    CAMERAS,
    FORMAT_VERSION,
    JOINTS,
    Columns,
    Footage,
    Index,
    IndexedDataset,
    IndexedEpisode,
    IndexedFile,
    Summary,
)
from robo_assets.labs.so100.settings import DEFAULT_SET, So100Settings
from robo_assets.readers.parquet import ParquetColumns
from robo_assets.sets.agreement import Agreement
from robo_assets.sets.cameras import camera_names, take_cameras
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.copies import check_copies
from robo_assets.sets.finishing import ChosenSet, plan_set, task_texts
from robo_assets.sets.index import Member
from robo_assets.sets.membership import Membership
from robo_assets.sets.membership_findings import membership_findings
from robo_assets.sets.objections import Objection
from robo_assets.sets.reading import Files
from robo_assets.sets.settings import SetSettings
from robo_assets.sets.slow_reads import slow_reads
from robo_assets.sets.value_agreement import ValueAgreement
from robo_assets.sources.lerobot.arms import is_so_arm
from robo_assets.sources.lerobot.camera_names import choose_cameras, short_name
from robo_assets.sources.lerobot.recipe import LeRobotEpisodes
from robo_assets.sources.lerobot.settings import matches

FPS_TOLERANCE = 0.002  # 29.97 is 30

_CAMERAS = [short_name(key) for key in CAMERAS]

_SO100 = "[so100] or one of its sets (for `convert`, in a --config file)"
_ANY_SET = "`export`, or a set under [sets.<name>] in a home, can take them."


def plan_index(request: Request[So100Settings], folder: Path, data_root: str) -> Plan:
    preset = _Preset(request)
    settings = preset.settings
    membership = Membership(request, [LeRobotEpisodes()], folder, settings.where)
    offered = len(membership.candidates)
    membership.filter(preset.objection)
    if offered and not membership.candidates and not _is_asked_for(request):
        findings, entries = membership_findings(membership, 0), membership.entries([], [])
        nothing = Result([], findings=findings, set_entries=entries, may_be_empty=True)
        return Plan([], lambda outcomes, scratch: nothing)
    candidates, share = membership.candidates, settings.validation_share
    members = [
        Member(one.episode, one.dataset, 0, one.split(share)).taking(one.kept_steps)
        for one in candidates
    ]
    as_set = SetSettings(where=settings.where)
    agreement = Agreement(request.name, as_set, folder, is_preset=True)
    agreement.compare_units(candidates)
    findings = membership_findings(membership, share)
    findings += [*preset.unused_patterns(folder), *agreement.findings]
    findings += check_copies(request, candidates, share, move=False)  # its split is that of 1.0.0
    if not (request.scope.settings.cache_of(request.name) or request.scope.home.embedded):
        findings += slow_reads(folder, candidates, f"so100.sets.{request.name}")
    summary = {
        "fps": preset.fps,
        "image_shape": [3, settings.height, settings.width],
        "joint_units": _joint_units(candidates),
    }
    names = dict.fromkeys((so100_index.STATE, so100_index.ACTION), JOINTS)
    chosen = ChosenSet(folder, membership, members, _CAMERAS, names, findings, summary)
    # Every home has the set `all`, and it must not fail a build that has no use for it.
    is_implicit = (
        request.name not in request.scope.settings.sets and not request.scope.settings.flat
    )
    index = partial(preset.index, data_root, candidates)
    values = ValueAgreement(request.name, as_set, folder, fps=None, is_preset=True)
    return plan_set(chosen, index, agreement=None if is_implicit else values)


def _is_asked_for(request: Request[So100Settings]) -> bool:
    """Every home with a LeRobot dataset has the set `all`, whatever its robots."""
    settings = request.scope.settings
    return bool(
        request.name != DEFAULT_SET
        or settings.flat
        or settings.cache_of(DEFAULT_SET)
        or settings.training_set(DEFAULT_SET) != So100Settings().training_set(DEFAULT_SET)
        or (request.previous and request.previous.files)
    )


def _joint_units(candidates: Sequence[Candidate]) -> dict[str, int]:
    return dict(Counter(str(one.row.facts.get("joint_units")) for one in candidates).most_common())


class _Preset:
    def __init__(self, request: Request[So100Settings]) -> None:
        self._request, scope = request, request.scope
        self.settings = scope.settings.training_set(request.name)
        self.fps = int(self.settings.fps) if self.settings.fps % 1 == 0 else self.settings.fps
        self._folders = {  # of each dataset, below the raw folder
            parent.name: os.path.relpath(scope.home.absolute(table.inputs[0].path), scope.raw)
            if (table := parent.manifest)
            else parent.name
            for parent in request.upstream[LeRobotEpisodes.asset]
        }
        self._chosen: dict[str, dict[str, str]] = {}

    def objection(self, candidate: Candidate) -> Objection | None:
        episode, robot_type = candidate.episode, candidate.episode.robot_type or ""
        if not is_so_arm(robot_type) and robot_type not in self.settings.robot_types:
            reason = f"robot type {robot_type!r}, which is not an SO arm"
            return Objection(reason, f"Add that to `robot_types` under {_SO100}. {_ANY_SET}")
        dims = [episode.signals[name].dim for name in (STATE, ACTION)]
        if dims != [len(JOINTS)] * 2:
            return Objection(
                f"{dims[0]} state and {dims[1]} action dimensions, not 6 and 6", _ANY_SET
            )
        if not math.isclose(fps := episode.fps or 0, self.fps, rel_tol=FPS_TOLERANCE):
            remedy = f"Set `fps = {fps:g}` under {_SO100}."
            return Objection(f"{fps:g} fps, not {self.fps:g}", remedy)
        if len(names := camera_names(episode)) < 2:
            return Objection("fewer than two cameras", _ANY_SET)
        if candidate.dataset not in self._chosen:
            chosen = self._camera_names(candidate.dataset, names)
            self._chosen[candidate.dataset] = dict(zip(_CAMERAS, chosen, strict=True))
        return take_cameras(candidate, self._chosen[candidate.dataset])

    def _camera_names(self, dataset: str, names: Sequence[str]) -> list[str]:
        choices = (
            pair for pattern, pair in self.settings.cameras if self._matches(pattern, dataset)
        )
        chosen = [short_name(name) for name in next(choices, ())]
        for name in chosen:
            if name not in names:
                cause = f"The `cameras` setting names {name!r}, which this dataset does not have."
                path = self._request.scope.raw / self._folders[dataset]
                raise BadInput("camera_unknown", path, cause, did_you_mean(name, names))
        return chosen or choose_cameras(names)

    def _matches(self, pattern: str, dataset: str) -> bool:
        return matches(pattern, dataset) or matches(pattern, self._folders[dataset])

    def unused_patterns(self, folder: Path) -> Iterator[Finding]:
        for pattern, _ in self.settings.cameras:
            if not any(self._matches(pattern, name) for name in self._folders):
                cause = f"The `cameras` setting names {pattern!r}, which matches no dataset."
                yield warning("cameras_unused", folder, cause, did_you_mean(pattern, self._folders))

    def index(
        self, data_root: str, candidates: Sequence[Candidate], members: Sequence[Member], raw: Files
    ) -> Index:
        tasks = {text: number for number, text in enumerate(task_texts(members))}
        files: dict[IndexedFile, int] = {}
        datasets: dict[str, IndexedDataset] = {}
        below = os.path.join(self._request.scope.raw, "")

        def file_number(path: str, clock: tuple[float, float] | None) -> int:
            return files.setdefault(
                IndexedFile(path.removeprefix(below), *raw[path], clock), len(files)
            )

        def footage(camera: Stream, steps: Sequence[int]) -> Footage:
            clock = astuple(camera.clock) if isinstance(camera.clock, Regular) else None
            file = file_number(camera.path, clock)
            first = camera.position(steps[0]) if steps[0] else camera.first
            positions = (
                list(camera.positions[steps[0] : steps[-1] + 1]) if camera.positions else None
            )
            consecutive = positions == list(range(first, first + len(steps))) if positions else True
            return Footage(file, first, None if consecutive else positions)

        episodes = []
        for candidate, member in zip(candidates, members, strict=True):
            episode, folder = member.episode, self._folders[candidate.dataset]
            if folder not in datasets:
                datasets[folder] = self._dataset(candidate)
            changes = ((step - member.first_step, text) for step, text in episode.task_changes)
            episodes.append(
                IndexedEpisode(
                    dataset=folder,
                    episode_index=int(episode.id.rpartition("#")[2]),
                    task=episode.task,
                    task_index=tasks[episode.task],
                    num_frames=member.num_steps,
                    split=member.split,
                    data_file=file_number(episode.signals[ACTION].path, None),
                    first_row=episode.signals[ACTION].position(member.first_step),
                    footage=tuple(
                        footage(camera, member.source_steps) for camera in episode.cameras
                    ),
                    first_step=member.first_step,
                    task_changes=tuple((step, tasks[text]) for step, text in changes),
                )
            )
        held_out = [episode.num_frames for episode in episodes if episode.split == "validation"]
        return Index(
            format_version=FORMAT_VERSION,
            name=self._request.name,
            data_root=data_root,
            fps=self.fps,
            height=self.settings.height,
            width=self.settings.width,
            summary=Summary(
                episodes=len(episodes),
                total_frames=sum(episode.num_frames for episode in episodes),
                validation_episodes=len(held_out),
                validation_frames=sum(held_out),
                joint_units=_joint_units(candidates),
            ),
            tasks=list(tasks),
            datasets=datasets,
            episodes=episodes,
            files=list(files),
        )

    def _dataset(self, candidate: Candidate) -> IndexedDataset:
        features = {short_name(key): key for key in candidate.table.memory["camera_features"]}
        signals = candidate.episode.signals
        state, action = (signals[name].options(ParquetColumns) for name in (STATE, ACTION))
        columns = Columns(tuple(state.columns), tuple(action.columns))
        return IndexedDataset(
            id=self._request.scope.episode_id(candidate.dataset),
            cameras={
                key: features[name]
                for key, name in zip(CAMERAS, candidate.recorded_cameras, strict=True)
            },
            robot_type=candidate.episode.robot_type,
            format_version=str(candidate.row.facts["format_version"]),
            columns=None if columns == Columns() else columns,
        )
