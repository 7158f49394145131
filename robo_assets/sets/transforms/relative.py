"""A set's `relative_actions`: which joint of the state each such joint of the action goes with."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.episode.record import ACTION, STATE
from robo_assets.episode.stream import Stream
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.extents import Extents, SignalExtents, state_follows_action
from robo_assets.sets.groups import describe_group, grouped, mixed_set
from robo_assets.sets.index import Feature
from robo_assets.sets.joint_order import joint_names
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.transforms.joint_names import Joint, choices, find, labels
from robo_assets.sets.transforms.slices import absolute_places, slices_by_kind
from robo_assets.sets.unit_rules import only_these

_ALREADY = (
    "The actions of {} were exported relative to each row's state. They stay so, also in the "
    "loader's chunks."
)
_MADE = (
    "The actions of {} are relative to the state. An export subtracts each row's state, and the "
    "loader that of a chunk's first step."
)


def make_relative(
    candidates: Sequence[Candidate], wanted: Sequence[Joint], folder: Path, remedies: Remedies
) -> None:
    if wanted:
        _require_positions(candidates, folder, remedies)
        _require_known(candidates, wanted, folder)
    for candidate in candidates:
        episode, action = candidate.episode, candidate.episode.signals[ACTION]
        places = sorted({place for joint in wanted for place in find(action, joint, folder)})
        if places:
            pairs = tuple((place, _in_state(candidate, place, folder)) for place in places)
            dtype = action.dtype if np.dtype(action.dtype).kind == "f" else "float64"
            action = replace(action, relative_to=pairs, dtype=dtype)
            episode = episode.with_signal(action)
        if relative := _relative_places(action):
            names = labels(action)
            listed = ", ".join(names[place] for place in relative)
            candidate.episode = episode.noting((_MADE if places else _ALREADY).format(listed))
    _require_same_places(candidates, folder, remedies)


def relative_feature(action: Feature, candidates: Sequence[Candidate]) -> Feature:
    """The set's action, with slices that tell the relative joints from the absolute ones."""
    actions = [candidate.episode.signals[ACTION] for candidate in candidates]
    relative = {place for one in actions for place in _relative_places(one)}
    if not relative:
        return action
    dim = max(one.dim or 0 for one in actions)
    parts, absolute = slices_by_kind(action.parts, dim, set(range(dim)) - relative)
    return replace(action, control="relative", parts=parts, absolute_parts=absolute)


def compare_with_state(
    candidates: Sequence[Candidate],
    extents: SignalExtents,
    everyone: Sequence[Candidate],
    folder: Path,
    remedies: Remedies,
) -> Iterator[Finding]:
    """The difference means something only if the state goes where the action says."""
    rows_of = defaultdict(list)
    for row, candidate in enumerate(candidates):
        action = candidate.episode.signals[ACTION]
        if action.relative_to:
            rows_of[candidate.dataset, action.relative_to, action.control].append(row)
    for (_, pairs, control), rows in rows_of.items():
        of_action, of_state = map(list, zip(*pairs, strict=True))
        state = _of_joints(extents[STATE][rows], of_state)
        actions = _of_joints(extents[ACTION][rows], of_action)
        are_unused = not (state.sizes.any() or actions.sizes.any())
        if are_unused or state_follows_action(state, actions):
            continue
        group = [candidates[row] for row in rows]
        cause = (
            f"In {describe_group(group)}, the state does not follow the action in the joints of "
            "`relative_actions`, so their difference may mean nothing."
        )
        if control == "unknown":
            remedy = _if_positions(group, everyone, remedies)
            raise BadInput("transform_invalid", folder, cause, remedy)
        remedy = "Check that both are the same joints, in the same units."
        yield warning("relative_apart", folder, cause, remedy)


def _of_joints(extents: Extents, places: Sequence[int]) -> Extents:
    return Extents(extents.lows[:, places], extents.highs[:, places])


def _relative_places(action: Stream) -> tuple[int, ...]:
    """By the set's setting, or as recorded."""
    if action.control == "relative":
        return tuple(sorted(set(range(action.dim or 0)) - absolute_places(action)))
    return tuple(place for place, _ in action.relative_to)


def _require_positions(candidates: Sequence[Candidate], folder: Path, remedies: Remedies) -> None:
    for fault, group in grouped(candidates, _fault).items():
        if fault:
            cause = f"`relative_actions` does not fit {describe_group(group)}: {fault}."
            remedy = "It needs a state and absolute actions. Leave it out, or narrow `where`."
            first = group[0].episode
            if STATE in first.signals and first.signals[ACTION].control == "unknown":
                remedy = _if_positions(group, candidates, remedies)
            raise BadInput("transform_invalid", folder, cause, remedy)


def _fault(candidate: Candidate) -> str | None:
    episode = candidate.episode
    if STATE not in episode.signals:
        return "there is no state"
    return {
        "delta": "the actions are deltas",
        "relative": "the actions are relative already",
        "unknown": "the actions may be deltas" if episode.may_have_deltas else None,
    }.get(episode.signals[ACTION].control)


def _if_positions(
    group: Sequence[Candidate], candidates: Sequence[Candidate], remedies: Remedies
) -> str:
    rule = {"where": only_these(group, candidates), "control": "absolute"}
    return (
        "Leave `relative_actions` out. Or, if the actions are positions, write "
        + remedies.convert([rule])
    )


def _require_known(candidates: Sequence[Candidate], wanted: Sequence[Joint], folder: Path) -> None:
    """Where robots are padded to one shape, a joint need only be one robot's."""
    for joint in wanted:
        lacking = [
            one for one in candidates if not find(one.episode.signals[ACTION], joint, folder)
        ]
        if lacking and (len(lacking) == len(candidates) or not lacking[0].pad_to):
            cause = (
                f"`relative_actions` names the joint {joint!r}, which the action of "
                f"{describe_group(lacking)} does not have."
            )
            listed = dict.fromkeys(choices(one.episode.signals[ACTION]) for one in lacking)
            raise BadInput("transform_invalid", folder, cause, " ".join(list(listed)[:4]))


def _in_state(candidate: Candidate, place: int, folder: Path) -> int:
    """By the joint's name, or else by its slice's, or else by its place in vectors of one size."""
    state, action = candidate.episode.signals[STATE], candidate.episode.signals[ACTION]
    name = labels(action)[place]
    if joint_names(state) and joint_names(action):
        if len(found := find(state, name, folder)) == 1:
            return found[0]
        remedy = f"Name only joints that both have. {choices(state)}"
    else:
        for part, (start, end) in action.parts.items():
            own = range(*state.parts.get(part, (0, 0)))
            if start <= place < end and len(own) == end - start:
                return own[place - start]
        if state.dim == action.dim:
            return place
        remedy = (
            f"Without names they are matched by place, but the state has {state.dim} joints and "
            f"the action {action.dim}. `joints` can choose those that both have."
        )
    cause = (
        f"`relative_actions` names the joint {name}, which the state of "
        f"{candidate.row.episode_id} does not have."
    )
    raise BadInput("transform_invalid", folder, cause, remedy)


def _require_same_places(candidates: Sequence[Candidate], folder: Path, remedies: Remedies) -> None:
    """One column cannot be relative for one robot and absolute for another."""
    actions = [one.episode.signals[ACTION] for one in candidates]
    layouts = {(one.dim or 0, _relative_places(one)) for one in actions}
    relative = {place for _, places in layouts for place in places}
    if all(set(places) == relative & set(range(dim)) for dim, places in layouts):
        return

    def described(candidate: Candidate) -> str:
        places = _relative_places(candidate.episode.signals[ACTION])
        return f"Relative at {', '.join(map(str, places)) or 'no place'}"

    groups: Mapping[str, Sequence[Candidate]] = grouped(candidates, described)
    remedy = (
        "A place must be relative in all episodes that have it, or in none. Mend "
        f"`relative_actions`, or move joints with an `order` in {remedies.convert_setting}. "
        f"Or: {remedies.only(groups)}"
    )
    raise mixed_set(folder, "relative and absolute actions in one place", groups, remedy)
