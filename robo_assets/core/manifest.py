"""The record of one build of one partition. Once written it never changes.

Recipes fill these structs with absolute paths. In a stored manifest every path is as
`Home.relative` gives it.
"""

from functools import cached_property
from typing import Any, Literal

from msgspec import Raw, Struct, field, json
from msgspec.structs import force_setattr, replace

from robo_assets.core.findings import Finding
from robo_assets.core.home import Home
from robo_assets.core.names import split_key
from robo_assets.core.shard import Shard, select

FORMAT_VERSION = 2

Fact = str | int | float | bool | None | list[str]
TRAJECTORY_HASH = "trajectory_hash"  # a fact: the hash of an episode's states and actions
RECORDING_HASH = "recording_hash"  # a fact: of the recording that an episode is all or a part of
FILE_STARTS = "file_starts"  # a fact: a hash of how each file of that recording begins
SIGNATURE = "signature"  # a fact: the hashes by which near-duplicates are found, between spaces


class EpisodeRow(Struct, frozen=True, omit_defaults=True, gc=False):
    """An episode's row in the episode table, without its streams."""

    episode_id: str
    source: str  # the kind of recording: mimicgen, keygrip, yor, strips or lerobot
    task: str
    path: str
    num_frames: int | None  # in the raw recording
    content_hash: str | None  # the same for a copy under another name
    status: Literal["ok", "quarantined", "excluded"] = "ok"
    reason: str | None = None  # holds no absolute path
    facts: dict[str, Fact] = {}  # further columns of the catalog's `episodes`

    @property
    def trajectory_hash(self) -> str | None:
        """It is the content's hash, where the source takes none of the states and actions."""
        recorded = self.facts.get(TRAJECTORY_HASH, self.content_hash)
        return recorded if isinstance(recorded, str) else None


class Origin(Struct, frozen=True, array_like=True, gc=False):
    """A raw file behind an output."""

    episode_id: str | None
    path: str


class Frames(Struct, frozen=True, array_like=True, gc=False):
    """`count` consecutive frames of one stream of an output, all from one raw file."""

    stream: str
    output_start: int
    count: int
    episode_id: str
    source_path: str
    source_start: int = 0
    positions: list[int] | None = None  # each frame's place in the source, if not consecutive
    topic: str = ""  # of a bag, whose frames are that topic's messages in the file
    segment: int = 0  # of an export, which may hold several episodes of one recording


class StoredFile(Struct, frozen=True, array_like=True, gc=False):
    path: str
    bytes: int
    hash: str
    mtime_ns: int


_NO_ITEMS, _NULL = Raw(b"[]"), Raw(b"null")


def packed(value: object) -> Raw:
    """What few commands read stays JSON until then, in a fraction of the memory."""
    return _NO_ITEMS if value == [] else _NULL if value is None else Raw(json.encode(value))


def _own_copies(record: Struct, *names: str) -> None:
    """A part that was just read would keep its whole manifest's text alive."""
    for name in names:
        force_setattr(record, name, getattr(record, name).copy())


class OutputFile(Struct, frozen=True, omit_defaults=True, gc=False):
    file: StoredFile
    packed_origins: Raw = field(default=_NO_ITEMS, name="origins")
    packed_frames: Raw = field(default=_NO_ITEMS, name="frames")

    def __post_init__(self) -> None:
        _own_copies(self, "packed_origins", "packed_frames")

    @property
    def origins(self) -> list[Origin]:
        return json.decode(self.packed_origins, type=list[Origin])

    @property
    def frames(self) -> list[Frames]:
        return json.decode(self.packed_frames, type=list[Frames])


class InputRecord(Struct, frozen=True, array_like=True, gc=False):
    id: str
    path: str
    content_hash: str
    files: list[tuple[str, int, str]]  # path, bytes, hash


class UnitRecord(Struct, frozen=True, omit_defaults=True):
    """What a finished unit left. Its findings' paths are relative to the unit's base."""

    packed_data: Raw = field(default=_NULL, name="data")
    files: dict[str, StoredFile] = {}
    findings: list[Finding] = []
    rejected: Finding | None = None

    def __post_init__(self) -> None:
        _own_copies(self, "packed_data")

    @property
    def data(self) -> Any:
        return json.decode(self.packed_data)


class SetEntry(Struct, frozen=True, array_like=True, gc=False):
    """An episode's place in a set, or else why it has none."""

    episode_id: str
    reason: str | None
    position: int | None = None
    split: str | None = None
    first_step: int | None = None
    num_steps: int | None = None
    weight: float | None = None
    idle_steps_before: int | None = None
    idle_steps_after: int | None = None


class Layout(Struct, frozen=True):
    """What a running consumer relies on. Sensors hold back a change that would break it.

    `append`: later builds may only add items at the end. `final`: they may change none.
    `open`: anything may change.
    """

    items: list[str]
    promise: Literal["append", "final", "open"]

    def allows(self, new: "Layout | None") -> bool:
        items = new.items if new else []
        if self.promise == "append":
            return items[: len(self.items)] == self.items
        return self.promise == "open" or items == self.items


class Fingerprint(Struct, frozen=True, omit_defaults=True):
    """Everything that decides a partition's output. It is fresh while this stays equal."""

    code_version: str
    folder: str
    settings: dict[str, Any]
    inputs: dict[str, str]  # source id -> hash of its content and place
    upstream: dict[str, str]  # "asset/partition" -> data version
    excluded: dict[str, str]  # episode id -> reason
    context: dict[str, str]  # what it is, in words -> its hash
    edits: dict[str, str] = {}  # episode id -> its edit, in words


class Manifest(Struct, frozen=True, kw_only=True, weakref=True, dict=True):
    format_version: int = FORMAT_VERSION
    materialization_id: str
    asset: str
    partition_key: str
    run_id: str
    finished_at: str  # ISO 8601, UTC
    data_version: str
    fingerprint: Fingerprint = field(name="basis")
    retired: bool = False  # the partition ended here: pruned, or no longer selected
    overrides: dict[str, Any] = {}  # settings given in the Launchpad
    configured: str = ""  # hash of the config's settings that `overrides` were laid over
    parents: list[str] = []  # materialization ids of the upstream partitions
    inputs: list[InputRecord] = []
    files: list[OutputFile] = []
    claims: list[str] = []  # globs under `fingerprint.folder` that only our files may match
    roots: list[str] = []  # as `Plan.roots`
    units: dict[str, UnitRecord] = {}
    shards: list[Shard] = []  # of the episode table, if this asset is the first to read them
    # Format version 1 kept the rows here.
    unsharded_episodes: list[EpisodeRow] = field(default_factory=list, name="episodes")
    findings: list[Finding] = []
    layout: Layout | None = None
    summary: dict[str, Any] = {}
    memory: dict[str, Any] = {}
    set_entries: list[SetEntry] = []
    # Those of a set's `parents` from which its `where` chose nothing. Their episodes have no entry.
    unchosen_tables: list[str] = []
    plain_key: bool = False  # of a user's own partitions, where a colon names no variant

    @cached_property
    def episodes(self) -> list[EpisodeRow]:
        """Its rows of the episode table. This opens its shards, unlike the next two."""
        columns = f"{', '.join(EpisodeRow.__struct_fields__)}, {SIGNATURE}"
        return self.unsharded_episodes or [_row(*cells) for cells in select(self.shards, columns)]

    @property
    def num_episodes(self) -> int:
        return len(self.unsharded_episodes) + sum(shard.num_episodes for shard in self.shards)

    @property
    def left_out(self) -> dict[str, str]:
        """The status of each of its episodes that is quarantined or excluded, by id."""
        rows = (row for row in self.unsharded_episodes if row.status != "ok")
        statuses: dict[str, str] = {row.episode_id: row.status for row in rows}
        for shard in self.shards:
            statuses |= shard.left_out
        return statuses

    @property
    def variant_and_name(self) -> tuple[str, str]:
        return ("", self.partition_key) if self.plain_key else split_key(self.partition_key)

    def input_files(self, home: Home) -> dict[str, tuple[int, str]]:
        """The bytes and the hash of each raw file, by its absolute path."""
        return {
            home.absolute_text(path): (size, content)
            for source in self.inputs
            for path, size, content in source.files
        }


def _row(*cells: Any) -> EpisodeRow:
    """The signature is long, so a shard keeps it apart from the other facts."""
    *fields, facts_text, signature = cells
    facts = json.decode(facts_text)
    if signature:
        facts[SIGNATURE] = signature
    return replace(EpisodeRow(*fields), facts=facts)


class FailedAttempt(Struct, frozen=True, kw_only=True):
    """The last attempt at a partition, if it published nothing. A later success removes it."""

    format_version: int = FORMAT_VERSION
    asset: str
    partition_key: str
    kind: Literal["failed", "transient", "held"]
    fingerprint_hash: str = field(name="basis_hash")
    findings: list[Finding]  # the first is the reason
    episodes: list[EpisodeRow] = []
