"""Does with sensors' results and with clicks what Dagster's daemon and UI do, in this process."""

import time
from contextlib import nullcontext
from datetime import UTC, datetime

import dagster as dg
from dagster._core.asset_graph_view.asset_graph_view import AssetGraphView
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.definitions.job_base import InMemoryJob
from dagster._core.definitions.temporal_context import TemporalContext
from dagster._core.execution.api import execute_run
from dagster._core.storage.asset_check_state import AssetCheckState, bulk_update_asset_check_state

from robo_assets.build.planning.inventory import Inventory
from robo_assets.build.planning.status import statuses
from robo_assets.definitions import defs
from robo_assets.defs import sensors
from robo_assets.defs.partitions import PARTITIONS, partitions_name

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Daemon:
    def __init__(self, lab, instance, monkeypatch):
        self.lab, self.instance, self.cursors = lab, instance, {}
        self.ahead = 0
        real_time = time.time
        monkeypatch.setattr(time, "time", lambda: real_time() + self.ahead)
        # Or each look would open it anew.
        monkeypatch.setattr(sensors, "own_instance", lambda context: nullcontext(instance))

    def tick(self, *pipelines):
        requests = []
        for sensor in defs.get_repository_def().sensor_defs:
            if pipelines and sensor.name.removesuffix("_sensor") not in pipelines:
                continue
            with dg.build_sensor_context(
                instance=self.instance,  # or each tick would open it anew
                instance_ref=self.instance.get_ref(),
                cursor=self.cursors.get(sensor.name),
                definitions=defs,
            ) as context:
                self.result = result = sensor.evaluate_tick(context)
            self.cursors[sensor.name] = result.cursor
            requests += result.run_requests
        return requests

    def launch(self, request):
        return defs.resolve_job_def(request.job_name).execute_in_process(
            instance=self.instance,
            run_config=dict(request.run_config) | QUIET,
            partition_key=request.partition_key,
            tags=request.tags,
            raise_on_error=False,
        )

    def settle(self, *pipelines, after=20):
        """Lets time pass, then ticks and launches until nothing is due. Gives what was built."""
        self.ahead += after
        launched = []
        for _ in range(12):
            if not (requests := self.tick(*pipelines)):
                return launched
            for request in requests:
                run = self.launch(request)
                if asset := request.tags.get("robo-assets/asset"):
                    launched.append(
                        f"{asset}/{'*' if request.run_config else request.partition_key}"
                    )
                else:
                    assert run.success
        raise AssertionError(f"The sensors do not come to rest: {launched}")

    def materialize(self, asset, key, **config):
        """A click on one partition."""
        return self._click([asset], {"ops": {asset: {"config": config}}}, partition_key=key)

    def backfill(self, asset):
        """The one run that a backfill of all the asset's partitions launches."""
        keys = self.keys(asset)
        tags = {
            "dagster/asset_partition_range_start": keys[0],
            "dagster/asset_partition_range_end": keys[-1],
            "dagster/backfill": "test",
        }
        return self._click([asset], {}, tags=tags)

    def execute_again(self, run_id):
        """The button "Re-execute all"."""
        run = self.instance.get_run_by_id(run_id)
        job = defs.resolve_job_def(run.job_name)
        again = self.instance.create_run_for_job(
            job,
            run_config=run.run_config,
            tags=run.tags,
            parent_run_id=run_id,
            root_run_id=run_id,
        )
        return execute_run(InMemoryJob(job), again, self.instance)

    def cancel_a_queued_click(self, asset, key):
        job = defs.resolve_job_def(f"build_{asset}")
        tags = job.run_tags | {"dagster/partition": key}
        self.instance.report_run_canceled(self.instance.create_run_for_job(job, tags=tags))

    def observe(self, source):
        return self._click([["raw", source]], {})

    def _click(self, assets, run_config, **options):
        return defs.resolve_implicit_global_asset_job_def().execute_in_process(
            run_config | QUIET,
            self.instance,
            asset_selection=list(map(dg.AssetKey, assets)),
            raise_on_error=False,
            **options,
        )

    def keys(self, asset):
        return self.instance.get_dynamic_partitions(partitions_name(asset))

    def shown(self):
        """{"asset/key": (colour, the checks that failed)}, computed as the web server does."""
        shown = {}
        for asset, partitions in PARTITIONS.items():
            keys, asset_key = self.keys(asset), dg.AssetKey(asset)
            if not keys:
                continue
            colours = self.instance.get_status_by_partition(asset_key, keys, partitions) or {}
            results = {key: {} for key in keys}
            for name in ("findings", "up_to_date"):
                check = dg.AssetCheckKey(asset_key, name)
                with dg.partition_loading_context(dynamic_partitions_store=self.instance):
                    state = bulk_update_asset_check_state(
                        self.instance, [(check, partitions)], {check: AssetCheckState.empty()}
                    )[check]
                for result, subset in state.subsets.items():
                    for key in subset.subset_value.get_partition_keys():
                        results[key][name] = result.name
            for key in keys:
                colour = colours[key].name if colours.get(key) else "MISSING"
                shown[f"{asset}/{key}"] = colour, results[key]
        return shown

    def assert_agrees_with_status(self):
        """The checks say what `status` says, and only a run that really failed leaves red."""
        shown, expected = self.shown(), {}
        for status in statuses(Inventory.of(self.lab.home)):
            name, words = str(status.partition), {True: "SUCCEEDED", False: "FAILED"}
            results = {
                "findings": words[all(one.severity == "info" for one in status.findings)],
                "up_to_date": words[status.state == "fresh"],
            }
            if status.state == "missing" and shown.get(name) == ("MISSING", {}):
                results = {}
            if self._last_run_failed_on(status.partition):
                colour = "FAILED"
            else:
                colour = (
                    "MATERIALIZED" if status.manifest or self._ever_built(status) else "MISSING"
                )
            expected[name] = colour, results
            if status.state == "fresh":
                assert not self.unsynced(status.partition.asset, status.partition.key), name
        assert shown == expected

    def _ever_built(self, status):
        asset_key = dg.AssetKey(status.partition.asset)
        return status.partition.key in self.instance.get_materialized_partitions(asset_key)

    def _last_run_failed_on(self, partition):
        asset_key = dg.AssetKey(partition.asset)
        planned = self.instance.get_latest_planned_materialization_info(asset_key, partition.key)
        if not planned or not self.instance.get_run_by_id(planned.run_id).is_failure:
            return False
        events = [entry.dagster_event for entry in self.instance.all_logs(planned.run_id)]
        events = [event for event in events if event]
        assert any(event.is_step_failure for event in events)
        built = [(one.asset_key, one.partition) for one in events if one.is_step_materialization]
        return (asset_key, partition.key) not in built

    def unsynced(self, asset, key):
        """The assets whose new data versions the partition's page names."""
        graph, now = defs.resolve_asset_graph(), datetime.now(UTC)
        moment = TemporalContext(effective_dt=now, last_event_id=None)
        view = AssetGraphView(temporal_context=moment, instance=self.instance, asset_graph=graph)
        resolver = CachingStaleStatusResolver(self.instance, graph, view)
        causes = resolver.get_stale_root_causes(dg.AssetKey(asset), key)
        return sorted({cause.asset_key.to_user_string() for cause in causes})

    def observed(self, asset, key):
        """The metadata on the partition's page: each key from the last event that has it."""
        wanted = dg.AssetRecordsFilter(dg.AssetKey(asset), asset_partitions=[key])
        records = self.instance.fetch_materializations(wanted, 1).records
        since = records[0].storage_id if records else 0
        later = self.instance.fetch_observations(wanted, 100, ascending=True).records
        records = [*records, *(record for record in later if record.storage_id > since)]
        events = (one.asset_materialization or one.asset_observation for one in records)
        return {name: value.value for event in events for name, value in event.metadata.items()}

    def check(self, asset, key, name):
        """The partition's latest evaluation."""
        history = self.instance.event_log_storage.get_asset_check_execution_history(
            dg.AssetCheckKey(dg.AssetKey(asset), name), limit=100
        )
        return next(record.evaluation for record in history if record.partition == key)

    def materializations(self, asset):
        records = self.instance.fetch_materializations(dg.AssetKey(asset), 1000, ascending=True)
        return [record.asset_materialization for record in records.records]
