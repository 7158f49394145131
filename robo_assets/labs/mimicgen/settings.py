"""The `[mimicgen]` table."""

import re
from datetime import timedelta, timezone, tzinfo
from typing import Annotated
from zoneinfo import ZoneInfo

from msgspec import Meta, field

from robo_assets.core.settings import Folder, Settings

_FolderName = Annotated[str, Meta(pattern=r"^[^./\\\x00][^/\\\x00]*$")]
# A stored demo has its own model and states, so these change neither its replay nor its pictures.
_HARMLESS_ENV_ARGS = ("env_kwargs.seed", "env_kwargs.render_gpu_device_id")


class MimicGenSettings(Settings, frozen=True, kw_only=True):
    n_keep: Annotated[
        int, Meta(ge=1, le=10_000_000, description="How many of the earliest successes to keep.")
    ] = 256
    n_conv_shards: Annotated[
        int,
        Meta(ge=1, le=100_000, description="Shards to aim for; targets never share one."),
    ] = 24
    source: Annotated[
        Folder | None,
        Meta(description="The source demos' HDF5; else source.hdf5 in `raw`."),
    ] = None
    filter_key: Annotated[
        str,
        Meta(description='The source\'s mask, for runs without mg_config.json; "" for all demos.'),
    ] = "valid"
    timezone: Annotated[
        str | None,
        Meta(description='The workers\' zone, as "Asia/Seoul" or "+09:00"; else from the TSV.'),
    ] = None
    worker_prefixes: Annotated[
        list[_FolderName], Meta(min_length=1, description="How the workers' folder names start.")
    ] = field(default_factory=lambda: ["nat_", "r2_"])
    categories: Annotated[
        dict[str, _FolderName],
        Meta(description="A target's category, where the one derived from its name is wrong."),
    ] = field(default_factory=dict)
    ignored_env_args: Annotated[
        list[str],
        Meta(description="Keys of `env_args` in which the workers of one shard may differ."),
    ] = field(default_factory=lambda: list(_HARMLESS_ENV_ARGS))
    previews: Annotated[
        bool, Meta(description="Build `previews` with the rest, and not only when it is named.")
    ] = False
    preview_size: Annotated[
        int, Meta(ge=16, le=2048, multiple_of=2, description="A preview's height in pixels; even.")
    ] = 192
    preview_stride: Annotated[
        Annotated[int, Meta(ge=1, le=100)] | None,
        Meta(description="A preview shows every n-th step; else all, or every 5th of a replay."),
    ] = None
    preview_cameras: Annotated[
        list[str],
        Meta(description="Side by side; else all that a demo recorded, or one replayed overview."),
    ] = field(default_factory=list)
    asset_folders: Annotated[
        list[Folder],
        Meta(description="Where a replay looks for meshes and textures, besides robosuite's own."),
    ] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.timezone is not None:
            zone_named(self.timezone)


def zone_named(name: str) -> tzinfo:
    try:
        if match := re.fullmatch(r"([+-])(\d\d):?([0-5]\d)", name):
            offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
            return timezone(offset if match[1] == "+" else -offset)
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(
            f'timezone is {name!r}; give a zone such as "Asia/Seoul" or an offset such as "+09:00"'
        ) from None
