"""The user's own assets, for `build` and `status`: their partitions, states and runs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import dagster as dg

from robo_assets.config.loading import Config
from robo_assets.core.errors import UsageError, did_you_mean
from robo_assets.core.findings import error
from robo_assets.core.manifest import Manifest
from robo_assets.defs.dagster_internals import DagsterStaleness, parent_partitions
from robo_assets.defs.instance import open_instance
from robo_assets.defs.io_managers import UNPARTITIONED, current_manifest
from robo_assets.defs.partitions import register_partitions
from robo_assets.execution.values import value_fingerprint
from robo_assets.planning.inventory import RECIPES, Inventory, Partition
from robo_assets.planning.selection import PartitionSelection
from robo_assets.planning.stale_reasons import differences, naming
from robo_assets.planning.staleness import State
from robo_assets.planning.status import PartitionStatus
from robo_assets.store.integrity import intact_files
from robo_assets.workspace.command_runs import CommandRuns
from robo_assets.workspace.user_definitions import failure_in, load_definitions

AssetPartition = tuple[dg.AssetKey, str | None]  # None for an asset without partitions


class UserAssets:
    """Those among `names` (all, if empty), with the user's assets that they depend on."""

    def __init__(self, config: Config, names: Sequence[str] = (), keys: Sequence[str] = ()) -> None:
        self._config, self._names, self._keys = config, names, keys
        self._definitions = load_definitions(config)
        self._graph = graph = self._definitions.resolve_asset_graph()
        self._user_keys = [
            key
            for key in graph.toposorted_asset_keys
            if graph.get(key).is_materializable and key.to_user_string() not in RECIPES
        ]
        known = {*RECIPES, *(key.to_user_string() for key in self._user_keys)}
        for name in names:
            if name not in known:
                raise UsageError(f"There is no asset {name!r}. {did_you_mean(name, known)}")
        self._named = [key for key in self._user_keys if not names or key.to_user_string() in names]

    def built_in_selection(self) -> PartitionSelection:
        """The built-in assets that were named, and those that the user's assets need."""
        built_in = [name for name in self._names if name in RECIPES]
        if not (self._names and self._named):
            return PartitionSelection(built_in, self._keys)
        above = dg.AssetSelection.assets(*self._named).upstream().resolve(self._graph)
        nodes = [self._graph.get(key) for key in above]
        user_partitions = {node.partitions_def for node in nodes if node.key in self._user_keys}
        dependencies = {
            name: self._keys if user_partitions == {node.partitions_def} else ()
            for node in nodes
            if (name := node.key.to_user_string()) in RECIPES
        }
        return PartitionSelection(built_in, self._keys, dependencies=dependencies)

    def names(self, partition: Partition) -> bool:
        return dg.AssetKey.from_user_string(partition.asset) in self._named

    def statuses(self, upstream: Sequence[PartitionStatus]) -> list[PartitionStatus]:
        """Without building. What stands on a stale or missing partition is stale too."""
        inventory = Inventory(self._config)
        with open_instance(self._config) as instance:
            for asset in RECIPES:
                register_partitions(instance, inventory, asset)
            return list(self._statuses(instance, upstream))

    def _statuses(
        self, instance: dg.DagsterInstance, upstream: Sequence[PartitionStatus]
    ) -> Iterator[PartitionStatus]:
        changing = {status.partition for status in upstream if status.state in ("stale", "missing")}
        staleness = DagsterStaleness(self._graph, instance)
        for asset_key, key in self._partitions(instance):
            status = self._status(instance, staleness, asset_key, key)
            parents = map(_partition, parent_partitions(self._graph, instance, asset_key, key))
            if behind := next((parent for parent in parents if parent in changing), None):
                state: State = "missing" if status.state == "missing" else "stale"
                status = replace(status, outcome=state, reasons=[f"{behind} must be built first"])
            if status.state in ("stale", "missing"):
                changing.add(status.partition)
            yield status

    def build(self, runs: CommandRuns, *, force: bool) -> Iterator[PartitionStatus]:
        """One run for each partition that is not fresh, upstream first."""
        job = self._definitions.resolve_implicit_global_asset_job_def()
        unbuilt: set[AssetPartition] = set()
        done: set[AssetPartition] = set()  # a multi-asset's run builds several
        for asset_key, key in self._partitions(runs.instance):
            staleness = DagsterStaleness(self._graph, runs.instance)
            status = self._status(runs.instance, staleness, asset_key, key)
            if (asset_key, key) in done:
                yield replace(status, outcome="built", attempted=True)
            elif status.state == "fresh" and not (force and asset_key in self._named):
                yield status
            elif blocker := self._blocker(runs.instance, asset_key, key, unbuilt):
                unbuilt.add((asset_key, key))
                yield replace(status, outcome="blocked", reasons=[f"{blocker} has no good build"])
            else:
                together = self._graph.get(asset_key).execution_set_asset_keys
                try:
                    runs.execute(job, asset_selection=list(together), partition_key=key)
                except Exception as cause:  # the user's code may raise anything
                    unbuilt.add((asset_key, key))
                    yield self._failed(status, cause)
                else:
                    done |= {(sibling, key) for sibling in together}
                    manifest = current_manifest(self._config.home, asset_key, key)
                    yield replace(status, outcome="built", manifest=manifest, attempted=True)

    def _partitions(self, instance: dg.DagsterInstance) -> list[AssetPartition]:
        keys_by_asset: dict[dg.AssetKey, Sequence[str | None]] = {}
        for asset_key in self._user_keys:
            partitions_def = self._graph.get(asset_key).partitions_def
            keys_by_asset[asset_key] = (
                partitions_def.get_partition_keys(dynamic_partitions_store=instance)
                if partitions_def
                else [None]
            )
        known = {
            _partition((asset_key, key))
            for asset_key in self._named
            for key in keys_by_asset[asset_key]
        }
        if self._keys and self._names and not RECIPES.keys() & self._names:
            typed = {text for partition in known for text in partition.spellings}
            for text in set(self._keys) - typed:
                raise UsageError(f"There is no partition {text!r}. {did_you_mean(text, typed)}")
        selected = {
            partition
            for partition in known
            if not self._keys or {*partition.spellings} & {*self._keys}
        }
        for asset_key in reversed(self._user_keys):
            for key in reversed(keys_by_asset[asset_key]):
                if _partition((asset_key, key)) in selected:
                    selected.update(
                        map(_partition, parent_partitions(self._graph, instance, asset_key, key))
                    )
        pairs = (
            (asset_key, key) for asset_key in self._user_keys for key in keys_by_asset[asset_key]
        )
        return [pair for pair in pairs if _partition(pair) in selected]

    def _status(
        self,
        instance: dg.DagsterInstance,
        staleness: DagsterStaleness,
        asset_key: dg.AssetKey,
        key: str | None,
    ) -> PartitionStatus:
        """Dagster's judgement, and ours too where one of our IO managers stored it."""
        manifest = current_manifest(self._config.home, asset_key, key)
        status = PartitionStatus(_partition((asset_key, key)), "fresh", manifest=manifest)
        dagster_status = staleness.of(asset_key, key)
        if dagster_status.has_failed:
            return replace(status, outcome="failed", reasons=["its last run failed"])
        if dagster_status.is_missing:
            return replace(status, outcome="missing", reasons=["Dagster knows no build of it"])
        changes = self._changes(instance, asset_key, key, manifest) if manifest else []
        reasons = changes or dagster_status.stale_reasons
        return replace(status, outcome="stale", reasons=reasons) if reasons else status

    def _changes(
        self, instance: dg.DagsterInstance, asset_key: dg.AssetKey, key: str | None, last: Manifest
    ) -> list[str]:
        home, code_version = self._config.home, self._graph.get(asset_key).code_version or ""
        pairs = parent_partitions(self._graph, instance, asset_key, key)
        parents = list(filter(None, (current_manifest(home, *pair) for pair in pairs)))
        reasons = differences(
            last.fingerprint, value_fingerprint(last.asset, code_version, parents)
        )
        intact = intact_files(home, last)
        damaged = [output.file.path for output in last.files if output.file.path not in intact]
        return reasons + ([naming("output missing or damaged", damaged)] if damaged else [])

    def _blocker(
        self,
        instance: dg.DagsterInstance,
        asset_key: dg.AssetKey,
        key: str | None,
        unbuilt: set[AssetPartition],
    ) -> str | None:
        """An upstream asset of which no partition that it reads has a good build."""
        is_good: dict[str, bool] = {}
        for pair in parent_partitions(self._graph, instance, asset_key, key):
            name = pair[0].to_user_string()
            never_built = name in RECIPES and not current_manifest(self._config.home, *pair)
            is_good[name] = is_good.get(name, False) or not (never_built or pair in unbuilt)
        return next((name for name in is_good if not is_good[name]), None)

    def _failed(self, status: PartitionStatus, cause: Exception) -> PartitionStatus:
        place, description = failure_in(self._config, cause)
        cause_text = f"{status.partition} failed ({description})."
        finding = error(
            "asset_failed", place, cause_text, "The UI's page of the run has the trace."
        )
        return replace(
            status, outcome="failed", reasons=[finding.message], findings=[finding], attempted=True
        )


def _partition(pair: AssetPartition) -> Partition:
    asset_key, key = pair
    return Partition(asset_key.to_user_string(), UNPARTITIONED if key is None else str(key))
