"""LeRobot's names for the state, the action, the cameras and the language."""

from msgspec import Struct

STATE = "observation.state"
ACTION = "action"

RELATIVE_TO = "relative_to"  # in a slice of modality.json: the column that was subtracted from it
RELATIVE_SLICES = "relative_slices"  # of a relative action in info.json: its slices once more
SOURCE_EPISODE, SOURCE_STEP = "source.episode_id", "source.step"  # the lineage in our exports
SOURCE_SPLIT = "source.split"  # the field with an episode's split in its own dataset
TRAIN = "train"  # the only split that lerobot itself writes
# Columns that place a row in its dataset. An export writes its own.
BOOKKEEPING = (
    "timestamp",
    "frame_index",
    "episode_index",
    "index",
    "task_index",
    SOURCE_EPISODE,
    SOURCE_STEP,
)

# Its two language columns. The first has the same list in every row of an episode.
PERSISTENT, EVENTS = LANGUAGE = "language_persistent", "language_events"
NO_LANGUAGE = "[]"
SUBTASK_STYLE, REPHRASING_STYLE = "subtask", "task_aug"  # of its entries
SUBTASK = "annotation.human.subtask"  # what edits mark, named as GR00T's annotations are


def camera_key(camera: str) -> str:
    return f"observation.images.{camera}"


def short_name(feature: str) -> str:
    """A camera's name without the prefix of its key."""
    return feature.removeprefix("observation.images.")


class Columns(Struct, frozen=True):
    """Where a dataset's parquet files hold each vector. Several columns go side by side."""

    state: tuple[str, ...] = (STATE,)  # empty in an export of a set that has no state
    action: tuple[str, ...] = (ACTION,)
