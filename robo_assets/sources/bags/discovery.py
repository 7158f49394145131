"""Finds the bags below the raw folder, and the files into which each was split."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from robo_assets.core.errors import FindingError
from robo_assets.core.findings import Finding
from robo_assets.core.inputs import Stamp
from robo_assets.core.recipe import Scope
from robo_assets.formats.bags.opening import SUFFIXES, open_bag_file
from robo_assets.sources.bags.settings import BagSettings
from robo_assets.storage import is_file, stamp_of
from robo_assets.storage.files import check_file
from robo_assets.storage.listing import FolderListing, list_folder, walk

METADATA_FILE = "metadata.yaml"

# ROS 1 puts the time at which each file began before its number.
_SPLIT_FILE = re.compile(r"(?s)(.*?)(?:_?\d{4}(?:-\d\d){5})?_(\d{1,9})\.(mcap|db3|bag)(\.\w+)?")
_LONGER = 1.5
_LONGEST_SPLIT_NS = 500_000_000  # from one file's last message to the first of the next


@dataclass(frozen=True)
class Bag:
    """One recording."""

    path: Path  # its folder if it has one to itself, and else its first file
    files: Sequence[Path]  # in turn
    metadata_file: Path | None = None
    is_arriving: bool = False


@dataclass
class BagFolder:
    bags: dict[Path, Bag] = field(default_factory=dict)
    problem: Finding | None = None  # why it could not be listed


def folders(scope: Scope[BagSettings]) -> dict[str, BagFolder]:
    """Those that hold bags, by their paths below `raw`, which is "." itself."""
    return scope.once("bag folders", lambda: _find(scope))


def is_closed(bag: Bag) -> bool:
    """Whether its recorder has finished. rosbag2 writes metadata.yaml last."""
    is_of_rosbag2 = bag.path not in bag.files
    if bag.is_arriving or (
        is_of_rosbag2 and bag.files and _is_sqlite(bag) and not bag.metadata_file
    ):
        return False
    with suppress(FindingError):  # the build will tell of a file that cannot be opened
        return bool(bag.metadata_file) or open_bag_file(str(bag.files[-1])).is_closed
    return True


def _is_sqlite(bag: Bag) -> bool:
    return bag.files[-1].suffix == ".db3"


def _find(scope: Scope[BagSettings]) -> dict[str, BagFolder]:
    found: dict[str, BagFolder] = defaultdict(BagFolder)

    def add(bag: Bag) -> None:
        holder = bag.path if bag.path == scope.raw else bag.path.parent
        found[os.path.relpath(holder, scope.raw)].bags[bag.path] = bag

    for root in scope.roots(scope.settings.only):
        if root != scope.raw and _is_bag_file(root.name) and list_folder(root).problem:
            # Any of a split recording's files stands for all.
            beside = _bags_in(root.parent, list_folder(root.parent))
            own = next((bag for bag in beside if root in bag.files), Bag(root, [root]))
            add(own if len(own.files) > 1 else Bag(root, [root]))
            continue
        for folder, listing in () if is_file(root) else walk(root):
            if listing.problem and folder != scope.raw:
                found[os.path.relpath(folder, scope.raw)].problem = listing.problem
            for bag in _bags_in(folder, listing):
                add(bag)
    for holder in found.values():
        from natsort import natsorted  # it takes a tenth of a second to load

        holder.bags = dict(natsorted(holder.bags.items(), key=lambda item: item[0].name))
    return dict(sorted(found.items()))


def _is_bag_file(name: str) -> bool:
    return name.lower().endswith(SUFFIXES)


def _bags_in(folder: Path, listing: FolderListing) -> Iterator[Bag]:
    names = sorted(filter(_is_bag_file, listing.files + listing.broken), key=_stem_and_number)
    files = [folder / name for name in names]
    if METADATA_FILE in listing.files and _is_of_rosbag2(folder / METADATA_FILE):
        yield Bag(folder, files, folder / METADATA_FILE, listing.arriving)
        return
    recordings: list[list[Path]] = []
    for file in files:
        if recordings and _continues(recordings[-1][-1], file):
            recordings[-1].append(file)
        else:
            recordings.append([file])
    for own in recordings:
        has_own_folder = len(recordings) == 1 and _is_named_as_folder(own[0])
        yield Bag(folder if has_own_folder else own[0], own)


def _is_of_rosbag2(metadata_file: Path) -> bool:
    with suppress(FindingError):
        return b"rosbag2_bagfile_information" in check_file(metadata_file)
    return False


def _stem_and_number(name: str) -> tuple[str, str, int, str]:
    if split := _SPLIT_FILE.fullmatch(name):
        return split[1], split[3], int(split[2]), name
    return name, "", -1, name


def _is_named_as_folder(file: Path) -> bool:
    """As rosbag2 names its files."""
    stem, container, *_ = _stem_and_number(file.name)
    return container in ("mcap", "db3") and stem == file.parent.name


def _continues(earlier: Path, later: Path) -> bool:
    """`take_0.bag` and `take_1.bag` may well be two recordings, so their times decide."""
    *series, number, _ = _stem_and_number(earlier.name)
    *later_series, later_number, _ = _stem_and_number(later.name)
    if number < 0 or series != later_series:
        return False
    with suppress(FindingError, OSError):
        (start, end), (later_start, _) = (_span(str(f), stamp_of(f)) for f in (earlier, later))
        if start is not None and end is not None and later_start is not None:
            follows_at_once = start < later_start and abs(later_start - end) <= _LONGEST_SPLIT_NS
            # Files that are missing between them would have been about as long as this one.
            missing = later_number - number - 1
            fits_the_hole = 0 < later_start - end <= _LONGER * missing * (end - start)
            return (fits_the_hole and _is_named_as_folder(later)) if missing else follows_at_once
    return _is_named_as_folder(later)


@lru_cache(maxsize=65_536)
def _span(path: str, stamp: Stamp) -> tuple[int | None, int | None]:
    """The log times of its first and its last message."""
    file = open_bag_file(path)
    with closing(file.messages()) as messages:
        first = next(messages, None)
    return first.log_ns if first else None, file.last_log_ns()
