"""An episode that a set may take."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain

from robo_assets.core.edit import Subtask
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.names import some
from robo_assets.episode.record import Episode


@dataclass(slots=True)
class Candidate:
    """An episode that can be read, and that the set has not left out so far."""

    row: EpisodeRow
    table: Manifest  # of the episode table that lists it
    dataset: str
    episode: Episode
    recorded_cameras: Sequence[str] = ()  # the names that the set's cameras have in the recording
    ranges: Sequence[slice] = (slice(None),)  # the steps that its edit keeps
    subtasks: Sequence[Subtask] = ()  # that its edit marks
    recorded_subtasks: Sequence[Subtask] = ()  # read only where the set uses them
    labels: dict[str, str] = field(default_factory=dict)  # of its edit
    is_in_kept_group: bool = False  # of a preset that keeps one group from build to build
    pad_to: int | None = None  # the width that its state and action get once they are checked
    recorded_steps: int = field(init=False)  # a camera that ends early may shorten `episode`

    def __post_init__(self) -> None:
        self.recorded_steps = self.episode.num_steps or 0

    @property
    def kept_steps(self) -> Sequence[int]:
        first, *others = (range(self.episode.num_steps or 0)[kept] for kept in self.ranges)
        return [*first, *chain(*others)] if others else first

    @property
    def all_subtasks(self) -> list[Subtask]:
        """The marked ones, and what those leave of the recorded ones. They are in order."""
        subtasks = list(self.subtasks)
        for recorded in self.recorded_subtasks:
            first, end = recorded.first_step, recorded.end_step
            for mark in self.subtasks:
                subtasks.append(Subtask(first, min(end, mark.first_step), recorded.text))
                first = max(first, mark.end_step)
            subtasks.append(Subtask(first, end, recorded.text))
        return sorted(one for one in subtasks if one.first_step < one.end_step)

    @property
    def trajectory_hash(self) -> str | None:
        return self.row.trajectory_hash


def weight(group: Sequence[Candidate]) -> tuple[int, int]:
    """What a group counts for in a disagreement: its steps in the kept group, and then all."""
    in_kept_group = sum(len(one.kept_steps) for one in group if one.is_in_kept_group)
    return in_kept_group, sum(len(one.kept_steps) for one in group)


def some_datasets(datasets: Iterable[str]) -> str:
    """Names the first few datasets for a message, each of them once."""
    return some(list(dict.fromkeys(datasets)))
