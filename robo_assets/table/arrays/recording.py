"""What a source says of one episode, before any array has been given a role."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from msgspec import Struct
from numpy.typing import NDArray

from robo_assets.core.findings import Finding
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Locator, Stream
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.export_description import ExportDescription
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.table.arrays.settings import ArrayMapping


class StepArray(Struct, frozen=True, omit_defaults=True):
    dtype: str  # numpy's name, or "string"; empty where no stream can hold it
    shape: tuple[int, ...] = ()  # of one row
    is_encoded: bool = False  # each row is a picture in a file or in a video

    @property
    def is_numeric(self) -> bool:
        return self.dtype not in ("", "string") and not self.is_encoded


@dataclass(frozen=True)
class Layout:
    """Which arrays are what, by their recorder's marks. The user's mapping overrides it."""

    name: str = ""
    state: Sequence[str] = ()
    action: Sequence[str] | Literal["next_state"] = ()
    fps: float | None = None
    columns: Mapping[str, str] = field(default_factory=dict)  # the name of each, by its array
    with_action: Sequence[str] = ()  # further arrays that tell of an action, not an observation
    # A sentence for each key of a mapping that it stands in for.
    conventions: Mapping[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class ArrayRecording(ABC):
    """One episode. Its methods may raise BadInput."""

    source: ClassVar[str]  # its table in the config
    about_rate: ClassVar[str]  # starts the question

    path: str  # for findings about all of it
    reader: EpisodeReader
    mapping: ArrayMapping
    arrays: Mapping[str, StepArray]  # by the names that a mapping uses
    rows: int
    first_row: int = 0  # its position in each array
    layout: Layout = field(default_factory=Layout)
    description: ExportDescription | None = None
    # What is known without its arrays: its fields and the like, and perhaps its task.
    known: Episode = field(default_factory=Episode)
    findings: list[Finding] = field(default_factory=list)
    _values: dict[str, NDArray[Any]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        """An export says itself which arrays are what, unless they have been replaced since."""
        described = self.description.arrays if self.description else {}
        state, action = (
            [array for array, one in described.items() if (one.name, one.kind) == (name, "vector")]
            for name in (STATE, ACTION)
        )
        if action and all(array in self.arrays for array in (*state, *action)):
            self.layout = replace(self.layout, state=state, action=action, conventions={})

    @abstractmethod
    def locate(self, arrays: Sequence[str]) -> Locator:
        """Of a signal that has these arrays side by side."""

    @abstractmethod
    def camera(self, array: str, steps: int, depth: DepthFormat | None) -> Stream:
        """With the array's name. It has a picture for each of the first `steps`, if it can."""

    def final_rows(self) -> int:
        """How many of its last rows have no valid action."""
        return 0

    def values(self, array: str) -> NDArray[Any]:
        """(rows, D), as they are stored."""
        if array not in self._values:
            data, dtype = self.locate([array]), self.arrays[array].dtype
            stream = Stream(name=array, data=data, dtype=dtype, first=self.first_row)
            self._values |= self.reader.signals(Episode(num_steps=self.rows, streams=[stream]))
        return self._values[array]
