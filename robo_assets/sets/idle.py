"""A set's `trim_idle`: finds the still start and end of each episode."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from robo_assets.checks.motion import moving_steps
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.names import counted, some
from robo_assets.episode.record import ACTION
from robo_assets.sets.index import Feature, Member

Cut = tuple[int, int] | None  # from and to, among a member's steps; None if it never moves


class IdleRule(Struct, frozen=True):
    margin_steps: int
    features: Mapping[str, Feature]  # of the state and the action

    def cut(self, member: Member, values: Mapping[str, NDArray[Any]]) -> Cut:
        action = self.features[ACTION]
        deltas = np.full(action.dim, member.episode.signals[ACTION].control == "delta")
        for part in action.absolute_parts:
            deltas[slice(*action.parts[part])] = False
        for number, name in enumerate(action.names):
            deltas[number] |= name.endswith("_velocity")  # as of a base that drives on steadily
        moving = [
            steps
            for name, own in values.items()
            if (
                steps := moving_steps(
                    own, self.features[name].names, is_delta=name == ACTION and deltas
                )
            )
        ]
        if not moving:
            return None
        first, stop = min(steps.start for steps in moving), max(steps.stop for steps in moving)
        return max(0, first - self.margin_steps), min(member.num_steps, stop + self.margin_steps)


def idle_findings(
    folder: Path, members: Sequence[Member], cuts: Sequence[Cut]
) -> Iterator[Finding]:
    pairs = list(zip(members, cuts, strict=True))
    if still := [member.episode.id for member, cut in pairs if cut is None]:
        cause = f"trim_idle finds no motion in {some(still)}, so it cuts nothing there."
        yield warning(
            "never_moves", folder, cause, "Look at them, and exclude those that are idle."
        )
    lost = [member.num_steps - (cut[1] - cut[0]) for member, cut in pairs if cut]
    cause = f"trim_idle cut {counted(sum(lost), 'step')} off "
    cause += f"{counted(sum(map(bool, lost)), 'episode')}."
    yield info("idle_trimmed", folder, cause, "The view set_episodes has each cut.")
