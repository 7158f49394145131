"""The fields of a set's episodes: what their recordings say of them, and a user's labels."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from robo_assets.episode import left_out
from robo_assets.episode.record import PAIRING
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.index import Member
from robo_assets.sets.subtask_fields import Fields, Rows, moved_ranges
from robo_assets.table.success import SUCCESS, as_flag

# Starts the name of a field that is true of the recording, and no longer of the set's rows.
_OF_THE_RECORDING = "source."
_LENGTHS = ("num_samples", "elapsed_steps")  # robomimic's and ManiSkill's
_COUNTS_STEPS = re.compile(
    r"(?<![a-z])(\w*frames?|steps?|timesteps?|times?|timestamps?|durations?|starts?|ends?|"
    r"len|length|fps|hz|freq|frequency|rate|dt|initial)(?![a-z])",
    re.IGNORECASE,
)


def with_fields(
    members: Sequence[Member], candidates: Sequence[Candidate], fps: float
) -> list[Member]:
    """Each member's metadata as an export is to have it."""
    pairs = list(zip(members, candidates, strict=True))
    moved = [_moved(member, candidate, fps) for member, candidate in pairs]
    # A field has one name in all episodes, whether or not they were cut.
    outdated = {
        name
        for member, own in zip(members, moved, strict=True)
        for name, value in member.episode.metadata.items()
        if own is not None and name not in own and _may_count_steps(name, value)
    }
    return [
        _with_own_fields(member, own or {}, outdated, candidate.labels)
        for (member, candidate), own in zip(pairs, moved, strict=True)
    ]


def _moved(member: Member, candidate: Candidate, fps: float) -> Fields | None:
    """The fields that a cut or a lower rate changes. None if the member has all of its steps."""
    episode, steps = member.episode, candidate.row.num_frames or 0
    if member.num_steps == steps:
        return None
    rows = Rows(member.source_steps, steps, episode.fps or fps, fps)
    return moved_ranges(episode.metadata, rows)


def _may_count_steps(name: str, value: Any) -> bool:
    if (
        name.startswith(_OF_THE_RECORDING)
        or name in _LENGTHS
        or isinstance(value, str | bool | None)
    ):
        return False
    if isinstance(value, list) and any(isinstance(one, dict) for one in value):
        return any(_may_count_steps(name, one) for one in value)
    if isinstance(value, dict):
        return any(_may_count_steps(f"{name} {key}", one) for key, one in value.items())
    return bool(_COUNTS_STEPS.search(name))


def _with_own_fields(
    member: Member, moved: Fields, outdated: set[str], labels: Mapping[str, str]
) -> Member:
    episode, fields = member.episode, {}
    given: Fields = {name: text for name, text in labels.items() if text}
    if (success := as_flag(given.get(SUCCESS))) is not None:
        given[SUCCESS] = success
    renamed = []
    for name, value in episode.metadata.items():
        if left_out.holds_private_path(value):
            episode = episode.leaving_out([name], left_out.PRIVATE_PATH)
        elif name in _LENGTHS and value == episode.num_steps:
            episode = episode.leaving_out([name], left_out.DUPLICATE)
        elif name in outdated or name in _LENGTHS or given.get(name, value) != value:
            fields[_OF_THE_RECORDING + name] = value
            renamed.append(name)
        else:
            fields[name] = moved.get(name, value)
    changes = [
        f"The field {name} is {_OF_THE_RECORDING}{name}, as it holds for the recording, and may "
        "not after the set's cuts, rate or labels."
        for name in renamed
    ]
    if episode.pairing == "after" or PAIRING in fields:
        given[PAIRING] = episode.pairing
    episode = replace(episode, metadata=fields | given, changes=[*episode.changes, *changes])
    return replace(member, episode=episode)
