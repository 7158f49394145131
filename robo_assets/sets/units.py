"""Finds episodes that are plainly in other units than the rest, and the change that would fit.

What another task or a parked arm can explain is not plain. `ranges.py` warns of that.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from robo_assets.episode.grippers import named_grippers
from robo_assets.episode.record import ACTION, STATE
from robo_assets.episode.stream import Stream
from robo_assets.sets.candidate import Candidate, weight
from robo_assets.sets.extents import Extents, Floats, SignalExtents
from robo_assets.sets.joints import are_named, is_length, names_as_read, plain_name
from robo_assets.sources.lerobot.arms import JOINTS, is_so_arm

DEGREES = 180 / math.pi  # in a radian

Flags = NDArray[np.bool_]

_MOST_RADIANS = 7  # and metres, quaternions and normalised values
_MOST_DEGREES = 720
_MOST_NORMALIZED = 1.05
_TICKS = 4096  # in a turn of a servo
_OTHER_UNITS = 10  # a factor, where the values themselves speak for it too
_FAR_OTHER_UNITS = 30  # where they do not
_MILLI = 300  # a factor from which on it is metres and millimetres
# An SO arm's shoulder and elbow cannot pass these in the other calibration.
_MOST_NEW_DEGREES, _LEAST_OLD_DEGREES = 125, -45
_SHOULDER_AND_ELBOW = slice(1, 3)


@dataclass(frozen=True)
class Change:
    """Of each joint, as the set reads them. `calibration` is a name of `units`, and comes last."""

    scale: Floats
    offset: Floats
    calibration: str = ""


@dataclass
class Misfit:
    """Episodes of one dataset that need the same changes."""

    candidates: list[Candidate]
    changes: dict[str, Change] = field(default_factory=dict)  # by signal
    evidence: list[str] = field(default_factory=list)


def misfits(candidates: Sequence[Candidate], extents: SignalExtents) -> list[Misfit]:
    """`extents` have a row for each candidate. The units of most of the steps count as right."""
    joints = {name: _Joints([one.episode.signals[name] for one in candidates]) for name in extents}
    are_so_arms = all(is_so_arm(one.episode.robot_type) for one in candidates) and all(
        own.is_so_arm for own in joints.values()
    )
    groups = list(_groups(candidates, extents, joints, are_so_arms))
    comparison = _Comparison(
        [Misfit([candidates[place] for place in group]) for group in groups],
        {name: own.pooled(groups) for name, own in extents.items()},
        joints,
    )
    comparison.compare_scales()
    if are_so_arms:
        comparison.compare_calibrations()
    return [group for group in comparison.groups if group.changes]


def agreeing_groups(
    candidates: Sequence[Candidate], extents: SignalExtents
) -> Iterator[list[Candidate]]:
    """Parts the episodes by their units. One whose action and state differ is in no group."""
    rows = {one.row.episode_id: row for row, one in enumerate(candidates)}

    def misfits_among(some: Sequence[Candidate]) -> list[Misfit]:
        own = [rows[one.row.episode_id] for one in some]
        return misfits(some, {name: ends[own] for name, ends in extents.items()})

    left = list(candidates)
    while left:
        odd = [misfit.candidates for misfit in misfits_among(left)]
        odd_ids = {one.row.episode_id for group in odd for one in group}
        if usual := [one for one in left if one.row.episode_id not in odd_ids]:
            yield usual
        else:  # the usual episodes contradict themselves, so all others seemed odd too
            sound = [group for group in odd if not misfits_among(group)]
            if len(sound) == len(odd):
                yield sound.pop(0)
            odd = sound
        left = [one for group in odd for one in group]


class _Joints:
    """What the names of one signal's joints tell, and how sizes of them compare."""

    def __init__(self, signals: Sequence[Stream]) -> None:
        named = next((one for one in signals if are_named(one.names)), signals[0])
        dim, names = named.dim or 0, [plain_name(name) for name in names_as_read(named)]
        self.names = names if are_named(names) else []
        self.labels = self.names or [f"joint {place}" for place in range(dim)]
        self.is_absolute = all(one.control == "absolute" for one in signals)
        self.is_gripper = np.isin(np.arange(dim), named_grippers(self.names, named.parts))
        self.is_arm = ~self.is_gripper
        if not self.names and not self.is_gripper.any() and dim >= len(JOINTS):
            self.is_arm[-1] = False  # by custom
        if not self.is_arm.any():
            self.is_arm[:] = True
        self.is_so_arm = dim == len(JOINTS) and all(map(str.endswith, self.names, JOINTS))

    def plainly_larger(self, large: Floats, small: Floats, *, of_episodes: bool) -> Flags:
        """Row by row. One episode may rest or feel no force, so it takes more to tell."""
        large, small = np.broadcast_arrays(large[..., self.is_arm], small[..., self.is_arm])
        ratio = _ratio(large, small)
        count = (ratio > 0).sum(axis=-1)
        is_beyond = (ratio > _OTHER_UNITS) & (large > _MOST_RADIANS)
        beyond = is_beyond.sum(axis=-1)
        # Three are a position or a rotation.
        three = (is_beyond & (ratio > _MILLI * of_episodes)).sum(axis=-1) >= 3
        plain = (small.max(axis=-1) <= _MOST_RADIANS) & ((2 * beyond > count) | three)
        plain |= 2 * (is_beyond & (large > _MOST_DEGREES)).sum(axis=-1) > count
        if not of_episodes:
            plain |= 4 * (ratio > _FAR_OTHER_UNITS).sum(axis=-1) > 3 * count
            plain |= ((ratio > _MILLI) & (large > 100) & (small > 0.1)).sum(axis=-1) >= 3
        return np.asarray(plain)

    def enlargement(self, large: Extents, small: Extents) -> Change | None:
        """What takes the one group's values to the other's units, if those are plainly smaller."""
        ratio = _ratio(large.sizes, small.sizes)
        scale, offset = np.ones(len(ratio)), np.zeros(len(ratio))
        if not self.plainly_larger(large.sizes, small.sizes, of_episodes=False):
            # A gripper that opens from just 0 to just 1, against one that counts in percent.
            in_shares = (abs(small.lows) <= 0.05) & (abs(small.highs - 1) <= 0.05)
            in_percent = (large.highs - large.lows > _FAR_OTHER_UNITS) & (large.lows > -5)
            scale[self.is_gripper & in_shares & in_percent] = 100
            return Change(scale, offset) if (scale != 1).any() else None
        differs = self.is_arm & (ratio > _OTHER_UNITS)
        middle = np.median((large.lows + large.highs)[differs]) / 2
        if middle > _TICKS / 4 and large.lows.min() >= 0 and large.highs.max() <= _TICKS:
            turn = math.tau if small.sizes[self.is_arm].max() <= _MOST_RADIANS else 360
            return Change(scale * _TICKS / turn, offset + _TICKS / 2)
        factor = self._factor(differs, large, small)
        is_alike = (large.sizes <= _MOST_NORMALIZED) & (ratio > 0.5) & (ratio < 2)
        if 2 * differs.sum() > (self.is_arm & (ratio > 0)).sum():
            scale[self.is_arm & ~is_alike] = factor
            # A gripper often has units of its own, which both sides then share.
            is_opened = (large.sizes > _MOST_NORMALIZED) & (ratio > 3)
            scale[is_opened & (small.sizes <= _MOST_RADIANS)] = factor
        scale[ratio > math.sqrt(factor)] = factor
        lengths, angles = differs & (ratio > _MILLI), differs & (ratio <= _MILLI)
        if lengths.sum() >= 3 and angles.sum() >= 3:  # a pose in millimetres and degrees
            scale[lengths], scale[angles] = 1000, DEGREES
        return Change(scale, offset)

    def _factor(self, differs: Flags, large: Extents, small: Extents) -> float:
        ratios = _ratio(large.sizes, small.sizes)[differs]
        ratio = float(np.median(ratios))
        most, least = large.sizes[differs].max(), small.sizes[differs].max()
        are_lengths = all(is_length(self.labels[at]) for at in np.flatnonzero(differs))
        in_percent = least <= _MOST_NORMALIZED and np.allclose(ratios, 100, rtol=0.15)
        may_be_angles = least <= _MOST_RADIANS and most <= _MOST_DEGREES and ratio <= _MILLI
        if may_be_angles and not are_lengths and not in_percent:
            return DEGREES
        return float(10 ** round(math.log10(ratio)))


def _ratio(large: Floats, small: Floats) -> Floats:
    """0 for a joint that either leaves unused."""
    return np.asarray(large / np.where(small > 0, small, np.inf))


def _magnitudes(sizes: Floats) -> Floats:
    return np.asarray(np.log(np.maximum(sizes, 1e-3)).mean(axis=-1))


def _groups(
    candidates: Sequence[Candidate],
    extents: SignalExtents,
    joints: dict[str, _Joints],
    are_so_arms: bool,
) -> Iterator[list[int]]:
    """The places of each dataset's episodes, parted where their own units differ."""
    datasets = defaultdict(list)
    for place, candidate in enumerate(candidates):
        datasets[candidate.dataset].append(place)
    for places in datasets.values():
        # How large a delta or a velocity is depends on the episode.
        kinds = [
            _kinds(own[places].sizes, joints[name])
            for name, own in extents.items()
            if name == STATE or joints[name].is_absolute
        ]
        is_old, is_new = _calibrations(extents[ACTION][places])
        kinds.append(is_old.astype(int) * (are_so_arms and is_new.any()))
        groups = defaultdict(list)
        for place, kind in zip(places, np.array(kinds).T.tolist(), strict=True):
            groups[tuple(kind)].append(place)
        yield from groups.values()


def _kinds(sizes: Floats, joints: _Joints) -> NDArray[np.intp]:
    """For each episode, which it is nearest to: the usual, or plainly smaller or larger ones."""
    magnitudes = _magnitudes(sizes)
    usual = np.argsort(magnitudes)[len(sizes) // 2]
    smaller = joints.plainly_larger(sizes[usual], sizes, of_episodes=True)
    larger = joints.plainly_larger(sizes, sizes[usual], of_episodes=True)
    centres = [np.median(magnitudes[its]) for its in (smaller, larger) if its.any()]
    return np.asarray(abs(magnitudes[:, None] - [magnitudes[usual], *centres]).argmin(axis=1))


def _calibrations(extents: Extents) -> tuple[Flags, Flags]:
    """Which rows can only be an SO arm's old degrees, and which only its new ones."""
    highest = extents.highs[:, _SHOULDER_AND_ELBOW].max(axis=1, initial=0)
    is_low = extents.lows[:, _SHOULDER_AND_ELBOW].min(axis=1, initial=0) < _LEAST_OLD_DEGREES
    is_high = highest > _MOST_NEW_DEGREES
    return is_high & ~is_low & (highest <= _MOST_DEGREES), is_low & ~is_high


class _Comparison:
    """Of groups of episodes, each of which has a row in `extents`."""

    def __init__(
        self, groups: list[Misfit], extents: SignalExtents, joints: dict[str, _Joints]
    ) -> None:
        self.groups, self._extents, self._joints = groups, extents, joints
        kept, steps = np.array([weight(group.candidates) for group in groups]).T
        self._steps = kept * (steps.sum() + 1) + steps  # one kept step outweighs all others

    def compare_scales(self) -> None:
        usual = {name: (name, self._usual(name)) for name in self._extents}
        if self._commands_the_state() and self._change(usual[ACTION], usual[STATE]):
            usual[ACTION] = usual[STATE]
        for row, group in enumerate(self.groups):
            for name, other in usual.items():
                if change := self._change((name, row), other):
                    group.changes[name] = change
                    joint = int(np.flatnonzero(change.scale != 1)[0])
                    group.evidence.append(self._contrast((name, row), other, joint))
            # The other signal is likely in the same units, though not as plainly.
            for name in usual.keys() - group.changes.keys() if group.changes else ():
                [change] = group.changes.values()
                own, wanted = self._at((name, row)).sizes, self._at(usual[name]).sizes
                if len(own) == len(change.scale) and not change.offset.any():
                    before, after, target = _magnitudes(np.array([own, own * change.scale, wanted]))
                    if abs(after - target) < abs(before - target):
                        group.changes[name] = change

    def compare_calibrations(self) -> None:
        for name, extents in self._extents.items():
            unchanged = Change(np.ones(len(JOINTS)), np.zeros(len(JOINTS)))
            changes = [group.changes.get(name, unchanged) for group in self.groups]
            scales = np.array([change.scale for change in changes])
            is_known = np.isin(scales, (1, DEGREES)).all(axis=1)
            is_old, is_new = _calibrations(Extents(extents.lows * scales, extents.highs * scales))
            is_old, is_new = is_old & is_known, is_new & is_known
            if not (is_old.any() and is_new.any()):
                continue
            to_new = self._steps[is_new].sum() >= self._steps[is_old].sum()
            odd, usual = (is_old, is_new) if to_new else (is_new, is_old)
            units = "so100_old_to_new_degrees" if to_new else "so100_new_to_old_degrees"
            for row in np.flatnonzero(odd).tolist():
                self.groups[row].changes[name] = Change(changes[row].scale, unchanged.offset, units)
                contrast = self._contrast((name, row), (name, int(usual.argmax())), 1)
                self.groups[row].evidence.append(contrast)

    def _commands_the_state(self) -> bool:
        state, action = self._joints.get(STATE), self._joints[ACTION]
        return state is not None and action.is_absolute and state.labels == action.labels

    def _usual(self, name: str) -> int:
        """The group that holds the middle step, with the groups in the order of their size."""
        rising = np.argsort(_magnitudes(self._extents[name].sizes), kind="stable")
        steps = np.cumsum(self._steps[rising])
        return int(rising[np.searchsorted(steps, steps[-1] // 2, side="right")])

    def _at(self, place: tuple[str, int]) -> Extents:
        return self._extents[place[0]][place[1]]

    def _change(self, place: tuple[str, int], other: tuple[str, int]) -> Change | None:
        joints, own, wanted = self._joints[place[0]], self._at(place), self._at(other)
        if back := joints.enlargement(own, wanted):
            return Change(1 / back.scale, -back.offset / back.scale)
        return joints.enlargement(wanted, own)

    def _contrast(self, place: tuple[str, int], other: tuple[str, int], joint: int) -> str:
        own, wanted = (
            f"{one.lows[joint]:.4g} to {one.highs[joint]:.4g}"
            for one in (self._at(place), self._at(other))
        )
        ours, theirs = (self.groups[row].candidates[0] for _, row in (place, other))
        example = theirs.row.episode_id if ours.dataset == theirs.dataset else theirs.dataset
        return (
            f"the {place[0]}'s {self._joints[place[0]].labels[joint]} is {own}, against {wanted} "
            f"in the {other[0]} of {example}"
        )
