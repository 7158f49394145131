"""A set's index.json and stats.json: what `training_set` writes, and exports and loaders read."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.edit import Subtask
from robo_assets.core.home import Home
from robo_assets.core.manifest import FORMAT_VERSION, Manifest
from robo_assets.core.uris import as_uri, is_remote
from robo_assets.episode.record import ACTION, STATE, Episode, relocated
from robo_assets.episode.stream import Stream
from robo_assets.episode.version_1 import upgraded_episode
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.lerobot import keys
from robo_assets.formats.lerobot.keys import camera_key as camera_key
from robo_assets.records import manifests

KIND = "training_set"
INDEX_FILE = "index.json"
STATS_FILE = "stats.json"
# Starts the paths of what the user's transforms have stored. Unlike all others in an index, they
# start at its own folder, so that they also hold in a snapshot or a copy.
COMPUTED_PREFIX = "./transformed/"

Split = Literal["train", "validation"]


def feature_key(signal: str) -> str:
    """A signal's name in a sample, in an export and in stats.json."""
    return {STATE: keys.STATE, ACTION: keys.ACTION}.get(signal, signal)


def relative_data_root(root: Path, folder: Path) -> str:
    """An index's `data_root`. ".." leaves the real folder, not the link that led to it."""
    return as_uri(str(root)) if is_remote(root) else os.path.relpath(root, os.path.realpath(folder))


class Feature(Struct, frozen=True, omit_defaults=True):
    """What all of a set's episodes share of one signal."""

    dtype: str
    dim: int
    names: Sequence[str] = ()
    parts: dict[str, tuple[int, int]] = {}
    control: Literal["absolute", "delta", "relative", "unknown"] = "unknown"
    absolute_parts: Sequence[str] = ()
    axes: tuple[int, ...] = ()  # of a tensor, whose `dim` is their product
    text_list: str = ""  # as of a Stream; its rows are read as the texts

    @property
    def shape(self) -> tuple[int, ...]:
        return self.axes or (self.dim,)

    @property
    def has_several_texts(self) -> bool:
        """In each row. lerobot reads only one, so an export joins them as JSON."""
        return self.dtype == "string" and not self.text_list and self.dim > 1


class LanguageContext(Struct, frozen=True):
    """What it takes to keep a member's language true."""

    fps: float  # the set's
    camera_keys: dict[str, str]  # the set's key of each camera, by the recorded one


class Subtasks(Struct, frozen=True):
    """Those of a member's episode."""

    fps: float  # the set's
    marks: Sequence[Subtask] = ()  # of its edit
    recorded: Sequence[Subtask] = ()  # they hold wherever no mark does


class Account(Struct, frozen=True, omit_defaults=True):
    """How a set differs from all that its episodes recorded."""

    left_out: dict[str, list[str]] = {}  # the names, by reason
    conventions: list[str] = []
    changes: list[str] = []
    failures: int = 0  # episodes that are left out, as their recordings mark them as failed
    other_splits: int = 0  # and those that are, for their split in their own dataset


class Member(Struct, frozen=True, omit_defaults=True, gc=False):
    """An episode of a set, and the steps that the set takes of it."""

    # With the set's cameras, by its names and in its order. Paths start at `SetIndex.data_root`.
    episode: Episode
    dataset: str
    num_steps: int  # in the set
    split: Split = "train"
    steps: list[int] | None = None  # the episode's step at each of those, unless consecutive
    first_step: int = 0  # of consecutive ones
    weight: float = 1.0  # multiplies each frame's chance to be drawn
    # From and to, the steps whose rewards and flags its rows carry, if it has such columns.
    span: tuple[int, int] | None = None
    truncated: bool = False  # an edit has cut its end off
    language: LanguageContext | None = None  # if it has such columns
    subtasks: Subtasks | None = None  # if any episode of the set has some
    segment: int = 0  # its place among the members that one recording gives

    @property
    def source_steps(self) -> Sequence[int]:
        return self.steps or range(self.first_step, self.first_step + self.num_steps)

    def positions(self, stream: Stream) -> list[int]:
        """The sample that each of its steps takes from one of its episode's streams."""
        return [stream.position(step) for step in self.source_steps]

    @property
    def joins_steps(self) -> bool:
        return self.span is not None and len(range(*self.span)) > self.num_steps

    def taking(self, steps: Sequence[int]) -> "Member":
        """With only these of the episode's steps, and the tasks that they have."""
        first, last = steps[0], steps[-1]
        changes = [change for change in self.episode.task_changes if first < change[0] <= last]
        episode = replace(self.episode, task=self.task_at(first), task_changes=changes)
        listed = None if last - first + 1 == len(steps) else list(steps)
        return replace(self, episode=episode, num_steps=len(steps), steps=listed, first_step=first)

    def task_at(self, source_step: int) -> str:
        changes = [task for step, task in self.episode.task_changes if step <= source_step]
        return changes[-1] if changes else self.episode.task


class SetIndex(Struct, frozen=True, kw_only=True):
    format_version: int = FORMAT_VERSION
    kind: str = KIND  # tells it from the index of an SO-100 set
    name: str
    data_root: str  # the home, relative to the real folder of index.json
    where: str
    selection: bool = False
    fps: float
    robot_type: str | None  # None unless all episodes name the same
    cameras: dict[str, tuple[int, int]]  # height and width; a camera of another size is fitted
    features: dict[str, Feature]  # by signal: ACTION, STATE unless there is none, and others
    tasks: list[str]
    episodes: list[Member]
    files: dict[str, tuple[int, str]]  # each raw file's bytes and hash
    depth: dict[str, DepthFormat] = {}  # of the cameras that are depth maps
    modality: dict[str, Any] = {}  # what GR00T's modality.json said, with the set's keys
    tools: list[Any] = []  # that its language may call
    account: Account = Account()


class FeatureStats(Struct, frozen=True, omit_defaults=True):
    """One value for each dimension, over the frames of the training episodes."""

    mean: list[Any]
    std: list[Any]
    min: list[Any] | None = None
    max: list[Any] | None = None
    q01: list[Any] | None = None
    q10: list[Any] | None = None
    q50: list[Any] | None = None
    q90: list[Any] | None = None
    q99: list[Any] | None = None
    count: list[int] | None = None  # one number, as LeRobot has it


# The script takes every key of stats.json for a feature, so the index holds the version of both.
Stats = dict[str, FeatureStats]


def upgraded_index(stored: dict[str, Any]) -> dict[str, Any]:
    """The JSON of an index of version 1, as version 2 stores it."""
    members = [one | {"episode": upgraded_episode(one["episode"])} for one in stored["episodes"]]
    return stored | {"episodes": members}


def read_set(home: Home, manifest: Manifest) -> SetIndex:
    """The index that a build of `training_set` published, with absolute paths."""
    path = home.absolute(manifest.fingerprint.folder) / INDEX_FILE
    index = manifests.read(path, SetIndex, upgraded_index)

    def absolute(listed: str) -> str:
        is_computed = listed.startswith(COMPUTED_PREFIX)
        return str(path.parent / listed) if is_computed else home.absolute_text(listed)

    return replace(
        index,
        episodes=[replace(m, episode=relocated(m.episode, absolute)) for m in index.episodes],
        files={absolute(name): file for name, file in index.files.items()},
    )
