"""What all HDF5 layouts share: an episode's steps, its action and its state."""

import json
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xxhash
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.checks.lengths import unequal_lengths
from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.limits import MAX_COLUMN_DIM, MAX_STEPS, MAX_VALUES
from robo_assets.core.names import counted, printable, some
from robo_assets.episode.grippers import as_deltas
from robo_assets.episode.record import ACTION, STATE
from robo_assets.episode.stream import Locator, Stream
from robo_assets.formats import hdf5
from robo_assets.readers.hdf5 import Hdf5Datasets
from robo_assets.sources.hdf5.arrays import holds_vectors, is_numeric, nodes_below, without_groups
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.settings import FileSettings
from robo_assets.table.mapping import ITS_TABLE, NEXT_STATE, plain_path

_WRITE_AGAIN = "Write the file again, or exclude the episode."
_IN_CONFIG = under('hdf5.files."GLOB"')
# More rows than this beyond the last action suggest another rate, and not a late stop.
_MOST_SPARE_ROWS, _MOST_SPARE_SHARE = 2, 0.1
_FINAL_ROW = "The final observation, in the row after the last step, is no step's observation."
_ALIGNMENT_LINE = re.compile(r"rows_per_step = \{.*\}")


@dataclass
class Steps:
    """One episode's group. Only what is taken from it is checked to lie in this file."""

    path: Path
    group: hdf5.Node
    prefix: str  # of its members' names in the file
    settings: FileSettings  # what it maps overrides what a layout asks for

    # These are known once `action_and_state` has been called.
    count: int = 0
    unclocked: Sequence[str] = ()  # as its layout has them
    has_final_observation: bool = False  # so that arrays may have a row more than there are steps

    taken: set[str] = field(default_factory=set)  # the arrays that streams are read from
    # With their rows, the arrays that seem to have a rate which `rows_per_step` does not give.
    unaligned: dict[str, int] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    # As those of an Episode:
    left_out: dict[str, str] = field(default_factory=dict)
    changes: list[str] = field(default_factory=list)

    @cached_property
    def nodes(self) -> dict[str, hdf5.Node | None]:
        return nodes_below(self.path, self.group)

    @cached_property
    def arrays(self) -> dict[str, hdf5.Node | None]:
        return without_groups(self.nodes)

    @cached_property
    def rows_per_step(self) -> dict[str, float]:
        return {
            plain_path(name): rows for name, rows in (self.settings.rows_per_step or {}).items()
        }

    def leave_out(self, names: Iterable[str], reason: str) -> None:
        self.left_out |= dict.fromkeys(names, reason)

    def action_and_state(self, layout: Layout) -> dict[str, Stream]:
        given, self.has_final_observation = self.settings, layout.has_final_observation
        self.unclocked = layout.unclocked
        state = self._unless_ignored(STATE, layout.state) if given.state is None else given.state
        if given.action == NEXT_STATE or not (given.action or layout.action):
            self._count_by_state(state)
            signals = self._state(state, layout.state_parts)
            self._require_own_steps(signals[STATE])
            following = replace(signals[STATE], name=ACTION, first=1, control="absolute")
            self.changes.append("Each step's action is the next state, so the last row is no step.")
            return {ACTION: following} | signals
        action = given.action or self._unless_ignored(ACTION, layout.action)
        self._count_by_action(action[0])
        commands = self.signal(ACTION, action, "Correct `action` in the config.")
        self._require_own_steps(commands)
        if len(action) == 1:
            commands = replace(commands, parts={})
        if layout.control and (not given.action or self.takes_action_from(*layout.action)):
            commands = replace(commands, control=layout.control)
        if commands.control == "delta":
            commands = as_deltas(commands)
        return {ACTION: commands} | self._state(state, layout.state_parts)

    def takes_action_from(self, *names: str) -> bool:
        """Whether the config names just these datasets as the action."""
        given = self.settings.action
        return isinstance(given, list) and tuple(map(plain_path, given)) == names

    def trajectory(self, usual: Sequence[str]) -> list[str]:
        """The datasets of its `trajectory_hash`, on which no mapping has any effect.

        They are the layout's `usual` ones, of which the first is its action. Without that, they
        are all that could be mapped as a state or an action.
        """
        action = self.dataset(usual[0]) if usual else None
        if action is None or not is_numeric(action):
            usual = [name for name, array in self.arrays.items() if holds_vectors(array)]
        return [self.prefix + name for name in usual]

    def dataset(self, name: str) -> hdf5.Node | None:
        return hdf5.dataset_at(self.path, self.group, name)

    def members(self, name: str) -> list[str]:
        return hdf5.members(hdf5.group_at(self.path, self.group, name))

    def signal(self, signal: str, names: Sequence[str], remedy: str = _WRITE_AGAIN) -> Stream:
        """The datasets side by side, each as a part."""
        parts, dim, positions = {}, 0, []
        datasets = [self.numbers(name, remedy) for name in names]
        # The first that is short ends the reading, and its remedy must name the others too.
        for name, dataset in zip(map(plain_path, names), datasets, strict=True):
            if len(dataset) < self.count and name not in self.rows_per_step:
                self.unaligned[name] = len(dataset)
        for name, dataset in zip(names, datasets, strict=True):
            positions.append(self.positions(plain_path(name), len(dataset)))
            if positions[-1] != positions[0]:
                cause = f"`rows_per_step` gives {names[0]} and {name} different rates."
                raise BadInput("rows_missing", self.path, cause, "Make one of them a column.")
            if not np.can_cast(dataset.dtype, np.float32):
                self.changes.append(f"{name} is {dataset.dtype.name}, and becomes float32.")
            width = math.prod(dataset.shape[1:])
            short = name.rpartition("/")[2]
            parts[name if short in parts else short] = dim, dim + width
            dim += width
        self.taken.update(map(plain_path, names))
        return Stream(
            name=signal,
            data=Locator.of(self.path, Hdf5Datasets([self.prefix + name for name in names])),
            recorded_as=list(map(plain_path, names)),
            shape=(dim,),
            positions=positions[0],
            parts=parts,
        )

    def positions(self, name: str, rows: int) -> list[int] | None:
        """Of each step in an array with so many rows. None if they are its first rows in turn."""
        pace = self.rows_per_step.get(name, 1)
        exact = Fraction(pace).limit_denominator(1000)  # 0.3333 means a third
        last = math.floor((self.count - 1) * exact)
        if rows <= last:
            self.unaligned[name] = rows
            cause = f"It has {counted(self.count, 'action')}, but {counted(rows, 'row')} of {name}."
            line = self._alignment_line()
            remedy = f"{_WRITE_AGAIN} If it ran at a lower rate, give `{line}` {_IN_CONFIG}."
            raise BadInput("rows_missing", self.path, cause, remedy)
        if pace != 1:
            change = f"{name} has {pace:g} rows to a step, which takes the latest one."
            if exact > 1:
                unused = exact.numerator - exact.denominator
                change += f" That leaves out {unused:,} of every {exact.numerator:,} rows."
            self.changes.append(change)
            if rows > (math.ceil(self.count * exact) if exact > 1 else last + 1):
                self.changes.append(f"The rows of {name} after the last action are not used.")
            return [math.floor(step * exact) for step in range(self.count)]
        if self.has_final_observation and rows == self.count + 1:
            self.changes.append(_FINAL_ROW)
            return None
        if self.is_far_longer(rows) and name not in self.rows_per_step:
            self.unaligned[name] = rows
        if rows > self.count:
            self.changes.append(f"The rows of {name} after the last action are not used.")
        remedy = "The rows after the last action are not used. Exclude it if they came first."
        self.findings += unequal_lengths(self.path, {name: rows}, self.count, "action", remedy)
        return None

    def is_far_longer(self, rows: int) -> bool:
        return rows - self.count > max(_MOST_SPARE_ROWS, _MOST_SPARE_SHARE * self.count)

    def ask_for_alignment(self) -> dict[str, str]:
        """What the episode lacks, once all its arrays are taken.

        A table can hold `rows_per_step` only once, so every remedy gets the same whole line.
        """
        line = self._alignment_line()
        self.findings = [
            replace(one, remedy=_ALIGNMENT_LINE.sub(lambda _: line, one.remedy))
            for one in self.findings
        ]
        longer = {name: rows for name, rows in self.unaligned.items() if rows > self.count}
        if not longer:
            return {}
        has = " and ".join(f"{counted(rows, 'row')} of {name}" for name, rows in longer.items())
        present = " The line replaces your present one." if self.rows_per_step else ""
        question = (
            f"It has {counted(self.count, 'action')}, but {has}. Such an array may have run at "
            "another rate from the same start. If it only ran on after the last action, give 1 for "
            f"its rows. If its rows are no times, name it in `ignore` of the same table.{present} "
            f"Add this line {ITS_TABLE}.{line}"
        )
        return {f"alignment of {some(list(longer))}": question}

    def _alignment_line(self) -> str:
        paces = self.rows_per_step | {
            name: rows / self.count for name, rows in self.unaligned.items()
        }
        pairs = (f"{json.dumps(printable(name))} = {pace:.6g}" for name, pace in paces.items())
        return f"rows_per_step = {{ {', '.join(pairs)} }}"

    def _require_own_steps(self, action: Stream) -> None:
        if action.positions is not None:
            cause = f"`rows_per_step` names {action.recorded_as[0]}, whose rows are the steps."
            raise BadInput("rows_missing", self.path, cause, "Take it out of `rows_per_step`.")

    def _unless_ignored(self, signal: str, usual: Sequence[str]) -> Sequence[str]:
        if ignored := [name for name in usual if self.settings.ignores(name)]:
            cause = f"`ignore` covers {some(ignored)}, which its layout takes for the {signal}."
            remedy = f"Narrow `ignore`, or give `{signal}` {_IN_CONFIG}."
            raise BadInput("signal_missing", self.path, cause, remedy)
        return usual

    def _count_by_action(self, name: str) -> None:
        if self.settings.action:
            self.count = len(self.numbers(name, "Correct `action` in the config."))
            return
        actions = self.dataset(name)
        if actions is None or not is_numeric(actions):
            cause = f"It has no numeric `{name}`, or they are empty."
            remedy = f"{_WRITE_AGAIN} If they lie elsewhere, give `action` {_IN_CONFIG}."
            raise BadInput("demo_without_actions", self.path, cause, remedy)
        require_sane_shape(self.path, name, actions.shape)
        self.count = len(actions)

    def _count_by_state(self, state: Sequence[str]) -> None:
        """The last state is only the last action, and no step of its own."""
        self.has_final_observation = True
        remedy = f"Give `state` {_IN_CONFIG}."
        self.count = len(self.numbers(state[0], remedy)) - 1 if state else 0
        if not self.count:
            cause = "Its action is the next state, but it has fewer than two states."
            remedy = _WRITE_AGAIN if state else remedy
            raise BadInput("demo_without_actions", self.path, cause, remedy)
        for name in state:
            if (rows := len(self.numbers(name, remedy))) <= self.count:
                cause = f"It has {self.count + 1:,} rows of {state[0]}, but {rows:,} of {name}."
                raise BadInput("rows_missing", self.path, cause, _WRITE_AGAIN)

    def _state(
        self, names: Sequence[str], usual_parts: Mapping[str, Sequence[str]] | None
    ) -> dict[str, Stream]:
        if not names:
            return {}
        if self.settings.state:
            return {STATE: self.signal(STATE, names, "Correct `state` in the config.")}
        remedy = f"Write the file again, or name its state's datasets with `state` {_IN_CONFIG}."
        state = self.signal(STATE, names, remedy)
        return {STATE: named(state, usual_parts) if usual_parts else state}

    def numbers(self, name: str, remedy: str) -> hdf5.Node:
        dataset = self.dataset(name)
        if dataset is None or not is_numeric(dataset):
            folder = name.rpartition("/")[0]
            others = some(self.members(folder), 12) or "nothing"
            cause = f"It has no numeric {name}; {folder or 'the episode'} holds {others}."
            raise BadInput("signal_missing", self.path, cause, remedy)
        require_sane_shape(self.path, name, dataset.shape)
        return dataset


def is_of_sane_shape(shape: Sequence[int]) -> bool:
    """A tiny file can declare any shape."""
    is_narrow = math.prod(shape[1:]) <= MAX_COLUMN_DIM
    return shape[0] <= MAX_STEPS and is_narrow and math.prod(shape) <= MAX_VALUES


def require_sane_shape(path: Path, name: str, shape: Sequence[int]) -> None:
    if not is_of_sane_shape(shape):
        cause = (
            f"{name} declares {counted(shape[0], 'step')} of "
            f"{counted(math.prod(shape[1:]), 'number')}, whether or not they were written. The "
            f"limits are {MAX_STEPS:,} steps, {MAX_COLUMN_DIM:,} numbers a step and "
            f"{MAX_VALUES:,} in all."
        )
        raise hdf5.too_large(path, cause)


def without_column(column: str, fault: Finding) -> Finding:
    return replace(fault, severity="warning", cause=f"{fault.cause} So {column} is left out.")


def named(signal: Stream, parts: Mapping[str, Sequence[str]]) -> Stream:
    """With these parts and the names of their dimensions, if it has just that many."""
    names: list[str] = []
    slices = {}
    for part, dimensions in parts.items():
        slices[part] = len(names), len(names) + len(dimensions)
        names += dimensions
    return replace(signal, names=names, parts=slices) if len(names) == signal.dim else signal


def arrays_hash(*arrays: NDArray[Any] | None) -> str:
    hasher = xxhash.xxh3_128()
    for array in arrays:
        if array is not None and not array.dtype.hasobject:
            hasher.update(f"{array.dtype.str}{array.shape}".encode())
            hasher.update(array.tobytes())
    return hasher.hexdigest()


def text(value: object) -> str:
    """Of a JSON value, which may hold half a surrogate pair."""
    return value.encode(errors="replace").decode().strip() if isinstance(value, str) else ""
