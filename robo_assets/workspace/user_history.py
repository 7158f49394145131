"""What Dagster's records say of a partition of the user's own, which may have no manifest."""

from collections.abc import Iterator

import dagster as dg

from robo_assets.defs import dagster_internals, records, tags
from robo_assets.defs.dagster_internals import AssetGraph, parent_partitions


class UserHistory:
    """Remembers what it has read, so make a new one after a run."""

    def __init__(self, graph: AssetGraph, instance: dg.DagsterInstance) -> None:
        self._graph, self._instance = graph, instance
        self._latest: dict[tuple[dg.AssetKey, str | None], dg.EventLogRecord | None] = {}

    def latest(self, asset_key: dg.AssetKey, key: str | None) -> dg.EventLogRecord | None:
        if (asset_key, key) not in self._latest:
            self._latest[asset_key, key] = self._last_before(asset_key, key, None)
        return self._latest[asset_key, key]

    def failure(self, asset_key: dg.AssetKey, key: str | None) -> str | None:
        planned = dagster_internals.last_planning_run(self._instance, asset_key, key)
        if not (planned and planned[0].is_failure):
            return None
        built = self.latest(asset_key, key)
        if not built or built.storage_id < planned[1]:
            return "its last run failed"
        check = self.failed_check(asset_key, key)
        return check and f"its blocking check {check} failed"

    def failed_check(self, asset_key: dg.AssetKey, key: str | None) -> str | None:
        """The name of a blocking check that failed in the run which last materialized it."""
        built = self.latest(asset_key, key)
        run_id = built.run_id if built else ""
        for check in dagster_internals.check_evaluations(self._instance, run_id) if run_id else ():
            is_grave = check.blocking and check.severity == dg.AssetCheckSeverity.ERROR
            if check.asset_key == asset_key and is_grave and not check.passed:
                return check.check_name
        return None

    def changes(self, asset_key: dg.AssetKey, key: str | None) -> list[str]:
        """What has changed since it was last materialized, as the UI judges it."""
        built = self.latest(asset_key, key)
        return list(dict.fromkeys(self._changes(asset_key, key, built))) if built else []

    def _changes(
        self, asset_key: dg.AssetKey, key: str | None, built: dg.EventLogRecord
    ) -> Iterator[str]:
        node, stated = self._graph.get(asset_key), records.event_tags(built)
        if tags.CODE_VERSION in stated:  # a run made it, so it states what it was made from
            if node.code_version and node.code_version != stated[tags.CODE_VERSION]:
                yield "it has a new code version"
            inputs = {tags.INPUT_VERSION + parent.to_user_string() for parent in node.parent_keys}
            if inputs != {name for name in stated if name.startswith(tags.INPUT_VERSION)}:
                yield "its dependencies have changed"
        for parent, parent_key in parent_partitions(self._graph, self._instance, asset_key, key):
            pointer = stated.get(tags.INPUT_POINTER + parent.to_user_string(), "")
            read_at = int(pointer) if pointer.isdigit() else built.storage_id
            now = self.latest(parent, parent_key)
            if now and now.storage_id > read_at:
                then = self._last_before(parent, parent_key, read_at + 1)
                version = records.data_version(now)
                if version is None and self._graph.get(parent).is_observable:
                    continue  # an observation without a version says nothing of the data
                if version is None or version != records.data_version(then):
                    yield f"{parent.to_user_string()} has new data"

    def _last_before(
        self, asset_key: dg.AssetKey, key: str | None, storage_id: int | None
    ) -> dg.EventLogRecord | None:
        built = records.latest_materialization(self._instance, asset_key, key, before=storage_id)
        if built or self._graph.get(asset_key).is_materializable:
            return built
        return records.latest_observation(self._instance, asset_key, key, before=storage_id)
