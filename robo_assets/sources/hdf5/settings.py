"""The [hdf5] table."""

from typing import Annotated

from msgspec import Meta, field

from robo_assets.core.settings import Folder
from robo_assets.table.mapped_files import MappedSettings
from robo_assets.table.mapping import FileMapping, Text, mapping_of


class FileSettings(FileMapping, frozen=True, kw_only=True):
    """[hdf5.files."<glob>"]."""

    upside_down: Annotated[
        bool | None, Meta(description="Whether pictures are stored from the bottom row up.")
    ] = None
    bgr: Annotated[
        bool | None, Meta(description="Whether red and blue are stored in each other's place.")
    ] = None
    rows_per_step: Annotated[
        dict[Text, Annotated[float, Meta(gt=0, le=1e6)]] | None,
        Meta(description="For each array at another rate than the actions, its rows to a step."),
    ] = None
    zeros_recorded: Annotated[
        bool | None,
        Meta(description="Whether poses and pictures of all zeros were really recorded."),
    ] = None


class Hdf5Settings(MappedSettings, frozen=True, kw_only=True):
    files: Annotated[
        dict[str, FileSettings],
        Meta(description="For a file, a folder or a glob: its task, fps, state and the like."),
    ] = field(default_factory=dict)
    asset_folders: Annotated[
        list[Folder], Meta(description="Further folders of meshes and textures, for replay.")
    ] = field(default_factory=list)

    def of_file(self, name: str) -> FileSettings:
        return mapping_of(self.files, name, FileSettings)
