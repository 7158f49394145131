"""Which partitions a command is about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from robo_assets.building.config import Config
from robo_assets.building.policy import Policy
from robo_assets.building.survey import RECIPES, Partition, Survey
from robo_assets.core.errors import UsageError, did_you_mean


@dataclass(frozen=True)
class Wanted:
    """Assets, perhaps narrowed to a variant or some keys. What they depend on comes along."""

    assets: Sequence[str] = ()  # all, if empty
    keys: Sequence[str] = ()
    variant: str | None = None
    with_upstream: bool = True

    def __post_init__(self) -> None:
        for asset in self.assets:
            if asset not in RECIPES:
                raise UsageError(f"There is no asset {asset!r}. {did_you_mean(asset, RECIPES)}")

    def stages(self) -> list[list[str]]:
        """Assets in rounds, each after all that it depends on."""
        if not self.with_upstream:
            return [[asset] for asset in self.assets]
        depths: dict[str, int] = {}

        def depth(asset: str) -> int:
            depths[asset] = 1 + max(map(depth, RECIPES[asset].upstream), default=-1)
            return depths[asset]

        rounds = range(1 + max(map(depth, self.assets or RECIPES)))
        return [[name for name in RECIPES if depths.get(name) == level] for level in rounds]

    def names(self, partition: Partition) -> bool:
        """Whether it was asked for itself, rather than as a dependency."""
        return partition.asset in (self.assets or RECIPES) and (
            not self.keys or any(key in self.keys for key in (partition.key, _as_typed(partition)))
        )

    def policy_for(self, partitions: Sequence[Partition], policy: Policy) -> Policy:
        """--force is for what was asked for; its dependencies are only brought up to date."""
        return policy if any(map(self.names, partitions)) else replace(policy, force=False)

    def partitions(self, survey: Survey, asset: str) -> list[Partition]:
        found = survey.partitions(asset, self.variant)
        if any(asset in RECIPES[one].upstream for one in self.needed()):
            variants = {key.partition(":")[0] if ":" in key else "" for key in self.keys}
            return [one for one in found if not variants or one.variant in variants]
        return survey.with_siblings([one for one in found if self.names(one)])

    def needed(self) -> list[str]:
        return [asset for stage in self.stages() for asset in stage]

    def resolved(self, config: Config) -> "Wanted":
        """Narrowed to the assets that have the keys. A key that none has is refused now."""
        if not self.keys:
            return self
        survey = Survey(config)
        known = [
            one for name in self.assets or RECIPES for one in survey.partitions(name, self.variant)
        ]
        # Such partitions are known only once their upstream is built, and are checked then.
        if self.assets and all(RECIPES[name].shared_folder for name in self.assets):
            return self
        self.require_matched(known)
        return replace(self, assets=list({one.asset: 0 for one in known if self.names(one)}))

    def require_matched(self, seen: Sequence[Partition]) -> None:
        named = [one for one in seen if one.asset in (self.assets or RECIPES)]
        known = {text for one in named for text in (one.key, _as_typed(one))}
        for key in self.keys:
            if key not in known:
                raise UsageError(f"There is no partition {key!r}. {did_you_mean(key, known)}")


def _as_typed(partition: Partition) -> str:
    return f"{partition.variant}:{partition.name}" if partition.variant else partition.name
