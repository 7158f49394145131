"""Compares an export with the one that it replaces, which may be the only copy of an episode."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.findings import Finding, info
from robo_assets.core.home import Home
from robo_assets.core.manifest import EpisodeRow, Manifest
from robo_assets.core.names import counted, some
from robo_assets.core.recipe import Request
from robo_assets.records import manifests
from robo_assets.sets.reading import is_unchanged
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.settings import SetsSettings


class _Contents:
    """One build of a set, with the tables of episodes that it was made from."""

    def __init__(self, home: Home, materialization_id: str) -> None:
        paths = {entry.materialization_id: entry.path for entry in manifests.entries(home)}
        self.set = manifests.read_manifest(paths[materialization_id])
        unchosen = paths.keys() & self.set.unchosen_tables
        self._unchosen = [paths[parent] for parent in unchosen]
        read = (one for one in self.set.parents if one in paths and one not in unchosen)
        tables = [manifests.read_manifest(paths[parent]) for parent in read]
        self.rows = {row.episode_id: row for table in tables for row in table.episodes}
        self.files = {path: file for t in tables for path, file in t.input_files(home).items()}
        self.splits = {one.episode_id: one.split for one in self.set.set_entries if one.split}
        self.cameras = self.set.memory.get("cameras", [])
        self.validation_share = self.set.fingerprint.settings["validation_share"]

    def all_rows(self) -> Iterator[EpisodeRow]:
        """`rows`, and then those of the tables that gave the set nothing, one table at a time."""
        yield from self.rows.values()
        for path in self._unchosen:
            yield from manifests.read_manifest(path).episodes


def episode_changes(request: Request[SetsSettings], built: Manifest, root: Path) -> list[Finding]:
    """Says how many episodes come and go. Raises if one would be lost, or leak into training."""
    home, previous = request.scope.home, request.previous
    if not (previous and previous.files and previous.roots[:1] == [home.relative(root)]):
        return []
    old, new = _Contents(home, previous.parents[0]), _Contents(home, built.materialization_id)
    successors = _successors(old, new)
    _require_held_out_kept(request, old, new, successors, root)
    leaving = [name for name in old.splits if name not in successors]
    lost_cameras = [camera for camera in old.cameras if camera not in new.cameras]
    at_risk = set(_in_no_table(old, new, leaving))
    if lost_cameras:  # the user's choice, unless the recordings no longer have them
        at_risk |= {
            name
            for name, successor in successors.items()
            if old.rows[name].content_hash != new.rows[successor].content_hash
        }
    if at_risk and not request.prune:
        _require_raw_files(home, old, new, at_risk)
    coming = len(new.splits) - len(successors)
    cause = (
        f"{counted(coming, 'episode')} came, {len(leaving):,} went and {len(successors):,} stayed."
    )
    if leaving:
        cause += f" Gone: {some(leaving)}."
    if lost_cameras:
        cause += f" It no longer has the cameras {some(lost_cameras)}."
    return [info("episodes_changed", root, cause)]


def _identities(row: EpisodeRow) -> list[tuple[Any, ...]]:
    """An episode stays the same through a new name, or through a mended video."""
    trajectory = row.trajectory_hash or row.content_hash
    return [(row.episode_id, trajectory), (row.content_hash or trajectory or row.episode_id,)]


def _successors(old: _Contents, new: _Contents) -> dict[str, str]:
    """The new id of each episode that stays, by its old one."""
    successors: dict[str, str] = {}
    for kind in (0, 1):
        free = defaultdict(list)
        taken = set(successors.values())
        for name in (name for name in reversed(new.splits) if name not in taken):
            free[_identities(new.rows[name])[kind]].append(name)
        for name in (name for name in old.splits if name not in successors):
            if same := free[_identities(old.rows[name])[kind]]:
                successors[name] = same.pop()
    return successors


def _require_held_out_kept(
    request: Request[SetsSettings],
    old: _Contents,
    new: _Contents,
    successors: dict[str, str],
    root: Path,
) -> None:
    before, now = old.validation_share, new.validation_share
    if before and now is None:
        name = None if request.scope.home.embedded else request.name
        remedies = Remedies(name, request.scope.settings.sets[request.name])
        key = "validation_share"
        cause = "The last export held episodes out, and this one would train on them."
        remedy = (
            f"To keep them out: {remedies.under(key, before)}. "
            f"To train on them: {remedies.line(key, 0)}."
        )
        raise BadInput("held_out_moves", root, cause, remedy)
    moved = [
        successor
        for name, successor in successors.items()
        if (old.splits[name], new.splits[successor]) == ("validation", "train")
    ]
    if moved and now >= before:
        cause = (
            f"The last export held out {some(moved)}, and this one would train on it, as it does "
            "on a copy that has arrived since."
        )
        remedy = "Exclude the copy or the held-out episode, or export to another folder."
        raise BadInput("held_out_moves", root, cause, remedy)


def _in_no_table(old: _Contents, new: _Contents, leaving: Sequence[str]) -> list[str]:
    """Less those that the user has excluded."""
    unfound = set(leaving)
    if excluded := unfound & new.set.fingerprint.excluded.keys():
        # Where a usable episode has the id, the exclusion may mean a new recording and not ours.
        rows = new.rows.values() if excluded <= new.rows.keys() else new.all_rows()
        usable = (row.episode_id for row in rows if row.status != "quarantined")
        unfound -= excluded.difference(usable)
    holders = defaultdict(set)
    for name in unfound:
        for identity in _identities(old.rows[name]):
            holders[identity].add(name)
    for row in takewhile(lambda _: unfound, new.all_rows()):
        for identity in _identities(row) if row.status != "quarantined" else ():
            unfound.difference_update(holders.get(identity, ()))
    return [name for name in leaving if name in unfound]


def _require_raw_files(home: Home, old: _Contents, new: _Contents, episode_ids: set[str]) -> None:
    def is_there(path: str) -> bool:
        if path in new.files:
            return new.files[path] == old.files[path]
        return is_unchanged(path, old.files[path][1])

    lost: dict[str, str] = {}  # a file of each episode
    for origin in (origin for output in old.set.files for origin in output.origins):
        if origin.episode_id in episode_ids and origin.episode_id not in lost:
            path = str(home.absolute(origin.path))
            lost |= {} if is_there(path) else {origin.episode_id: path}
    if lost:
        cause = (
            f"This raw file is gone or has changed, so the export may hold the only copy of "
            f"{counted(len(lost), 'episode')}: {some(sorted(lost))}."
        )
        remedy = "Bring the files back, or export to another folder. To do without, pass --prune."
        raise TransientError("export_only_copy", lost[min(lost)], cause, remedy)
