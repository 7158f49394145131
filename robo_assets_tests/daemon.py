"""Does with sensors' results and with clicks what Dagster's daemon and UI do, in this process."""

import time

import dagster as dg
from dagster._core.storage.asset_check_state import AssetCheckState, bulk_update_asset_check_state

from robo_assets.definitions import defs
from robo_assets.defs.partitions import PARTITIONS, partitions_name
from robo_assets.planning.inventory import Inventory
from robo_assets.planning.status import statuses

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class Daemon:
    def __init__(self, lab, instance, monkeypatch):
        self.lab, self.instance, self.cursors = lab, instance, {}
        self.ahead = 0
        real_time = time.time
        monkeypatch.setattr(time, "time", lambda: real_time() + self.ahead)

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
        """Lets time pass, then ticks and launches until nothing is due. Gives what was run."""
        self.ahead += after
        launched = []
        while requests := self.tick(*pipelines):
            for request in requests:
                self.launch(request)
                launched.append(
                    f"{request.tags['robo-assets/asset']}/{request.partition_key or '*'}"
                )
            assert len(launched) < 30
        return launched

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
        shown, expected = self.shown(), {}
        for status in statuses(Inventory.of(self.lab.home)):
            name, words = str(status.partition), {True: "SUCCEEDED", False: "FAILED"}
            colour = "MATERIALIZED" if status.manifest else "MISSING"
            results = {
                "findings": words[all(one.severity == "info" for one in status.findings)],
                "up_to_date": words[status.state == "fresh"],
            }
            if status.state == "missing" and shown.get(name) == ("MISSING", {}):
                results = {}
            if not status.manifest and status.partition.key in self._ever_built(status.partition):
                colour = "FAILED"
            expected[name] = colour if status.state in ("fresh", "missing") else "FAILED", results
        assert shown == expected

    def _ever_built(self, partition):
        return self.instance.get_materialized_partitions(dg.AssetKey(partition.asset))

    def check(self, asset, key, name):
        """The partition's latest evaluation."""
        history = self.instance.event_log_storage.get_asset_check_execution_history(
            dg.AssetCheckKey(dg.AssetKey(asset), name), limit=100
        )
        return next(record.evaluation for record in history if record.partition == key)

    def materializations(self, asset):
        records = self.instance.fetch_materializations(dg.AssetKey(asset), 1000, ascending=True)
        return [record.asset_materialization for record in records.records]
