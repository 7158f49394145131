"""What a transform is given, and what it returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from robo_assets.core.errors import did_you_mean

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

Control = Literal["absolute", "delta", "relative", "unknown"]


@dataclass(frozen=True, eq=False)
class EpisodeSignals(Mapping[str, "NDArray[Any]"]):
    """One whole episode without its cameras: read-only arrays by a sample's keys.

    `episode["observation.state"]` is (num_steps, joints).
    """

    arrays: Mapping[str, "NDArray[Any]"]
    names: Mapping[str, Sequence[str]]  # of each key's dimensions; empty where they have none
    num_steps: int
    fps: float  # as recorded
    robot_type: str | None
    control: Control  # of the action

    def __getitem__(self, key: str) -> "NDArray[Any]":
        if key not in self.arrays:
            raise KeyError(f"The episode has no {key!r}. {did_you_mean(str(key), self.arrays)}")
        return self.arrays[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.arrays)

    def __len__(self) -> int:
        return len(self.arrays)


@dataclass(frozen=True, eq=False)
class Signal:
    """An array that a transform returns, with what its numbers mean.

    Args:
        values: Numbers or truth values, with a row for each step.
        names: One for each number of a row. By default, those of the stream that it replaces, if
            that is as wide.
        control: Whether an action is "absolute" or "delta". A new action must say so.
    """

    values: "ArrayLike"
    _: KW_ONLY
    names: Sequence[str] | None = None
    control: Control | None = None


class Transform(Protocol):
    """A class that is made with no arguments, anew for each episode."""

    def __call__(self, episode: EpisodeSignals) -> Mapping[str, "ArrayLike | Signal"]:
        """The streams to add or to replace, by a sample's keys."""
