"""The [hdf5] table."""

import re
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Annotated, Final, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import asdict

from robo_assets.core.limits import MAX_FPS, MIN_FPS
from robo_assets.core.settings import Folder, Only, Settings, require_below_raw

NEXT_STATE: Final = "next_state"
# For a remedy. A stored check does not know its file's name, so the recipe fills that in.
ITS_TABLE = 'under [hdf5]: files."GLOB"'

_CAMERA_NAME = re.compile(r"\w[\w-]{0,63}")
_Text = Annotated[str, Meta(pattern=r"\S")]
_OWN_COLUMNS = {"state", "action", "timestamp", "observation.state"}


def plain_path(name: str) -> str:
    """A dataset's path within its episode, without the slashes that HDF5 skips."""
    return "/".join(filter(None, name.split("/")))


class FileSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """[hdf5.files."<glob>"]. What it leaves out comes from the file, or its layout's convention."""

    task: Annotated[_Text | None, Meta(description="The task's text.")] = None
    robot_type: Annotated[_Text | None, Meta(description="The robot's name.")] = None
    license: Annotated[_Text | None, Meta(description="For an export's dataset card.")] = None
    fps: Annotated[float, Meta(ge=MIN_FPS, le=MAX_FPS, description="Steps a second.")] | None = None
    control: Annotated[
        Literal["absolute", "delta", "unknown"] | None,
        Meta(description='The kind of action: "absolute", "delta" or "unknown".'),
    ] = None
    state: Annotated[
        list[_Text] | None, Meta(description="Datasets to put side by side; [] for no state.")
    ] = None
    action: Annotated[
        Annotated[list[_Text], Meta(min_length=1)] | Literal["next_state"] | None,
        Meta(description='Datasets to put side by side, or "next_state".'),
    ] = None
    cameras: Annotated[
        dict[str, _Text] | None,
        Meta(description="Each camera with its dataset, in place of the layout's; {} for none."),
    ] = None
    ignore: Annotated[
        list[_Text] | None, Meta(description="Datasets, groups or globs to leave out.")
    ] = None
    columns: Annotated[
        dict[_Text, _Text] | None,
        Meta(description="Further columns, each with its dataset, in place of the layout's."),
    ] = None
    upside_down: Annotated[
        bool | None, Meta(description="Whether pictures are stored from the bottom row up.")
    ] = None
    bgr: Annotated[
        bool | None, Meta(description="Whether red and blue are stored in each other's place.")
    ] = None
    zeros_recorded: Annotated[
        bool | None,
        Meta(description="Whether poses and pictures of all zeros were really recorded."),
    ] = None

    def __post_init__(self) -> None:
        for name in sorted(_OWN_COLUMNS & set(self.columns or ())):
            raise ValueError(f"The column name {name!r} is taken. Choose another")

    def ignores(self, dataset: str) -> bool:
        """Whether `ignore` names it, or a group above it."""
        if not self.ignore:
            return False
        paths = [dataset, *map(str, PurePosixPath(dataset).parents)]
        patterns = map(plain_path, self.ignore)
        return any(path == one or fnmatchcase(path, one) for one in patterns for path in paths)


class Hdf5Settings(Settings, frozen=True, kw_only=True):
    files: Annotated[
        dict[str, FileSettings],
        Meta(description="For a file, a folder or a glob: its task, fps, state and the like."),
    ] = field(default_factory=dict)
    asset_folders: Annotated[
        list[Folder], Meta(description="Further folders of meshes and textures, for replay.")
    ] = field(default_factory=list)
    only: Only = field(default_factory=list)

    def __post_init__(self) -> None:
        require_below_raw(self.only)
        for name in (name for table in self.files.values() for name in table.cameras or ()):
            if not _CAMERA_NAME.fullmatch(name):
                raise ValueError(f"Name the camera {name!r} with up to 64 letters, digits, _ and -")

    def patterns_of(self, name: str) -> list[str]:
        """Those that match the file `name`, a path below `raw`, or a folder above it."""
        paths = [name, *map(str, PurePosixPath(name).parents)] if self.files else []
        return [
            pattern
            for pattern in self.files
            if any(path == pattern or fnmatchcase(path, pattern.rstrip("/")) for path in paths)
        ]

    def of_file(self, name: str) -> FileSettings:
        """Each value comes from the first pattern that matches and sets it."""
        tables = [asdict(self.files[pattern]) for pattern in reversed(self.patterns_of(name))]
        return FileSettings(
            **{key: value for table in tables for key, value in table.items() if value is not None}
        )
