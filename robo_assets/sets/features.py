"""The columns of a set: its state, its action, and the further ones that all episodes have."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.limits import MAX_COLUMN_DIM, MAX_DIM
from robo_assets.core.names import some
from robo_assets.episode.grippers import as_deltas, usual_grippers
from robo_assets.episode.record import ACTION, STATE, TIMESTAMP
from robo_assets.episode.stream import Stream
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import grouped, mixed_set, without_conflicts
from robo_assets.sets.index import Feature
from robo_assets.sets.joint_order import compare_joints, joint_names, require_same_order
from robo_assets.sets.joints import are_named, names_as_read
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.settings import SetSettings

_NOT_FURTHER = {STATE, ACTION, TIMESTAMP}
_READ_FROM_RAW = "Read them from the raw rows that `source.episode_id` and `source.step` name."


def shared_features(
    candidates: Sequence[Candidate], settings: SetSettings, folder: Path, remedies: Remedies
) -> tuple[dict[str, Feature], list[Finding]]:
    """Returns the set's features by signal, and warnings. Raises BadInput if they disagree."""
    _require_one_shape(candidates, folder, remedies)
    _require_one_control(candidates, folder, remedies)
    vectors = [name for name in (STATE, ACTION) if name in candidates[0].episode.signals]
    further, findings = _further_columns(candidates, folder)
    names = [*vectors, *further]
    for name in names:
        require_same_order(name, candidates, folder, remedies)
    for name in vectors:
        findings += compare_joints(name, candidates, folder, remedies)
    features = {name: _feature([one.episode.signals[name] for one in candidates]) for name in names}
    if _gripper_is_unknown(features[ACTION], settings):
        recorded = candidates[0].episode.signals[ACTION]
        features[ACTION], guess = _with_usual_gripper(features[ACTION], recorded, folder, remedies)
        findings.append(guess)
    return features, findings


def _require_one_shape(candidates: Sequence[Candidate], folder: Path, remedies: Remedies) -> None:
    shapes = grouped(candidates, _shape_as_condition)
    if len(shapes) > 1:
        commonest = next(iter(shapes))
        raise mixed_set(folder, "several shapes", shapes, remedies.narrow(commonest))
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
    in_all = {name for name, *_ in frozenset.intersection(*layouts)} - _NOT_FURTHER
    in_any = {name for layout in layouts for name, *_ in layout} - _NOT_FURTHER
    unread = {name for candidate in candidates for name in candidate.episode.unread_columns}
    signals = candidates[0].episode.signals
    too_wide = {name for name in in_all if (signals[name].dim or 0) > MAX_COLUMN_DIM}

    findings = []

    def leave_out(names: set[str], why: str, remedy: str) -> None:
        if names:
            cause = f"These further columns are left out: {some(sorted(names), 20)}. {why}"
            findings.append(warning("columns_left_out", folder, cause, remedy))

    leave_out(too_wide, f"They have over {MAX_COLUMN_DIM:,} numbers a step.", _READ_FROM_RAW)
    leave_out(in_any - in_all, "Not every episode has them in one shape.", "Narrow `where`.")
    leave_out(
        unread - in_any,
        "They are no plain vectors, or hold numbers of their own dataset's tasks.",
        _READ_FROM_RAW,
    )
    findings += _rounded_columns(sorted(in_all), candidates, folder)
    return sorted(in_all - too_wide), findings


def _columns(candidate: Candidate) -> frozenset[tuple[str, int | None, bool]]:
    """Each signal's name, its width, and whether it is text."""
    signals = candidate.episode.signals.items()
    return frozenset((name, signal.dim, signal.dtype == "string") for name, signal in signals)


def _rounded_columns(
    names: Sequence[str], candidates: Sequence[Candidate], folder: Path
) -> Iterator[Finding]:
    for name in names:
        dtypes = {candidate.episode.signals[name].dtype for candidate in candidates}
        if dtypes & {"int64", "uint64"} and np.result_type(*dtypes).kind == "f":
            cause = f"{name} is {' and '.join(sorted(dtypes))}, and becomes float64."
            remedy = "That rounds whole numbers above 2^53. Narrow `where` if it holds such."
            yield info("column_types_mixed", folder, cause, remedy)


def _feature(signals: Sequence[Stream]) -> Feature:
    """Describes one signal of all episodes, with the names and slices of one that has them."""
    dtypes = {signal.dtype for signal in signals}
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
