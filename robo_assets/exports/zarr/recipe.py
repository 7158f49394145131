"""The asset `zarr`."""

from robo_assets.core.plan import Plan
from robo_assets.exports.base import Export
from robo_assets.exports.request import ExportRequest


class ZarrExport(Export):
    asset = "zarr"
    title = "Zarr, for Diffusion Policy"
    description = "A set as a Zarr store, which Diffusion Policy's ReplayBuffer opens."
    version = 1
    format = "json"
    entry_file = ".zattrs"
    data_globs = ("data/*/.zarray", "meta/*/.zarray")

    def plan_files(self, request: ExportRequest) -> Plan:
        from robo_assets.exports.zarr.planning import plan_zarr

        return plan_zarr(request)
