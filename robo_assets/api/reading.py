"""`robo_assets.read`."""

import operator
import os
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self, SupportsIndex, overload

from msgspec.structs import replace

from robo_assets.api import arguments
from robo_assets.api.episode import Episode
from robo_assets.api.errors import in_python, python_errors, warn, warn_of
from robo_assets.api.homeless import FoundPartition, find_partitions, unread_files
from robo_assets.api.samples import OpenFiles
from robo_assets.config.exporting import GivenConfig
from robo_assets.core.errors import BadInput, RoboAssetsError
from robo_assets.core.findings import AnyPath, Finding, error
from robo_assets.core.recipe import Scope
from robo_assets.table.described import Described
from robo_assets.table.source import EpisodeTable

# What an episode may lack, and still give only what was recorded.
_NO_GUESS_NEEDED = ("task", "rate", "state", "kind of action")


class Damaged(NamedTuple):
    """An episode that cannot be read, or a whole file or dataset."""

    name: str
    fault: Finding

    def error(self) -> BadInput:
        cause = f"{self.name} cannot be read. {self.fault.cause}"
        remedy = in_python(self.fault.remedy)
        return BadInput.of(replace(self.fault, cause=cause, remedy=remedy, episode_id=self.name))


Found = Episode | Damaged | Finding


def read(
    paths: AnyPath | Iterable[AnyPath],
    *,
    config: AnyPath | Mapping[str, Any] | None = None,
    skip_damaged: bool = False,
) -> "Recordings":
    """Read the episodes of any recordings or export. It needs no home, and writes nothing.

    Episodes come as they were recorded: no exclusion or edit applies.

    Args:
        paths: A file or folder of recordings, or several, of any kinds and at any depth.
        config: A TOML file with the sources' tables, or those as a dict. Bags need one.
        skip_damaged: Leave a damaged episode out with a warning that names it, and do not raise.

    Returns:
        The episodes, to iterate or index. Each is checked when it is first reached.

    Raises:
        UsageError: A path does not exist, or the config is wrong.
        BadInput: A path holds no recordings.
    """
    with python_errors():
        given = arguments.recording_paths(paths), arguments.given_config(config)
        return Recordings(*given, skip_damaged=arguments.switch("skip_damaged", skip_damaged))


def find_episodes(
    paths: Sequence[Path], config: GivenConfig | None, files: OpenFiles
) -> Iterator[Found]:
    """Refuses wrong paths and settings at once. A bare finding is about no single episode."""
    partitions = find_partitions(paths, config)
    found = (_of_partition(partition, config, files) for partition in partitions)
    return chain(unread_files(partitions), chain.from_iterable(found))


def _of_partition(
    partition: FoundPartition, config: GivenConfig | None, files: OpenFiles
) -> Iterator[Found]:
    _, table, scope, name = partition
    try:
        for found in table.read(scope, name):
            if isinstance(found, Described):
                yield _opened(table, scope, name, found, files)
            elif found.path == str(scope.home.config_file):  # there is no such file
                yield replace(found, path=str(config) if isinstance(config, Path) else "config")
            else:
                yield found
    except BadInput as failure:
        yield Damaged(scope.episode_id(name), failure.finding)


def _opened(
    table: EpisodeTable[Any], scope: Scope[Any], name: str, found: Described, files: OpenFiles
) -> Episode | Damaged:
    faults = [finding for finding in found.findings if finding.severity == "error"]
    if faults or not (found.episode and found.episode.streams):
        unknown = error("signal_missing", scope.raw / name, "It has no streams.", "Inspect it.")
        return Damaged(found.id, [*faults, *found.findings, unknown][0])
    episode = replace(found.episode, id=found.id)
    for what in (what for what in episode.lacks if what not in _NO_GUESS_NEEDED):
        cause = f"There is no {what}, so its values would be a guess."
        return Damaged(
            found.id, error("set_incomplete", episode.paths[0], cause, episode.lacks[what])
        )
    try:
        source_id = table.exported_from(scope, name, episode)
    except BadInput as failure:
        return Damaged(found.id, failure.finding)
    return Episode(episode, files, [one.about(found.id) for one in found.findings], source_id)


class Recordings(Sequence[Episode]):
    """The episodes that `read` finds, in order. Iterate it, or index it as a list.

    Reaching an episode checks it and those before it, once. So `len` and a negative index check
    all of them. Reaching a damaged one raises BadInput, and the others can still be indexed.
    Files stay open until `close`, the end of a `with` block, or the last reference goes.
    It can be pickled or forked, as for a DataLoader. Call `len` first, or each copy checks anew.
    """

    def __init__(
        self, paths: Sequence[Path], config: GivenConfig | None, *, skip_damaged: bool
    ) -> None:
        self._paths, self._skip_damaged = paths, skip_damaged
        self._config = config.absolute() if isinstance(config, Path) else config
        self._files, self._is_whole = OpenFiles(), False
        self._start()

    def _start(self) -> None:
        """In each process, as a check that is under way holds open files."""
        if not self._is_whole:
            self._found = find_episodes(self._paths, self._config, self._files)
            self._reached: list[Episode | Damaged] = []
            self._is_cut_short = False
        self._turn, self._process = threading.RLock(), os.getpid()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_found": None, "_turn": None, "_process": None}

    def __iter__(self) -> Iterator[Episode]:
        number = 0
        while self._reach(number + 1):
            yield self[number]
            number += 1

    def __len__(self) -> int:
        self._reach(None)
        return len(self._reached)

    def __bool__(self) -> bool:
        return self._reach(1)

    @overload
    def __getitem__(self, index: SupportsIndex) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> list[Episode]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Episode | list[Episode]:
        if isinstance(index, slice):
            is_forwards = all((end or 0) >= 0 for end in (index.start, index.stop, index.step))
            self._reach(index.stop if is_forwards else None)
            return [self[number] for number in range(len(self._reached))[index]]
        number = operator.index(index)
        self._reach(number + 1 if number >= 0 else None)
        if not -len(self._reached) <= number < len(self._reached):
            raise IndexError(f"There is no episode {number}: there are {len(self):,}, from 0.")
        episode = self._reached[number]
        if isinstance(episode, Damaged):
            raise episode.error()
        return episode

    def close(self) -> None:
        """Closes the files. Reading on opens them again."""
        self._files.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Recordings: {len(self._reached):,} {'in all' if self._is_whole else 'so far'}>"

    def _reach(self, count: int | None) -> bool:
        """Whether there are so many episodes. None reaches all."""
        if self._process != os.getpid():
            with python_errors():
                self._start()
        with self._turn:
            while not self._is_whole and (count is None or len(self._reached) < count):
                self._take(self._next())
            return len(self._reached) >= (count or 0)

    def _next(self) -> Found | None:
        # A generator that has raised seems to have ended, which would hide the other episodes.
        if self._is_cut_short:
            raise RoboAssetsError("This reading was interrupted, or failed. Call `read` again.")
        self._is_cut_short = True
        with python_errors():
            found = next(self._found, None)
        self._is_cut_short = False
        return found

    def _take(self, found: Found | None) -> None:
        if found is None:
            self._is_whole = True
        elif isinstance(found, Finding):
            warn_of([found])
        elif isinstance(found, Episode):
            self._reached.append(found)
            warn_of(found.findings)
        elif self._skip_damaged:
            fault = found.error().finding
            warn(f"{fault.message} [{fault.rule}]", findings=[fault])
        else:
            self._reached.append(found)
