"""The columns of a set: its state, its action, and the further ones that all episodes have."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.limits import MAX_COLUMN_DIM, MAX_DIM
from robo_assets.core.names import some
from robo_assets.episode.grippers import as_deltas, usual_grippers
from robo_assets.episode.left_out import NOT_SHARED, TOO_LARGE
from robo_assets.episode.record import ACTION, STATE, TIMESTAMP
from robo_assets.episode.stream import Stream
from robo_assets.formats.lerobot.keys import LANGUAGE
from robo_assets.sets.account import recorded_name, unread_findings
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import grouped, mixed_set, without_conflicts
from robo_assets.sets.index import Feature
from robo_assets.sets.joint_order import compare_joints, joint_names, require_same_order
from robo_assets.sets.joints import are_named, names_as_read
from robo_assets.sets.modality import have_same_joints
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.settings import SetSettings
from robo_assets.sets.transforms.padding import padded_features
from robo_assets.sets.transforms.relative import relative_feature
from robo_assets.sets.transforms.shapes import Shape, alike, shape_of

_NOT_FURTHER = {STATE, ACTION, TIMESTAMP}

# For each shape of robot, its state and its action before they are padded or made relative.
Joints = dict[Shape, dict[str, Feature]]


def shared_features(
    candidates: Sequence[Candidate], settings: SetSettings, folder: Path, remedies: Remedies
) -> tuple[dict[str, Feature], Joints, list[Finding]]:
    """Returns the set's features by signal, its robots' own, and warnings.

    Raises BadInput if they disagree.
    """
    _require_one_shape(candidates, folder, remedies)
    _require_one_control(candidates, folder, remedies)
    further, findings = _further_columns(candidates, folder)
    joints: Joints = {}
    for group in alike(candidates):
        joints[shape_of(group[0].episode)], found = _vectors(group, settings, folder, remedies)
        findings += found
    robots, width = list(joints.values()), candidates[0].pad_to
    features = padded_features(robots, width) if width else dict(robots[0])
    features[ACTION] = relative_feature(features[ACTION], candidates)
    for name in further:
        if name not in LANGUAGE:
            require_same_order(name, candidates, folder, remedies)
        features[name] = _feature(_with_shared_slices(name, candidates, settings))
    return features, joints, findings


def _vectors(
    candidates: Sequence[Candidate], settings: SetSettings, folder: Path, remedies: Remedies
) -> tuple[dict[str, Feature], list[Finding]]:
    """The state and the action of episodes of one shape."""
    names, findings = list(candidates[0].episode.vectors), []
    for name in names:
        require_same_order(name, candidates, folder, remedies)
    for name in names:
        findings += compare_joints(name, candidates, folder, remedies)
    features = {name: _feature(_with_shared_slices(name, candidates, settings)) for name in names}
    if _gripper_is_unknown(features[ACTION], settings):
        recorded = replace(candidates[0].episode.signals[ACTION], parts={})
        features[ACTION], guess = _with_usual_gripper(features[ACTION], recorded, folder, remedies)
        findings.append(guess)
    return features, findings


def _require_one_shape(candidates: Sequence[Candidate], folder: Path, remedies: Remedies) -> None:
    shapes = grouped(candidates, _shape_as_condition)
    dims = [shape_of(group[0].episode) for group in shapes.values()]
    can_pad = remedies.can_pad and len(set(map(len, dims))) == 1  # not where some lack a state
    if len(shapes) > 1 and not (can_pad and candidates[0].pad_to):
        remedy = remedies.narrow(next(iter(shapes)))
        if can_pad:
            remedy = f"{remedies.padding(max(map(max, dims)))} Or: {remedy}"
        elif candidates[0].pad_to:
            remedy = f"`pad_to` makes up no state for episodes that have none. {remedy}"
        raise mixed_set(folder, "several shapes", shapes, remedy)
    for name, signal in candidates[0].episode.signals.items():
        if name in (STATE, ACTION) and (signal.dim or 0) > MAX_DIM:
            cause = f"Its {name} has {signal.dim:,} numbers a step; the limit is {MAX_DIM:,}."
            remedy = f"Check that the right columns are read as the {name}."
            raise BadInput("set_too_large", signal.path, cause, remedy)


def _shape_as_condition(candidate: Candidate) -> str:
    state = candidate.episode.signals.get(STATE)
    states = f"state_dim = {state.dim}" if state else "state_dim IS NULL"
    return f"{states} AND action_dim = {candidate.episode.signals[ACTION].dim}"


def _require_one_control(candidates: Sequence[Candidate], folder: Path, remedies: Remedies) -> None:
    controls = grouped(candidates, lambda one: str(one.episode.signals[ACTION].control))
    if "absolute" in controls and "delta" in controls:
        fault = "both absolute and delta actions"
        agreeing = without_conflicts(controls, lambda *pair: {*pair} == {"absolute", "delta"})
        raise mixed_set(folder, fault, controls, remedies.only(controls), agreeing)


def _further_columns(
    candidates: Sequence[Candidate], folder: Path
) -> tuple[list[str], list[Finding]]:
    """Returns the further columns that the set keeps, and findings about the others."""
    layouts = grouped(candidates, _columns)
    in_any = {name for layout in layouts for name, *_ in layout} - _NOT_FURTHER
    in_all = {name for name, *_ in frozenset.intersection(*layouts)} - _NOT_FURTHER
    in_all |= in_any & set(LANGUAGE)  # an episode without language has empty lists
    signals = candidates[0].episode.signals
    too_wide = {
        name for name in in_all & signals.keys() if (signals[name].dim or 0) > MAX_COLUMN_DIM
    }
    for candidate in candidates if too_wide or in_any - in_all else ():
        own = candidate.episode.signals
        for names, reason in ((too_wide, TOO_LARGE), (in_any - in_all, NOT_SHARED)):
            gone = (recorded_name(own[name]) for name in names & own.keys())
            candidate.episode = candidate.episode.leaving_out(gone, reason)

    findings = list(unread_findings(candidates, folder))
    if unshared := sorted(in_any - in_all):
        cause = (
            f"These further columns are left out: {some(unshared, 20)}. Not every episode has "
            "them in one shape."
        )
        remedy = "Narrow `where` to keep them. `ignore` ends this warning."
        findings.append(warning("columns_left_out", folder, cause, remedy))
    findings += _rounded_columns(sorted(in_all), candidates, folder)
    return sorted(in_all - too_wide), findings


def _columns(candidate: Candidate) -> frozenset[tuple[Any, ...]]:
    """Each signal's name, its shape, and what its values are."""
    return frozenset(
        (name, signal.shape, signal.dtype == "string", signal.text_list)
        for name, signal in candidate.episode.signals.items()
    )


def _recorded(name: str, candidates: Sequence[Candidate]) -> list[Stream]:
    return [signal for one in candidates if (signal := one.episode.signals.get(name))]


def _with_shared_slices(
    name: str, candidates: Sequence[Candidate], settings: SetSettings
) -> list[Stream]:
    """The signal of each episode, less the slices of a modality.json that may not hold for all."""
    signals = _recorded(name, candidates)
    if all(signal.parts == signals[0].parts for signal in signals) or have_same_joints(signals):
        return signals
    grippers = [
        [at for part in signal.absolute_parts for at in range(*signal.parts[part])]
        for signal in signals
    ]
    is_stated = any(rule.grippers is not None for rule in settings.convert)
    are_known = is_stated or all(own == grippers[0] for own in grippers)
    shared = []
    for candidate, signal, places in zip(candidates, signals, grippers, strict=True):
        if not candidate.episode.dataset_fields.get("modality", {}).get(name):
            shared.append(signal)
            continue
        whole = replace(signal, parts={}, absolute_parts=())
        shared.append(as_deltas(whole, places) if places and are_known else whole)
    return shared


def _rounded_columns(
    names: Sequence[str], candidates: Sequence[Candidate], folder: Path
) -> Iterator[Finding]:
    for name in names:
        dtypes = {signal.dtype for signal in _recorded(name, candidates)}
        if dtypes & {"int64", "uint64"} and np.result_type(*dtypes).kind == "f":
            cause = f"{name} is {' and '.join(sorted(dtypes))}, and becomes float64."
            remedy = "That rounds whole numbers above 2^53. Narrow `where` if it holds such."
            yield info("column_types_mixed", folder, cause, remedy)


def _feature(signals: Sequence[Stream]) -> Feature:
    """Describes one signal of all episodes, with the names and slices of one that has them."""
    dtypes = {"string" if signal.text_list else signal.dtype for signal in signals}
    controls = {signal.control for signal in signals}
    named = next((signal for signal in signals if joint_names(signal)), signals[0])
    sliced = max(signals, key=lambda signal: (bool(signal.absolute_parts), bool(signal.parts)))
    return Feature(
        dtype=dtypes.pop() if len(dtypes) == 1 else np.result_type(*dtypes).name,
        dim=signals[0].dim or 0,
        names=names_as_read(named),
        parts=sliced.parts,
        absolute_parts=sliced.absolute_parts,
        control=controls.pop() if len(controls) == 1 else "unknown",
        axes=signals[0].shape or () if signals[0].kind == "tensor" else (),
        text_list=signals[0].text_list,
    )


def _gripper_is_unknown(action: Feature, settings: SetSettings) -> bool:
    """Whether the actions are deltas, and neither they nor the settings name a gripper."""
    is_stated = any(rule.grippers is not None for rule in settings.convert)
    is_recorded = bool(action.parts) or are_named(action.names)
    return action.control == "delta" and not is_stated and not is_recorded


def _with_usual_gripper(
    action: Feature, recorded: Stream, folder: Path, remedies: Remedies
) -> tuple[Feature, Finding]:
    """Takes the customary joints for grippers. That changes the slices, and never a value."""
    places = usual_grippers(action.dim)
    sliced = as_deltas(recorded, places)
    names = [action.names[place] if action.names else str(place) for place in places]
    taken = f"{' and '.join(names)} as a gripper, by custom" if names else "none as a gripper"
    cause = (
        "The actions are deltas, and do not say which joint is a gripper, whose commands are "
        f"absolute. The set takes {taken}."
    )
    remedy = f"Name them, or [] for none, {remedies.convert([{'grippers': names}])}"
    action = replace(action, parts=sliced.parts, absolute_parts=sliced.absolute_parts)
    return action, warning("gripper_unnamed", folder, cause, remedy)
