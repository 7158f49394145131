"""Finds the folder that may be meant where one is missing."""

import re
from collections.abc import Container
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from robo_assets.storage import is_present
from robo_assets.storage.listing import list_folder

_NEAR = 0.75
_SHORTEST_STEM = 3


class Namesake(NamedTuple):
    missing: Path
    found: Path  # beside it


def find_namesake(path: Path, in_use: Container[Path] = ()) -> Namesake | None:
    """For the highest missing part of `path`, the folder beside it with the nearest name.

    A folder that is `in_use` has a meaning of its own, as `wrist_right` has beside `wrist_left`.
    It counts only if the names differ in nothing but case, punctuation and leading zeros.
    """
    absent = [part for part in (path, *path.parents) if not is_present(part)]
    if not absent:
        return None
    missing, candidates = absent[-1], []
    for name in list_folder(missing.parent).folders:
        likeness, folder = _likeness(missing.name, name), missing.parent / name
        if likeness >= (1 if folder in in_use else _NEAR):
            candidates.append((likeness, folder))
    return Namesake(missing, max(candidates)[1]) if candidates else None


def _likeness(one: str, other: str) -> float:
    """From 0 to 1. A prefix such as `observation.images.` does not make two names alike."""
    if _plain(one) == _plain(other):
        return 1
    shorter, longer = sorted((_plain(name.rpartition(".")[2]) for name in (one, other)), key=len)
    is_stem = len(shorter) >= _SHORTEST_STEM and shorter in longer
    return max(SequenceMatcher(None, shorter, longer).ratio(), _NEAR if is_stem else 0)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]|(?<![0-9])0+(?=[0-9])", "", name.lower())
