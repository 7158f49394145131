"""What a dataset's metadata and its listing say, before any episode is checked."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from msgspec.structs import astuple, replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import warning
from robo_assets.core.manifest import Fact
from robo_assets.core.recipe import Request
from robo_assets.episode.left_out import NOT_RECORDED
from robo_assets.formats.lerobot.info import INFO_FILE
from robo_assets.formats.lerobot.keys import SOURCE_SPLIT, short_name
from robo_assets.formats.lerobot.lists import ListedEpisode, read_subtasks
from robo_assets.formats.parquet import column_names
from robo_assets.sources.lerobot.check_records import Rules
from robo_assets.sources.lerobot.columns import choose_columns, declared_vector
from robo_assets.sources.lerobot.description import describe
from robo_assets.sources.lerobot.discovery import collection, unmatched_patterns
from robo_assets.sources.lerobot.hub_cache import unfinished_download
from robo_assets.sources.lerobot.mapping import with_chosen_cameras
from robo_assets.sources.lerobot.metadata import read_metadata
from robo_assets.sources.lerobot.misnamed_folders import misnamed_folders
from robo_assets.sources.lerobot.modality import annotation_columns
from robo_assets.sources.lerobot.placement import PlacedEpisode, place_episodes
from robo_assets.sources.lerobot.settings import LeRobotSettings

EPISODES_PER_UNIT = 8  # where each has its own files
_PACKED_EPISODES_PER_UNIT = 16  # more, as each unit first reads all of a shared video's packets
_WITNESSES = 2


class OpenedDataset:
    def __init__(self, request: Request[LeRobotSettings]) -> None:
        self.request = request
        self.name = request.scope.named(request.name)
        [self._input] = request.inputs
        self.path, problem = self._input.path, self._input.problem
        if problem and not self._input.files:
            raise BadInput.of(problem)
        below = f"{self.path}/"
        self.files = {file.path.removeprefix(below): file for file in self._input.files}
        dataset = collection(request.scope).datasets[request.name]
        findings = [*dataset.notes]
        self.info, self.listed, self.tasks = read_metadata(self.path, findings)
        self.mapping = request.scope.settings.of_dataset(self.name)
        self.info, unchosen = with_chosen_cameras(self.info, self.mapping)
        self.subtasks = read_subtasks(self.path, self.info, findings)
        findings += misnamed_folders(self.path, self.listed, self.files)
        self.placement = place_episodes(self.path, self.info, self.listed, self.files, findings)
        chosen = request.scope.settings.columns_of(self.name)
        self.columns = choose_columns(self.info, self._stored_names(), chosen, findings)
        in_use = [name for placed in self.placement.placed.values() for name in placed.files]
        shared = describe(self.path, self.info, self.columns, in_use, findings)
        unfilmed = [key for key in self.info.videos if key not in self.placement.videos]
        self.description = replace(
            shared,
            left_out=shared.left_out | unchosen | dict.fromkeys(unfilmed, NOT_RECORDED),
            only_keyframes_checked=request.scope.settings.check_frames == "keyframes",
        )
        if not self.listed:
            cause = "It lists no episode."
            findings.append(
                warning("dataset_empty", self.path, cause, "Copy it again, or remove it.")
            )
        is_partial = self.placement.problems or any(self.placement.camera_faults.values())
        partial = is_partial and unfinished_download(self.path, dataset.repository)
        if partial:
            cause = "The dataset's download has not finished, so episodes are missing."
            remedy = "Let it finish, or start it again."
            findings.append(warning("download_unfinished", partial, cause, remedy))
        for inner in (name for name in self.files if name.endswith(f"/{INFO_FILE}")):
            cause = "This dataset lies inside another, and is not read."
            remedy = "Move it beside the other one."
            findings.append(warning("dataset_nested", self.path / inner, cause, remedy))
        for pattern in unmatched_patterns(request.scope, request.name):
            cause = f"In [lerobot], {pattern!r} matches no dataset, such as {self.name}."
            remedy = "Write it as a dataset's name, in which * stands for anything."
            findings.append(
                warning("glob_unmatched", request.scope.home.config_file, cause, remedy)
            )
        self.findings = findings

    def _stored_names(self) -> list[str]:
        """The columns of the first data file that can be read."""
        for placed in self.placement.placed.values():
            with suppress(BadInput):  # its own check reports that
                return column_names(self.path / placed.data_file)
        return list(self.info.vectors)

    def groups(self) -> list[list[PlacedEpisode]]:
        """By index and by shared files, so that a new episode leaves other groups alone."""
        grouped = defaultdict(list)
        for episode in self.placement.placed.values():
            files = tuple(episode.files) if self.info.packed else ()
            size = _PACKED_EPISODES_PER_UNIT if self.info.packed else EPISODES_PER_UNIT
            grouped[files, episode.index // size].append(episode)
        return list(grouped.values())

    def rules(self) -> Rules:
        declared, settings = self.info, self.request.scope.settings
        state, action = (declared_vector(declared, names) for names in astuple(self.columns))
        annotations = annotation_columns(self.description.modality)
        if self.subtasks:
            annotations.discard("subtask_index")  # it has a list of its own
        return Rules(
            declared.fps,
            declared.images,
            self.columns,
            state,
            action,
            settings.frame_tolerance,
            every_frame=settings.check_frames == "all",
            depth=declared.depth,
            annotations=tuple(sorted(annotations)),
        )

    def witnesses(self, group: Sequence[PlacedEpisode]) -> list[PlacedEpisode]:
        first = islice(self.placement.placed.values(), _WITNESSES)
        return [episode for episode in first if episode not in group]

    def episode_id(self, index: int) -> str:
        return f"{self._input.id}#{index}"

    def declared_facts(self, index: int) -> dict[str, Fact]:
        cameras = [short_name(key) for key in (*self.placement.videos, *self.info.images)]
        return {
            "dataset": self.name,
            "episode_index": index,
            "format_version": self.info.version,
            "robot_type": self.info.robot_type,
            "fps": self.info.fps,
            "cameras": cameras,
            "num_cameras": len(cameras),
        }

    def fields(self, listed: ListedEpisode) -> dict[str, Any]:
        split = self.info.split_of(listed.index)
        return listed.metadata | ({SOURCE_SPLIT: split} if split else {})
