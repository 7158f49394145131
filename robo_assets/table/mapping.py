"""The keys that every source's `files` shares: what a user says of some recordings."""

import json
import re
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Annotated, Any, Final, Literal, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from robo_assets.core.limits import MAX_FPS, MIN_FPS
from robo_assets.core.names import printable
from robo_assets.core.recipe import Scope
from robo_assets.episode.grippers import as_deltas
from robo_assets.episode.record import ACTION, Episode, Pairing
from robo_assets.episode.wording import with_wording
from robo_assets.formats.depth.format import DepthUnit
from robo_assets.formats.lerobot.keys import BOOKKEEPING

NEXT_STATE: Final = "next_state"

# For a remedy. A stored check does not know its file's name, so the recipe fills that in.
ITS_TABLE = 'under [hdf5]: files."GLOB"'

Text = Annotated[str, Meta(pattern=r"\S")]

_CAMERA_NAME = re.compile(r"\w[\w-]{0,63}")
_TAKEN_COLUMNS = {"state", "action", "observation.state", "task", *BOOKKEEPING}

# How the config answers each question that a set may ask of an episode.
ANSWERS = {
    "task": 'task = "…"',
    "state": 'state = ["…"]',
    "colour order": "bgr = …",
    "rate": "fps = …",
    "kind of action": 'control = "…"',
}


class FileMapping(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What it leaves out comes from the recording. An *array* is an HDF5 dataset or a column."""

    task: Annotated[Text | None, Meta(description="The task's text.")] = None
    robot_type: Annotated[Text | None, Meta(description="The robot's name.")] = None
    license: Annotated[Text | None, Meta(description="For an export's dataset card.")] = None
    fps: Annotated[float, Meta(ge=MIN_FPS, le=MAX_FPS, description="Steps a second.")] | None = None
    control: Annotated[
        Literal["absolute", "delta", "unknown"] | None,
        Meta(description='The kind of action: "absolute", "delta" or "unknown".'),
    ] = None
    pairing: Annotated[
        Pairing | None,
        Meta(description='Whether a row was observed "before" its action or "after" it.'),
    ] = None
    state: Annotated[
        list[Text] | None, Meta(description="Arrays to put side by side; [] for no state.")
    ] = None
    action: Annotated[
        Annotated[list[Text], Meta(min_length=1)] | Literal["next_state"] | None,
        Meta(description='Arrays to put side by side, or "next_state".'),
    ] = None
    cameras: Annotated[
        dict[str, Text] | None,
        Meta(description="Each camera with its array, in place of those found; {} for none."),
    ] = None
    depth: Annotated[dict[str, Text] | None, Meta(description="The same for depth maps.")] = None
    depth_unit: Annotated[
        DepthUnit | None, Meta(description='The unit of the depth maps: "mm" or "m".')
    ] = None
    ignore: Annotated[
        list[Text] | None, Meta(description="Arrays, fields, groups or globs to leave out.")
    ] = None
    columns: Annotated[
        dict[Text, Text] | None, Meta(description="Names for further arrays, each with its array.")
    ] = None

    def __post_init__(self) -> None:
        for name in self.columns or ():
            if name in _TAKEN_COLUMNS or name.startswith("observation.images."):
                raise ValueError(f"The column name {name!r} is taken. Choose another")
            if "/" in name:
                raise ValueError(f"lerobot allows no / in the column name {name!r}. Use a dot")

    def ignores(self, array: str) -> bool:
        """Whether `ignore` names it, or a group above it."""
        if not self.ignore:
            return False
        paths = [array, *map(str, PurePosixPath(array).parents)]
        patterns = map(plain_path, self.ignore)
        return any(path == one or fnmatchcase(path, one) for one in patterns for path in paths)


M = TypeVar("M", bound=FileMapping)


def plain_path(name: str) -> str:
    """An array's path within its episode, without the slashes that HDF5 skips."""
    return "/".join(filter(None, name.split("/")))


def require_camera_names(mappings: Iterable[FileMapping]) -> None:
    """Raises ValueError, for a table's `__post_init__`."""
    for mapping in mappings:
        names = [*(mapping.cameras or ()), *(mapping.depth or ())]
        for name in names:
            if not _CAMERA_NAME.fullmatch(name):
                raise ValueError(f"Name the camera {name!r} with up to 64 letters, digits, _ and -")
            if names.count(name) > 1:
                raise ValueError(f"`cameras` and `depth` both have {name!r}. Rename one")


def matching_patterns(files: Mapping[str, FileMapping], name: str) -> list[str]:
    """Those that match the recording `name`, a path below `raw`, or a folder above it."""
    paths = [name, *map(str, PurePosixPath(name).parents)] if files else []
    return [
        pattern
        for pattern in files
        if any(path == pattern or fnmatchcase(path, pattern.rstrip("/")) for path in paths)
    ]


def mapping_of(files: Mapping[str, M], name: str, kind: type[M]) -> M:
    """Each value comes from the first pattern that matches and sets it."""
    tables = [asdict(files[pattern]) for pattern in reversed(matching_patterns(files, name))]
    return kind(
        **{key: value for table in tables for key, value in table.items() if value is not None}
    )


def config_place(scope: Scope[Any], source: str, pattern: str) -> str:
    """Where a remedy's line goes, up to the key that it sets."""
    table = f"{source}.variants.{scope.variant}" if scope.variant else source
    config = "a file for --config" if scope.home.embedded else scope.home.config_file.name
    return (
        f"under [{table}] in {config}: files.{json.dumps(printable(pattern), ensure_ascii=False)}"
    )


def with_control(episode: Episode, mapping: FileMapping) -> Episode:
    action = episode.signals[ACTION]
    if mapping.control and action.control == "relative":
        return episode.noting("`control` is not applied, as this export's actions are relative.")
    if mapping.control == "delta":
        action = as_deltas(action)
    elif mapping.control:
        action = replace(action, control=mapping.control, absolute_parts=())
    return episode.with_signals((episode.signals | {ACTION: action}).values())


def with_given_facts(episode: Episode, mapping: FileMapping, place: str) -> Episode:
    """Applies the keys that change no sample, and says at `place` how to give what is lacking."""
    if mapping.task:
        is_replaced = episode.task not in ("", mapping.task)
        episode = (with_wording if is_replaced else Episode.with_task)(episode, mapping.task)
    lacks = {
        what: f"{question} Add this line {place}.{ANSWERS[what]}"
        if what in ANSWERS
        else question.replace(ITS_TABLE, place)
        for what, question in episode.lacks.items()
    }
    return replace(
        episode,
        robot_type=mapping.robot_type or episode.robot_type,
        license=mapping.license or episode.license,
        pairing=mapping.pairing or episode.pairing,
        lacks=lacks,
        conventions={
            key: sentence
            for key, sentence in episode.conventions.items()
            if getattr(mapping, key, None) is None
        },
    )
