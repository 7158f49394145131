"""The [zarr] table."""

from typing import Annotated

from msgspec import Meta, field

from robo_assets.table.arrays.settings import ArrayMapping
from robo_assets.table.mapped_files import MappedSettings


class ZarrMapping(ArrayMapping, frozen=True, kw_only=True):
    """[zarr.files."<glob>"]. An array is named by its path below `data`, such as img."""

    zeros_recorded: Annotated[
        bool | None,
        Meta(description="Whether absent chunks were left out for holding only zeros."),
    ] = None


class ZarrSettings(MappedSettings, frozen=True, kw_only=True):
    files: Annotated[
        dict[str, ZarrMapping],
        Meta(description="For a store, a folder or a glob: its fps, task, state and the like."),
    ] = field(default_factory=dict)
