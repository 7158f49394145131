"""The [rlds] table."""

from typing import Annotated

from msgspec import Meta, field

from robo_assets.table.arrays.settings import ArrayMapping
from robo_assets.table.mapped_files import MappedSettings


class RldsMapping(ArrayMapping, frozen=True, kw_only=True):
    """[rlds.files."<glob>"]. An array is a feature of the steps, such as observation/state."""

    last_action_valid: Annotated[
        bool | None,
        Meta(description="Whether the last row's action was carried out; else not with is_last."),
    ] = None


class RldsSettings(MappedSettings, frozen=True, kw_only=True):
    files: Annotated[
        dict[str, RldsMapping],
        Meta(description="For a dataset, a folder or a glob: its fps, task, state and the like."),
    ] = field(default_factory=dict)
