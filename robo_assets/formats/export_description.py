"""What an export to RLDS or Zarr says of itself, since neither format has a place for it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.core.limits import RATES, is_rate
from robo_assets.formats.depth.format import DepthFormat

if TYPE_CHECKING:
    from numpy.typing import NDArray

DESCRIPTION_KEY = "robo_assets"  # in metadata.json, or among a Zarr's attributes
VERSION = 1


class DescribedArray(Struct, frozen=True, omit_defaults=True):
    """As the fields of a `Stream`."""

    name: str  # of the signal or the camera that it holds
    kind: Literal["vector", "tensor", "text", "language", "image", "depth"]
    shape: tuple[int, ...]
    names: Sequence[str] = ()
    control: Literal["absolute", "delta", "relative", "unknown"] = "unknown"
    parts: dict[str, tuple[int, int]] = {}
    absolute_parts: Sequence[str] = ()
    depth: DepthFormat | None = None


class DescribedEpisode(Struct, frozen=True, omit_defaults=True):
    """Of a Zarr. RLDS has all of this in each episode's record."""

    source_episode_id: str
    actions_hash: str  # by which it is known again, as a store can be changed in place
    task: str
    task_changes: Sequence[tuple[int, str]] = ()
    fields: dict[str, Any] = {}
    license: str | None = None


class ExportDescription(Struct, frozen=True, kw_only=True):
    version: int = VERSION
    fps: float
    robot_type: str | None = None
    last_action_valid: bool = True
    arrays: dict[str, DescribedArray] = {}  # by their names among the steps
    added: Sequence[str] = ()  # the arrays that the export has made up itself, such as counters
    split: str | None = None  # of a Zarr that is held out; RLDS names its splits itself
    content_hash: str = ""
    episodes: Sequence[DescribedEpisode] = ()


def actions_hash(actions: "NDArray[Any]") -> str:
    return xxh3_64_hexdigest(actions.tobytes())


def description_in(path: AnyPath, attributes: object) -> ExportDescription | None:
    """None for a dataset that robo-assets has not written."""
    if not (isinstance(attributes, dict) and DESCRIPTION_KEY in attributes):
        return None
    stored, remedy = attributes[DESCRIPTION_KEY], "Copy the file again."
    version = stored.get("version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > VERSION:
        cause, remedy = "A later robo-assets has written it.", "Upgrade robo-assets."
    else:
        try:
            description = msgspec.convert(stored, ExportDescription)
            if is_rate(description.fps):
                return description
            cause = f"In `{DESCRIPTION_KEY}`, `fps` is not a rate {RATES}."
        except msgspec.ValidationError as failure:
            cause = f"In `{DESCRIPTION_KEY}`: {failure}."
    raise BadInput("description_invalid", path, cause, remedy)
