"""A member's rows. Exports, the frame cache and the loader all get them here."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.formats.lerobot.keys import EVENTS, PERSISTENT
from robo_assets.sets.index import Member
from robo_assets.sets.language import language_at_steps
from robo_assets.sets.reward_values import at_steps, has_rewards_or_flags
from robo_assets.sets.transforms.padding import mask_rows


def joins_steps(columns: Collection[str]) -> bool:
    """Whether a row takes anything from the steps that are dropped around its own."""
    return EVENTS in columns or has_rewards_or_flags(columns)


def member_rows(member: Member, recorded: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """`recorded` has a row for every step of the episode. Numbered texts come as texts."""
    rows, signals = at_steps(member, recorded), member.episode.signals
    for name, signal in signals.items():
        if signal.text_list:
            numbers = recorded[name][member.source_steps].astype(str)
            rows[name] = np.frompyfunc(signal.texts.get, 1, 1)(numbers)
        elif signal.wording and name != PERSISTENT:
            rows[name] = np.full(rows[name].shape, signal.wording, object)
    return rows | language_at_steps(member, recorded) | mask_rows(member.episode, member.num_steps)
