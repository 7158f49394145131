"""The [strips] table."""

import json
from functools import cache
from importlib.resources import files
from typing import Annotated, Literal

from msgspec import Meta

from robo_assets.core.settings import Settings


class StripSettings(Settings, frozen=True, kw_only=True):
    target_size: Annotated[
        int, Meta(ge=1, le=2048, description="Height and width of the frames in a shard.")
    ] = 224
    shard_size: Annotated[
        int, Meta(ge=1, le=10_000_000, description="Frames in each shard but the last.")
    ] = 4096
    tasks: Annotated[
        list[str] | None, Meta(description="Build only these tasks. Goes before task_set.")
    ] = None
    task_set: Annotated[
        Literal["trained", "unseen", "all"] | None,
        Meta(description="Build only the tasks of an MMBench preset: trained, unseen or all."),
    ] = None
    splits: Annotated[bool, Meta(description="Build each sub-folder too, as a split.")] = True
    unchecked_labels: Annotated[
        bool, Meta(description="Build a task even if the rows of its .pt file cannot be counted.")
    ] = False

    def __post_init__(self) -> None:
        if self.tasks == []:
            raise ValueError("tasks is empty: name a task, or leave it out to build them all")
        for task in self.tasks or ():
            if not task or task.startswith(".") or "/" in task or "\0" in task:
                raise ValueError(f"tasks holds {task!r}; give the <task> of <task>-0.png")

    @property
    def wanted_tasks(self) -> list[str] | None:
        """None stands for all that have strips."""
        return self.tasks or (_presets()[self.task_set] if self.task_set else None)


@cache
def _presets() -> dict[str, list[str]]:
    presets: dict[str, list[str]] = json.loads(
        (files(__package__) / "mmbench_presets.json").read_bytes()
    )["presets"]
    return presets | {"all": presets["trained"] + presets["unseen"]}
