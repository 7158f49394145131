"""What every pipeline's table in robo_assets.toml has."""

from typing import Annotated

from msgspec import Meta, Struct

Folder = Annotated[str, Meta(pattern=r"^[^\x00]+$")]

Only = Annotated[list[Folder], Meta(description="Read only these paths below `raw`.")]
Names = Annotated[
    dict[Folder, Folder],
    Meta(description="For a dataset or a folder below `raw`, what stands for its path in ids."),
]


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Subclasses give each field a default, bounds and a description.

    The description is the field's help in `init`'s config and in the Launchpad. Checks that
    span fields raise ValueError in `__post_init__`.
    """

    raw: Annotated[Folder | None, Meta(description="Folder of recordings.")] = None
    out: Annotated[Folder | None, Meta(description="Folder for the outputs.")] = None


def require_below_raw(only: list[str]) -> None:
    """Partitions are named by these paths, and write into folders of their names."""
    for path in only:
        if path.startswith("/") or ".." in path.split("/"):
            raise ValueError(
                f"only has {path!r}. Give paths below `raw`, and move `raw` if need be"
            )
