"""One look at a home: which partitions there are, and what each stands on."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from robo_assets.build.planning.episode_finder import EpisodeFinder
from robo_assets.build.planning.lost_inputs import all_gone, denied, first_files
from robo_assets.catalog.assets import RECIPES, SOURCES
from robo_assets.catalog.edits import read_edits
from robo_assets.catalog.exclusions import read_exclusions
from robo_assets.config.loading import Config, load_config
from robo_assets.core.errors import FindingError
from robo_assets.core.home import Home
from robo_assets.core.manifest import FailedAttempt, Manifest
from robo_assets.core.names import partition_key, split_key
from robo_assets.core.recipe import Parent, Recipe, Scope, Upstream
from robo_assets.pipelines import PIPELINES
from robo_assets.records import journal, manifests
from robo_assets.records.summaries import Summaries, outline
from robo_assets.storage import exists, forget_remote_files, is_file, preload
from robo_assets.table.source import EpisodeSource, EpisodeTable

PIPELINE_OF = {recipe.asset: pipeline for pipeline in PIPELINES for recipe in pipeline.recipes}


@dataclass(frozen=True)
class Partition:
    asset: str
    key: str

    @property
    def recipe(self) -> Recipe[Any]:
        return RECIPES[self.asset]

    @property
    def source(self) -> EpisodeSource[Any] | None:
        """Its recipe, if that reads raw files."""
        return SOURCES.get(self.asset)

    @property
    def is_committed_with_siblings(self) -> bool:
        return self.recipe.trainer_use.shared_folder is not None

    @property
    def variant(self) -> str:
        return split_key(self.key)[0]

    @property
    def name(self) -> str:
        return split_key(self.key)[1]

    @property
    def spellings(self) -> tuple[str, str]:
        """Its key, and the same without percent-encoding, as a user would type it."""
        return self.key, f"{self.variant}:{self.name}" if self.variant else self.name

    def __str__(self) -> str:
        return f"{self.asset}/{self.key}"


class Inventory:
    """Remembers what it has listed, so ask about an asset only once its upstream is built."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.home = config.home
        self.began_at = time.time()  # none of its listings is older
        self.stop = threading.Event()  # cancels the builds and the hashing that use it
        journal.recover(self.home)
        forget_remote_files()
        self.exclusions, self.edits = read_exclusions(self.home), read_edits(self.home)
        self._scopes = {pipeline.name: config.scopes(pipeline) for pipeline in PIPELINES}
        self._summaries = Summaries(self.home)
        self._known: dict[str, list[str]] = {}
        self._listed: dict[tuple[str, str], dict[str, None]] = {}
        self._parents: dict[tuple[str, str], list[Parent]] = {}
        self.episodes = EpisodeFinder(self.home, self._built)
        self._listing = threading.RLock()

    @classmethod
    def of(cls, home: Home) -> "Inventory":
        return cls(load_config(home))

    def scope(self, asset: str, variant: str) -> Scope[Any] | None:
        """None for a variant that the config no longer has."""
        return self._scopes[PIPELINE_OF[asset].name].get(variant)

    def current(self, partition: Partition) -> Manifest | None:
        history = manifests.history(self.home, partition.asset, partition.key)
        manifest = self._summaries.manifest(history[-1].path) if history else None
        return None if manifest is None or manifest.retired else manifest

    def all_current(self, asset: str | None = None) -> Iterator[Manifest]:
        last = (entry for entry in manifests.entries(self.home, asset) if entry.is_last)
        latest = (self._summaries.manifest(entry.path) for entry in last)
        return (manifest for manifest in latest if not manifest.retired)

    def failed_attempt(self, partition: Partition) -> FailedAttempt | None:
        return manifests.read_failed_attempt(
            manifests.failed_attempt_path(self.home, partition.asset, partition.key)
        )

    def clear_failed_attempt(self, partition: Partition) -> None:
        """For a partition that has been mended. What stands on it is then listed anew."""
        with self._listing, suppress(OSError):
            manifests.failed_attempt_path(self.home, partition.asset, partition.key).unlink()
            self._parents.clear()
            self._listed = {
                key: names for key, names in self._listed.items() if not RECIPES[key[0]].upstream
            }

    def partitions(self, asset: str, variant: str | None = None) -> list[Partition]:
        """Those that can be built or have been, less those that narrowing leaves aside."""
        scopes = self._scopes[PIPELINE_OF[asset].name]
        keys = [
            partition_key(scope_variant, name)
            for scope_variant in scopes
            for name in self.listed(asset, scope_variant)
        ]
        partitions = (Partition(asset, key) for key in dict.fromkeys(keys + self._recorded(asset)))
        return [
            partition
            for partition in partitions
            if variant in (None, partition.variant) and self._covered(partition)
        ]

    def with_siblings(self, partitions: list[Partition]) -> list[Partition]:
        """Partitions of one asset, and those that must be committed with them."""
        if not partitions or not partitions[0].is_committed_with_siblings:
            return partitions
        variants = {partition.variant for partition in partitions}
        return [
            partition
            for partition in self.partitions(partitions[0].asset)
            if partition.variant in variants
        ]

    def listed(self, asset: str, variant: str) -> dict[str, None]:
        """The names that the recipe finds, in its order."""
        with self._listing:
            if (asset, variant) not in self._listed:
                scope = self.scope(asset, variant)
                upstream = self.upstream_when_asked(asset, variant)
                for root in scope.read_roots if scope and asset in SOURCES else ():
                    preload(root)
                names = RECIPES[asset].partitions(scope, upstream) if scope else ()
                self._listed[asset, variant] = dict.fromkeys(names)
            return self._listed[asset, variant]

    def upstream(self, asset: str, variant: str) -> Upstream:
        parents = {}
        with self._listing:
            for name in RECIPES[asset].upstream:
                if (key := (name, self.upstream_variant(name, variant))) not in self._parents:
                    scope, found = self.scope(*key), map(self._parent, self.partitions(*key))
                    scoped = (replace(parent, scope=scope) for parent in found if parent and scope)
                    self._parents[key] = sorted(scoped, key=lambda parent: parent.name)
                parents[name] = self._parents[key]
        return parents

    def upstream_when_asked(self, asset: str, variant: str) -> Upstream:
        return _WhenAsked(lambda: self.upstream(asset, variant))

    def upstream_of(self, partition: Partition) -> Upstream:
        """Of an asset that is partitioned as its own is, only its namesake."""
        alike = partition.recipe.partitioned_by
        return {
            asset: [parent for parent in parents if parent.name == partition.name]
            if RECIPES[asset].partitioned_by == alike
            else parents
            for asset, parents in self.upstream(partition.asset, partition.variant).items()
        }

    def blocked_by(self, partition: Partition) -> str | None:
        """An upstream asset whose builds all failed, unless another has a good one."""
        conditions = {
            asset: {parent.condition for parent in parents} - {"orphaned"}
            for asset, parents in self.upstream_of(partition).items()
        }
        if "ok" not in set().union(*conditions.values()):
            return next((asset for asset in conditions if conditions[asset] == {"failed"}), None)
        return None

    def upstream_variant(self, upstream: str, variant: str) -> str:
        """A set's variant reads a source's default, unless that has a variant of the same name."""
        return variant if self.scope(upstream, variant) else ""

    def is_abandoned(self, partition: Partition) -> bool:
        """Whether the config, the raw folder or the upstream assets no longer call for it."""
        if self.scope(partition.asset, partition.variant) is None:
            return True
        if self._is_superseded(partition):
            return False
        upstream = self.upstream_of(partition).values()
        parents = [parent for group in upstream for parent in group]
        conditions = {
            parent.condition for parent in parents if parent.manifest or parent.is_unbuilt
        }
        if parents and conditions <= {"orphaned"} and self.current(partition):
            return True
        listed = partition.name in self.listed(partition.asset, partition.variant)
        return not listed and not (partition.is_committed_with_siblings and parents)

    def _built(self, asset: str) -> Iterable[Manifest]:
        return filter(None, (self.current(Partition(asset, key)) for key in self._recorded(asset)))

    def _is_superseded(self, partition: Partition) -> bool:
        scope = self.scope(partition.asset, partition.variant)
        if scope is None or partition.source is None:
            return False
        is_superseded = partition.source.is_superseded(scope, partition.name)
        return is_superseded or self._is_renamed(partition, scope)

    def _is_renamed(self, table: Partition, scope: Scope[Any]) -> bool:
        """Whether its very files are read under another name, as `raw` has moved up or down."""
        if not isinstance(recipe := table.recipe, EpisodeTable):
            return False
        listed = self.listed(table.asset, table.variant)
        if table.name in listed or not (built := self.current(table)):
            return False
        paths = {self.home.absolute(source.path) for source in outline(built).inputs}
        if not (paths and all(map(exists, paths))):
            return False

        def read_now() -> set[Path]:
            found: set[Path] = set()
            for name in listed:
                with suppress(FindingError):  # its own build reports that
                    found.update(source.path for source in recipe.inputs(scope, name, None))
            return found

        return paths <= scope.once(f"inputs of {table.asset}", read_now)

    def _parent(self, partition: Partition) -> Parent | None:
        if self._is_superseded(partition):
            return None
        manifest, failed_attempt = self.current(partition), self.failed_attempt(partition)
        gone = self.is_abandoned(partition) or (manifest and self._emptied(partition, manifest))
        if gone and not (manifest and denied(self.home, manifest)):
            return Parent(partition.name, manifest, "orphaned") if manifest else None
        # What --strict kept back is not broken: its last good build still stands.
        if (
            failed_attempt
            and failed_attempt.kind != "held"
            and not (manifest and _was_strict(failed_attempt))
        ):
            return Parent(
                partition.name,
                manifest,
                "failed",
                failed_attempt.findings[0],
                failed_attempt.kind == "transient",
            )
        if manifest is None:
            pruned = manifests.history(self.home, partition.asset, partition.key)
            return None if pruned else Parent(partition.name, None, "failed")
        # What it holds may be of other settings, so nothing is to be built on it.
        if blocker := self.blocked_by(partition):
            failures = (parent.failure for parent in self.upstream_of(partition)[blocker])
            if failure := next(filter(None, failures), None):
                return Parent(partition.name, manifest, "failed", failure)
        return Parent(partition.name, manifest)

    def _emptied(self, partition: Partition, manifest: Manifest) -> bool:
        if partition.source is None:
            return False
        scope = self.scope(partition.asset, partition.variant)
        if scope and all(map(is_file, first_files(self.home, manifest))):  # the usual case
            return False
        with suppress(FindingError):  # its own build reports that
            return not scope or all_gone(
                partition.source.inputs(scope, partition.name, manifest), manifest
            )
        return False

    def _covered(self, partition: Partition) -> bool:
        scope = self.scope(partition.asset, partition.variant)
        source = partition.source
        return scope is None or source is None or source.covers(scope, partition.name)

    def _recorded(self, asset: str) -> list[str]:
        with self._listing:
            if asset not in self._known:
                failed_attempts = map(
                    manifests.read_failed_attempt, manifests.failed_attempt_paths(self.home, asset)
                )
                self._known[asset] = sorted(
                    {manifest.partition_key for manifest in self.all_current(asset)}
                    | {attempt.partition_key for attempt in failed_attempts if attempt}
                )
            return self._known[asset]


class _WhenAsked(Upstream):
    """Few recipes need their upstream to name partitions, and finding it lists every source."""

    def __init__(self, find: Callable[[], Upstream]) -> None:
        self._find = find

    def __getitem__(self, asset: str) -> Sequence[Parent]:
        return self._find()[asset]

    def __iter__(self) -> Iterator[str]:
        return iter(self._find())

    def __len__(self) -> int:
        return len(self._find())


def _was_strict(failed_attempt: FailedAttempt) -> bool:
    return failed_attempt.findings[0].rule == "strict"


def commit_groups(partitions: Sequence[Partition]) -> list[list[Partition]]:
    """Partitions, by what must be committed together."""
    grouped: dict[str, list[Partition]] = {}
    for partition in partitions:
        grouped.setdefault(group_name(partition), []).append(partition)
    return list(grouped.values())


def group_name(partition: Partition) -> str:
    """Names the lock and the staging folder of a commit."""
    shared = partition.is_committed_with_siblings
    return (
        f"{partition.asset}-{manifests.slot(f'{partition.variant}:' if shared else partition.key)}"
    )
