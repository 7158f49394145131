"""The commit: a written list of renames that any later command can finish.

Writing the journal is the moment of commitment. Each step after it can be repeated, and their
order shows a consumer the old dataset, the new one, or one without its entry files.
"""

import errno
import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import msgspec

from robo_assets.core.errors import TransientError
from robo_assets.core.home import Home
from robo_assets.core.manifest import FORMAT_VERSION
from robo_assets.core.old_names import present_name
from robo_assets.records import atomic_io, home_copies, manifests
from robo_assets.records.locks import Busy, give_up, lock


class Journal(msgspec.Struct, frozen=True, kw_only=True):
    """Paths are as `Home.relative` gives them, so a home can move with a commit half done."""

    format_version: int = FORMAT_VERSION
    asset: str
    partition_keys: list[str]
    staging: str
    set_aside: list[tuple[str, str]]  # outputs that someone changed, and where they are kept
    removals: list[str]  # in order: entry files first
    moves: list[tuple[str, str]]  # staged file, target; in order: entry files last
    manifests: list[tuple[str, str]]
    tidy_below: list[str]  # folders left empty are removed, below these
    hidden_folder: str | None  # has no entry file, so it is out of sight while it changes
    tripwire: str | None  # an unreadable dataset file, where that folder stays in sight


def commit_lock(
    home: Home, asset: str, waiting: Callable[[], None] | None = None
) -> AbstractContextManager[object]:
    """Held while an asset's published files change."""
    return lock(home, f"commit-{asset}", waiting)


def commit(home: Home, journal: Journal) -> None:
    """The caller holds the asset's commit lock."""
    path = _folder(home) / f"{journal.asset}-{manifests.slot(journal.partition_keys[0])}.json"
    atomic_io.write_atomically(path, msgspec.json.encode(journal))
    _apply(home, journal, path)


def recover(home: Home) -> None:
    """Finishes interrupted commits. One that cannot be finished here stays `pending`."""
    home_copies.note_place(home)
    for path in _paths(home):
        with suppress(OSError, TransientError):
            _finish(home, path)
    for draft in _folder(home).glob(".*.draft"):  # of a commit that died before it began
        with suppress(OSError, Busy), commit_lock(home, _asset_of(draft), give_up):
            draft.unlink()


def require_finished(home: Home, asset: str, partition_keys: Iterable[str]) -> None:
    """Finishes these partitions' interrupted commit, or raises what stands in its way."""
    keys = set(partition_keys)
    for path in _paths(home):
        journal = _read(path)
        if journal and journal.asset == asset and keys.intersection(journal.partition_keys):
            _finish(home, path)


def pending(home: Home) -> set[tuple[str, str]]:
    """The asset and slot of each partition whose commit has begun and not ended."""
    journals = filter(None, map(_read, _paths(home)))
    return {
        (journal.asset, manifests.slot(key))
        for journal in journals
        for key in journal.partition_keys
    }


def _folder(home: Home) -> Path:
    return home.records / "journal"


def _paths(home: Home) -> list[Path]:
    return sorted(_folder(home).glob("[!.]*.json"))


def _asset_of(path: Path) -> str:
    return present_name(path.name.removeprefix(".").rpartition("-")[0])


def _read(path: Path) -> Journal | None:
    try:
        journal = manifests.read(path, Journal)
    except FileNotFoundError:  # finished meanwhile
        return None
    return msgspec.structs.replace(journal, asset=present_name(journal.asset))


def _finish(home: Home, path: Path) -> None:
    with commit_lock(home, _asset_of(path)):
        if not (journal := _read(path)):
            return
        if not _is_inherited(home, journal):
            _apply(home, journal, path)
        elif home_copies.shared(home, [journal.staging]):
            path.unlink()  # the staged files are the original's, which finishes the commit
        else:
            _apply(home, _own_part(home, journal), path)


def _is_inherited(home: Home, journal: Journal) -> bool:
    """Whether it came along when the home was copied."""
    for path in map(home.absolute, journal.manifests[0]):  # staged, or in its place
        if path.exists():
            return home_copies.is_inherited(home, manifests.finished_at(path))
    # Either another home has taken the manifest, or the staging folder's disk is away.
    return home.absolute(journal.staging).is_dir() or home_copies.original(home) is not None


def _own_part(home: Home, journal: Journal) -> Journal:
    """Without the steps that would change the original's outputs."""
    hidden = f"{journal.hidden_folder or '.'}/"
    targets = [target for _, target in journal.moves]
    theirs = home_copies.shared(home, [*journal.removals, *targets, hidden])
    return msgspec.structs.replace(
        journal,
        removals=[name for name in journal.removals if name not in theirs],
        moves=[move for move in journal.moves if move[1] not in theirs],
        hidden_folder=None if hidden in theirs else journal.hidden_folder,
    )


def _apply(home: Home, journal: Journal, path: Path) -> None:
    if not home.absolute(journal.staging).is_dir():
        raise TransientError(
            "commit_unfinished",
            home.absolute(journal.staging),
            "An interrupted commit needs this folder, and it is gone.",
            f"Mount it again. If it is lost, delete {home.relative(path)} and use --replace.",
        )
    _change_files(home, journal)
    for key in journal.partition_keys:
        failed_attempt = manifests.failed_attempt_path(home, journal.asset, key)
        for stale in (failed_attempt, atomic_io.draft_of(failed_attempt)):
            stale.unlink(missing_ok=True)
    _move_all(
        [(home.absolute(staged), home.absolute(final)) for staged, final in journal.manifests]
    )
    path.unlink()
    atomic_io.sync(path.parent)


def _change_files(home: Home, journal: Journal) -> None:
    hider = _FolderHider(home, journal)
    hider.hide()
    # A staged file that is gone has been moved, and its target is the new file.
    waiting = [(home.absolute(staged), target) for staged, target in journal.moves]
    arrived = {target for staged, target in waiting if not staged.exists()}
    kept_at = dict(journal.set_aside)
    emptied = set()
    for name in journal.removals:
        if name in arrived:
            continue
        old = hider.locate(name)
        if name in kept_at and os.path.lexists(old):
            atomic_io.move(old, home.absolute(kept_at[name]))
        old.unlink(missing_ok=True)
        emptied.add(old.parent)
    for folder in filter(Path.is_dir, emptied):
        atomic_io.sync(folder)
    _move_all([(staged, hider.locate(target)) for staged, target in waiting])
    for folder in emptied:
        _remove_empty(folder, [hider.locate(name) for name in journal.tidy_below])
    hider.reveal()


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """The last file arrives only once the others are sure to survive a power cut."""
    for batch in (moves[:-1], moves[-1:]):
        for staged, target in batch:
            if staged.exists():
                atomic_io.move(staged, target)
        for folder in filter(Path.is_dir, {target.parent for _, target in batch}):
            atomic_io.sync(folder)


def _remove_empty(folder: Path, stops: list[Path]) -> None:
    while folder not in stops and any(folder.is_relative_to(stop) for stop in stops):
        if not atomic_io.remove_if_empty(folder):
            return
        folder = folder.parent


class _FolderHider:
    """Renames a folder out of sight and back. Whatever else it holds goes along, unharmed.

    A mount point cannot be renamed, and what a link leads to has another name. These stay where
    they are and get the tripwire, on which every reader of the whole dataset fails.
    """

    def __init__(self, home: Home, journal: Journal) -> None:
        self._home = home
        self._shown = home.absolute(journal.hidden_folder) if journal.hidden_folder else None
        self._tripwire = home.absolute(journal.tripwire) if journal.tripwire else None
        self._hidden: Path | None = None

    def hide(self) -> None:
        if self._shown is None:
            return
        hidden = self._shown.with_name(f".{self._shown.name}.publishing")
        if self._rename_away(self._shown, hidden):
            self._hidden = hidden
        elif self._tripwire:
            atomic_io.write_atomically(self._tripwire, b"robo-assets is changing this dataset.\n")

    def _rename_away(self, shown: Path, hidden: Path) -> bool:
        if shown.is_symlink():
            return False
        if shown.exists() and not hidden.exists():
            try:
                os.replace(shown, hidden)
            except OSError as cause:
                if cause.errno != errno.EBUSY:
                    raise
                return False
            atomic_io.sync(hidden.parent)
        return True

    def locate(self, recorded: str) -> Path:
        path = self._home.absolute(recorded)
        if self._shown and self._hidden and path.is_relative_to(self._shown):
            return self._hidden / path.relative_to(self._shown)
        return path

    def reveal(self) -> None:
        if self._shown and self._hidden:
            if self._hidden.exists():
                os.replace(self._hidden, self._shown)
                atomic_io.sync(self._shown.parent)
        elif self._shown and self._tripwire:
            self._tripwire.unlink()
            atomic_io.sync(self._tripwire.parent)
            _remove_empty(self._tripwire.parent, [self._shown])
