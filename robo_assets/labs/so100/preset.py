"""The SO-100 preset of a set: six joints, two cameras, and an index in the script's format."""

import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from robo_assets.core.findings import Finding
from robo_assets.core.recipe import Request
from robo_assets.episode.record import ACTION, STATE, TIMESTAMP
from robo_assets.labs.so100.cameras import CameraChoice
from robo_assets.labs.so100.continuity import Continuity
from robo_assets.labs.so100.index_writer import so100_index
from robo_assets.labs.so100.settings import DEFAULT_SET, So100Settings
from robo_assets.sets.cameras import camera_names
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import Disagreement
from robo_assets.sets.index import SetIndex, relative_data_root
from robo_assets.sets.membership import Membership
from robo_assets.sets.objections import Objection
from robo_assets.sets.preset import Preset
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.settings import SetSettings
from robo_assets.sources.lerobot.arms import JOINTS, is_so_arm
from robo_assets.sources.lerobot.recipe import LeRobotEpisodes

_FPS_TOLERANCE = 0.002  # 29.97 is 30
_SO100 = "[so100] or one of its sets (for `convert`, in a --config file)"
_ANY_SET = "`export`, or a set under [sets.<name>] in a home, can take them."


class So100Remedies(Remedies):
    """An SO-100 set converts nothing, so what needs `convert` needs an ordinary set."""

    parent_table = "so100.sets"
    convert_setting = "the `convert` of a set under [sets.<name>]"

    def convert(self, rules: Sequence[Mapping[str, Any]]) -> str:
        return f"in an ordinary set, under [sets.<name>]: {self.line('convert', list(rules))}"

    def different_units(self, rules: Sequence[Mapping[str, Any]], odd: str) -> str:
        return (
            "A set under [sets.<name>] can `convert` them. If the units are the same after all, "
            "name the `joint_units` to take in `where`. To leave them out, write "
            + self.under("where", self.condition(f"NOT {odd}"))
        )


class So100Preset(Preset):
    def __init__(self, request: Request[So100Settings], folder: Path) -> None:
        scope, name = request.scope, request.name
        self._own = own = scope.settings.training_set(name)
        settings = SetSettings(
            where=own.where,
            size=(own.height, own.width),
            fps=own.fps,
            validation_share=own.validation_share,
            cache=scope.settings.cache_of(name),
        )
        remedies = So100Remedies(name, settings)
        sources, may_be_empty = [LeRobotEpisodes()], _may_be_empty(request)
        super().__init__(request, folder, sources, settings, remedies, may_be_empty=may_be_empty)
        self._folders = {  # of each dataset, below the raw folder
            parent.name: os.path.relpath(scope.home.absolute(table.inputs[0].path), scope.raw)
            if (table := parent.manifest)
            else parent.name
            for parent in request.upstream[LeRobotEpisodes.asset]
        }
        self._is_implicit = scope.settings.is_implicit(name)
        self._continuity = Continuity(request.previous, folder, remedies)

    def choose_episodes(self, membership: Membership) -> None:
        membership.filter(self._objection)
        for candidate in membership.candidates:
            signals = candidate.episode.signals
            episode = candidate.episode.with_signals(
                signals[name] for name in (STATE, ACTION, TIMESTAMP) if name in signals
            )
            candidate.episode = replace(episode, unread_columns=())
        self._continuity.recognise(membership.candidates)

    def choose_cameras(self, membership: Membership) -> list[Finding]:
        choice = CameraChoice(self._own.cameras, self.request.scope.raw, self._folders)
        membership.filter(choice.take)
        return list(choice.unused_patterns(self.folder))

    def vouched_for(self, membership: Membership) -> set[str]:
        if "joint_units" not in self.settings.where:
            return set()
        return {one.row.episode_id for one in membership.candidates}

    def settle(self, membership: Membership, disagreement: Disagreement) -> bool:
        if self._is_implicit:
            self._continuity.keep_one_group(membership, disagreement)
        return self._is_implicit

    def findings(self, candidates: Sequence[Candidate]) -> list[Finding]:
        if not self._is_implicit:
            return []
        return self._continuity.findings(candidates, self.settings.where)

    def memory(self, candidates: Sequence[Candidate]) -> dict[str, Any]:
        return self._continuity.memory(candidates)

    def stored_index(self, index: SetIndex, candidates: Sequence[Candidate]) -> object:
        scope = self.request.scope
        data_root = relative_data_root(scope.raw, self.folder)
        return so100_index(replace(index, data_root=data_root), candidates, scope, self._folders)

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


def _may_be_empty(request: Request[So100Settings]) -> bool:
    """Every home with a LeRobot dataset has the set `all`, whatever its robots."""
    settings, previous = request.scope.settings, request.previous
    is_configured = (
        request.name != DEFAULT_SET
        or settings.flat
        or settings.cache_of(DEFAULT_SET)
        or settings.training_set(DEFAULT_SET) != So100Settings().training_set(DEFAULT_SET)
    )
    # A dataset that cannot be checked is no reason to withdraw the last good index.
    has_failed = any(one.condition == "failed" for one in request.upstream[LeRobotEpisodes.asset])
    return not is_configured and not (previous and previous.files and has_failed)
