"""Keeps a commit from overwriting or deleting a file that it did not write."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import caseless, counted
from robo_assets.records import home_copies, manifests
from robo_assets.records.integrity import owned_files
from robo_assets.storage.file_hash import hash_file

_ANOTHER_FOLDER = "Choose another output folder."


def claimed(folder: Path, claims: Sequence[str]) -> list[Path]:
    """The files that a consumer would take for part of the dataset."""
    return [path for pattern in claims for path in folder.glob(pattern)]


def ignores_case(existing: Path) -> bool:
    """Whether `Fold` and `fold` are one name on this file's disk, as is usual on a Mac."""
    return os.path.lexists(existing.with_name(existing.name.swapcase()))


def require_distinct(home: Home, names: Iterable[str]) -> None:
    """For a file system that ignores case, where one file would take another's place."""
    first: dict[str, str] = {}
    for name in names:
        if (other := first.setdefault(caseless(name), name)) != name:
            raise _case_clash(home, name, other)


def _case_clash(home: Home, name: str, other: str) -> TransientError:
    return TransientError(
        "case_clash",
        home.absolute(name),
        f"This disk ignores case, so it and {other} would be one file.",
        "Rename one. If one was just renamed to the other, build with --prune and then again.",
    )


def of_original(home: Home, manifest: Manifest | None, *, replace: bool = False) -> set[str]:
    """In a copy of a home, those of a build's files that the original built and still shares.

    `replace` takes them over, unless the original can still be found.
    """
    if manifest is None or not home_copies.is_inherited(home, manifest.finished_at):
        return set()
    if replace and home_copies.original(home) is None:
        return set()
    return home_copies.shared(home, (file.path for file in owned_files(manifest)))


def strangers(
    home: Home,
    asset: str,
    partition_keys: Sequence[str],
    paths: Iterable[Path],
    ours: set[str],
    *,
    replace: bool,
) -> list[str]:
    """Those of `paths` that exist, are not in `ours`, and may go. Raises for one that may not."""
    existing = {home.relative(path) for path in paths if os.path.lexists(path)} - ours
    if not existing:
        return []
    spelling: Callable[[str], str] = caseless if ignores_case(home.absolute(min(existing))) else str
    ours = set(map(spelling, ours))
    existing = {name for name in existing if spelling(name) not in ours}
    _refuse_what_is_in_use(home, asset, partition_keys, existing, spelling)
    _refuse_the_originals(home, asset, partition_keys, existing, replace=replace)
    unknown = sorted(existing - _written_earlier(home, asset, partition_keys, existing))
    if unknown and not replace:
        others = len(unknown) - 1
        more = f" Nor did it write {counted(others, 'other file')} there." if others else ""
        raise TransientError(
            "foreign_file",
            home.absolute(unknown[0]),
            f"It is in the dataset's place, and robo-assets did not write it.{more}",
            "Move such files away, choose another output folder, or build with --replace.",
        )
    return sorted(existing)


def taken_over(home: Home, asset: str, partition_keys: Sequence[str], names: set[str]) -> set[str]:
    """Those that another partition has written too, which it can once ours were deleted."""
    others = _others(home, asset, partition_keys, names) if names else ()
    theirs = _real_places(home, (output.file.path for one in others for output in one.files))
    return {name for real, name in _real_places(home, names).items() if real in theirs}


def _others(
    home: Home, asset: str, partition_keys: Sequence[str], names: set[str]
) -> Iterator[Manifest]:
    """The other partitions that read or write in the folders of these files."""
    folders = {caseless(os.path.dirname(real)) for real in _real_places(home, names)}
    for entry in manifests.entries(home):
        if entry.is_last and not folders.isdisjoint(_folders_of(home, entry.path)):
            manifest = manifests.read_manifest(entry.path)
            if manifest.asset != asset or manifest.partition_key not in partition_keys:
                yield manifest


@cache  # else replacing a script's outputs would read every manifest for every partition
def _folders_of(home: Home, path: Path) -> frozenset[str]:
    folders = set(map(os.path.dirname, _used_by(home, manifests.read_manifest(path))))
    return frozenset(map(caseless, folders))


def _real_places(home: Home, names: Iterable[str]) -> dict[str, str]:
    """Each name by where it lies, whatever links lead to its folder."""
    real = cache(lambda folder: os.path.realpath(os.path.join(home.root, folder)))
    return {os.path.join(real(os.path.dirname(n)), os.path.basename(n)): n for n in names}


def _raw_places(home: Home, manifest: Manifest) -> dict[str, str]:
    """Of its raw files, and of what those that are links lead to."""
    places = _real_places(home, (path for one in manifest.inputs for path, _, _ in one.files))
    return places | {os.path.realpath(p): name for p, name in places.items() if os.path.islink(p)}


def _used_by(home: Home, manifest: Manifest) -> dict[str, str]:
    outputs = _real_places(home, (output.file.path for output in manifest.files))
    return _raw_places(home, manifest) | outputs


def refuse_own_raw(home: Home, manifest: Manifest, targets: Collection[str]) -> None:
    raw = _raw_places(home, manifest) if targets else {}
    for real, name in sorted(_real_places(home, targets).items()):
        if real in raw:
            cause = "An output would take this raw file's place."
            raise BadInput("output_is_raw", home.absolute(name), cause, _ANOTHER_FOLDER)


def _refuse_what_is_in_use(
    home: Home,
    asset: str,
    partition_keys: Sequence[str],
    existing: set[str],
    spelling: Callable[[str], str],
) -> None:
    """Not even --replace takes a folder, a raw file or another partition's output."""
    for name in sorted(existing):
        if home.absolute(name).is_dir():
            raise TransientError(
                "foreign_file",
                home.absolute(name),
                "A folder is in this file's place.",
                _ANOTHER_FOLDER,
            )
    places = sorted(_real_places(home, existing).items())
    for manifest in _others(home, asset, partition_keys, existing):
        theirs = {spelling(real): name for real, name in _used_by(home, manifest).items()}
        for real, name in places:
            if (other := theirs.get(spelling(real))) is None:
                continue
            if other != name and caseless(other) == caseless(name):
                raise _case_clash(home, name, other)
            remedy = _ANOTHER_FOLDER
            if any(output.file.path == other for output in manifest.files):
                remedy += " If that has left the config, build with --prune and then again."
            cause = f"It belongs to {manifest.asset} {manifest.partition_key}."
            raise TransientError("foreign_file", home.absolute(name), cause, remedy)


def _refuse_the_originals(
    home: Home, asset: str, partition_keys: Sequence[str], existing: set[str], *, replace: bool
) -> None:
    """What the original of a copied home built, before the copy was made or since."""
    theirs: set[str] = set()
    for key in partition_keys:
        for entry in manifests.history(home, asset, key):
            manifest = manifests.read_manifest(entry.path)
            theirs |= existing & of_original(home, manifest, replace=replace)
    if original := home_copies.original(home):
        places = _real_places(home, existing)
        for manifest in _others(original, "", (), set(places)):
            theirs |= {places[real] for real in places.keys() & _used_by(original, manifest)}
    if not theirs:
        return
    if original:
        cause = f"It belongs to {original.root}, of which this folder is a copy."
        remedy = f"{_ANOTHER_FOLDER} Or build in the original."
    else:
        cause = "It was built before this home was copied here, and the original may still use it."
        remedy = f"{_ANOTHER_FOLDER} If no other copy is in use, take it over with --replace."
    raise TransientError("foreign_file", home.absolute(min(theirs)), cause, remedy)


def _written_earlier(
    home: Home, asset: str, partition_keys: Sequence[str], existing: set[str]
) -> set[str]:
    """Our own files, left behind when `out` pointed elsewhere for a while."""
    hashes: dict[str, set[str]] = {}
    for key in partition_keys:
        for entry in manifests.history(home, asset, key):
            for output in manifests.read_manifest(entry.path).files:
                if output.file.path in existing:
                    hashes.setdefault(output.file.path, set()).add(output.file.hash)
    return {name for name, known in hashes.items() if hash_file(home.absolute(name)) in known}
