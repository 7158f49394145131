"""One rule of a set's `convert`."""

import math
from typing import Literal

from msgspec import Struct

SAME_UNITS = "same"  # the user's word that they are the rest of the set's, whatever their ranges
_UNIT_CHANGES = (
    SAME_UNITS,
    "radians_to_degrees",
    "degrees_to_radians",
    "so100_old_to_new_degrees",
    "so100_new_to_old_degrees",
)
PerJoint = float | list[float] | dict[str, float]  # for all, in the recorded order, or by name


class ConvertRule(
    Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True
):
    """A value goes through `units`, is multiplied by `scale`, and then has `offset` added."""

    where: str = ""
    units: str | list[str] = []
    scale: PerJoint | None = None
    offset: PerJoint | None = None
    order: list[str] = []
    skip: list[str] = []  # joints whose values stay as they are
    only: Literal["state", "action"] | None = None
    control: Literal["absolute", "delta"] | None = None  # of actions whose source does not say
    grippers: list[str] | None = None  # the joints of a delta action that are no deltas

    def __post_init__(self) -> None:
        stated = (self.scale, self.offset, self.control, self.grippers)
        if not (self.units or self.order) and all(value is None for value in stated):
            raise ValueError(
                "A rule of `convert` needs `units`, `scale`, `offset` or `order`, or else "
                "`control` or `grippers`"
            )
        if unknown := [change for change in self.unit_changes if change not in _UNIT_CHANGES]:
            raise ValueError(f"`units` cannot be {unknown[0]!r}, only {', '.join(_UNIT_CHANGES)}")
        if not all(math.isfinite(factor) and factor for factor in _numbers(self.scale)):
            raise ValueError("Each `scale` must be finite and not 0; 1 leaves a joint as it is")
        if not all(map(math.isfinite, _numbers(self.offset))):
            raise ValueError("Each `offset` must be finite; 0 leaves a joint as it is")

    @property
    def unit_changes(self) -> list[str]:
        return self.units if isinstance(self.units, list) else [self.units]


def _numbers(stated: PerJoint | None) -> list[float]:
    if isinstance(stated, dict):
        return list(stated.values())
    return stated if isinstance(stated, list) else [] if stated is None else [stated]
