"""The [bags] table."""

import os
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from robo_assets.core.settings import Folder
from robo_assets.table.mapped_files import MappedSettings
from robo_assets.table.mapping import FileMapping, Text

Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class TaskRule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    topic: Text | None = None  # with a field's path, where its message has more than the text
    folder: bool = False  # it is the name of the bag's folder, unless the set gives a task

    def __post_init__(self) -> None:
        if bool(self.topic) == self.folder:
            raise ValueError('Write either { topic = "/task" } or { folder = true }')


class EpisodeRule(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    topic: Text | None = None
    start: Text | None = None  # the marker's texts, where they are not the usual words
    stop: Text | None = None
    gap_s: Seconds | None = None

    def __post_init__(self) -> None:
        if bool(self.topic) == bool(self.gap_s) or (self.gap_s and (self.start or self.stop)):
            raise ValueError('Write either { topic = "/recording" } or { gap_s = 2 }')


class BagMapping(FileMapping, frozen=True, kw_only=True):
    """[bags.files."<glob>"]. An *array* is a topic and a field, as "/joint_states.position"."""

    task: Annotated[
        Text | TaskRule | None,
        Meta(description='The task\'s text, { topic = "/task" } or { folder = true }.'),
    ] = None  # type: ignore[assignment]
    joints: Annotated[
        Annotated[list[Text], Meta(min_length=1)] | None,
        Meta(description="The joints to take, in this order."),
    ] = None
    array_names: Annotated[
        dict[Text, list[Text]] | None,
        Meta(description="For each array whose messages have no names, its joints in turn."),
    ] = None
    clock: Annotated[
        Literal["header", "log"] | None,
        Meta(description='Align by the "header" stamps, or by when the recorder made its "log".'),
    ] = None
    max_age_s: Annotated[
        Seconds | None,
        Meta(
            description="How old a step's message may be. By default, 2.5 of its topic's periods."
        ),
    ] = None
    hold: Annotated[
        list[Text] | None,
        Meta(description="The topics that are published only on change. By default, latched ones."),
    ] = None
    episodes: Annotated[
        EpisodeRule | None,
        Meta(
            description='What parts a bag\'s episodes: { topic = "/recording" } or { gap_s = 2 }.'
        ),
    ] = None
    bgr: Annotated[
        bool | None,
        Meta(description="Whether red and blue are swapped, where the messages leave that open."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.task, str) and self.task.startswith("/") and " " not in self.task:
            raise ValueError(
                f'To read the task from a topic, write task = {{ topic = "{self.task}" }}'
            )
        for names in (self.joints or [], *(self.array_names or {}).values()):
            if twice := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"The joint {twice[0]!r} is listed twice. Delete one")

    @property
    def task_topic(self) -> str | None:
        return self.task.topic if isinstance(self.task, TaskRule) else None


class BagSettings(MappedSettings, frozen=True, kw_only=True):
    files: Annotated[
        dict[str, BagMapping],
        Meta(description="For a bag, a folder or a glob: what its topics are."),
    ] = field(default_factory=dict)
    msg_folders: Annotated[
        list[Folder],
        Meta(description="Folders of ROS packages, for types that a bag does not define."),
    ] = field(default_factory=list)


class BagRequest(Struct, frozen=True):
    """All that decides a bag's check, besides its content."""

    mapping: BagMapping
    files: list[str]  # in turn, relative to the bag's own path
    metadata_file: str | None
    definitions: dict[str, str]  # the text of each of the user's .msg files, by its type

    def paths(self, bag: Path) -> tuple[list[Path], Path | None]:
        files = [Path(os.path.normpath(bag / name)) for name in self.files]
        return files, bag / self.metadata_file if self.metadata_file else None
