"""What a user asks to change of some episodes, checked as far as it can be without them."""

import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from robo_assets.catalog.edit_cells import in_order, parse_labels
from robo_assets.core.edit import Edit, Subtask, range_problem, range_text
from robo_assets.core.errors import UsageError

_STEP_LIMIT = 10**12  # edits.csv takes twelve digits


@dataclass(frozen=True)
class TypedEdit:
    edit: Edit  # without subtasks, whose open ends depend on the episode
    subtasks: Sequence[tuple[slice, str]]

    def for_episode(self, episode_id: str, num_steps: int | None) -> Edit:
        """Raises UsageError if it does not fit. None stands for a length that is not known."""
        try:
            edit = replace(self.edit, subtasks=self._subtasks(num_steps))
            if problem := edit.problem(num_steps):
                raise ValueError(problem)
        except ValueError as cause:
            raise UsageError(f"{episode_id}: {cause} Nothing was edited.") from None
        return edit

    def _subtasks(self, num_steps: int | None) -> tuple[Subtask, ...]:
        texts: dict[tuple[int, int], str] = {}
        for steps, text in self.subtasks:
            # One that is removed may well be past the end.
            if problem := range_problem(steps, num_steps if text else None, "subtask"):
                raise ValueError(problem)
            end = num_steps if steps.stop is None else steps.stop
            if end is None:
                raise ValueError(
                    f"Its length is not known, so the subtask {range_text(steps)} needs an end."
                )
            if texts.setdefault((steps.start, end), text) != text:
                raise ValueError(f"The subtask {steps.start}:{end} has two texts. Give it one.")
        return tuple(Subtask(*ends, text) for ends, text in sorted(texts.items()))


def typed_edit(
    keep: Sequence[slice],
    task: str | None,
    labels: Sequence[str],
    subtasks: Sequence[tuple[slice, str]] = (),
) -> TypedEdit:
    """A part that is None or empty is left as it is. Raises UsageError.

    The ranges of `keep` replace all earlier ones, and `slice(None)` alone keeps the whole episode.
    Labels and subtasks add to the earlier ones. A blank task, value or text takes that one back.
    """
    try:
        parsed = parse_labels(map(_one_line, labels))
    except ValueError as cause:
        raise UsageError(str(cause)) from None
    kept = in_order((steps.start, steps.stop) for steps in map(_steps, keep))
    edit = Edit(kept=kept, task=task and _one_line(task), labels=parsed)
    if problem := edit.problem(None):
        raise UsageError(f"{problem} Nothing was edited.")
    return TypedEdit(edit, [(_steps(steps), _one_line(text)) for steps, text in subtasks])


def _steps(typed: slice) -> slice:
    """With plain integers, and 0 for a blank start."""
    refusal = UsageError(
        f"{typed!r} is not a range of steps. Steps are whole numbers that count from 0, and a "
        "range has no stride."
    )
    if not isinstance(typed, slice) or typed.step not in (None, 1):
        raise refusal
    try:
        first = 0 if typed.start is None else operator.index(typed.start)
        end = None if typed.stop is None else operator.index(typed.stop)
    except TypeError:
        raise refusal from None
    if not all(0 <= step < _STEP_LIMIT for step in (first, end or 0)):
        raise refusal
    return slice(first, end)


def _one_line(text: str) -> str:
    if re.search(r"[\x00-\x1f\x85\u2028\u2029\ud800-\udfff]", text := text.strip()):
        raise UsageError(f"{text!r} is not one line of text.")
    return text
