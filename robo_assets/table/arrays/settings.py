"""The keys of `files` for sources of named arrays."""

from typing import Annotated, Self

from msgspec import Meta
from msgspec.structs import replace

from robo_assets.table.mapping import FileMapping, Text, plain_path


class ArrayMapping(FileMapping, frozen=True, kw_only=True):
    bgr: Annotated[
        bool | list[Text] | None,
        Meta(description="Whether red and blue have changed places, or the arrays in which."),
    ] = None

    def without_labels(self) -> Self:
        """For a unit's key, so that naming a task reads no file again."""
        return replace(self, task=None, robot_type=None, license=None, pairing=None)

    def is_bgr(self, array: str) -> bool:
        if isinstance(self.bgr, list):
            return array in map(plain_path, self.bgr)
        return bool(self.bgr)
