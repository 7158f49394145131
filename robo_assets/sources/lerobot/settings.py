"""The [lerobot] table: how LeRobot datasets are read, whatever their robot."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from robo_assets.core.settings import Folder, Only, Settings


def matches(pattern: str, dataset: str) -> bool:
    return dataset == pattern or fnmatchcase(dataset, pattern)


class ColumnChoice(Struct, frozen=True, forbid_unknown_fields=True):
    """What it leaves out is recognised by its name."""

    state: list[str] = []
    action: list[str] = []


class LeRobotSettings(Settings, frozen=True, kw_only=True):
    columns: Annotated[
        dict[str, ColumnChoice],
        Meta(description="For a dataset or a glob of them, the columns of its state and action."),
    ] = field(default_factory=dict)
    frame_tolerance: Annotated[
        int, Meta(ge=0, le=10**6, description="Frames that a video may lack, and so be off by.")
    ] = 2
    check_frames: Annotated[
        Literal["all", "keyframes"],
        Meta(description='"keyframes" decodes four of each video, and can miss damage.'),
    ] = "all"
    only: Only = field(default_factory=list)
    episodes_out: Annotated[
        Folder | None, Meta(description="Folder for the tables of checked episodes.")
    ] = None

    def columns_of(self, dataset: str) -> ColumnChoice:
        chosen = (choice for pattern, choice in self.columns.items() if matches(pattern, dataset))
        return next(chosen, ColumnChoice())
