"""What a recipe asks for: keyed units of work, and a last step that names the outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

from robo_assets.core.findings import Finding
from robo_assets.core.inputs import RawFile
from robo_assets.core.manifest import EpisodeRow, Frames, Layout, Origin, SetEntry
from robo_assets.core.shard import Shard


@dataclass(frozen=True)
class JobResult:
    """What a job reports. It is stored and reused, so `data` is small JSON with no path in it."""

    data: Any = None
    findings: Sequence[Finding] = ()


class Job(Protocol):
    """Small, frozen and picklable. It runs in a worker, perhaps on another machine."""

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        """Writes the unit's files straight into `folder`, or raises BadInput.

        `shared_results` holds what the unit's shared steps returned, in their order. Give the files
        no suffix, so that no consumer's glob can match one before it is published.
        """


class SharedJob(Protocol):
    def run(self, folders: Mapping[str, Path]) -> Any:
        """Writes into the folders, by unit key, of those of its units that must be built."""


@dataclass(frozen=True, eq=False)
class SharedStep:
    """Work that several units share, such as one strip that fills two shards.

    Give the same object to each unit. It runs once, before them, and only if one of them has to
    be built. If it raises BadInput they are all rejected.
    """

    path: Path  # names it in messages
    job: SharedJob
    memory_bytes: int = 0


@dataclass(frozen=True)
class Unit:
    key: str  # `digest` of all that decides the result: content, settings, the recipe's version
    base: Path  # the raw file or folder: names the unit, and anchors its findings' paths
    job: Job
    reads: Sequence[RawFile] = ()  # its shared steps' too; a change meanwhile voids the result
    shared_steps: Sequence[SharedStep] = ()
    output_bytes: int = 0  # an estimate, for --dry-run and the check of free space
    memory_bytes: int = 0  # an estimate of its peak, where that is large


@dataclass(frozen=True)
class Outcome:
    """A unit's result, fresh or reused."""

    data: Any
    files: Mapping[str, Path]  # by the name that the job gave; read, never change them
    findings: Sequence[Finding]
    rejected: Finding | None  # the job's BadInput, or a decoder's crash


@dataclass(frozen=True)
class Output:
    name: str  # its path below the partition's folder
    content: Path  # one of `Outcome.files`, or a file that `finish` wrote in its scratch folder
    origins: Sequence[Origin] = ()  # the files in `frames` are added to these
    frames: Sequence[Frames] = ()
    entry: bool = False  # consumers open it first, so it goes away first and comes back last


@dataclass(frozen=True)
class Result:
    """With no outputs the partition fails, unless exclusions emptied it: then it is withdrawn.

    Unit files that no output names are kept among the home's records, for the next `finish`.
    """

    outputs: Sequence[Output]
    episodes: Sequence[EpisodeRow] = ()  # only from the asset that first reads them
    findings: Sequence[Finding] = ()  # all of them: the outcomes' are not added for you
    layout: Layout | None = None
    summary: Mapping[str, Any] = field(default_factory=dict)  # JSON; shown in the UI
    memory: Mapping[str, Any] = field(default_factory=dict)  # JSON for the next build and for
    # downstream assets; part of the data version
    set_entries: Sequence[SetEntry] = ()  # of a set: every episode that it considered
    unchosen_tables: Sequence[str] = ()  # as in a manifest
    shards: Sequence[Shard] = ()  # of `episodes`, where the recipe has written them with streams
    failure: Finding | None = None  # publish nothing, but record the episodes and findings
    may_be_empty: bool = False  # nobody asked for this partition, so no output is no failure
    # By key, units whose one file has become part of an output: that output's content, and the
    # unit's new data. The next `finish` gets these in its outcome, so nothing is stored twice.
    packed_units: Mapping[str, tuple[Path, Any]] = field(default_factory=dict)


@dataclass(frozen=True)
class Plan:
    """`finish` gets an outcome for each unit, in order, and a scratch folder.

    It runs in the process that commits. Making a plan is cheap: `status` does it too.
    """

    units: Sequence[Unit]
    finish: Callable[[Sequence[Outcome], Path], Result]
    layout: Layout | None = None  # as far as it is known before the units run
    claims: Sequence[str] = ()  # globs below the folder that only our files may match
    # Where the folder is only a parent: the folders in which a build replaces its own files.
    roots: Sequence[Path] = ()
    finish_bytes: int = 0  # an estimate of what `finish` writes
    # Given the outcomes of `units`, it plans the rest of the work. That plan then finishes.
    next_round: Callable[[Sequence[Outcome]], "Plan"] | None = None

    @classmethod
    def in_two_rounds(
        cls, units: Sequence[Unit], next_round: Callable[[Sequence[Outcome]], "Plan"]
    ) -> "Plan":
        """For work that can only be planned once some units have run."""

        def unfinished(outcomes: Sequence[Outcome], scratch: Path) -> Result:
            raise AssertionError("Only the plan that `continued` gives can finish.")

        return cls(units, unfinished, next_round=next_round)

    def continued(self, outcomes: Sequence[Outcome]) -> "Plan":
        """Both rounds as one plan, given the outcomes of the first."""
        assert self.next_round
        second, count = self.next_round(outcomes), len(self.units)
        return replace(
            second,
            units=[*self.units, *second.units],
            finish=lambda both, scratch: second.finish(both[count:], scratch),
        )
