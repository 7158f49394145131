"""Which episodes a training set holds, and why it leaves out the others."""

import json
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput, did_you_mean
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.names import counted, some
from robo_assets.core.recipe import Parent, Request
from robo_assets.formats.so100_index import JOINTS, Split
from robo_assets.settings.so100 import So100Settings
from robo_assets.settings.so100_cameras import choose_cameras, matches, short_name
from robo_assets.sources.lerobot.arms import is_so_arm
from robo_assets.sources.lerobot.table import READING, CameraReading, Reading, read_table

FPS_TOLERANCE = 0.002  # 29.97 is 30
EXCLUDED = "excluded"


class Row(Struct, frozen=True, gc=False):
    """The columns of episodes.parquet that an index takes."""

    episode_id: str
    dataset: str
    episode_index: int
    task: str
    format_version: str
    robot_type: str | None
    joint_units: str | None
    fps: float
    state_dim: int | None
    action_dim: int | None
    reading: Reading | None
    trajectory_hash: str | None
    first_seen_as: str | None


class Member(Struct, frozen=True, gc=False):
    row: Row
    reading: Reading
    cameras: list[CameraReading]  # image and image2
    split: Split
    folder: str  # of its dataset, below the raw folder


class Membership:
    def __init__(
        self, request: Request[So100Settings], parents: Sequence[Parent], folder: Path
    ) -> None:
        self._request, self._folder = request, folder
        self._set = request.scope.settings.training_set(request.name)
        self.members: list[Member] = []
        self.left_out: Counter[str] = Counter()  # episodes, by reason
        self.remedies: dict[str, str] = {}  # by reason
        self.datasets_by_reason: dict[str, dict[str, None]] = defaultdict(dict)
        self._mappings: dict[str, list[str]] = {}

        home = request.scope.home
        checked = {p.name: p.manifest for p in parents if p.manifest and p.condition == "ok"}
        tables = [read_table(home, manifest) for manifest in checked.values()]
        self._folders = {
            name: os.path.relpath(home.absolute(manifest.inputs[0].path), request.scope.raw)
            for name, manifest in checked.items()
        }
        self._wanted = None
        if self._set.where.strip() and tables:
            from robo_assets.sets.where import matching_ids

            facts = [table.drop_columns(READING) for table in tables]
            self._wanted = matching_ids(self._set.where, facts, folder)
        for table in tables:
            for row in msgspec.convert(table.select(Row.__struct_fields__).to_pylist(), list[Row]):
                self._consider(row)
        self.findings = [
            *self._datasets_left_out(parents),
            *self._episodes_left_out(),
            *self._unused_patterns(parents),
            *self._mixed_units(),
            *self._duplicates(),
            *self._empty_validation(),
        ]

    @property
    def joint_units(self) -> dict[str, int]:
        return dict(Counter(str(member.row.joint_units) for member in self.members).most_common())

    def _consider(self, row: Row) -> None:
        if objection := self._objection(row):
            reason, self.remedies[objection[0]] = objection
            self.left_out[reason] += 1
            self.datasets_by_reason[reason][row.dataset] = None
            return
        assert row.reading
        by_name = {short_name(camera.feature): camera for camera in row.reading.cameras}
        if row.dataset not in self._mappings:
            self._mappings[row.dataset] = self._camera_names(row.dataset, list(by_name))
        cameras = [by_name[name] for name in self._mappings[row.dataset]]
        self.members.append(
            Member(row, row.reading, cameras, self._split(row), self._folders[row.dataset])
        )

    def _objection(self, row: Row) -> tuple[str, str] | None:
        """Why the episode is left out, and what would bring it in."""
        if row.reading is None:
            return "quarantined", "Mend what their own findings name."
        if self._wanted is not None and row.episode_id not in self._wanted:
            return "not chosen by `where`", "Widen `where` to take them."
        if not is_so_arm(row.robot_type) and (row.robot_type or "") not in self._set.robot_types:
            reason = f"robot type {row.robot_type or ''!r}, which is not an SO arm"
            return reason, "If it is one, add that to `robot_types`."
        if (row.state_dim, row.action_dim) != (len(JOINTS), len(JOINTS)):
            reason = f"{row.state_dim} state and {row.action_dim} action dimensions, not 6 and 6"
            return reason, "If other columns hold its six joints, name them in `columns`."
        if not math.isclose(row.fps, self._set.fps, rel_tol=FPS_TOLERANCE):
            return f"{row.fps:g} fps, not {self._set.fps:g}", f"Give a set fps = {row.fps:g}."
        names = [short_name(camera.feature) for camera in row.reading.cameras]
        if len(names) < 2:
            return "fewer than two cameras", "SO100Dataset needs two; copy any that is missing."
        if len(set(names)) < len(names):
            return "two cameras with the same name", "Rename one of them in the dataset."
        if row.episode_id in self._request.excluded:
            return EXCLUDED, "`robo-assets include` puts them back."
        return None

    def _camera_names(self, dataset: str, names: Sequence[str]) -> list[str]:
        choices = (
            chosen for pattern, chosen in self._set.cameras if self._matches(pattern, dataset)
        )
        chosen = [short_name(name) for name in next(choices, ())]
        for name in chosen:
            if name not in names:
                cause = f"The `cameras` setting names {name!r}, which this dataset does not have."
                path = self._request.scope.raw / self._folders[dataset]
                raise BadInput("camera_unknown", path, cause, did_you_mean(name, names))
        return chosen or choose_cameras(names)

    def _matches(self, pattern: str, dataset: str) -> bool:
        return matches(pattern, dataset) or matches(pattern, self._folders.get(dataset, dataset))

    def _split(self, row: Row) -> Split:
        """By the episode's first name alone, so that no other's coming or going moves it."""
        name = row.first_seen_as or f"{row.dataset}#{row.episode_index}"
        dataset, _, index = name.rpartition("#")
        draw = int(digest(dataset, int(index)), 16) / 2**128
        return "validation" if draw < self._set.validation_share else "train"

    def _datasets_left_out(self, parents: Sequence[Parent]) -> Iterator[Finding]:
        for parent in parents:
            path = self._request.scope.raw / parent.name
            if parent.condition == "failed":
                cause = f"This dataset is left out, as it could not be checked. {parent.reason}"
                yield warning("dataset_left_out", path, cause, "Mend it, or move it out of raw.")
            elif parent.condition == "orphaned":
                cause = "This dataset is left out, as its files are gone."
                yield warning("dataset_left_out", path, cause, "Bring it back, or use --prune.")

    def _episodes_left_out(self) -> Iterator[Finding]:
        for reason, count in self.left_out.most_common():
            datasets = some(list(self.datasets_by_reason[reason]))
            cause = f"Left out {counted(count, 'episode')} of {datasets}: {reason}."
            yield info("episodes_left_out", self._folder, cause, self.remedies[reason])

    def _unused_patterns(self, parents: Sequence[Parent]) -> Iterator[Finding]:
        names = [parent.name for parent in parents]
        for pattern, _ in self._set.cameras:
            if not any(self._matches(pattern, name) for name in names):
                cause = f"The `cameras` setting names {pattern!r}, which matches no dataset."
                yield warning("cameras_unused", self._folder, cause, did_you_mean(pattern, names))

    def _mixed_units(self) -> Iterator[Finding]:
        units = self.joint_units
        if len(units) < 2:
            return
        shares = ", ".join(f"{name} in {counted(n, 'episode')}" for name, n in units.items())
        before = f"({self._set.where.strip()}) AND " if self._set.where.strip() else ""
        conditions = (f"{before}joint_units = '{name}'" for name in units)
        wheres = " or ".join(
            f"where = {json.dumps(condition, ensure_ascii=False)}" for condition in conditions
        )
        yield warning(
            "mixed_joint_units",
            self._folder,
            f"Judged by their ranges, which can mislead, the joints are in different units: "
            f"{shares}. Statistics over all of them fit none.",
            f"Give each its own set, with {wheres}.",
        )

    def _duplicates(self) -> Iterator[Finding]:
        first: dict[str | None, str] = {}
        for row, member in ((member.row, member) for member in self.members):
            original = first.setdefault(row.trajectory_hash, row.episode_id)
            if row.trajectory_hash and original != row.episode_id:
                path = self._request.scope.raw / member.folder / member.reading.data_file.path
                cause = (
                    f"{row.episode_id} has the same states and actions as {original}, and the set "
                    f"{self._request.name} holds both."
                )
                remedy = "Exclude one of them, or leave a copied dataset out with `where`."
                yield warning("duplicate_in_set", path, cause, remedy).about(row.episode_id)

    def _empty_validation(self) -> Iterator[Finding]:
        splits = {member.split for member in self.members}
        if self._set.validation_share and splits == {"train"}:
            cause = f"None of its {counted(len(self.members), 'episode')} fell to validation."
            yield warning("validation_empty", self._folder, cause, "Raise validation_share.")
