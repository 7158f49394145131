"""`robo_assets.diff`: two exports, two snapshots, or a snapshot and the present outputs."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from robo_assets.api import arguments
from robo_assets.api.contents import Contents, export_contents, index_contents
from robo_assets.api.contents_diff import contents_differences
from robo_assets.api.errors import python_errors
from robo_assets.api.samples import OpenFiles
from robo_assets.api.tracing import snapshot_around
from robo_assets.catalog import open_catalog
from robo_assets.catalog.differences import Diff, Difference
from robo_assets.catalog.snapshot_diff import (
    PRESENT,
    Side,
    altered_files,
    assets_asked_for,
    recorded_differences,
    side_of,
)
from robo_assets.catalog.snapshots import read_snapshot
from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.core.findings import AnyPath
from robo_assets.core.home import SNAPSHOT_FILE, Home
from robo_assets.labs.so100.settings import INDEX_ASSET
from robo_assets.pipelines import registered_exports
from robo_assets.sets.index import INDEX_FILE, KIND


def diff(a: AnyPath, b: AnyPath, *, home: AnyPath | None = None) -> Diff:
    """Say what differs between two exports, or two snapshots.

    Exports may be of different formats, and need no records. Each includes the held-out share
    beside it. Episodes are paired by the raw episode that they name. Where a pair has the same
    length, its values and pictures are compared.

    Args:
        a: The earlier one: the folder of an export or a snapshot, or a snapshot's name.
        b: The later one, of the same kind.
        home: Where names are looked up. Default: $ROBO_ASSETS_HOME, else ./data.

    Returns:
        The differences. It is false if there are none, and prints as sentences.

    Raises:
        UsageError: One is neither an export nor a snapshot, or they are one of each.
        BadInput: An export is damaged.
    """
    with python_errors():
        return compare(a, b, None if home is None else arguments.local_path("home", home))


def compare(a: AnyPath, b: AnyPath, home: Path | None) -> Diff:
    old, new = _folder("a", a, home), _folder("b", b, home)
    are_snapshots = [Home(folder).is_snapshot for folder in (old, new)]
    if all(are_snapshots):
        return _of_sides(_frozen(old), _frozen(new))
    if any(are_snapshots):
        snapshot, other = (old, new) if are_snapshots[0] else (new, old)
        raise UsageError(
            f"{snapshot} is a snapshot, and {other} is not. Name an export's folder inside the "
            "snapshot, or compare it with the present outputs by `robo-assets snapshot diff`."
        )
    with closing(OpenFiles()) as files:
        return Diff(contents_differences(*export_contents(old, new, files)))


def diff_in_home(home: Home, old: str, new: str | None) -> tuple[Diff, list[str], list[str]]:
    """Without `new`, against what the same command would freeze now.

    Also gives the assets and the partitions that `old` was asked to hold.
    """
    record = read_snapshot(home, old)  # an unreadable one would look empty
    if new is not None:
        read_snapshot(home, new)
    with open_catalog(home) as catalog:
        assets, keys = assets_asked_for(catalog, old, record), record.partition_keys
        before = side_of(catalog, old, home.root)
        if new is None:
            after = side_of(catalog, PRESENT, home.root, assets, keys)
        else:
            after = side_of(catalog, new, home.root)
    return _of_sides(before, after), assets, keys


def _folder(parameter: str, given: AnyPath, home: Path | None) -> Path:
    """A folder that exists outranks a snapshot of its name, unless the home was named."""
    path, place = arguments.local_path(parameter, given), Home.at(home)
    is_name = isinstance(given, str) and os.sep not in given and given not in (".", "..")
    if is_name and (home or not path.exists()) and Home(place.snapshots / given).is_snapshot:
        return place.snapshots / given
    if not path.exists():
        known = sorted(file.parent.name for file in place.snapshots.glob(f"[!.]*/{SNAPSHOT_FILE}"))
        hint = f"The snapshots of {place.root} are: {', '.join(known)}."
        hint = hint if known else "For a snapshot's name, give its home."
        raise UsageError(f"{arguments.missing_paths([path])} {hint if is_name else ''}".rstrip())
    folder = Home(path.resolve())
    if folder.exists and not folder.embedded:
        raise UsageError(f"{folder.root} is a home. Name an export's or a snapshot's folder in it.")
    return folder.root


def _frozen(folder: Path) -> Side:
    home = Home.find_to_read(snapshot_around(folder / SNAPSHOT_FILE) or folder)
    read_snapshot(home, folder.name)
    with open_catalog(home) as catalog:
        return side_of(catalog, folder.name, home.root)


def _of_sides(old: Side, new: Side) -> Diff:
    rows = [*recorded_differences(old, new), *altered_files(old, new)]
    named = {(row.asset, row.partition_key, row.name) for row in rows if row.kind == "episode"}
    changed = (row for row in rows if row.kind in ("files", "altered") and row.change == "changed")
    for asset, key in dict.fromkeys((row.asset, row.partition_key) for row in list(changed)):
        assert asset and key is not None
        before, after = (side.paths(asset, key) for side in (old, new))
        rows += [
            one._replace(asset=asset, partition_key=key)
            for one in _of_partition(asset, before, after)
            if one.kind != "episode" or (asset, key, one.name) not in named
        ]
    rows.sort(key=lambda row: (not row.asset, row.asset, row.partition_key, row.kind == "files"))
    return Diff(rows)


def _of_partition(asset: str, old: Sequence[Path], new: Sequence[Path]) -> list[Difference]:
    with closing(OpenFiles()) as files:
        try:
            sides = _contents(asset, old, new, files)
            return contents_differences(*sides) if sides else []
        except (RoboAssetsError, OSError) as failure:  # what the records say still holds
            return [Difference.of("unreadable", str(failure), "", "")]


def _contents(
    asset: str, old: Sequence[Path], new: Sequence[Path], files: OpenFiles
) -> tuple[Contents, Contents] | None:
    """None for an asset that is neither a set nor an export."""
    export, is_set = registered_exports().get(asset), asset in (KIND, INDEX_ASSET)
    entry_file = export.entry_file if export else INDEX_FILE
    before, after = _root(old, entry_file), _root(new, entry_file)
    if before and after and export:
        return export_contents(before, after, files)
    if before and after and is_set:
        return index_contents(before / INDEX_FILE, asset), index_contents(after / INDEX_FILE, asset)
    return None


def _root(paths: Iterable[Path], entry_file: str) -> Path | None:
    """The shortest: a held-out share lies beside it, and a Zarr's inner groups within."""
    ending = f"/{entry_file}"
    roots = [str(path).removesuffix(ending) for path in paths if str(path).endswith(ending)]
    return Path(min(roots, key=len)) if roots else None
