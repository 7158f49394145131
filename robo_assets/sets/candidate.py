"""An episode that a set may take, and the side of the split that it falls on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from robo_assets.core.digest import digest
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.names import some
from robo_assets.episode.record import Episode
from robo_assets.sets.index import Split

_DIGESTS = 2**128  # how many different ones there are


@dataclass(slots=True)
class Candidate:
    """An episode that can be read, and that the set has not left out so far."""

    row: EpisodeRow
    table: Manifest  # of the episode table that lists it
    dataset: str
    episode: Episode
    recorded_cameras: Sequence[str] = ()  # the names that the set's cameras have in the recording
    keep: slice = field(default_factory=lambda: slice(None))  # the steps that its edit keeps
    original: "Candidate | None" = None  # the episode that this one is a copy of
    # Only a preset that remembers its last build gives these:
    is_held: bool = False  # the set has it already
    kept_draw: str | None = None  # it stays on this draw's side, whatever it is a copy of
    recorded_steps: int = field(init=False)  # a camera that ends early may shorten `episode`

    def __post_init__(self) -> None:
        self.recorded_steps = self.episode.num_steps or 0

    @property
    def kept_steps(self) -> range:
        return range(self.episode.num_steps or 0)[self.keep]

    @property
    def trajectory_hash(self) -> str | None:
        return self.row.trajectory_hash

    def split(self, validation_share: float) -> Split:
        """Whether the episode is trained on or held out. A copy goes with its original.

        The side is drawn from a hash of the episode alone, so neither a rename nor the arrival
        of other episodes changes it.
        """
        return "validation" if int(self.draw, 16) / _DIGESTS < validation_share else "train"

    @property
    def draw(self) -> str:
        """The hash that decides its side."""
        return self.kept_draw or (self.original.draw if self.original else self.own_draw)

    @property
    def own_draw(self) -> str:
        if self.row.source != "lerobot":
            return digest(self.trajectory_hash or self.row.episode_id)
        # Release 1.0.0 drew by the episode's first name, and users' held-out episodes must stay.
        facts = self.row.facts
        own_name = f"{facts['dataset']}#{facts['episode_index']}"
        first_name = facts.get("copy_of") or facts.get("first_seen_as") or own_name
        dataset, _, index = str(first_name).rpartition("#")
        return digest(dataset, int(index))


def weight(group: Sequence[Candidate]) -> tuple[int, int]:
    """What a group counts for in a disagreement: the steps that the set holds, and then all."""
    held = sum(len(one.kept_steps) for one in group if one.is_held)
    return held, sum(len(one.kept_steps) for one in group)


def some_datasets(datasets: Iterable[str]) -> str:
    """Names the first few datasets for a message, each of them once."""
    return some(list(dict.fromkeys(datasets)))
