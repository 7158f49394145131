"""A set's `trim_idle` and `split_pauses_s`: finds where the robot of an episode stands still."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from robo_assets.checks.motion import moving_steps, still_from
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.names import counted, some
from robo_assets.episode.record import ACTION
from robo_assets.sets.index import Feature, Member

# From and to, each part of a member's steps that is kept. There is none if it never moves.
Cuts = Sequence[tuple[int, int]]


class IdleRule(Struct, frozen=True):
    margin_steps: int
    features: Mapping[str, Feature]  # of the state and the action
    trims_ends: bool = True
    pause_steps: int | None = None  # a longer pause ends an episode

    def cuts(self, member: Member, values: Mapping[str, NDArray[Any]]) -> Cuts:
        deltas = {name: name == ACTION and self._deltas(member) for name in values}
        moving = [
            steps
            for name, own in values.items()
            if (steps := moving_steps(own, self.features[name].names, is_delta=deltas[name]))
        ]
        if not moving:
            return []
        first, stop = min(steps.start for steps in moving), max(steps.stop for steps in moving)
        bounds = [max(0, first - self.margin_steps) if self.trims_ends else 0]
        for pause in self._pauses(values, deltas):
            if first < pause.start and pause.stop < stop:
                # A gripper may switch between two pauses, and that needs a step on each side.
                margin = min(max(1, self.margin_steps), len(pause) // 2)
                bounds += [pause.start + margin, pause.stop - margin]
        last = stop + self.margin_steps if self.trims_ends else member.num_steps
        bounds.append(min(member.num_steps, last))
        return list(zip(bounds[::2], bounds[1::2], strict=True))

    def _deltas(self, member: Member) -> NDArray[np.bool_]:
        action = self.features[ACTION]
        deltas = np.full(action.dim, member.episode.signals[ACTION].control == "delta")
        for part in action.absolute_parts:
            deltas[slice(*action.parts[part])] = False
        for number, name in enumerate(action.names):
            deltas[number] |= name.endswith("_velocity")  # as of a base that drives on steadily
        return deltas

    def _pauses(self, values: Mapping[str, NDArray[Any]], deltas: Mapping[str, Any]) -> list[range]:
        if not self.pause_steps:
            return []
        steps = self.pause_steps + 1
        is_still = np.logical_and.reduce(
            [
                still_from(own, self.features[name].names, steps, is_delta=deltas[name])
                for name, own in values.items()
            ]
        )
        pauses: list[range] = []
        for start in np.flatnonzero(is_still).tolist():
            overlaps = pauses and start < pauses[-1].stop
            pauses.append(range(pauses.pop().start if overlaps else start, start + steps))
        return pauses


def idle_findings(
    folder: Path, rule: IdleRule, members: Sequence[Member], cuts: Sequence[Cuts]
) -> Iterator[Finding]:
    pairs = list(zip(members, cuts, strict=True))
    remedy = "The view set_episodes has each cut."
    if still := [member.episode.id for member, own in pairs if not own]:
        setting = "trim_idle" if rule.trims_ends else "split_pauses_s"
        cause = f"{setting} finds no motion in {some(still)}, so it cuts nothing there."
        yield warning(
            "never_moves", folder, cause, "Look at them, and exclude those that are idle."
        )
    if rule.trims_ends:
        lost = [member.num_steps - (own[-1][1] - own[0][0]) for member, own in pairs if own]
        cause = f"trim_idle cut {counted(sum(lost), 'step')} off "
        cause += f"{counted(sum(map(bool, lost)), 'episode')}."
        yield info("idle_trimmed", folder, cause, remedy)
    if rule.pause_steps:
        gaps = [later[0] - earlier[1] for own in cuts for earlier, later in pairwise(own)]
        cause = (
            f"split_pauses_s split {counted(sum(len(own) > 1 for own in cuts), 'episode')} at "
            f"{counted(len(gaps), 'pause')}, of which it left out {counted(sum(gaps), 'step')}."
        )
        yield info("split_at_pauses", folder, cause, remedy)
