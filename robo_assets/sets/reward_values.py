"""Keeps what rewards and flags mean where a set takes only some of an episode's steps."""

import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.sets.index import Member

TRUNCATED = "next.truncated"  # lerobot's name; added to a set that needs one and has none

_REWARDS = {"reward", "rewards", "rew"}
_TRUNCATIONS = {"truncated", "truncation", "truncations", "timeout", "timeouts"}
_TERMINATIONS = {"terminated", "termination", "terminations", "terminal", "terminals", "terminate"}
_DONES = {"done", "dones"}
_FLAGS = {*_TRUNCATIONS, *_TERMINATIONS, *_DONES, "success", "successes", "is_first", "is_last"}
_DISCOUNTS = {"discount", "discounts"}
# What is observed or commanded is no outcome of a step, whatever its name.
_NO_OUTCOMES = ("observation.", "action.", "extra.obs", "extra.next_obs", "extra.action")
_NEGATIONS = {"not", "non", "no"}
# Such a column may hold a sum already.
_TOTALS = {"cum", "cumulative", "cumsum", "total", "sum", "return", "returns", "go", "max", "mean"}


@cache  # every episode asks of the same few names
def combination(column: str) -> np.ufunc | None:
    """How the values of several steps become one row's, by the words in the column's name."""
    words = _words(column)
    if words & _TOTALS or column.startswith(_NO_OUTCOMES):
        return None
    if words & _REWARDS:
        return np.add
    if words & _FLAGS:
        return np.minimum if words & _NEGATIONS else np.maximum
    return np.multiply if words & _DISCOUNTS else None


@cache
def is_left_alone(column: str) -> bool:
    """Whether its name speaks of rewards or flags, and its steps are not joined all the same."""
    return bool(_words(column) & (_REWARDS | _FLAGS)) and combination(column) is None


def has_rewards_or_flags(columns: Collection[str]) -> bool:
    return any(combination(name) or is_left_alone(name) for name in columns)


def marks_truncation(column: str) -> bool:
    return combination(column) is np.maximum and bool(_words(column) & _TRUNCATIONS)


def steps_to_read(member: Member) -> int | None:
    """A camera that ends early has shortened the episode, but not its span."""
    steps = member.episode.num_steps
    return max(steps or 0, member.span[1]) if member.span else steps


def at_steps(member: Member, recorded: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """The member's rows of each signal. `recorded` has a row for every step of the episode.

    A row stands for its step and those up to the next row's. The first and the last row also stand
    for the rest of the member's `span`.
    """
    steps = np.asarray(member.source_steps)
    start, stop = member.span or (steps[0], steps[-1] + 1)
    rows = {}
    for name, values in recorded.items():
        if not (combine := values.dtype != object and combination(name)):
            rows[name] = values[steps]
            continue
        joined = values[:stop]
        if (final := member.episode.final_rows) and member.span and not member.truncated:
            # RLDS lets a row without an action hold anything, and NaN there means no value.
            is_absent = np.isnan(joined) & (np.arange(len(joined)) >= stop - final)[:, None]
            joined = np.where(is_absent, values.dtype.type(combine is np.multiply), joined)
        rows[name] = combine.reduceat(joined, [start, *steps[1:]])
        if combine is np.maximum and "is_first" in _words(name):
            rows[name][0] = 1
        if combine is np.maximum and member.truncated and _is_set_by_cut(name, recorded):
            rows[name][-1] = 1
    return rows


def truncated_column(member: Member) -> NDArray[np.bool_]:
    """For a recording that has no such column."""
    column = np.zeros((member.num_steps, 1), bool)
    column[-1] = member.truncated
    return column


def _is_set_by_cut(column: str, columns: Collection[str]) -> bool:
    """Trainers take a lone `done` for a terminal state, which a cut is not."""
    has_terminals = any(_words(other) & _TERMINATIONS for other in columns)
    return bool(_words(column) & {*_TRUNCATIONS, "is_last", *(_DONES if has_terminals else ())})


def _words(column: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", column).lower()
    return set(re.findall(r"is_first|is_last|[a-z]+", spaced))
