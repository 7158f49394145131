"""A built set in memory, as its loader and its frame cache read it, whatever its index's format."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.episode.record import TIMESTAMP, Episode
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.sets.index import KIND, Feature, Member, SetIndex, Split
from robo_assets.sets.indexed_files import IndexedFile, IndexedFiles
from robo_assets.sets.packed import Packed, Records


class Entry(Struct, frozen=True, array_like=True):
    """A *frame* counts the set's steps of an episode, and a *step* those of `episode`."""

    member: Member  # with only the signals that are read
    position: int  # in the set
    tasks: list[tuple[int, str, int]]  # from this frame on: the task, and its number
    steps_before: int = 0  # of the raw episode, where `episode` starts within it
    is_matched: bool = True  # else its videos' frames are found by the rows' timestamps

    @property
    def episode(self) -> Episode:
        return self.member.episode

    def step(self, frame: int) -> int:
        member = self.member
        return member.steps[frame] if member.steps else member.first_step + frame

    def raw_step(self, frame: int) -> int:
        return self.steps_before + self.step(frame)

    def task_at(self, frame: int) -> tuple[str, int]:
        """The task that holds at a frame, and its number in the set."""
        started = [(task, number) for first, task, number in self.tasks if first <= frame]
        return started[-1]


@dataclass(frozen=True)
class SetContents:
    asset: str | None  # that built it. A hand-made index has none, and names no size or file
    name: str
    fps: float
    robot_type: str | None
    sizes: dict[str, tuple[int, int]]  # height and width, by camera
    features: dict[str, Feature]  # by signal
    tasks: list[str]
    files: IndexedFiles
    # These three have an item for each episode, so that no entry is needed to number the samples.
    lengths: list[int]
    weights: list[float]
    splits: list[Split]
    entries: Callable[[Sequence[int]], Records[Entry]]  # at these positions; they pickle small
    left_out: Sequence[str] = ()  # a sentence on each group that disagrees with the set's
    depth: dict[str, DepthFormat] = field(default_factory=dict)  # of the cameras that are such

    def all_entries(self) -> Records[Entry]:
        return self.entries(range(len(self.lengths)))


def set_contents(index: SetIndex) -> SetContents:
    return SetContents(
        asset=KIND,
        name=index.name,
        fps=index.fps,
        robot_type=index.robot_type,
        sizes=index.cameras,
        features=index.features,
        tasks=index.tasks,
        files=IndexedFiles([IndexedFile(path, *facts) for path, facts in index.files.items()]),
        lengths=[member.num_steps for member in index.episodes],
        weights=[member.weight for member in index.episodes],
        splits=[member.split for member in index.episodes],
        entries=partial(_entries, index),
        depth=index.depth,
    )


def _entries(index: SetIndex, positions: Sequence[int]) -> Packed[Entry]:
    task_numbers = {task: number for number, task in enumerate(index.tasks)}

    def entry(position: int) -> Entry:
        member = index.episodes[position]
        steps = member.source_steps if member.episode.task_changes else [0]
        runs = groupby(enumerate(steps), lambda pair: member.task_at(pair[1]))
        tasks = [(next(run)[0], task, task_numbers[task]) for task, run in runs]
        signals = member.episode.signals
        # Samples are timed by the set's rate, and a time for each step would swell the entry.
        read = {*index.features, *([TIMESTAMP] if member.language else [])}
        episode = replace(member.episode, metadata={}).with_signals(
            replace(signals[name], clock=None) for name in signals if name in read
        )
        return Entry(replace(member, episode=episode), position, tasks)

    return Packed(map(entry, positions), Entry)
