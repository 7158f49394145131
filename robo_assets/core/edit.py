"""What a lab has changed of one episode, without touching its files."""

from typing import Literal

from msgspec import Struct

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath

EditKind = Literal["keep", "task", "labels"]
EDIT_INVALID = "edit_invalid"


class Subtask(Struct, frozen=True):
    """A range of an episode's raw steps, with what is done in it. `end_step` is left out."""

    first_step: int
    end_step: int
    text: str


class Edit(Struct, frozen=True, kw_only=True):
    """A line of edits.csv. Steps count from 0 in the raw episode, and `keep_to` is left out."""

    keep_from: int | None = None
    keep_to: int | None = None
    task: str | None = None
    labels: dict[str, str] = {}
    subtasks: tuple[Subtask, ...] = ()  # in order, and apart from each other
    trajectory_hash: str | None = None  # of the episode when it was edited
    line: int = 0
    is_outdated: bool = False  # it may have been made on another recording, so it is not applied

    @property
    def keep(self) -> slice | None:
        is_whole = not self.keep_from and self.keep_to is None
        return None if is_whole else slice(self.keep_from or 0, self.keep_to)

    @property
    def ranges(self) -> list[slice]:
        """Each becomes an episode. They are in order and apart, and there is none for the whole."""
        return [self.keep] if self.keep else []

    @property
    def _range(self) -> str:
        return f"{self.keep_from or 0}:{'' if self.keep_to is None else self.keep_to}"

    @property
    def parts(self) -> dict[str, str]:
        """In words, each part that can be changed alone: by "keep", "task" or "label KEY"."""
        parts = {}
        if self.keep:
            parts["keep"] = f"the range {self._range}"
        if self.task:
            parts["task"] = f"the wording {self.task!r}"
        for key, value in sorted(self.labels.items()):
            if value:
                parts[f"label {key}"] = f"the label {key}={value}"
        return parts

    def __str__(self) -> str:
        parts = [f"keep {self._range}"] * bool(self.keep)
        parts += [f"task {self.task!r}"] * bool(self.task)
        parts += [f"{key}={value}" for key, value in sorted(self.labels.items())]
        return "; ".join(parts + ["outdated"] * self.is_outdated)

    def refusal(self, path: AnyPath, cause: str) -> BadInput:
        return BadInput(
            EDIT_INVALID, path, f"Line {self.line:,}: {cause}", "Mend or delete the line."
        )


def range_problem(keep: slice | None, num_steps: int | None) -> str | None:
    """Why an episode of this length has no such range. None stands for a length not known."""
    if keep is None:
        return None
    shown = f"The range {keep.start}:{'' if keep.stop is None else keep.stop}"
    if keep.stop is not None and keep.stop <= keep.start:
        return f"{shown} is empty, as its end is left out."
    if num_steps is not None and max(keep.start + 1, keep.stop or 0) > num_steps:
        return f"{shown} goes past the end of the episode, which has the steps 0:{num_steps}."
    return None
