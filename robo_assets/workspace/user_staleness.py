"""The state of a partition of the user's own: by its manifest if it has one, and by Dagster."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import dagster as dg

from robo_assets.build.execution.values import value_fingerprint
from robo_assets.build.planning.inventory import Partition
from robo_assets.build.planning.stale_reasons import differences, naming
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.catalog.assets import RECIPES
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest
from robo_assets.defs.dagster_internals import AssetGraph, parent_partitions
from robo_assets.defs.io_managers import IO_MANAGERS, UNPARTITIONED, current_manifest
from robo_assets.records import manifests
from robo_assets.records.asset_names import stored_name
from robo_assets.records.integrity import intact_files
from robo_assets.workspace.user_history import UserHistory

AssetPartition = tuple[dg.AssetKey, str | None]  # None for an asset without partitions


def as_partition(pair: AssetPartition) -> Partition:
    asset_key, key = pair
    return Partition(asset_key.to_user_string(), UNPARTITIONED if key is None else str(key))


class UserStaleness:
    """Remembers what Dagster has said, so make a new one after a run."""

    def __init__(self, home: Home, graph: AssetGraph, instance: dg.DagsterInstance) -> None:
        self._home, self._graph, self._instance = home, graph, instance
        self._history = UserHistory(graph, instance)

    def keys(self, asset_key: dg.AssetKey) -> Sequence[str | None]:
        if partitions := self._graph.get(asset_key).partitions_def:
            return list(partitions.get_partition_keys(dynamic_partitions_store=self._instance))
        return [None]

    def parents(self, pair: AssetPartition) -> list[AssetPartition]:
        return list(parent_partitions(self._graph, self._instance, *pair))

    def status(self, pair: AssetPartition) -> PartitionStatus:
        manifest = current_manifest(self._home, *pair)
        status = PartitionStatus(as_partition(pair), "fresh", manifest=manifest)
        if failure := self._history.failure(*pair):
            return replace(status, outcome="failed", reasons=[failure])
        if not (manifest or self._history.latest(*pair)):
            return replace(status, outcome="missing", reasons=["it has never been built"])
        reasons = self._changes(pair, manifest) if manifest else []
        unrecorded = (
            parent for parent in self.parents(pair) if not current_manifest(self._home, *parent)
        )
        if not reasons and (not manifest or any(unrecorded)):
            reasons = self._history.changes(*pair)
        return replace(status, outcome="stale", reasons=reasons) if reasons else status

    def is_refused(self, pair: AssetPartition) -> bool:
        """Whether it was stored, and a blocking check then failed."""
        return self._history.failed_check(*pair) is not None

    def _changes(self, pair: AssetPartition, last: Manifest) -> list[str]:
        home, code_version = self._home, self._graph.get(pair[0]).code_version or ""
        parents = filter(None, (current_manifest(home, *parent) for parent in self.parents(pair)))
        fingerprint = value_fingerprint(last.asset, code_version, list(parents))
        intact = intact_files(home, last)
        damaged = [output.file.path for output in last.files if output.file.path not in intact]
        reasons = differences(last.fingerprint, fingerprint)
        manager = IO_MANAGERS.get(self._graph.get(pair[0]).io_manager_key)
        if manager and any(
            not one.file.path.endswith(manager.handle.suffixes) for one in last.files
        ):
            reasons.append("its IO manager has changed")
        return reasons + ([naming("output missing or damaged", damaged)] if damaged else [])

    def orphans(self, asset_key: dg.AssetKey) -> list[PartitionStatus]:
        """Stored values whose partitions have ended."""
        keys = {as_partition((asset_key, key)).key for key in self.keys(asset_key)}
        stored = manifests.all_current(self._home, stored_name(self._home, asset_key.path, RECIPES))
        return [
            PartitionStatus(
                as_partition((asset_key, manifest.partition_key)),
                "orphaned",
                ["its partition is gone"],
                manifest,
            )
            for manifest in stored
            if manifest.files and manifest.partition_key not in keys
        ]

    def unbuilt_parents(self, pair: AssetPartition) -> list[AssetPartition]:
        return [
            parent
            for parent in self.parents(pair)
            if self._graph.get(parent[0]).is_materializable
            and self._graph.get(parent[0]).io_manager_key in IO_MANAGERS
            and not current_manifest(self._home, *parent)
        ]

    def blocker(
        self,
        pair: AssetPartition,
        unbuilt: Collection[AssetPartition],
        refused: Collection[AssetPartition],
    ) -> str | None:
        """A refused parent, or an asset with no good build of any partition that `pair` reads."""
        is_good: dict[str, bool] = {}
        for parent in self.parents(pair):
            if parent in refused:
                return str(as_partition(parent))
            name = parent[0].to_user_string()
            never_built = name in RECIPES and not current_manifest(self._home, *parent)
            is_good[name] = is_good.get(name, False) or not (never_built or parent in unbuilt)
        return next((name for name in is_good if not is_good[name]), None)
