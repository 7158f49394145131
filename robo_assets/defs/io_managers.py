"""IO managers for HDF5, pt, parquet and JSON. They differ in format, and share the commit."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, ClassVar

import dagster as dg

from robo_assets.building.builder import Builder
from robo_assets.building.custom import publish_value
from robo_assets.catalog.refresh import refresh_or_warn
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.manifest import Manifest
from robo_assets.defs import checks, handles
from robo_assets.defs.assets import Order
from robo_assets.defs.metadata import ID_KEY, materialization, metadata
from robo_assets.defs.resources import HomeResource
from robo_assets.engine import open_engine
from robo_assets.formats import values
from robo_assets.store import journal, records

_UNPARTITIONED = "default"
# What each step loaded, by step and input: the lineage of whatever it then returns.
_LOADED: dict[str, dict[str, list[Manifest]]] = {}


class _CommitIOManager(dg.ConfigurableIOManager):
    home: HomeResource
    handle: ClassVar[type[handles.JsonFiles]]
    write_value: ClassVar[Callable[[Path, Any], None]]

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        try:
            if isinstance(obj, Order):
                _carry_out(context, obj)
            elif obj is not None:
                self._publish_value(context, obj)
        except RoboAssetsError as cause:
            raise dg.Failure(str(cause)) from None
        finally:
            refresh_or_warn(self.home.find(), context.log.warning)

    def load_input(self, context: dg.InputContext) -> handles.JsonFiles:
        home, asset = self.home.find(), _asset_name(context.asset_key)
        journal.recover(home)
        keys = context.asset_partition_keys if context.has_asset_partitions else [_UNPARTITIONED]
        found = {key: records.current(home, asset, key) for key in sorted(keys)}
        built = {key: manifest for key, manifest in found.items() if manifest}
        if unbuilt := [key for key in found if key not in built]:
            message = f"{asset} is not built for: {', '.join(unbuilt)}."
            if not built:
                raise dg.Failure(f"{message} Materialize it first.")
            context.log.warning(message)
        _LOADED.setdefault(context.op_def.name, {})[context.name] = list(built.values())
        return self.handle(
            {
                key: [home.absolute(output.file.path) for output in manifest.files]
                for key, manifest in built.items()
            }
        )

    def _publish_value(self, context: dg.OutputContext, value: Any) -> None:
        home, loaded = self.home.find(), _LOADED.get(context.op_def.name, {})
        manifest = publish_value(
            home,
            _asset_name(context.asset_key),
            context.asset_partition_key if context.has_asset_partitions else _UNPARTITIONED,
            write=lambda path: type(self).write_value(path, value),
            suffix=self.handle.suffixes[0],
            parents=[one for name in context.op_def.ins for one in loaded.get(name, ())],
            run_id=context.run_id,
            code_version=context.asset_spec.code_version or "",
        )
        file = manifest.files[0].file
        context.add_output_metadata(
            {
                "path": dg.MetadataValue.path(str(home.absolute(file.path))),
                "bytes": file.bytes,
                ID_KEY: manifest.materialization_id,
            }
        )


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


def io_managers(home: HomeResource) -> dict[str, _CommitIOManager]:
    return {
        "hdf5_io_manager": Hdf5IOManager(home=home),
        "pt_io_manager": PtIOManager(home=home),
        "parquet_io_manager": ParquetIOManager(home=home),
        "json_io_manager": JsonIOManager(home=home),
    }


def _asset_name(key: dg.AssetKey) -> str:
    return key.to_python_identifier()


def _carry_out(context: dg.OutputContext, order: Order) -> None:
    general = order.survey.config.general
    with closing(open_engine(general.workers, general.scheduler, context.log.info)) as engine:
        builder = Builder(order.survey, order.policy, engine, lambda: context.run_id)
        order.reports = builder.build(order.group)
    own = next((one for one in order.reports if one.partition.key == context.partition_key), None)
    for report in order.reports:
        if report is not own and report.outcome == "built" and report.manifest:
            context.log_event(materialization(order.survey, report.manifest))
    if own is None or own.manifest is None or own.outcome not in ("built", "fresh"):
        told = "; ".join(own.reasons) if own else "its inputs are gone"
        findings = {"findings": checks.findings_table(own.findings)} if own else {}
        raise dg.Failure(f"Nothing was published. {told}", metadata=findings)
    context.add_output_metadata(metadata(order.survey, own.manifest))
