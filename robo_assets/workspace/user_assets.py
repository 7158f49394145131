"""The user's own assets, for `build` and `status`: which are meant, and their runs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import product

import dagster as dg

from robo_assets.build.execution.values import staged_value
from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.build.planning.policy import Policy
from robo_assets.build.planning.selection import PartitionSelection
from robo_assets.build.planning.staleness import State
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.catalog.assets import RECIPES
from robo_assets.config.loading import Config
from robo_assets.core.errors import UsageError, did_you_mean
from robo_assets.core.findings import Finding, error, warning
from robo_assets.core.names import some
from robo_assets.defs import tags
from robo_assets.defs.dagster_internals import asset_graph
from robo_assets.defs.instance import open_instance
from robo_assets.defs.io_managers import JsonIOManager, current_manifest
from robo_assets.defs.partitions import register_partitions
from robo_assets.defs.records import latest_materialization
from robo_assets.defs.resources import HomeResource
from robo_assets.workspace.command_runs import CommandRuns
from robo_assets.workspace.user_definitions import failure_in, load_definitions
from robo_assets.workspace.user_staleness import AssetPartition, UserStaleness, as_partition


class UserAssets:
    """Those among `names` (all, if empty), with the user's assets that they depend on."""

    def __init__(self, config: Config, names: Sequence[str] = (), keys: Sequence[str] = ()) -> None:
        self._config, self._names, self._keys = config, names, keys
        self._definitions = load_definitions(config)
        self._graph = graph = asset_graph(self._definitions)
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
        changing = {status.partition for status in upstream if status.state in ("stale", "missing")}
        with open_instance(self._config) as instance:
            for asset in RECIPES:
                register_partitions(instance, inventory, asset)
            judge, results = UserStaleness(self._config.home, self._graph, instance), []
            for pair in self._partitions(judge):
                status = judge.status(pair)
                if behind := changing.intersection(map(as_partition, judge.parents(pair))):
                    state: State = "missing" if status.state == "missing" else "stale"
                    reason = f"{min(map(str, behind))} must be built first"
                    status = replace(status, outcome=state, reasons=[reason])
                if status.state in ("stale", "missing"):
                    changing.add(status.partition)
                results.append(status)
            return results + [status for key in self._named for status in judge.orphans(key)]

    def restore(self, instance: dg.DagsterInstance) -> None:
        """Tells Dagster of the stored values that it has lost, by a wipe or with its folder."""
        judge = UserStaleness(self._config.home, self._graph, instance)
        for asset_key in self._user_keys:
            for key in judge.keys(asset_key):
                manifest = current_manifest(self._config.home, asset_key, key)
                if manifest and not latest_materialization(instance, asset_key, key):
                    version = {tags.DATA_VERSION: manifest.data_version}
                    event = dg.AssetMaterialization(asset_key, partition=key, tags=version)
                    instance.report_runless_asset_event(event)

    def build(self, runs: CommandRuns, policy: Policy) -> Iterator[PartitionStatus]:
        """One run for each partition that is not fresh, upstream first."""
        self.restore(runs.instance)
        if policy.replace:
            runs = replace(runs, run_tags={**runs.run_tags, tags.REPLACE: "true"})
        judge = UserStaleness(self._config.home, self._graph, runs.instance)
        ran: dict[AssetPartition, Exception | set[dg.AssetKey | None]] = {}  # or what it yielded
        unbuilt: set[AssetPartition] = set()
        refused: set[AssetPartition] = set()  # stored, but failed by a blocking check
        for pair in self._partitions(judge):
            (asset_key, key), status = pair, judge.status(pair)
            is_due = status.state != "fresh" or (policy.force and asset_key in self._named)
            if is_due and pair not in ran:
                if blocker := judge.blocker(pair, unbuilt, refused):
                    status = replace(
                        status, outcome="blocked", reasons=[f"{blocker} has no good build"]
                    )
                else:
                    together = self._graph.get(asset_key).execution_set_asset_keys
                    ran |= dict.fromkeys(product(together, [key]), self._run(runs, together, key))
                    judge = UserStaleness(self._config.home, self._graph, runs.instance)
            if isinstance(result := ran.get(pair), Exception):
                status = self._failed(status, result)
                if judge.is_refused(pair):
                    refused.add(pair)
            elif result and asset_key in result:
                manifest = current_manifest(self._config.home, *pair)
                status = replace(status, outcome="built", manifest=manifest, attempted=True)
                status = replace(status, findings=self._gaps(judge, pair))
            if status.outcome in ("failed", "blocked", "missing"):
                unbuilt.add(pair)
            yield status
        for orphan in (status for key in self._named for status in judge.orphans(key)):
            is_named = not self._keys or bool({*orphan.partition.spellings} & {*self._keys})
            yield self._prune(orphan) if policy.prune and is_named else orphan

    def _run(
        self, runs: CommandRuns, assets: Collection[dg.AssetKey], key: str | None
    ) -> Exception | set[dg.AssetKey | None]:
        job = self._definitions.resolve_implicit_global_asset_job_def()
        try:
            run = runs.execute(job, asset_selection=list(assets), partition_key=key)
        except Exception as cause:  # the user's code may raise anything
            return cause
        return {event.asset_key for event in run.get_asset_materialization_events()}

    def _failed(self, status: PartitionStatus, cause: Exception) -> PartitionStatus:
        place, description = failure_in(self._config, cause)
        remedy = "The UI's page of the run has the trace."
        finding = error(
            "asset_failed", place, f"{status.partition} failed ({description}).", remedy
        )
        return replace(
            status, outcome="failed", reasons=[finding.message], findings=[finding], attempted=True
        )

    def _gaps(self, judge: UserStaleness, pair: AssetPartition) -> list[Finding]:
        lacking = [str(as_partition(parent)) for parent in judge.unbuilt_parents(pair)]
        cause = f"It was built without {some(lacking, 20)}, of which there is no build."
        place, remedy = str(as_partition(pair)), "It turns stale once there is one."
        return [warning("upstream_unbuilt", place, cause, remedy)] if lacking else []

    def _prune(self, orphan: PartitionStatus) -> PartitionStatus:
        assert orphan.manifest
        name, key = orphan.manifest.asset, orphan.manifest.partition_key
        with staged_value(self._config.home, name, key, write=None, suffix="") as staged:
            JsonIOManager(home=HomeResource()).handle_output(
                dg.build_output_context(run_id=""), staged
            )
        return replace(orphan, outcome="removed", manifest=None, attempted=True)

    def _partitions(self, judge: UserStaleness) -> Iterator[AssetPartition]:
        """An asset's keys are listed when it is reached, as one before it may add some."""
        needed = dg.AssetSelection.assets(*self._named).upstream().resolve(self._graph)
        selected = self._with_the_keys(judge) if self._keys else None
        for asset_key in filter(needed.__contains__, self._user_keys):
            pairs = product([asset_key], judge.keys(asset_key))
            yield from (
                pair for pair in pairs if selected is None or as_partition(pair) in selected
            )

    def _with_the_keys(self, judge: UserStaleness) -> set[Partition]:
        """The named partitions, and all that they stand on."""
        named = [as_partition((asset, key)) for asset in self._named for key in judge.keys(asset)]
        if self._names and not RECIPES.keys() & self._names:
            typed = {text for partition in named for text in partition.spellings}
            for text in set(self._keys) - typed:
                raise UsageError(f"There is no partition {text!r}. {did_you_mean(text, typed)}")
        selected = {partition for partition in named if {*partition.spellings} & {*self._keys}}
        for asset_key in reversed(self._user_keys):
            for pair in product([asset_key], reversed(judge.keys(asset_key))):
                if as_partition(pair) in selected:
                    selected.update(map(as_partition, judge.parents(pair)))
        return selected
