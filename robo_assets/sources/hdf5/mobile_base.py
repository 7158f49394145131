"""Mobile ALOHA's base, whose command its own trainer appends to the arms' action.

Recorders of this layout also write a `base_action` of zeros for robots that stand still. So the
base is part of the action only in a folder where it moves, and there in every episode.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.episode.record import ACTION
from robo_assets.episode.stream import Stream
from robo_assets.formats import hdf5
from robo_assets.readers.hdf5 import Hdf5Datasets
from robo_assets.sources.hdf5.arrays import is_numeric
from robo_assets.table.file_table import Checked

BASE_ACTION = "base_action"

_VELOCITIES = ("base_linear_velocity", "base_angular_velocity")


def with_base(arms: Stream, width: int) -> Stream:
    """The arms' action, and after it the `width` numbers of the base's."""
    start = arms.dim or 0
    names = _VELOCITIES if width == len(_VELOCITIES) else [f"base_{at}" for at in range(width)]
    datasets = [*arms.options(Hdf5Datasets).datasets, BASE_ACTION]
    return replace(
        arms.with_options(Hdf5Datasets, datasets=datasets),
        recorded_as=[*arms.recorded_as, BASE_ACTION],
        shape=(start + width,),
        names=[*arms.names, *names] if arms.names else (),
        parts=(arms.parts or {"arms": (0, start)}) | {"base": (start, start + width)},
    )


def may_move(path: Path) -> bool:
    """False where no check of this file would find its base moving."""
    with suppress(BadInput, OSError), hdf5.open_hdf5(path) as file:  # its own check reports that
        base = hdf5.array_at(path, file, BASE_ACTION)
        return base is not None and is_numeric(base) and bool(base.any())
    return False


def with_still_bases(folder: Sequence[Checked]) -> list[Checked]:
    """For a folder in which a base moves: appends it in the episodes where it stands still."""
    return [_with_still_base(checked) for checked in folder]


def _with_still_base(checked: Checked) -> Checked:
    episode, width = checked.episode, checked.facts.get("base_dim")
    if not episode or not isinstance(width, int) or checked.facts["base_moves"]:
        return checked
    action = with_base(episode.signals[ACTION], width)
    episode = episode.with_signals((episode.signals | {ACTION: action}).values())
    return replace(checked, episode=episode, facts=checked.facts | {"action_dim": action.dim})
