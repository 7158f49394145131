"""The [lerobot] table: how LeRobot datasets are read, whatever their robot."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from robo_assets.core.settings import Folder, Names, Only, Settings
from robo_assets.table.mapping import NEXT_STATE, FileMapping, mapping_of, require_camera_names


def matches(pattern: str, dataset: str) -> bool:
    return dataset == pattern or fnmatchcase(dataset, pattern)


class ColumnChoice(Struct, frozen=True, forbid_unknown_fields=True):
    """What it leaves out is recognised by its name."""

    state: list[str] = []
    action: list[str] = []


class LeRobotSettings(Settings, frozen=True, kw_only=True):
    files: Annotated[
        dict[str, FileMapping],
        Meta(description="For a dataset, a folder or a glob: its task, cameras and the like."),
    ] = field(default_factory=dict)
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
    names: Names = field(default_factory=dict)
    episodes_out: Annotated[
        Folder | None, Meta(description="Folder for the tables of checked episodes.")
    ] = None

    def __post_init__(self) -> None:
        require_camera_names(self.files.values())
        if any(mapping.state == [] for mapping in self.files.values()):
            raise ValueError("A LeRobot dataset needs a state, so `state` cannot be []")

    def of_dataset(self, dataset: str) -> FileMapping:
        return mapping_of(self.files, dataset, FileMapping)

    def columns_of(self, dataset: str) -> ColumnChoice:
        """`files` outranks `columns`."""
        choices = (choice for pattern, choice in self.columns.items() if matches(pattern, dataset))
        chosen, mapping = next(choices, ColumnChoice()), self.of_dataset(dataset)
        action = [NEXT_STATE] if mapping.action == NEXT_STATE else mapping.action
        return ColumnChoice(mapping.state or chosen.state, [*(action or chosen.action)])
