"""LeRobot's names for the state, the action and the cameras."""

from msgspec import Struct

STATE = "observation.state"
ACTION = "action"


def short_name(feature: str) -> str:
    """A camera's name without the prefix of its key."""
    return feature.removeprefix("observation.images.")


class Columns(Struct, frozen=True):
    """Where a dataset's parquet files hold each vector. Several columns go side by side."""

    state: tuple[str, ...] = (STATE,)
    action: tuple[str, ...] = (ACTION,)
