"""What a lab has changed of one episode, without touching its files."""

from collections.abc import Container, Sequence
from itertools import pairwise
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath

EditKind = Literal["keep", "task", "labels", "subtasks"]
EDIT_INVALID = "edit_invalid"

Ends = tuple[int | None, int | None]  # of a range; None is the episode's own start or end


class Subtask(Struct, frozen=True, order=True):
    """A range of an episode's raw steps, with what is done in it. `end_step` is left out."""

    first_step: int
    end_step: int
    text: str

    @property
    def steps(self) -> slice:
        return slice(self.first_step, self.end_step)

    @property
    def part(self) -> str:
        """Its key in `Edit.parts`."""
        return f"subtask {range_text(self.steps)}"


class Edit(Struct, frozen=True, kw_only=True):
    """A line of edits.csv. Steps count from 0 in the raw episode, and a range's end is left out."""

    kept: tuple[Ends, ...] = ()  # as the line has them, but in order
    task: str | None = None
    labels: dict[str, str] = {}
    subtasks: tuple[Subtask, ...] = ()  # in order, and none overlaps another
    trajectory_hash: str | None = None  # of the episode when it was edited
    line: int = 0
    is_outdated: bool = False  # it may have been made on another recording, so it is not applied

    @property
    def ranges(self) -> list[slice]:
        """Each becomes an episode. They are in order, and there is none for the whole episode.

        One may start where another ends, but none overlap. Only the last may have no `stop`.
        """
        ranges = [slice(first or 0, end) for first, end in self.kept]
        return [] if ranges == [slice(0, None)] else ranges

    @property
    def parts(self) -> dict[str, str]:
        """In words, each part that can be changed alone.

        The keys are "keep", "task", "label KEY" and "subtask FROM:TO".
        """
        parts = {}
        if ranges := self.ranges:
            noun = "range" if len(ranges) == 1 else "ranges"
            parts["keep"] = f"the {noun} {_ranges_text(ranges)}"
        if self.task:
            parts["task"] = f"the wording {self.task!r}"
        for key, value in sorted(self.labels.items()):
            if value:
                parts[f"label {key}"] = f"the label {key}={value}"
        for subtask in self.subtasks:
            if subtask.text:
                parts[subtask.part] = f"the {subtask.part} {subtask.text!r}"
        return parts

    def __str__(self) -> str:
        """Fingerprints hold this text, so another wording would make outputs stale."""
        parts = [f"keep {_ranges_text(self.ranges)}"] if self.ranges else []
        if self.task:
            parts.append(f"task {self.task!r}")
        parts += [f"{key}={value}" for key, value in sorted(self.labels.items())]
        parts += [f"{subtask.part} {subtask.text!r}" for subtask in self.subtasks]
        if self.is_outdated:
            parts.append("outdated")
        return "; ".join(parts)

    def only(self, kinds: Container[EditKind]) -> "Edit":
        return replace(
            self,
            kept=self.kept if "keep" in kinds else (),
            task=self.task if "task" in kinds else None,
            labels=self.labels if "labels" in kinds else {},
            subtasks=self.subtasks if "subtasks" in kinds else (),
        )

    def problem(self, num_steps: int | None) -> str | None:
        """Why it does not fit an episode of this length. None stands for a length not known."""
        marked = [subtask.steps for subtask in self.subtasks if subtask.text]
        return _ranges_problem(self.ranges, num_steps, "range") or _ranges_problem(
            marked, num_steps, "subtask"
        )

    def one_range(self, path: AnyPath, episode_id: str, why: str) -> slice | None:
        """For an output that has one place for each recording. Raises BadInput for several."""
        if len(ranges := self.ranges) > 1:
            raise BadInput(
                EDIT_INVALID,
                path,
                f"Line {self.line:,} keeps {len(ranges)} ranges of {episode_id}, but {why}.",
                "Keep one range, or train on a set, in which each range is an episode and all "
                "are on one side of the split: add `[sets.NAME]` to the config, and run "
                "`robo-assets build training_set`.",
            )
        return ranges[0] if ranges else None

    def refusal(self, path: AnyPath, cause: str) -> BadInput:
        return BadInput(
            EDIT_INVALID, path, f"Line {self.line:,}: {cause}", "Mend or delete the line."
        )


def range_text(steps: slice) -> str:
    return f"{steps.start}:{'' if steps.stop is None else steps.stop}"


def range_problem(keep: slice | None, num_steps: int | None, noun: str = "range") -> str | None:
    """Why an episode of this length has no such range. None stands for a length not known."""
    if keep is None:
        return None
    shown = f"The {noun} {range_text(keep)}"
    if keep.stop is not None and keep.stop <= keep.start:
        return f"{shown} is empty, as its end is left out. The end must be above the start."
    if num_steps is not None and max(keep.start + 1, keep.stop or 0) > num_steps:
        return f"{shown} goes past the end of the episode, which has the steps 0:{num_steps}."
    return None


def _ranges_problem(ranges: Sequence[slice], num_steps: int | None, noun: str) -> str | None:
    for steps in ranges:
        if problem := range_problem(steps, num_steps, noun):
            return problem
    for earlier, later in pairwise(ranges):
        if earlier.stop is None or later.start < earlier.stop:
            return (
                f"The {noun}s {range_text(earlier)} and {range_text(later)} overlap. Each must "
                "start where the one before it ends, or later."
            )
    return None


def _ranges_text(ranges: Sequence[slice]) -> str:
    return ", ".join(map(range_text, ranges))
