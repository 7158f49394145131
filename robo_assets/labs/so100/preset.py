"""The SO-100 preset of a set: six joints, two cameras, and an index in the script's format."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from robo_assets.core.findings import Finding
from robo_assets.core.recipe import Request
from robo_assets.episode.record import ACTION, STATE, TIMESTAMP
from robo_assets.labs.so100.cameras import CameraChoice
from robo_assets.labs.so100.earlier_builds import earlier_draws
from robo_assets.labs.so100.index_writer import so100_index
from robo_assets.labs.so100.kept_group import KeptGroup
from robo_assets.labs.so100.remedies import So100Remedies
from robo_assets.labs.so100.settings import So100Settings
from robo_assets.records.summaries import outline
from robo_assets.sets.cameras import camera_names
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import Disagreement
from robo_assets.sets.index import SetIndex, relative_data_root
from robo_assets.sets.membership import Membership
from robo_assets.sets.objections import Objection
from robo_assets.sets.preset import Preset
from robo_assets.sets.settings import SetSettings
from robo_assets.sets.where_literals import values_taken
from robo_assets.sources.lerobot.arms import JOINTS, is_so_arm
from robo_assets.sources.lerobot.recipe import LeRobotEpisodes

_FPS_TOLERANCE = 0.002  # 29.97 is 30
_SO100 = "[so100] or one of its sets (for `convert`, in a --config file)"
_ANY_SET = "`export`, or a set under [sets.<name>] in a home, can take them."


class So100Preset(Preset):
    def __init__(self, request: Request[So100Settings], folder: Path) -> None:
        scope, name = request.scope, request.name
        self._own = own = scope.settings.resolved_set(name)
        settings = SetSettings(
            where=own.where,
            size=(own.height, own.width),
            fps=own.fps,
            validation_share=own.validation_share,
            cache=scope.settings.cache_of(name),
        )
        super().__init__(
            request,
            folder,
            [LeRobotEpisodes()],
            settings,
            So100Remedies(scope, name, settings),
            # Every home with a LeRobot dataset has the set `all`, whatever its robots.
            may_be_empty=not (scope.settings.configures_set(name) or _awaits_a_dataset(request)),
            draws=earlier_draws(request),
        )
        self._folders = {  # of each dataset, below the raw folder
            scope.named(parent.name): os.path.relpath(
                scope.home.absolute(outline(table).inputs[0].path), scope.raw
            )
            if (table := parent.manifest)
            else parent.name
            for parent in request.upstream[LeRobotEpisodes.asset]
        }
        self._keeps_one_group = not scope.settings.names_set(name)
        self._group = KeptGroup(request.previous, folder, own.where, self.remedies)

    def choose_episodes(self, membership: Membership) -> None:
        for candidate in membership.candidates:  # its index has no place for anything else
            episode = candidate.episode
            streams = [
                stream
                for stream in episode.streams
                if stream.kind == "image" or stream.name in (STATE, ACTION, TIMESTAMP)
            ]
            candidate.episode = replace(
                episode,
                streams=streams,
                metadata={},
                left_out={},
                conventions={},
                dataset_fields={},
            )
            candidate.subtasks = ()
        membership.filter(self._objection)
        self._group.recognise(membership.candidates)

    def choose_cameras(self, membership: Membership) -> list[Finding]:
        choice = CameraChoice(self._own.cameras, self.request.scope.raw, self._folders)
        membership.filter(choice.take)
        return list(choice.unused_patterns(self.folder))

    def require_usable(self, membership: Membership) -> None:
        if self._keeps_one_group:
            self._group.require_usable(membership)

    def vouched_for(self, membership: Membership) -> set[str]:
        """All or none: an episode in units that `where` does not name is compared with all."""
        named = values_taken(self.settings.where, "joint_units")
        if all(one.row.facts.get("joint_units") in named for one in membership.candidates):
            return {one.row.episode_id for one in membership.candidates}
        return set()

    def settle(self, membership: Membership, disagreement: Disagreement) -> bool:
        return self._keeps_one_group and self._group.settle(membership, disagreement)

    def findings(self, candidates: Sequence[Candidate]) -> list[Finding]:
        return self._group.findings(candidates) if self._keeps_one_group else []

    def memory(self, candidates: Sequence[Candidate]) -> dict[str, Any]:
        return {**self._group.memory(candidates), **super().memory(candidates)}

    def stored_index(self, index: SetIndex, candidates: Sequence[Candidate]) -> object:
        scope = self.request.scope
        index = replace(index, data_root=relative_data_root(scope.raw, self.folder))
        stored = so100_index(index, candidates, scope, self._folders)
        return replace(stored, left_out=self._group.left_out) if self._group.left_out else stored

    def _objection(self, candidate: Candidate) -> Objection | None:
        episode, robot_type = candidate.episode, candidate.episode.robot_type or ""
        if not is_so_arm(robot_type) and robot_type not in self._own.robot_types:
            reason = f"robot type {robot_type!r}, which is not an SO arm"
            return Objection(reason, f"Add that to `robot_types` under {_SO100}. {_ANY_SET}")
        signals = episode.signals
        dims = [signals[name].dim if name in signals else 0 for name in (STATE, ACTION)]
        if dims != [len(JOINTS)] * 2:
            reason = f"{dims[0]} state and {dims[1]} action dimensions, not 6 and 6"
            return Objection(reason, _ANY_SET)
        fps = episode.fps or 0
        if not math.isclose(fps, self._own.fps, rel_tol=_FPS_TOLERANCE):
            remedy = f"Set `fps = {fps:g}` under {_SO100}."
            return Objection(f"{fps:g} fps, not {self._own.fps:g}", remedy)
        if len(camera_names(episode)) < 2:
            return Objection("fewer than two cameras", _ANY_SET)
        return None


def _awaits_a_dataset(request: Request[So100Settings]) -> bool:
    """A dataset that cannot be checked is no reason to withdraw the last good index."""
    has_failed = any(one.condition == "failed" for one in request.upstream[LeRobotEpisodes.asset])
    return has_failed and bool(request.previous and request.previous.files)
