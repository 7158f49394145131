"""One entry of a set's `weights`."""

import math

from msgspec import Struct


class WeightRule(Struct, frozen=True, forbid_unknown_fields=True):
    where: str
    weight: float  # multiplies the chance of each frame of the episodes that match

    def __post_init__(self) -> None:
        if not self.where.strip():
            raise ValueError("Give `where` a condition, such as \"dataset = 'ada/pick'\"")
        if not 0 < self.weight < math.inf:
            raise ValueError(
                f"weight = {self.weight:g} must be a finite number above 0. To leave episodes "
                "out, use the set's own `where`"
            )
