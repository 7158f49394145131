"""What the episodes of a set must share. Where they differ, the set fails and shows the groups."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from pathlib import Path
from statistics import median
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.limits import MAX_COLUMN_DIM, MAX_DIM, MAX_FPS, RATES, is_rate
from robo_assets.core.names import counted, some
from robo_assets.episodes.grippers import as_deltas, usual_grippers
from robo_assets.episodes.record import ACTION, STATE, TIMESTAMP
from robo_assets.episodes.robots import robot_name
from robo_assets.episodes.set_index import Feature
from robo_assets.episodes.stream import Stream
from robo_assets.sets.cameras import camera_names
from robo_assets.sets.joints import are_misplaced, are_named, names_as_read, plain_name
from robo_assets.sets.membership import Candidate
from robo_assets.sets.remedies import Remedies, by_ids
from robo_assets.settings.convert_rules import SAME_UNITS
from robo_assets.settings.sets import SetSettings
from robo_assets.settings.so100_cameras import choose_cameras

T = TypeVar("T")

SAME_RATE = 0.02  # a recorder's clock wanders by less

_GROUPS_SHOWN = 8
_LARGEST_ENLARGED = 2048 * 2048  # pixels


class Agreement:
    """Each method raises BadInput if the candidates disagree, and adds warnings to `findings`."""

    def __init__(
        self, name: str | None, settings: SetSettings, folder: Path, *, is_preset: bool = False
    ) -> None:
        """`name` is None for the set of the `export` command, whose settings are flags."""
        self._settings, self._folder = settings, folder
        self._remedies = Remedies(name, settings, "so100.sets" if is_preset else "sets")
        self.findings: list[Finding] = []

    def require_complete(self, candidates: Sequence[Candidate]) -> None:
        for what in ("state", "task"):
            lacking = [one for one in candidates if what in one.episode.lacks]
            if lacking and not (what == "task" and self._settings.task):
                cause = f"There is no {what} for {describe_group(lacking)}."
                remedy = lacking[0].episode.lacks[what]
                remedy += (
                    f" Or, for all: {self._remedies.under('task', '…')}." if what == "task" else ""
                )
                raise BadInput("set_incomplete", lacking[0].episode.paths[0], cause, remedy)
        for candidate in candidates:
            for name, signal in candidate.episode.signals.items():
                _require_slices_fit(candidate, name, signal)

    def shared_cameras(self, candidates: Sequence[Candidate]) -> list[str]:
        groups = _grouped(candidates, lambda one: tuple(sorted(camera_names(one.episode))))
        shared = sorted(set.intersection(*map(set, groups)))
        described = {", ".join(names) or "none": group for names, group in groups.items()}
        if not shared:
            likely = _likely_cameras(groups)
            remedy = (
                f"Say which are the same. By their names, which can mislead: "
                f"{self._remedies.under('cameras', likely)}."
                if likely
                else f"For simulated demos, render them: {self._remedies.under('replay', True)}. "
                f"For a set without pictures: {self._remedies.under('cameras', {})}."
            )
            raise self._mixed("no camera in common", described, remedy)
        if unused := sorted(set().union(*groups) - set(shared)):
            cause = f"Not every episode has the cameras {some(unused, 8)}, so they are left out."
            remedy = "`cameras` can map them to shared names."
            self.findings.append(warning("cameras_left_out", self._folder, cause, remedy))
        return shared

    def sizes(self, candidates: Sequence[Candidate]) -> dict[str, tuple[int, int]]:
        sizes = {}
        for place, camera in enumerate(candidates[0].episode.cameras):
            groups: dict[tuple[int, int], list[Candidate]] = defaultdict(list)
            for candidate in candidates:
                own = candidate.episode.cameras[place]
                if not own.is_rendered:  # that is rendered at any size
                    groups[own.size or (0, 0)].append(candidate)
            if len(groups) > 1 and not self._settings.size:
                described = {f"{h}x{w}": group for (h, w), group in groups.items()}
                remedy = f"Fit them to one: {self._remedies.under('size', list(min(groups)))}."
                raise self._mixed(f"several sizes of the camera {camera.name}", described, remedy)
            recorded = next(iter(groups), camera.size or (0, 0))
            sizes[camera.name] = height, width = self._settings.size or recorded
            if height * width > max(_LARGEST_ENLARGED, *(h * w for h, w in (*groups, recorded))):
                cause = (
                    f"`size` would enlarge the camera {camera.name} from {recorded[0]}x"
                    f"{recorded[1]} to {height}x{width}. The limit for that is "
                    f"{_LARGEST_ENLARGED:,} pixels."
                )
                remedy = f"Give a smaller one: {self._remedies.under('size', list(recorded))}."
                raise BadInput("set_too_large", self._folder, cause, remedy)
        return sizes

    def rate(self, candidates: Sequence[Candidate]) -> float:
        # A LeRobot episode whose timestamps run even faster is listed with the highest rate.
        if absurd := [
            one for one in candidates if not is_rate(_rate(one)) or _rate(one) == MAX_FPS
        ]:
            fault = "too fast" if _rate(absurd[0]) >= MAX_FPS else "too slowly"
            cause = f"The clock of {describe_group(absurd)} runs {fault} for a rate {RATES} fps."
            remedy = "Mend their timestamps, which may be in other units than seconds."
            raise BadInput("set_rate", absurd[0].episode.paths[0], cause, remedy)
        groups: dict[float, list[Candidate]] = {}
        for candidate in sorted(candidates, key=_rate):
            lowest = next(reversed(groups), 0.0)
            is_same = _rate(candidate) <= lowest * (1 + 2 * SAME_RATE)
            groups.setdefault(lowest if is_same else _rate(candidate), []).append(candidate)
        rates = {_nominal(group): group for group in groups.values()}
        fps = self._settings.fps or min(rates)
        described = {f"{rate:g} fps": group for rate, group in rates.items()}
        if fps > min(rates) * (1 + SAME_RATE) or (len(rates) > 1 and not self._settings.fps):
            line = self._remedies.under("fps", min(rates) if min(rates) % 1 else int(min(rates)))
            remedy = f"Take the nearest steps of the faster ones: {line}."
            fault = "several rates" if len(rates) > 1 else f"a lower rate than {fps:g} fps"
            raise self._mixed(fault, described, remedy)
        thinned = [one for one in candidates if is_thinned(_rate(one), fps)]
        self._require_steps_left(thinned, fps)
        by_control = _grouped(thinned, lambda one: one.episode.signals[ACTION].control)
        if deltas := by_control.get("delta"):
            cause = (
                f"{fps:g} fps would drop steps of {describe_group(deltas)}. Their actions are "
                "deltas, so that would shrink the motion."
            )
            raise BadInput("set_rate", self._folder, cause, "Leave `fps` out, or narrow `where`.")
        return fps

    def _require_steps_left(self, thinned: Sequence[Candidate], fps: float) -> None:
        if not is_rate(fps):
            cause = f"`fps` is {fps:g}, not a rate {RATES}."
            raise BadInput("set_rate", self._folder, cause, "Give the steps a second.")
        # The second step that is taken is the one nearest to 1 / fps seconds.
        if short := [one for one in thinned if 1 < len(one.kept_steps) <= _rate(one) / fps + 0.5]:
            cause = (
                f"{fps:g} fps would leave only a single step of {describe_group(short)}, such as "
                f"{short[0].row.episode_id}, which lasts "
                f"{len(short[0].kept_steps) / _rate(short[0]):.3g} s."
            )
            raise BadInput("set_rate", self._folder, cause, "Raise `fps`, or exclude them.")

    def features(self, candidates: Sequence[Candidate]) -> dict[str, Feature]:
        def shape(candidate: Candidate) -> str:
            state = candidate.episode.signals.get(STATE)
            states = f"state_dim = {state.dim}" if state else "state_dim IS NULL"
            return f"{states} AND action_dim = {candidate.episode.signals[ACTION].dim}"

        if len(shapes := _grouped(candidates, shape)) > 1:
            raise self._mixed("several shapes", shapes, self._remedies.narrow(next(iter(shapes))))
        for name, signal in candidates[0].episode.signals.items():
            if name in (STATE, ACTION) and (signal.dim or 0) > MAX_DIM:
                cause = f"Its {name} has {signal.dim:,} numbers a step; the limit is {MAX_DIM:,}."
                remedy = f"Check that the right columns are read as the {name}."
                raise BadInput("set_too_large", signal.path, cause, remedy)
        controls = _grouped(candidates, lambda one: one.episode.signals[ACTION].control)
        if "absolute" in controls and "delta" in controls:
            described = {str(kind): group for kind, group in controls.items()}
            raise self._mixed(
                "both absolute and delta actions", described, self._remedies.only(controls)
            )
        vectors = [name for name in (STATE, ACTION) if name in candidates[0].episode.signals]
        names = [*vectors, *self._further_columns(candidates)]
        for name in names:
            self._require_same_order(name, candidates, _plain_names)
            self._require_same_order(name, candidates, _slices)
        for name in vectors:
            self._compare_joints(name, candidates)
        features = {
            name: _feature([candidate.episode.signals[name] for candidate in candidates])
            for name in names
        }
        return features | {ACTION: self._with_gripper(features[ACTION], candidates[0])}

    def _with_gripper(self, action: Feature, candidate: Candidate) -> Feature:
        """For deltas that have no names. Only the slices follow the custom, and never a value."""
        is_stated = any(rule.grippers is not None for rule in self._settings.convert)
        if action.control != "delta" or action.parts or are_named(action.names) or is_stated:
            return action
        places = usual_grippers(action.dim)
        sliced = as_deltas(candidate.episode.signals[ACTION], places)
        names = [action.names[place] if action.names else str(place) for place in places]
        taken = f"{' and '.join(names)} as a gripper, by custom" if names else "none as a gripper"
        cause = (
            "The actions are deltas, and do not say which joint is a gripper, whose commands are "
            f"absolute. The set takes {taken}."
        )
        remedy = f"Name them, or [] for none, {self._remedies.convert([{'grippers': names}])}"
        self.findings.append(warning("gripper_unnamed", self._folder, cause, remedy))
        return replace(action, parts=sliced.parts, absolute_parts=sliced.absolute_parts)

    def _require_same_order(
        self,
        signal: str,
        candidates: Sequence[Candidate],
        labels: Callable[[Stream], tuple[str, ...]],
    ) -> None:
        groups = _grouped(candidates, lambda one: labels(one.episode.signals[signal]))
        if len(set(map(frozenset, groups))) < len(groups):
            fault = f"the same joints of the {signal} in another order"
            remedy = self._reordering(signal, groups, labels) + self._remedies.only(groups)
            raise self._mixed(fault, _by_joints(groups), remedy)

    def _reordering(
        self,
        signal: str,
        groups: Mapping[tuple[str, ...], Sequence[Candidate]],
        labels: Callable[[Stream], tuple[str, ...]],
    ) -> str:
        """Offers the rule that gives the others the commonest order, where names can tell it."""
        order = next(one for one in groups if sum(set(one) == set(its) for its in groups) > 1)
        if signal not in (STATE, ACTION) or len(set(order)) < len(order):
            return ""
        odd = [its for its in groups if its != order and set(its) == set(order)]
        moved = [one for its in odd for one in groups[its]]
        kept = [one for its in groups if its not in odd for one in groups[its]]
        rule = {"where": by_ids(moved, kept), "order": order}
        for candidate in (*moved, *groups[order]):
            signals = candidate.episode.signals
            if STATE in signals and labels(signals[STATE]) != labels(signals[ACTION]):
                rule["only"] = signal
        return f"To put them in one order, write {self._remedies.convert([rule])}. Or: "

    def _compare_joints(self, signal: str, candidates: Sequence[Candidate]) -> None:
        groups = _grouped(candidates, lambda one: _joints(one.episode.signals[signal]))
        if any(are_misplaced(one, other) for one, other in combinations(groups, 2)):
            remedy = (
                "If they are the same joints, give them one `order` in the set's `convert`. Or: "
            )
            fault = f"other joints in the same places of the {signal}"
            raise self._mixed(fault, _by_joints(groups), remedy + self._remedies.only(groups))
        if len(groups) > 1:
            cause = f"The {signal}'s joints are pooled by position. {_listed(_by_joints(groups))}"
            remedy = "Check that they are the same joints in the same order."
            self.findings.append(warning("set_joint_names", self._folder, cause, remedy))

    def _further_columns(self, candidates: Sequence[Candidate]) -> list[str]:
        def columns(candidate: Candidate) -> frozenset[tuple[str, int | None, bool]]:
            signals = candidate.episode.signals.items()
            return frozenset((name, one.dim, one.dtype == "string") for name, one in signals)

        groups = _grouped(candidates, columns)
        shared = {name for name, *_ in frozenset.intersection(*groups)} - {STATE, ACTION, TIMESTAMP}
        others = {name for group in groups for name, *_ in group} - {STATE, ACTION, TIMESTAMP}
        unread = {name for candidate in candidates for name in candidate.episode.unread_columns}
        signals = candidates[0].episode.signals
        too_wide = {name for name in shared if (signals[name].dim or 0) > MAX_COLUMN_DIM}
        in_raw = "Read them from the raw rows that `source.episode_id` and `source.step` name."
        for left_out, why, remedy in (
            (too_wide, f"They have over {MAX_COLUMN_DIM:,} numbers a step.", in_raw),
            (others - shared, "Not every episode has them in one shape.", "Narrow `where`."),
            (
                unread - others,
                "They are no plain vectors, or hold numbers of their own dataset's tasks.",
                in_raw,
            ),
        ):
            if left_out:
                cause = f"These further columns are left out: {some(sorted(left_out), 20)}. {why}"
                self.findings.append(warning("columns_left_out", self._folder, cause, remedy))
        for name in sorted(shared):
            dtypes = {candidate.episode.signals[name].dtype for candidate in candidates}
            if dtypes & {"int64", "uint64"} and np.result_type(*dtypes).kind == "f":
                cause = f"{name} is {' and '.join(sorted(dtypes))}, and becomes float64."
                remedy = "That rounds whole numbers above 2^53. Narrow `where` if it holds such."
                self.findings.append(info("column_types_mixed", self._folder, cause, remedy))
        return sorted(shared - too_wide)

    def robot_type(self, candidates: Sequence[Candidate]) -> str | None:
        robots = _grouped(candidates, lambda one: robot_name(one.episode.robot_type))
        if len(robots) > 1:
            described = {robot or "unnamed": group for robot, group in robots.items()}
            cause = f"Its episodes name several robots. {_listed(described)}"
            remedy = "If they are not one kind of robot, narrow `where` by robot."
            self.findings.append(warning("set_robots", self._folder, cause, remedy))
            return None
        spellings = {candidate.episode.robot_type for candidate in candidates}
        return next(iter(spellings if len(spellings) == 1 else robots))

    def compare_units(self, candidates: Sequence[Candidate], *, can_convert: bool = False) -> None:
        """A suspicion, from the catalog. `ValueAgreement` refuses what is plain."""
        if any(SAME_UNITS in rule.unit_changes for rule in self._settings.convert):
            return
        # The guess was made of the recorded values.
        as_recorded = [one for one in candidates if not _has_other_units(one)]
        units = _grouped(as_recorded, lambda one: one.row.facts.get("joint_units"))
        if len(known := [name for name in units if name]) < 2:
            return
        shares = ", ".join(f"{name} in {counted(len(units[name]), 'episode')}" for name in known)
        wheres = " or ".join(
            self._remedies.line("where", self._remedies.condition(f"joint_units = '{name}'"))
            for name in known
        )
        cause = (
            f"Judged by their ranges, which can mislead, the joints are in different units: "
            f"{shares}. Statistics over all of them fit none."
        )
        remedy = f"Give each its own set, with {wheres}."
        remedy += " Or state their units in the set's `convert`." * can_convert
        self.findings.append(warning("mixed_joint_units", self._folder, cause, remedy))

    def note_given_task(self, candidates: Sequence[Candidate]) -> None:
        if untitled := [one for one in candidates if not one.episode.task]:
            cause = f"The set's `task` is used for {describe_group(untitled)}, which have none."
            self.findings.append(info("task_given", self._folder, cause))

    def _mixed(
        self, fault: str, groups: Mapping[str, Sequence[Candidate]], remedy: str
    ) -> BadInput:
        cause = f"The set's episodes have {fault}. {_listed(groups)}"
        return BadInput("set_mixed", self._folder, cause, remedy)


def _require_slices_fit(candidate: Candidate, name: str, signal: Stream) -> None:
    for part, (start, end) in signal.parts.items():
        if signal.dim and not 0 <= start < end <= signal.dim:
            cause = (
                f"In {candidate.dataset}, the slice {part} is {start:,} to {end:,} of a {name} of "
                f"{counted(signal.dim, 'number')}."
            )
            remedy = "Mend the dataset's meta/modality.json, or remove it."
            raise BadInput("slice_invalid", signal.path, cause, remedy)


def _has_other_units(candidate: Candidate) -> bool:
    """Than it was recorded in. A rule for one joint, such as the gripper, leaves the arm's."""
    conversions = (signal.conversion for signal in candidate.episode.signals.values())
    return any(
        sum(pair != (1, 0) for pair in zip(one.scale, one.offset, strict=True)) > 1
        for one in conversions
        if one
    )


def _likely_cameras(groups: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    """A scene and a wrist camera by their names, for the user to check."""
    chosen = [choose_cameras(names) if len(names) > 1 else names for names in groups if names]
    roles = zip(("scene", "wrist"), zip(*chosen, strict=False), strict=False)
    return {role: list(dict.fromkeys(names)) for role, names in roles}


def is_thinned(recorded_fps: float, fps: float) -> bool:
    return recorded_fps > fps * (1 + 2 * SAME_RATE)


def _rate(candidate: Candidate) -> float:
    return candidate.episode.fps or 0.0


def _nominal(group: Sequence[Candidate]) -> float:
    """29.97 is 30."""
    usual = median(map(_rate, group))
    return float(round(usual)) if abs(round(usual) - usual) <= SAME_RATE * usual else usual


def _grouped(
    candidates: Sequence[Candidate], key: Callable[[Candidate], T]
) -> dict[T, list[Candidate]]:
    """The largest group first."""
    groups: dict[T, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        groups[key(candidate)].append(candidate)
    return dict(sorted(groups.items(), key=lambda item: -len(item[1])))


def describe_group(group: Sequence[Candidate]) -> str:
    datasets = list(dict.fromkeys(candidate.dataset for candidate in group))
    return f"{counted(len(group), 'episode')} of {some(datasets)}"


def _listed(groups: Mapping[str, Sequence[Candidate]]) -> str:
    return first_groups(
        [f"{name:.200}: {describe_group(group)}." for name, group in groups.items()]
    )


def first_groups(sentences: Sequence[str]) -> str:
    """Each sentence is about one group."""
    more = len(sentences[_GROUPS_SHOWN:])
    rest = [f"And {counted(more, 'more group')}."] if more else []
    return " ".join([*sentences[:_GROUPS_SHOWN], *rest])


def _joints(signal: Stream) -> tuple[str, ...]:
    """Empty where they are unnamed or only numbered."""
    return _plain_names(signal) if are_named(signal.names) else ()


def _plain_names(signal: Stream) -> tuple[str, ...]:
    return tuple(map(plain_name, names_as_read(signal)))


def _slices(signal: Stream) -> tuple[str, ...]:
    """Their names, in the order in which they lie."""
    return tuple(sorted(signal.parts, key=signal.parts.__getitem__))


def _by_joints(groups: Mapping[tuple[str, ...], T]) -> dict[str, T]:
    return {", ".join(joints) or "unnamed": group for joints, group in groups.items()}


def _feature(signals: Sequence[Stream]) -> Feature:
    dtypes, controls = {one.dtype for one in signals}, {one.control for one in signals}
    sliced = max(signals, key=lambda one: (bool(one.absolute_parts), bool(one.parts)))
    return Feature(
        dtype=dtypes.pop() if len(dtypes) == 1 else np.result_type(*dtypes).name,
        dim=signals[0].dim or 0,
        names=names_as_read(next((one for one in signals if _joints(one)), signals[0])),
        parts=sliced.parts,
        absolute_parts=sliced.absolute_parts,
        control=controls.pop() if len(controls) == 1 else "unknown",
    )
