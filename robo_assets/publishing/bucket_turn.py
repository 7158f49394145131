"""Publishes to one folder of a bucket take turns.

Not every store has conditional writes. So each publish writes a lock of its own and then lists all
locks, and of two that begin together at least one sees the other. A lock lapses unless it is
renewed, so a killed publish holds up no other for long.
"""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import NamedTuple
from uuid import uuid4

from robo_assets.core.errors import Cancelled
from robo_assets.publishing.bucket_objects import BucketObjects
from robo_assets.publishing.destination import ChangedMeanwhile
from robo_assets.publishing.record import OWN_PREFIX, RECORD_FILE, Record
from robo_assets.storage.buckets import retried
from robo_assets.storage.clients import client_of, split_bucket

LEASE_SECONDS = 30.0
_LOCK = f"{OWN_PREFIX}.lock-"


class _Others(NamedTuple):
    is_at_work: bool
    locks: list[str]
    record_etag: str


class Turn:
    def __init__(self, folder: str) -> None:
        self._folder, self._objects = folder, BucketObjects(folder)
        self._name, self._record_etag = _LOCK + uuid4().hex, ""
        self._renewed_at, self._renewing = 0.0, threading.Lock()
        self.stop, self.has_lapsed_locks = threading.Event(), False

    def wait(self, note: Callable[[str], None]) -> None:
        """Until no other publish is at work."""
        with suppress(FileNotFoundError):  # a listing says better that there is no such bucket
            if (others := self._others()).is_at_work:
                note(
                    "waiting for another publish to this destination, or for "
                    f"{LEASE_SECONDS:g} s if that was killed"
                )
            while others.is_at_work:
                time.sleep(LEASE_SECONDS / 30)
                others = self._others()
            self.has_lapsed_locks = bool(others.locks)

    def take(self, record_etag: str) -> None:
        """The ETag is that of the record by which the publish was planned, or empty."""
        self._record_etag = record_etag
        for lapsed in self._renew().locks:
            self._objects.delete(lapsed)

    def keep(self) -> None:
        """Call it before each write, and often. It raises if another has taken over."""
        with self._renewing:
            if self.stop.is_set():
                raise Cancelled
            if abs(time.time() - self._renewed_at) > LEASE_SECONDS / 3:  # this clock counts sleep
                self._renew()

    def write_record(self, record: Record) -> None:
        self.keep()
        self._record_etag = self._objects.put(RECORD_FILE, record.encode())

    def leave(self) -> None:
        self._objects.try_once("delete_object", self._name)

    def _renew(self) -> _Others:
        began = time.time()
        self._objects.put(self._name, b"")
        others = self._others()
        if others.is_at_work or others.record_etag != self._record_etag:
            raise ChangedMeanwhile(self._folder)
        self._renewed_at = began
        return others

    def _others(self) -> _Others:
        bucket, prefix = split_bucket(f"{self._folder}/{OWN_PREFIX}")
        ask = partial(client_of(self._folder).list_objects_v2, Bucket=bucket, Prefix=prefix)
        page = retried(self._folder, ask)
        # By the store's own clock, as those of two machines may differ.
        now = parsedate_to_datetime(page["ResponseMetadata"]["HTTPHeaders"]["date"])
        files = {one["Key"].rpartition("/")[2]: one for one in page.get("Contents", ())}
        locks = [name for name in files if name.startswith(_LOCK) and name != self._name]
        ages = ((now - files[name]["LastModified"]).total_seconds() for name in locks)
        record_etag = files.get(RECORD_FILE, {}).get("ETag", "").strip('"')
        return _Others(any(age < LEASE_SECONDS for age in ages), locks, record_etag)
