"""What every pipeline's table in robo_assets.toml has."""

from typing import Annotated

from msgspec import Meta, Struct


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Subclasses give each field a default, bounds and a description.

    The description is the field's help in `init`'s config and in the Launchpad. Checks that
    span fields raise ValueError in `__post_init__`.
    """

    raw: Annotated[str | None, Meta(min_length=1, description="Folder of recordings.")] = None
    out: Annotated[str | None, Meta(min_length=1, description="Folder for the outputs.")] = None
