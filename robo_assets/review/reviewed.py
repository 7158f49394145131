"""The episodes that are marked as seen. All who review a home share the marks.

They decide nothing, so they lie among the records and make no output stale.
"""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct

from robo_assets.core.home import Home
from robo_assets.core.manifest import FORMAT_VERSION
from robo_assets.records import manifests
from robo_assets.records.atomic_io import write_atomically
from robo_assets.records.locks import lock

Marks = Mapping[str, str | None]  # by episode id, the content hash of the recording that was seen


class Marking(Struct, frozen=True, forbid_unknown_fields=True):
    episodes: dict[str, str | None]  # as `Marks`
    is_seen: bool


class _Stored(Struct, frozen=True):
    format_version: int
    episodes: dict[str, str | None]


def _path(home: Home) -> Path:
    return home.records / "review" / "seen.json"


def read_marks(home: Home) -> Marks:
    remedy = "Restore it, or delete it. That loses only which episodes were marked as seen."
    try:
        return manifests.read(_path(home), _Stored, if_damaged=remedy).episodes
    except FileNotFoundError:
        return {}


def mark(home: Home, marking: Marking) -> None:
    with lock(home, "seen"):
        marks = {**read_marks(home), **marking.episodes}
        if not marking.is_seen:
            marks = {name: marks[name] for name in marks if name not in marking.episodes}
        write_atomically(_path(home), msgspec.json.encode(_Stored(FORMAT_VERSION, marks)))
