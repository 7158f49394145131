"""The events that tell Dagster of a partition: its materialization, its checks and its state."""

from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

import dagster as dg
from msgspec.structs import replace

from robo_assets.build.planning.inventory import PIPELINE_OF, Inventory
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.catalog.assets import RECIPES
from robo_assets.core.digest import digest
from robo_assets.core.manifest import Manifest
from robo_assets.defs import checks, dagster_internals, records, tags
from robo_assets.defs.instance import assets_of
from robo_assets.defs.metadata import metadata
from robo_assets.defs.partitions import PARTITIONS, raw_key, reads_namesake
from robo_assets.defs.reported import Reported, read_reported, status_hash, update_reported

AssetEvent = (
    dg.AssetMaterialization
    | dg.MaterializeResult[None]
    | dg.AssetObservation
    | dg.AssetCheckEvaluation
)
_MOST_RUNS = 50


class ShownAsset:
    """One asset, as Dagster was last told of it."""

    def __init__(self, instance: dg.DagsterInstance, asset: str) -> None:
        self._instance, self._asset = instance, asset
        self.folder = Path(instance.root_directory)
        self.reported = read_reported(self.folder, asset)

    def differs_from(self, status: PartitionStatus) -> bool:
        last = self.reported.get(status.partition.key)
        if status.outcome == "missing" and not last and not status.incomplete:
            # Its colour says so, unless an earlier partition had this key.
            return status.partition.key in self._colours
        if not last or last.status != status_hash(status):
            return True
        return self.lacks_build(status) or bool(self.run_that_left_checks(status.partition.key))

    def run_that_left_checks(self, key: str) -> str | None:
        """The id of a run that ended without the checks that it planned, which hides the last."""
        check_number = self.reported.get(key, Reported()).check_number
        for record in self._unsuccessful_runs:
            run = record.dagster_run
            is_later = record.storage_id > check_number
            if is_later and (run.tags.get(tags.PARTITION) == key or tags.RANGE_START in run.tags):
                return run.run_id
        return None

    def lacks_build(self, status: PartitionStatus) -> bool:
        """Whether its files need materializing again, as Dagster would misjudge them."""
        key = status.partition.key
        if status.manifest is None:
            return False
        if key not in self.reported or key not in self._colours:
            return True
        looks_unsynced = self.reported[key].upstream != self.upstream_hash(key)
        return status.state == "fresh" and (looks_unsynced or self._colours[key] == "FAILED")

    def upstream_hash(self, key: str) -> str:
        """Changes whenever the UI would come to call the partition unsynced."""
        namesakes = [changes.get(key) for changes in self._changes_of_namesakes]
        return digest(namesakes, self._changes_of_others)[:16]

    @cached_property
    def _unsuccessful_runs(self) -> list[dg.RunRecord]:
        """The latest of this asset."""
        statuses = [dg.DagsterRunStatus.CANCELED, dg.DagsterRunStatus.FAILURE]
        latest = self._instance.get_run_records(dg.RunsFilter(statuses=statuses), _MOST_RUNS)
        return [record for record in latest if self._asset in assets_of(record.dagster_run)]

    @cached_property
    def _changes_of_namesakes(self) -> list[dict[str, str]]:
        upstream = RECIPES[self._asset].upstream
        return [self._changes(asset) for asset in upstream if reads_namesake(self._asset, asset)]

    @cached_property
    def _changes_of_others(self) -> str:
        upstream = RECIPES[self._asset].upstream
        others = (asset for asset in upstream if not reads_namesake(self._asset, asset))
        return digest([sorted(self._changes(asset).items()) for asset in others])

    def _changes(self, asset: str) -> dict[str, str]:
        reported = read_reported(self.folder, asset)
        return {key: last.changed_in for key, last in reported.items() if last.changed_in}

    @cached_property
    def _colours(self) -> dict[str, str]:
        """Of the partitions that are not grey."""
        partitions_def, instance = PARTITIONS[self._asset], self._instance
        keys = partitions_def.get_partition_keys(dynamic_partitions_store=instance)
        colours = instance.get_status_by_partition(dg.AssetKey(self._asset), keys, partitions_def)
        return {key: colour.name for key, colour in (colours or {}).items() if colour}


class AssetEvents:
    """Makes one asset's events. Yield each before asking for the next, and `save` at the end.

    `planned`: the partitions of this asset that the run was launched for.
    """

    def __init__(
        self,
        context: dg.OpExecutionContext,
        inventory: Inventory,
        asset: str,
        most_pictures: int,
        planned: Collection[str] = (),
    ) -> None:
        self._context, self._inventory, self._planned = context, inventory, planned
        self._asset, self._asset_key = asset, dg.AssetKey(asset)
        self._raw_key = raw_key(PIPELINE_OF[asset])  # of an asset that has no upstream
        self._pictures_left = most_pictures  # each may cost a decode
        self._updates: dict[str, Reported] = {}
        self.shown = ShownAsset(context.instance, asset)

    def of_attempt(
        self, status: PartitionStatus, *, materialized: bool, failed: bool
    ) -> Iterator[AssetEvent]:
        """For a partition that this run has tried to build."""
        key = status.partition.key
        yield from self._raw_observation(status)
        if materialized and status.manifest:
            yield from self._materialization(status, status.manifest, is_result=True)
        elif failed:
            self._plan(key)
            self._remember(key, failed_in=self._context.run_id)
        yield from self._judgement(status, materialized=materialized)

    def of_look(self, status: PartitionStatus, *, may_materialize: bool) -> Iterator[AssetEvent]:
        """For a partition that this run has only looked at."""
        key, manifest = status.partition.key, status.manifest
        yield from self._raw_observation(status)
        materialized = False
        if manifest and may_materialize:
            materialized = (
                self.shown.lacks_build(status)
                or (status.state == "fresh" and self._precedes_raw_observation(key))
                or records.data_version(self._latest(key)) != manifest.data_version
            )
            if materialized:
                yield from self._materialization(status, manifest, is_result=False)
        yield from self._judgement(status, materialized=materialized)
        if not may_materialize:  # the run is about to fail, so the next look has more to tell
            self._remember(key, status="", failed_in=self._context.run_id)

    def save(self) -> None:
        if self._updates:
            update_reported(self._inventory.home, self.shown.folder, self._asset, self._updates)

    def _judgement(self, status: PartitionStatus, *, materialized: bool) -> Iterator[AssetEvent]:
        key = status.partition.key
        yield from checks.evaluations(status, dagster_internals.check_target(self._latest(key)))
        if not materialized:
            yield dg.AssetObservation(self._asset, partition=key, metadata=checks.state(status))
        run_id, number = self._context.run_id, self._run_number
        self._remember(key, status=status_hash(status), checked_in=run_id, check_number=number)

    @cached_property
    def _run_number(self) -> int:
        [record] = self._context.instance.get_run_records(dg.RunsFilter([self._context.run_id]))
        return record.storage_id

    def _raw_observation(self, status: PartitionStatus) -> Iterator[dg.AssetObservation]:
        """Dagster calls a partition unsynced once its recordings have a new data version."""
        if RECIPES[self._asset].upstream or status.inputs is None:
            return
        key, version = status.partition.key, digest(sorted(status.inputs.items()))
        if records.data_version(self._latest_of_raw(key)) != version:
            yield dg.AssetObservation(
                self._raw_key,
                partition=key,
                metadata={"recordings": len(status.inputs)},
                tags={tags.DATA_VERSION: version, tags.VERSION_IS_OURS: "true"},
            )

    def _precedes_raw_observation(self, key: str) -> bool:
        """Whether its recordings were observed anew after it was last materialized."""
        if RECIPES[self._asset].upstream:
            return False
        observed, latest = self._latest_of_raw(key), self._latest(key)
        return bool(observed and latest and latest.storage_id < observed.storage_id)

    def _materialization(
        self, status: PartitionStatus, manifest: Manifest, *, is_result: bool
    ) -> Iterator[AssetEvent]:
        key, run_id = manifest.partition_key, self._context.run_id
        self._plan(key)
        if key not in self.shown.reported or (
            records.data_version(self._latest(key)) != manifest.data_version
        ):
            self._remember(key, changed_in=run_id)
        self._pictures_left -= 1
        described = metadata(self._inventory, manifest, picture=self._pictures_left >= 0)
        entries = checks.state(status) | described
        versions = {
            tags.DATA_VERSION: manifest.data_version,
            tags.VERSION_IS_OURS: "true",
            tags.CODE_VERSION: manifest.fingerprint.code_version,
            **self._provenance(key),
        }
        # A result stands for all partitions of the run, and lets its later steps start.
        if is_result and list(self._planned) == [key]:
            yield dg.MaterializeResult(asset_key=self._asset_key, metadata=entries, tags=versions)
        else:
            yield dg.AssetMaterialization(self._asset_key, None, entries, key, versions)
        upstream = self.shown.upstream_hash(key)
        self._remember(key, upstream=upstream, materialized_in=run_id, failed_in="")

    def _provenance(self, key: str) -> dict[str, str]:
        """Dagster compares each upstream partition's data version before and after the pointer."""
        latest = self._latest_of_upstream or {
            self._raw_key.to_user_string(): self._latest_of_raw(key)
        }
        provenance = {}
        for asset, record in latest.items():
            provenance[tags.INPUT_VERSION + asset] = records.data_version(record) or "INITIAL"
            provenance[tags.INPUT_POINTER + asset] = str(record.storage_id) if record else "NULL"
        return provenance

    @cached_property
    def _latest_of_upstream(self) -> dict[str, dg.EventLogRecord | None]:
        """It is the same for every partition, so it is asked for once."""
        return {
            asset: records.latest_materialization(self._context.instance, dg.AssetKey(asset))
            for asset in RECIPES[self._asset].upstream
        }

    def _latest_of_raw(self, key: str) -> dg.EventLogRecord | None:
        return records.latest_observation(self._context.instance, self._raw_key, key)

    def _plan(self, key: str) -> None:
        if key not in self._planned:
            dagster_internals.plan_materialization(self._context, self._asset, key)

    def _latest(self, key: str) -> dg.EventLogRecord | None:
        return records.latest_materialization(self._context.instance, self._asset_key, key)

    def _remember(self, key: str, **changes: str | int) -> None:
        last = self._updates.get(key) or self.shown.reported.get(key) or Reported()
        self._updates[key] = replace(last, **changes)
