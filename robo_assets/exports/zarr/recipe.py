"""The asset `zarr`."""

from robo_assets.core.plan import Plan
from robo_assets.core.recipe import TrainerUse
from robo_assets.exports.base import Export
from robo_assets.exports.request import ExportRequest


class ZarrExport(Export):
    asset = "zarr"
    title = "Zarr, for Diffusion Policy"
    description = "A set as a Zarr store, which Diffusion Policy's ReplayBuffer opens."
    version = 1
    format = "json"
    entry_file = ".zattrs"
    # zarr would believe a zarr.json, which is of its version 3, and not our files.
    data_globs = (
        "data/*/.zarray",
        "meta/*/.zarray",
        *(f"{folder}zarr.json" for folder in ("", "data/", "data/*/", "meta/", "meta/*/")),
    )
    # `zarr.consolidate_metadata` makes this copy of all shapes, and readers then believe it.
    trainer_use = TrainerUse(derived_files={".zmetadata": ("data", "meta", ".zattrs")})

    def plan_files(self, request: ExportRequest) -> Plan:
        from robo_assets.exports.zarr.planning import plan_zarr

        return plan_zarr(request)
