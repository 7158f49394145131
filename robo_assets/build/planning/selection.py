"""Which partitions a command or a run is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from robo_assets.build.planning.inventory import PIPELINE_OF, Inventory, Partition
from robo_assets.build.planning.policy import Policy
from robo_assets.catalog.assets import RECIPES
from robo_assets.config.loading import Config
from robo_assets.core.errors import UsageError, did_you_mean
from robo_assets.pipelines import SETS
from robo_assets.table.source import EpisodeTable


@dataclass(frozen=True)
class PartitionSelection:
    """Assets, perhaps narrowed to a variant or some keys. What they depend on comes along."""

    assets: Sequence[str] = ()  # all, if empty and there are no `dependencies`
    keys: Sequence[str] = ()
    variant: str | None = None
    with_upstream: bool = True
    # What the user's own assets need: by asset, some of its keys, or none for all.
    dependencies: Mapping[str, Sequence[str]] | None = None
    # When to take an asset that is built only on request.
    on_request: Literal["if_named", "if_built", "never"] = "if_named"

    def __post_init__(self) -> None:
        for asset in self.assets:
            if asset not in RECIPES:
                raise UsageError(f"There is no asset {asset!r}. {did_you_mean(asset, RECIPES)}")

    @cached_property
    def _named(self) -> Sequence[str]:
        return self.assets or (list(RECIPES) if self.dependencies is None else [])

    @cached_property
    def _key_set(self) -> frozenset[str]:
        return frozenset(self.keys)

    def stages(self) -> list[list[str]]:
        """Assets in rounds, each after all that it depends on."""
        if not self.with_upstream:
            return [[asset] for asset in self.assets]
        depths: dict[str, int] = {}

        def depth(asset: str) -> int:
            depths[asset] = 1 + max(map(depth, RECIPES[asset].upstream), default=-1)
            return depths[asset]

        rounds = range(1 + max(map(depth, [*self._named, *(self.dependencies or ())]), default=-1))
        return [[name for name in RECIPES if depths.get(name) == level] for level in rounds]

    def needed(self) -> list[str]:
        return [asset for stage in self.stages() for asset in stage]

    def in_pipeline_order(self) -> list[str]:
        return [asset for asset in RECIPES if asset in self.needed()]

    def names(self, partition: Partition) -> bool:
        """Whether it was asked for itself, rather than as a dependency."""
        return partition.asset in self._named and (
            not self.keys or not self._key_set.isdisjoint(partition.spellings)
        )

    def policy_for(self, partitions: Sequence[Partition], policy: Policy) -> Policy:
        """--force is for what was asked for; its dependencies are only brought up to date."""
        return policy if any(map(self.names, partitions)) else replace(policy, force=False)

    def partitions(self, inventory: Inventory, asset: str) -> list[Partition]:
        partitions = inventory.partitions(asset, self.variant)
        partitions = [
            partition for partition in partitions if self._is_wanted(inventory, partition)
        ]
        if any(asset in RECIPES[other].upstream for other in self.needed()):
            keys = () if self.dependencies else self.keys
            if keys and asset in SETS.assets:  # an export needs only the set of its own key
                return [one for one in partitions if not self._key_set.isdisjoint(one.spellings)]
            named = (key.partition(":")[0] if ":" in key else "" for key in keys)
            variants = {inventory.upstream_variant(asset, variant) for variant in named}
            return [
                partition
                for partition in partitions
                if not variants or partition.variant in variants
            ]
        return inventory.with_siblings(
            [partition for partition in partitions if self._takes(partition)]
        )

    def _is_wanted(self, inventory: Inventory, partition: Partition) -> bool:
        scope = inventory.scope(partition.asset, partition.variant)
        if scope and scope.feeds_sets and scope.home.embedded and not scope.variant:  # `export`
            is_table = isinstance(partition.recipe, EpisodeTable)
            return is_table or not PIPELINE_OF[partition.asset].source
        upstream = inventory.upstream_when_asked(partition.asset, partition.variant)
        if scope is None or not partition.recipe.is_on_request(scope, upstream):
            return True
        if self.on_request == "if_built":
            return bool(inventory.current(partition) or inventory.failed_attempt(partition))
        named = (*self.assets, *(self.dependencies or ()))
        return self.on_request == "if_named" and partition.asset in named

    def _takes(self, partition: Partition) -> bool:
        keys = (self.dependencies or {}).get(partition.asset)
        is_dependency = keys is not None and (not keys or bool({*keys} & {*partition.spellings}))
        return is_dependency or self.names(partition)

    def resolved(self, config: Config) -> "PartitionSelection":
        """Narrowed to the assets that have the keys. A key that none has is refused now."""
        if not (self.keys and self._named):
            return self
        # Such partitions are known only once their upstream is built, and are checked then.
        if all(RECIPES[asset].trainer_use.shared_folder for asset in self._named):
            return self
        inventory = Inventory(config)
        known = [
            partition
            for asset in self._named
            for partition in inventory.partitions(asset, self.variant)
        ]
        self.require_matched(known)
        return replace(
            self, assets=list({partition.asset: 0 for partition in known if self.names(partition)})
        )

    def require_matched(self, seen: Sequence[Partition]) -> None:
        known = {
            text
            for partition in seen
            if partition.asset in self._named
            for text in partition.spellings
        }
        for key in self.keys if self._named else ():
            if key not in known:
                raise UsageError(f"There is no partition {key!r}. {did_you_mean(key, known)}")
