"""Publishing to a bucket, which can change only one object at a time.

As in the local commit, the entry files go first and come back last. So a reader finds the old
dataset, the new one, or one that fails to open.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from itertools import islice
from typing import TypeVar

import msgspec

from robo_assets.build.execution.progress import ProgressListener
from robo_assets.publishing.bucket_objects import PART_BYTES, BucketObjects
from robo_assets.publishing.bucket_turn import Turn
from robo_assets.publishing.changes import Changes, Found, entry_files, strays
from robo_assets.publishing.destination import ChangedMeanwhile, Destination, found_in
from robo_assets.publishing.local_files import LocalDataset
from robo_assets.publishing.record import SentFile
from robo_assets.storage.buckets import Buckets

T = TypeVar("T")

_THREADS = 8
_STEP = "publish"


class BucketFolder(Destination):
    def __init__(self, path: str, progress: ProgressListener) -> None:
        super().__init__(path, progress)
        self._turn, self._record_etag = Turn(path), ""
        self._objects = BucketObjects(path, self._turn.keep)

    def look(self) -> Found:
        self._turn.wait(self._progress.note)
        found, entry = found_in(Buckets(), self.path)
        self._record_etag = entry.etag if entry else ""
        pending = (found.record.pending if found.record else None) or {}
        unknown = {name: file for name, file in pending.items() if name not in found.ours}
        return replace(found, ours={**found.ours, **self._arrived(found, unknown)})

    def apply(self, found: Found, changes: Changes) -> None:
        is_done = not (changes.send or changes.delete or self._turn.has_lapsed_locks)
        if is_done and found.record == changes.record(changes.kept):
            return
        try:
            self._turn.take(self._record_etag)
            try:
                self._change(found, changes)
            except (ChangedMeanwhile, FileNotFoundError):  # the other has dropped our parts
                entries = entry_files(changes.dataset.files)
                self._withdraw_if_mixed([*changes.send, *changes.delete, *entries])
                raise
        finally:
            self._turn.leave()

    def _change(self, found: Found, changes: Changes) -> None:
        dataset, objects = changes.dataset, self._objects
        # One file alone changes at once.
        is_hidden = len(changes.send) + len(changes.delete) > 1
        last = entry_files(dataset.files) if is_hidden else []
        first = [name for name in changes.send if name not in last]
        pending = {name: dataset.files[name] for name in (*first, *last)}
        self._progress.planned(_STEP, len(pending))

        def send(name: str) -> str:
            etag = objects.send(dataset, name)
            self._progress.advanced(_STEP)
            return etag

        unfinished = (found.record.pending if found.record else None) or {}
        self._each(objects.drop_parts, (n for n in unfinished if unfinished[n].bytes > PART_BYTES))
        self._turn.write_record(changes.record(found.ours, pending))
        if is_hidden:
            for name in reversed(entry_files(found.listed.keys() & {*last, *changes.delete})):
                objects.delete(name)
        self._each(objects.delete, changes.delete)
        kept = {name: file for name, file in changes.kept.items() if name not in last}
        files = self._verified(dataset, kept, self._each(send, first))
        if last:
            files = self._verified(dataset, files, {name: send(name) for name in last})
        self._turn.write_record(changes.record(files))

    def _verified(
        self, dataset: LocalDataset, known: Mapping[str, SentFile], etags: Mapping[str, str]
    ) -> dict[str, SentFile]:
        """`known` and the files just sent, with `etags`, if the store lists all of them so."""
        found, _ = found_in(Buckets(), self.path)
        files = {**known, **{name: _with_etag(dataset.files[name], etags[name]) for name in etags}}
        listed = {name: entry.etag for name, entry in found.listed.items()}
        other = {name: one for name, one in files.items() if listed.get(name) not in one.etags}
        arrived = self._arrived(found, {name: other[name] for name in other if name in etags})
        if len(arrived) < len(other) or strays(dataset, found):
            for name in reversed(entry_files(etags)):
                self._objects.delete(name)
            raise ChangedMeanwhile(self.path)
        return files | arrived

    def _arrived(self, found: Found, files: Mapping[str, SentFile]) -> dict[str, SentFile]:
        """Of files whose ETags we do not know, those that are there."""
        objects = BucketObjects(self.path)
        names = [name for name in files if name in found.listed]
        held = _in_threads(lambda name: objects.holds(name, files[name]), names)
        return {n: _with_etag(files[n], found.listed[n].etag) for n in names if held[n]}

    def _withdraw_if_mixed(self, touched: Sequence[str]) -> None:
        """A write that was held up for longer than the lease may have hit another's dataset."""
        found, _ = found_in(Buckets(), self.path)
        if not found.record or found.record.pending is not None:
            return  # that publish has yet to verify its files
        concerned = found.record.files.keys() | found.listed.keys()
        if any(name in concerned and name not in found.ours for name in touched):
            for name in reversed(entry_files(found.ours)):
                BucketObjects(self.path).delete(name)

    def _each(self, work: Callable[[str], T], names: Iterable[str]) -> dict[str, T]:
        return _in_threads(work, names, self._turn)


def _with_etag(file: SentFile, etag: str) -> SentFile:
    return msgspec.structs.replace(file, etags=(etag,))


def _in_threads(
    work: Callable[[str], T], names: Iterable[str], turn: Turn | None = None
) -> dict[str, T]:
    """The turn is kept meanwhile. After a failure it waits for the requests that are under way."""
    results: dict[str, T] = {}
    running: dict[Future[T], str] = {}
    waiting = iter(names)
    with ThreadPoolExecutor(_THREADS) as pool:
        try:
            while True:
                for name in islice(waiting, _THREADS - len(running)):
                    running[pool.submit(work, name)] = name
                if not running:
                    return results
                for done in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    results[running.pop(done)] = done.result()
                if turn:
                    turn.keep()
        except BaseException:
            if turn:
                turn.stop.set()
            raise
