"""IO managers for HDF5, pt, parquet and JSON. They differ in format, and share the commit.

Nothing else calls `publish`: our assets hand over staged outputs, and users' assets their values.
"""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import dagster as dg
from cachetools import LRUCache

from robo_assets.build.execution.values import staged_value
from robo_assets.catalog.assets import RECIPES
from robo_assets.catalog.refresh import refresh_or_warn
from robo_assets.core.digest import digest
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import some
from robo_assets.defs import dagster_internals, handles, tags
from robo_assets.defs.metadata import ID_KEY
from robo_assets.defs.partitions import PARTITIONS
from robo_assets.defs.resources import HomeResource
from robo_assets.formats import values
from robo_assets.records import journal, manifests
from robo_assets.records.asset_names import claim_name, stored_name
from robo_assets.records.publish import StagedOutputs, publish

UNPARTITIONED = "default"
# What each run has loaded, by asset and partition. It may be rebuilt before the step returns.
_LOADED: LRUCache[str, dict[tuple[dg.AssetKey, str], Manifest]] = LRUCache(8)


def current_manifest(home: Home, asset_key: dg.AssetKey, key: str | None) -> Manifest | None:
    name = stored_name(home, asset_key.path, RECIPES)
    return manifests.current(home, name, UNPARTITIONED if key is None else str(key))


class _CommitIOManager(dg.ConfigurableIOManager):
    home: HomeResource
    handle: ClassVar[type[handles.JsonFiles]]
    write_value: ClassVar[Callable[[Path, Any], None]]

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        if isinstance(obj, StagedOutputs):
            publish(obj, context.run_id)
        elif not context.has_asset_key:
            self._write_op_output(context, obj)
        else:
            home = self.home.find()
            try:
                pairs = _by_partition(context, obj).items()
                versions = [self._publish_value(context, home, *pair) for pair in pairs]
                # Dagster gives all partitions of one output the same version.
                version = versions[0] if len(versions) == 1 else digest(versions)
                dagster_internals.set_data_version(context, version)
            except RoboAssetsError as cause:
                raise dg.Failure(str(cause)) from None
            finally:
                refresh_or_warn(home, context.log.warning)

    def load_input(self, context: dg.InputContext) -> handles.JsonFiles | None:
        if not context.has_asset_key:
            assert context.upstream_output
            path = self._op_output_path(context.upstream_output, context.instance)
            return self.handle({UNPARTITIONED: [path]}) if path.exists() else None
        home, asset_key = self.home.find(), context.asset_key
        journal.recover(home)
        keys = context.asset_partition_keys if context.has_asset_partitions else [UNPARTITIONED]
        current = {key: current_manifest(home, asset_key, key) for key in sorted(map(str, keys))}
        built = {key: manifest for key, manifest in current.items() if manifest}
        if unbuilt := [key for key in current if key not in built]:
            message = f"{asset_key.to_user_string()} is not built for: {some(unbuilt, 20)}."
            if not built:
                raise dg.Failure(f"{message} Materialize it first.")
            context.log.warning(message)
        loaded = _LOADED.setdefault(dagster_internals.run_of(context).run_id, {})
        loaded |= {(asset_key, key): manifest for key, manifest in built.items()}
        paths = {
            key: [home.absolute(output.file.path) for output in manifest.files]
            for key, manifest in built.items()
        }
        returned_none = len(current) == 1 and not any(paths.values())
        is_ours = asset_key.to_user_string() in RECIPES
        return None if returned_none and not is_ours else self.handle(paths)

    def _publish_value(
        self, context: dg.OutputContext, home: Home, key: str | None, value: Any
    ) -> str:
        """Gives the data version."""
        graph, instance = dagster_internals.graph_and_instance(context)
        node, loaded = graph.get(context.asset_key), _LOADED.get(context.run_id, {})
        parents = [
            loaded.get((parent, parent_key or UNPARTITIONED))
            or current_manifest(home, parent, parent_key)
            for parent, parent_key in dagster_internals.parent_partitions(
                graph, instance, node.key, key
            )
        ]
        with staged_value(
            home,
            claim_name(home, node.key.path, RECIPES),
            UNPARTITIONED if key is None else str(key),
            write=None if value is None else partial(self._write, value=value),
            suffix=self.handle.suffixes[0],
            parents=list(filter(None, parents)),
            code_version=node.code_version or "",
            plain_key=node.partitions_def not in PARTITIONS.values(),
        ) as staged:
            staged.replace_foreign = tags.REPLACE in dagster_internals.run_of(context).tags
            publish(staged, context.run_id)
        (manifest,) = staged.published
        metadata: dict[str, Any] = {ID_KEY: manifest.materialization_id}
        for output in manifest.files:
            path = dg.MetadataValue.path(str(home.absolute(output.file.path)))
            metadata |= {"path": path, "bytes": output.file.bytes}
        dagster_internals.add_partition_metadata(context, key, metadata)
        return manifest.data_version

    def _write(self, path: Path, value: Any) -> None:
        type(self).write_value(path, value)

    def _write_op_output(self, context: dg.OutputContext, value: Any) -> None:
        """A step inside a graph or a job is no asset, so its value stays in Dagster's folder."""
        path = self._op_output_path(context, dagster_internals.graph_and_instance(context)[1])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if value is not None:
            self._write(path, value)

    def _op_output_path(self, context: dg.OutputContext, instance: dg.DagsterInstance) -> Path:
        run_id, *step = context.get_identifier()
        return Path(instance.storage_directory(), run_id, digest(step) + self.handle.suffixes[0])


def _by_partition(context: dg.OutputContext, value: Any) -> dict[str | None, Any]:
    """A run over a range of partitions returns a dict of their values."""
    if not context.has_asset_partitions:
        return {None: value}
    keys = context.asset_partition_keys
    is_keyed = isinstance(value, Mapping) and value.keys() == set(keys)
    if len(keys) == 1 and not (is_keyed and dagster_internals.takes_ranges(context)):
        return {keys[0]: value}
    if not is_keyed and value is not None:
        raise dg.Failure(
            f"This run of {context.asset_key.to_user_string()} covers {some(keys)}, and each has a "
            "file of its own. Return a dict with a value for each of `context.partition_keys`."
        )
    return {key: value and value[key] for key in keys}


class Hdf5IOManager(_CommitIOManager):
    handle = handles.Hdf5Files
    write_value = values.write_hdf5_value


class PtIOManager(_CommitIOManager):
    handle = handles.PtFiles
    write_value = values.write_pt_value


class ParquetIOManager(_CommitIOManager):
    handle = handles.ParquetFiles
    write_value = values.write_parquet_value


class JsonIOManager(_CommitIOManager):
    handle = handles.JsonFiles
    write_value = values.write_json_value


IO_MANAGERS: dict[str, type[_CommitIOManager]] = {
    "hdf5_io_manager": Hdf5IOManager,
    "pt_io_manager": PtIOManager,
    "parquet_io_manager": ParquetIOManager,
    "json_io_manager": JsonIOManager,
}


def io_managers(home: HomeResource) -> dict[str, _CommitIOManager]:
    return {key: kind(home=home) for key, kind in IO_MANAGERS.items()}
