"""The fields of a set's episodes: what their recordings say of them, and a user's labels."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from robo_assets.episode import left_out
from robo_assets.episode.record import PAIRING
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.index import Member
from robo_assets.sets.subtask_fields import (
    Fields,
    Rows,
    is_by_step,
    lists_side_by_side,
    may_count_steps,
    moved_ranges,
)
from robo_assets.table.success import SUCCESS, as_flag

# Starts the name of a field that is true of the recording, and no longer of the set's rows.
_OF_THE_RECORDING = "source."
_LENGTHS = ("num_samples", "elapsed_steps")  # robomimic's and ManiSkill's
# An export numbers its tasks and subtasks anew.
_TASK_NUMBER = re.compile(r"(?!source\.).*task_ind(ex|ices).*")


def with_fields(
    members: Sequence[Member], candidates: Sequence[Candidate], fps: float
) -> list[Member]:
    """Each member's metadata as an export is to have it."""
    pairs = list(zip(members, candidates, strict=True))
    by_step = _lists_by_step(pairs)
    moved = [_moved(member, candidate, by_step, fps) for member, candidate in pairs]
    # A field has one name in all episodes, whether or not they were cut.
    outdated = {
        name
        for (member, candidate), own in zip(pairs, moved, strict=True)
        if own is not None
        for name, value in _of_the_rows(member).items()
        if name not in own and may_count_steps(name, value, candidate.row.num_frames or 0)
    }
    for member in members if outdated else ():
        for names in lists_side_by_side(_of_the_rows(member)).values():
            if not outdated.isdisjoint(names):
                outdated.update(names)
    return [
        _with_own_fields(member, own or {}, outdated, by_step, candidate.labels)
        for (member, candidate), own in zip(pairs, moved, strict=True)
    ]


def _of_the_rows(member: Member) -> Fields:
    """The fields that a reader would take to be true of the set's rows."""
    return {
        name: value
        for name, value in member.episode.metadata.items()
        if not name.startswith(_OF_THE_RECORDING) and name not in _LENGTHS
    }


def _lists_by_step(pairs: Sequence[tuple[Member, Candidate]]) -> set[str]:
    """The fields with a value for each step in every episode. In only some, that may be chance."""
    fits: dict[str, bool] = {}
    for member, candidate in pairs:
        steps = candidate.row.num_frames or 0
        # After a new pairing, nothing says whether a value goes with the action.
        is_as_recorded = member.episode.num_steps == steps
        for name, value in _of_the_rows(member).items():
            if value not in (None, []) and fits.get(name, True):
                fits[name] = is_as_recorded and is_by_step(name, value, steps)
    return {name for name in fits if fits[name]}


def _moved(member: Member, candidate: Candidate, by_step: set[str], fps: float) -> Fields | None:
    """The fields that a cut or a lower rate changes. None if the member has all of its steps."""
    fields, steps = _of_the_rows(member), candidate.row.num_frames or 0
    if member.num_steps == steps:
        return None
    cut = {
        name: [fields[name][step] for step in member.source_steps]
        for name in by_step
        if fields.get(name)
    }
    rows = Rows(member.source_steps, steps, member.episode.fps or fps, fps)
    return cut | moved_ranges(fields, rows)


def _with_own_fields(
    member: Member, moved: Fields, outdated: set[str], by_step: set[str], labels: Mapping[str, str]
) -> Member:
    episode, fields = member.episode, {}
    given: Fields = {name: text for name, text in labels.items() if text}
    if (success := as_flag(given.get(SUCCESS))) is not None:
        given[SUCCESS] = success
    changes = []
    for name, value in episode.metadata.items():
        is_task_number = bool(_TASK_NUMBER.fullmatch(name))
        is_outdated = name in outdated or name in _LENGTHS or given.get(name, value) != value
        if left_out.holds_private_path(value):
            episode = episode.leaving_out([name], left_out.PRIVATE_PATH)
        elif name in _LENGTHS and value == episode.num_steps:
            episode = episode.leaving_out([name], left_out.DUPLICATE)
        elif is_outdated or is_task_number:
            new_name = _OF_THE_RECORDING + name
            while new_name in episode.metadata:  # an export that is read again has such fields
                new_name = _OF_THE_RECORDING + new_name
            fields[new_name] = value
            why = "it holds for the recording, and may not after the set's cuts, rate or labels"
            if is_task_number:
                why = "it counts the tasks of its own dataset, and the set numbers them anew"
            changes.append(f"The field {name} is {new_name}, as {why}.")
        else:
            fields[name] = moved.get(name, value)
            if name in by_step and name in moved:
                changes.append(f"The field {name} keeps only the values of the set's steps.")
    if episode.pairing == "after" or PAIRING in fields:
        given[PAIRING] = episode.pairing
    episode = replace(episode, metadata=fields | given, changes=[*episode.changes, *changes])
    return replace(member, episode=episode)
