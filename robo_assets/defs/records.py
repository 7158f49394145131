"""Reads the latest events of a partition from a Dagster instance."""

import dagster as dg

from robo_assets.defs import tags


def latest_materialization(
    instance: dg.DagsterInstance,
    asset_key: dg.AssetKey,
    partition_key: str | None = None,
    *,
    before: int | None = None,
) -> dg.EventLogRecord | None:
    found = instance.fetch_materializations(_filter(asset_key, partition_key, before), limit=1)
    return next(iter(found.records), None)


def latest_observation(
    instance: dg.DagsterInstance,
    asset_key: dg.AssetKey,
    partition_key: str | None = None,
    *,
    before: int | None = None,
) -> dg.EventLogRecord | None:
    found = instance.fetch_observations(_filter(asset_key, partition_key, before), limit=1)
    return next(iter(found.records), None)


def event_tags(record: dg.EventLogRecord) -> dict[str, str]:
    event = record.asset_materialization or record.asset_observation
    return dict(event.tags or {}) if event else {}


def data_version(record: dg.EventLogRecord | None) -> str | None:
    return event_tags(record).get(tags.DATA_VERSION) if record else None


def _filter(asset_key: dg.AssetKey, key: str | None, before: int | None) -> dg.AssetRecordsFilter:
    keys = None if key is None else [key]
    return dg.AssetRecordsFilter(asset_key, asset_partitions=keys, before_storage_id=before)
