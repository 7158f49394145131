"""What an asset must say of itself to be built, and what it is given."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from threading import RLock
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

from robo_assets.core.edit import Edit, EditKind
from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.inputs import Input
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import printable
from robo_assets.core.plan import Plan
from robo_assets.core.settings import Settings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

S = TypeVar("S", bound=Settings)
T = TypeVar("T")


@dataclass(frozen=True)
class Scope(Generic[S]):
    """One variant of one pipeline, for the length of one look at the home."""

    home: Home
    variant: str  # "" for the default
    settings: S
    raw: Path
    namespace: str  # starts each episode id; variants with one raw folder share it
    feeds_sets: bool = False  # the config has a set, or search, that reads this variant
    _memo: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)
    _lock: RLock = field(default_factory=RLock, init=False, compare=False, repr=False)

    def episode_id(self, name: str) -> str:
        """`name` is the path below `raw`, with `#part` for an episode inside a shared file."""
        return f"{self.namespace}/{printable(self.named(name))}"

    def named(self, path: str) -> str:
        """What users call a path below `raw`: itself, unless the setting `names` says otherwise."""
        names: Mapping[str, str] = getattr(self.settings, "names", {})
        for folder in (path, *map(str, PurePosixPath(path).parents)) if names else ():
            if folder in names:
                return os.path.normpath(f"{names[folder]}/{os.path.relpath(path, folder)}")
        return path

    def roots(self, only: Sequence[str]) -> list[Path]:
        """Where to look for recordings, given a setting that narrows `raw` to some paths."""
        return [Path(os.path.normpath(self.raw / path)) for path in only or ["."]]

    @property
    def read_roots(self) -> list[Path]:
        """Those of a source: `raw`, or what its setting `only` names."""
        return self.roots(getattr(self.settings, "only", ()))

    def is_narrowed_away(self, only: Sequence[str], name: str) -> bool:
        return not any((self.raw / name).is_relative_to(root) for root in self.roots(only))

    def path(self, configured: str) -> Path:
        return self.home.configured(configured)

    def input_path(self, configured: str) -> Path:
        return self.home.configured_input(configured)

    def out(self, configured: str | None, default_name: str) -> Path:
        """The configured folder, else `out/[<variant>/]<default_name>`."""
        return self.path(configured) if configured else self.home.out / self.variant / default_name

    def once(self, name: str, compute: Callable[[], T]) -> T:
        """Shares a listing or a parsed file between partitions, to keep their cost linear."""
        with self._lock:
            if name not in self._memo:
                self._memo[name] = compute()
        value: T = self._memo[name]
        return value


@dataclass(frozen=True)
class Parent:
    """An upstream partition: of the same variant if its pipeline has that, else the default."""

    name: str
    manifest: Manifest | None  # its last good build
    condition: Literal["ok", "orphaned", "failed"] = "ok"
    failure: Finding | None = None  # None for one that counts as failed as it was never tried
    is_transient: bool = False  # the machine failed, or a mount: not the data
    scope: Scope[Any] | None = None  # its own, which may be another pipeline's

    @property
    def is_unbuilt(self) -> bool:
        return self.condition == "failed" and self.failure is None

    @property
    def reason(self) -> str:
        """Why it counts as failed."""
        return self.failure.cause if self.failure else "It has not been built yet."


Upstream = Mapping[str, Sequence[Parent]]  # by asset, sorted by name


@dataclass(frozen=True)
class Request(Generic[S]):
    scope: Scope[S]
    name: str  # of the partition, without its variant and not encoded
    inputs: Sequence[Input]
    upstream: Upstream
    excluded: Mapping[str, str]  # episode id -> reason
    previous: Manifest | None
    prune: bool = False  # it may do without inputs that were lost
    edits: Mapping[str, Edit] = field(default_factory=dict)  # by episode id
    is_trial: bool = False  # no build follows, so it must leave the records as they are


@dataclass(frozen=True)
class TrainerUse:
    """How trainers read an asset's outputs, where the commit or the catalog must allow for it."""

    # Endings of the raw files that they read in place, beside the outputs; "" for all.
    read_in_place: tuple[str, ...] = ()
    # What they glob in a folder that many partitions share, so that none of them can claim it.
    shared_globs: tuple[str, ...] = ()
    # A folder below `Recipe.folder` whose numbering spans the partitions of a variant. They are
    # then published together, and one that `partitions` no longer lists is withdrawn.
    shared_folder: str | None = None
    # Files that they compute from the outputs, keep among them and never renew. Each comes with
    # what it is computed from, and a commit that changes that sets it aside.
    derived_files: Mapping[str, Sequence[str]] = field(default_factory=dict)
    copies_demos: bool = False  # each stream of an output is one raw demo
    splits_by_folder: bool = False  # each raw folder is a split, such as train or val
    why_not_excludable: str = ""  # follows an episode's path, where none may be left out


class Recipe(ABC, Generic[S]):
    """One asset. It knows nothing of Dagster, engines, hashing or commits.

    One that reads raw files is an `EpisodeSource`, and one that writes a set is an `Export`.

    A recipe's module loads no numpy, decoder or torch: the Dagster definitions and a build with
    nothing to do import it. `plan` and `pictures` import what they need.
    """

    asset: ClassVar[str]
    description: ClassVar[str]
    version: ClassVar[int]  # raise it when the same inputs would give other outputs
    format: ClassVar[Literal["hdf5", "pt", "parquet", "json"]]
    partitioned_by: ClassVar[str]  # "task", "worker", …
    uses: ClassVar[tuple[str, ...]] = ()  # settings that decide the output; Launchpad fields
    upstream: tuple[str, ...] = ()  # a good build of one of these assets is enough
    keeps_orphans: ClassVar[bool] = False  # it still takes upstream partitions whose files are gone
    honours_exclusions: ClassVar[bool] = False
    honours_edits: ClassVar[tuple[EditKind, ...]] = ()  # itself, or through its upstream
    trainer_use: ClassVar[TrainerUse] = TrainerUse()

    @abstractmethod
    def partitions(self, scope: Scope[S], upstream: Upstream) -> Sequence[str]:
        """The names that can be built now; none if the pipeline has no data."""

    @abstractmethod
    def folder(self, scope: Scope[S], name: str) -> Path:
        """Where the partition's outputs go."""

    @abstractmethod
    def plan(self, request: Request[S]) -> Plan:
        """May raise BadInput, as may `context` and the plan's `finish`: the partition fails."""

    def settings(self, scope: Scope[S], name: str) -> Mapping[str, Any]:
        """The values that decide this partition's output, as its record holds them."""
        return {setting: getattr(scope.settings, setting) for setting in self.uses}

    def context(self, scope: Scope[S], name: str) -> Mapping[str, Any]:
        """Whatever else decides the output, as JSON under names that fit "<name> changed"."""
        return {}

    def own_episodes(self, request: Request[S]) -> Collection[str] | None:
        """The ids whose exclusion or edit can change the output, if those are not all."""
        return None

    def is_on_request(self, scope: Scope[S], upstream: Upstream) -> bool:
        """True for an asset that is built only when it is named, and never by a sensor."""
        return False

    def pictures(self, scope: Scope[S], manifest: Manifest) -> "Sequence[NDArray[np.uint8]]":
        """Up to six RGB frames, (H, W, 3), that show what was built."""
        return ()


@dataclass(frozen=True)
class Pipeline:
    """One kind of recording, or the sets over all of them."""

    name: str  # its table in the config
    source: str  # its folder under raw/, and `episodes.source` in the catalog; "" if it has none
    description: str  # of the raw layout
    settings: type[Settings]
    recipes: Sequence[Recipe[Any]]  # upstream first
    # Keys of `settings` that the config gives in another table, by that table's name.
    further_tables: Mapping[str, Collection[str]] = field(default_factory=dict)

    @property
    def tables(self) -> dict[str, Collection[str]]:
        """The keys of each of its tables in the config."""
        elsewhere = {key for keys in self.further_tables.values() for key in keys}
        return {self.name: {*self.settings.__struct_fields__} - elsewhere, **self.further_tables}

    @property
    def assets(self) -> list[str]:
        return [recipe.asset for recipe in self.recipes]
