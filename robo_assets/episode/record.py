"""One episode of any source: the streams that were recorded, and what is known about them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.findings import AnyPath
from robo_assets.core.manifest import Fact
from robo_assets.episode.stream import CAMERA_KINDS, Stream

STATE, ACTION, TIMESTAMP = "state", "action", "timestamp"  # the usual names of signals

# Starts the name of a column of unknown meaning. lerobot would make a policy's input of any
# `observation*`, and an output of any `action*`.
EXTRA = "extra."

# Whether a step's observation was made before its action, as is usual, or after it.
Pairing = Literal["before", "after"]
PAIRING = "pairing"  # the field by which an export tells of the second

FOLDER_TASK = "folder_task"  # among an episode's conventions


class TopicTiming(Struct, frozen=True):
    """How well one topic of a bag lines up with an episode's steps."""

    topic: str
    type: str
    messages: int  # within the episode
    rate: float | None
    offset_ms: float | None  # its usual log time less its stamp; None without stamps
    worst_age_ms: float  # of a message at a step that takes it
    worst_step: int
    repeats: int  # steps that take the same message as the step before
    holds: bool  # it is published only on change


class Episode(
    Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, gc=False
):
    """Paths are absolute. `EpisodeReader` turns its streams into arrays and pictures."""

    id: str = ""
    task: str = ""
    content_hash: str | None = None
    robot_type: str | None = None
    fps: float | None = None
    num_steps: int | None = None  # None if it is too broken to tell
    # The rows after its last step, which have no valid action. Their rewards and flags join it.
    final_rows: int = 0
    # Not by name: a camera may be called like a column, and a set must see two of one name.
    streams: Sequence[Stream] = ()
    metadata: dict[str, Any] = {}  # whatever else the recording says of it, under its own names
    task_changes: Sequence[tuple[int, str]] = ()  # each later step at which the task changes
    broken_cameras: dict[str, str] = {}  # those that have no stream, each with its fault
    # What a set needs and the recording does not say, such as "task", each with its remedy.
    lacks: dict[str, str] = {}
    left_out: dict[str, str] = {}  # what was recorded and is not among these, with the reason
    # What the recording does not state and its recorder's marks tell: a sentence for each setting.
    conventions: dict[str, str] = {}
    changes: Sequence[str] = ()  # a sentence on each stream that is not read as it is stored
    pairing: Pairing = "before"
    dataset_fields: dict[str, Any] = {}  # GR00T's `modality` and lerobot's `tools`
    topics: Sequence[TopicTiming] = ()
    split: str | None = None  # in its own dataset, if that holds some episodes out of training
    license: str | None = None  # several are joined by commas
    only_keyframes_checked: bool = False
    needs_no_camera: bool = False  # it says that it has none, so a set need not ask
    may_have_deltas: bool = False  # its kind of action is not known, and such recordings often do

    @property
    def cameras(self) -> list[Stream]:
        """Depth maps count as cameras."""
        return [stream for stream in self.streams if stream.kind in CAMERA_KINDS]

    @property
    def signals(self) -> dict[str, Stream]:
        """The streams that are no cameras, by name: STATE, ACTION, TIMESTAMP and further ones."""
        return {stream.name: stream for stream in self.streams if stream.kind not in CAMERA_KINDS}

    @property
    def vectors(self) -> dict[str, Stream]:
        """The state and the action, where it has them."""
        signals = self.signals
        return {name: signals[name] for name in (STATE, ACTION) if name in signals}

    @property
    def paths(self) -> list[str]:
        """Of its streams, each once."""
        return list(dict.fromkeys(path for stream in self.streams for path in stream.paths))

    def with_cameras(self, cameras: Iterable[Stream]) -> "Episode":
        return replace(self, streams=[*self.signals.values(), *cameras])

    def with_signals(self, signals: Iterable[Stream]) -> "Episode":
        return replace(self, streams=[*signals, *self.cameras])

    def with_signal(self, signal: Stream) -> "Episode":
        """In place of the one of its name."""
        return self.with_signals((self.signals | {signal.name: signal}).values())

    def noting(self, *changes: str) -> "Episode":
        return replace(self, changes=[*self.changes, *changes])

    def leaving_out(self, names: Iterable[str], reason: str) -> "Episode":
        """Notes why they are gone. The caller takes the streams away."""
        return replace(self, left_out=self.left_out | dict.fromkeys(names, reason))

    def with_task(self, task: str) -> "Episode":
        """GR00T trains on its annotation of the task, so that gets the new wording too."""
        earlier = {self.task, *(text for _, text in self.task_changes)}

        def reworded(stream: Stream) -> Stream:
            if stream.text_list != "tasks":
                return stream
            is_task = stream.name.endswith("task_description")
            texts = stream.texts.items()
            return replace(
                stream,
                texts={at: task if is_task or text in earlier else text for at, text in texts},
            )

        lacks = {what: remedy for what, remedy in self.lacks.items() if what != "task"}
        conventions = {
            key: text for key, text in self.conventions.items() if key not in ("task", FOLDER_TASK)
        }
        return replace(
            self,
            task=task,
            task_changes=(),
            streams=list(map(reworded, self.streams)),
            lacks=lacks,
            conventions=conventions,
        )


def with_folder_task(episode: Episode, folder: str) -> Episode:
    """That is no instruction, so a set's own `task` outranks it."""
    episode = episode.with_task(folder)
    said = {FOLDER_TASK: "The task is only the name of the folder."}
    return replace(episode, conventions=episode.conventions | said)


def relocated(episode: Episode, move: Callable[[str], AnyPath]) -> Episode:
    """With each path changed, as between the absolute one and the one that records hold."""
    return replace(episode, streams=[stream.relocated(move) for stream in episode.streams])


class PictureFormat(NamedTuple):
    width: int
    height: int
    codec: str


def episode_facts(episode: Episode, picture: PictureFormat | None) -> dict[str, Fact]:
    """The catalog's columns that every source has. `picture` is that of the first camera."""
    facts: dict[str, Fact] = {
        "robot_type": episode.robot_type,
        "fps": episode.fps,
        "cameras": [camera.name for camera in episode.cameras],
        "num_cameras": len(episode.cameras),
    }
    for name in episode.signals.keys() & {STATE, ACTION}:
        facts[f"{name}_dim"] = episode.signals[name].dim
    facts |= picture._asdict() if picture else {}
    return {name: facts[name] for name in sorted(facts) if facts[name] is not None}
