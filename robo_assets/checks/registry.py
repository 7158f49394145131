"""What the checks measure. The catalog asks at every command, so this loads no numpy."""

from typing import NamedTuple

from robo_assets.core.digest import digest


class Measure(NamedTuple):
    """A column of the catalog's `episodes`, which is filled from the fact of its name."""

    name: str
    sql_type: str
    description: str


def measures() -> list[Measure]:
    return [
        Measure(
            "black_share",
            "DOUBLE",
            "Share of the examined frames that are black, in the worst camera.",
        ),
        Measure(
            "frozen_share",
            "DOUBLE",
            "Share of the examined span in which the picture stands still, in the worst camera.",
        ),
        Measure("dropped_frames", "BIGINT", "Ticks missing from the clock, in the worst stream."),
        Measure("max_gap_ms", "DOUBLE", "Longest time between two ticks, in the worst stream."),
        Measure(
            "max_skew_ms",
            "DOUBLE",
            "Largest distance between an action and the frame shown with it, in the worst camera.",
        ),
        Measure("constant_dims", "VARCHAR[]", "Action dimensions that never change."),
        Measure("jumps", "BIGINT", "Steps at which an action leaps."),
        Measure("idle_share", "DOUBLE", "Share of the steps at which no action dimension moves."),
    ]


def checks_version() -> str:
    """Changes when stored results of the checks no longer hold."""
    return digest(measures())
