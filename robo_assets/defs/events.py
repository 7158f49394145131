"""The events that tell Dagster of a partition: its materialization, its checks and its state."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import dagster as dg

from robo_assets.catalog.assets import RECIPES
from robo_assets.core.digest import digest
from robo_assets.core.manifest import Manifest
from robo_assets.defs import checks, dagster_internals
from robo_assets.defs.dagster_internals import DATA_VERSION_TAG, AssetEvent, latest_materialization
from robo_assets.defs.metadata import metadata
from robo_assets.defs.reported import Reported, read_reported, status_hash, update_reported
from robo_assets.planning.inventory import PIPELINE_OF, Inventory
from robo_assets.planning.status import PartitionStatus


class AssetEvents:
    """Makes one asset's events. Store each before asking for the next, and `save` at the end."""

    def __init__(
        self, instance: dg.DagsterInstance, inventory: Inventory, asset: str, most_pictures: int
    ) -> None:
        self._instance, self._inventory, self._asset = instance, inventory, asset
        self._pictures_left = most_pictures  # each may cost a decode
        self._folder = Path(instance.root_directory)
        self._updates: dict[str, Reported] = {}
        self.reported = read_reported(self._folder, asset)

    def of(self, status: PartitionStatus, *, materialized: bool) -> Iterator[AssetEvent]:
        key = status.partition.key
        if materialized and status.manifest:
            yield self._materialization(status.manifest)
        target = latest_materialization(self._instance, dg.AssetKey(self._asset), key)
        yield from checks.evaluations(status, target)
        if status.state != "fresh" or not materialized:  # the partition's page shows these
            state_metadata = {
                **checks.state_metadata(status),
                **checks.findings_metadata(status.findings),
            }
            yield dg.AssetObservation(self._asset, partition=key, metadata=state_metadata)
        self.remember(status, materialized=materialized)

    def remember(self, status: PartitionStatus, *, materialized: bool = False) -> None:
        last = self.reported.get(status.partition.key)
        upstream = last.upstream if last and not materialized else self.upstream_hash
        if (now := Reported(status_hash(status), upstream)) != last:
            self._updates[status.partition.key] = now

    def save(self) -> None:
        if self._updates:
            update_reported(self._inventory.home, self._folder, self._asset, self._updates)

    @cached_property
    def upstream_hash(self) -> str:
        """Changes whenever the UI would call this asset's materializations unsynced."""
        upstream = RECIPES[self._asset].upstream
        return digest(
            [dagster_internals.data_versions(self._instance, asset) for asset in upstream],
            [dagster_internals.last_wipe(self._instance, asset) for asset in upstream],
        )[:16]

    def _materialization(self, manifest: Manifest) -> dg.AssetMaterialization:
        self._pictures_left -= 1
        return dg.AssetMaterialization(
            self._asset,
            partition=manifest.partition_key,
            metadata=metadata(self._inventory, manifest, picture=self._pictures_left >= 0),
            tags={
                DATA_VERSION_TAG: manifest.data_version,
                "dagster/data_version_is_user_provided": "true",
                "dagster/code_version": manifest.fingerprint.code_version,
                **self._provenance,
            },
        )

    @cached_property
    def _provenance(self) -> dict[str, str]:
        """Dagster compares each upstream partition's version before and after the pointer."""
        tags = {}
        for asset in RECIPES[self._asset].upstream or [f"raw/{PIPELINE_OF[self._asset].source}"]:
            latest = latest_materialization(self._instance, dg.AssetKey.from_user_string(asset))
            tags[f"dagster/input_data_version/{asset}"] = (
                self.upstream_hash if latest else "INITIAL"
            )
            tags[f"dagster/input_event_pointer/{asset}"] = str(
                latest.storage_id if latest else "NULL"
            )
        return tags
