"""The one path by which outputs are published: from a draft to a journal."""

import os
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from threading import Event

from msgspec.structs import replace

from robo_assets.core.errors import Cancelled, TransientError
from robo_assets.core.findings import Finding, info
from robo_assets.core.home import Home
from robo_assets.core.inputs import RawFile
from robo_assets.core.manifest import Manifest, StoredFile
from robo_assets.core.names import some
from robo_assets.core.old_names import renamed_folder
from robo_assets.records import atomic_io, home_copies, journal, manifests, ownership
from robo_assets.records.integrity import owned_files
from robo_assets.records.staging import Staging, is_as_written
from robo_assets.records.unit_calls import require_unchanged


@dataclass(frozen=True)
class Draft:
    """A finished build that is not published yet."""

    manifest: Manifest  # names each file by its target
    previous: Manifest | None
    contents: Mapping[str, Path]  # target -> where its bytes are now, in order of arrival
    entries: frozenset[str] = frozenset()  # targets that consumers open first
    intact: Mapping[str, StoredFile] = field(default_factory=dict)  # of `previous`'s files


@dataclass
class StagedOutputs:
    """Drafts of one asset, for its IO manager to commit as one step. The builder holds the lock."""

    home: Home
    drafts: Sequence[Draft]
    staging: Staging
    reads: Sequence[RawFile] = ()  # the drafts are void if one of these has changed
    shared_folder: Path | None = None
    replace_foreign: bool = False
    derived: Mapping[str, Sequence[str]] = field(default_factory=dict)  # see `TrainerUse`
    published: Sequence[Manifest] = ()  # set by `publish`: the manifests as stored
    stop: Event = field(default_factory=Event)  # ends the wait for the commit's lock

    def check_cancelled(self) -> None:
        if self.stop.is_set():
            raise Cancelled


def publish(staged: StagedOutputs, run_id: str) -> None:
    """Commits the drafts under this run."""
    home, drafts, staging = staged.home, staged.drafts, staged.staging
    asset = drafts[0].manifest.asset
    require_unchanged(staged.reads)
    home_copies.note_place(home)
    stamp = {"run_id": run_id, "finished_at": datetime.now(UTC).isoformat()}
    with journal.commit_lock(home, asset, staged.check_cancelled):
        _require_untouched(home, drafts)
        change = _Change(staged, staging.new_folder())
        removals = change.removals()
        moves = change.moves()
        stamped = [replace(change.with_notes(draft), **stamp) for draft in drafts]
        shard_moves = [move for manifest in stamped for move in change.stage_shards(manifest)]
        staged_manifests = [change.stage(manifest) for manifest in stamped]
        # Recovery takes a staged file that is gone for one that has arrived.
        folders = {home.absolute(path).parent for path, _ in moves + staged_manifests}
        for folder in (*folders, staging.root / "units", staging.root, staging.root.parent):
            atomic_io.sync(folder)
        hidden = staged.shared_folder if moves or removals else None
        journal.commit(
            home,
            journal.Journal(
                asset=asset,
                partition_keys=[manifest.partition_key for manifest in stamped],
                staging=home.relative(staging.root),
                set_aside=[*change.set_aside.items(), *change.outdated.items()],
                removals=removals,
                moves=shard_moves + moves,
                manifests=staged_manifests,
                tidy_below=sorted({folder for draft in drafts for folder in _kept_folders(draft)}),
                hidden_folder=home.relative(hidden) if hidden else None,
                tripwire=_tripwire(drafts) if hidden else None,
            ),
        )
    staged.published = [_with_shards_in_place(home, manifest) for manifest in stamped]


def _with_shards_in_place(home: Home, manifest: Manifest) -> Manifest:
    folder = manifests.folder_of(home, manifest.asset, manifest.partition_key)
    return manifests.with_shards_in(folder, manifest)


def named_folder(manifest: Manifest) -> str:
    """The folder that the user chose, which stays even when empty."""
    _, name = manifest.variant_and_name
    return manifest.fingerprint.folder.removesuffix(f"/{name}") or "/"


def _kept_folders(draft: Draft) -> Iterator[str]:
    """Those below which a commit removes the folders that it has emptied."""
    yield named_folder(draft.manifest)
    if old := _folder_of_old_name(draft):
        yield os.path.dirname(old) or "."
    elif draft.previous:
        yield named_folder(draft.previous)


def _folder_of_old_name(draft: Draft) -> str | None:
    """The folder that the outputs leave because their asset was renamed. The commit clears it."""
    if draft.previous is None:
        return None
    return renamed_folder(draft.previous.fingerprint.folder, draft.manifest.fingerprint.folder)


def _require_untouched(home: Home, drafts: Sequence[Draft]) -> None:
    """The last build's files were found intact before the units ran, perhaps hours ago."""
    for name, file in (pair for draft in drafts for pair in draft.intact.items()):
        path = home.absolute(name)
        if not (path.exists() and is_as_written(path, file)):
            cause = "It changed while the build was running."
            raise TransientError("input_changed", path, cause, "Build again once it is quiet.")


def _tripwire(drafts: Sequence[Draft]) -> str | None:
    new_and_old = [
        manifest for draft in drafts for manifest in (draft.manifest, draft.previous) if manifest
    ]
    paths = [
        os.path.join(manifest.fingerprint.folder, claim)
        for manifest in new_and_old
        for claim in manifest.claims
    ]
    return paths[0].replace("*", "INCOMPLETE") if paths else None


class _Change:
    """The difference between the published files and the drafts."""

    def __init__(self, staged: StagedOutputs, scratch: Path) -> None:
        home, drafts = staged.home, staged.drafts
        self._home, self._drafts, self._scratch = home, drafts, scratch
        self._replace = staged.replace_foreign
        self._intact = {name: file for draft in drafts for name, file in draft.intact.items()}
        self._asset = drafts[0].manifest.asset
        self._keys = [draft.manifest.partition_key for draft in drafts]
        old = {file.path: file for draft in drafts for file in _still_ours(home, draft)}
        self._of_original: set[str] = set()
        for draft in drafts:
            self._of_original |= ownership.of_original(home, draft.previous, replace=self._replace)
        old = {name: file for name, file in old.items() if name not in self._of_original}
        rewritten = {name for name, file in old.items() if _rewritten(home.absolute(name), file)}
        lost = ownership.taken_over(home, self._asset, self._keys, rewritten)
        self._old = {name: file for name, file in old.items() if name not in lost}
        self._entries = {name for draft in drafts for name in draft.entries}
        contents = {name: path for draft in drafts for name, path in draft.contents.items()}
        self._new = contents.keys()
        self._arriving = {
            name: path for name, path in contents.items() if path != home.absolute(name)
        }
        self._leaving = [name for name in self._old if name not in contents]
        if self._visible([*self._arriving, *self._leaving]) > 1:
            self._arriving |= {name: contents[name] for name in contents if name in self._entries}
        self.set_aside = {
            name: _place_aside(home, name)
            for name in self._old
            if name in rewritten and name not in self._intact
        }
        self.outdated = {name: _place_aside(home, name) for name in self._outdated(staged.derived)}

    def _outdated(self, derived: Mapping[str, Sequence[str]]) -> list[str]:
        """The files that a trainer computed from outputs whose content now changes."""
        if not derived:
            return []
        home, built = self._home, [draft.manifest for draft in self._drafts]
        new = {output.file.path: output.file.hash for one in built for output in one.files}
        changed = [name for name in new if name not in self._old or name in self.set_aside]
        changed += [name for name, file in self._old.items() if new.get(name) != file.hash]
        built += [draft.previous for draft in self._drafts if draft.previous]
        roots = {root for one in built for root in one.roots or [one.fingerprint.folder]}
        return [
            home.relative(root / file)
            for root in map(home.absolute, sorted(roots))
            for file, sources in derived.items()
            if (root / file).is_file()
            and any(
                home.absolute(name).is_relative_to(root / source)
                for source in sources
                for name in changed
            )
        ]

    def _visible(self, names: Sequence[str]) -> int:
        """How many steps a consumer could tell apart. Replacing an entry file alone is one."""
        outputs = [name for name in names if not _is_kept_unit_file(self._home, name)]
        return len(outputs) + any(name not in self._entries for name in outputs)

    def removals(self) -> list[str]:
        home, manifests = self._home, [draft.manifest for draft in self._drafts]
        if ownership.ignores_case(self._scratch.parent):
            ownership.require_distinct(home, self._new)
        watched = [home.absolute(name) for name in self._new if not _is_kept_unit_file(home, name)]
        for folder, claims in {
            (manifest.fingerprint.folder, tuple(manifest.claims)) for manifest in manifests
        }:
            watched += ownership.claimed(home.absolute(folder), claims)
        unknown = {home.relative(path) for path in watched} - self._old.keys()
        unknown = {name for name in unknown if os.path.lexists(home.absolute(name))}
        for manifest in manifests:
            raw = {path for source in manifest.inputs for path, _, _ in source.files}
            ownership.refuse_own_raw(home, manifest, unknown | (raw & self._new))
        paths = map(home.absolute, unknown)
        foreign = ownership.strangers(
            home, self._asset, self._keys, paths, set(self._old), replace=self._replace
        )
        names = {*self._leaving, *foreign, *self.set_aside, *self.outdated}
        if self._entries and self._visible([*self._arriving, *self._leaving]) > 1:
            # All that changes goes before anything comes, so even a glob never meets a mix.
            names.update(self._arriving)
        positions = {name: index for index, name in enumerate(self._old)}
        return sorted(names, key=lambda name: (name not in self._entries, -positions.get(name, 0)))

    def moves(self) -> list[tuple[str, str]]:
        """Each target gets a staged name of its own; a published file gets there by a link."""
        moves = []
        taken: set[Path] = set()
        for index, name in enumerate(sorted(self._arriving, key=self._entries.__contains__)):
            staged = self._arriving[name]
            if self._home.relative(staged) in self._of_original:  # an edit must not reach it
                atomic_io.copy(staged, staged := self._scratch / str(index))
            elif staged in taken or staged.parent.parent != self._scratch.parent:
                atomic_io.link_or_copy(staged, staged := self._scratch / str(index))
            taken.add(staged)
            moves.append((self._home.relative(staged), name))
        return moves

    def with_notes(self, draft: Draft) -> Manifest:
        """The manifest, with findings on what this commit does to earlier outputs."""
        manifest, previous = draft.manifest, draft.previous
        notes: list[Finding] = [
            info(
                "output_changed",
                name,
                "It had been changed since it was built.",
                f"The changed file is kept as {self.set_aside[name]}.",
            )
            for name in dict.fromkeys(file.path for file in owned_files(previous))
            if name in self.set_aside
        ]
        for name, kept in self.outdated.items() if draft is self._drafts[0] else ():
            cause = "A trainer computed it from data that has now changed, and would not renew it."
            notes.append(info("output_changed", name, cause, f"It is kept as {kept}."))
        if previous:
            notes += self._left_behind(draft, previous)
        return replace(manifest, findings=manifest.findings + notes)

    def _left_behind(self, draft: Draft, previous: Manifest) -> Iterator[Finding]:
        home, folder = self._home, previous.fingerprint.folder

        def listed(names: set[str]) -> str:  # the folder may hold the user's own files too
            below = (os.path.relpath(home.absolute(name), home.absolute(folder)) for name in names)
            return some(sorted({path.split("/")[0] for path in below}))

        outputs = {output.file.path for output in previous.files}
        theirs = outputs & ownership.of_original(home, previous) - self._old.keys() - self._new
        if theirs:
            cause = f"These were built before this home was copied, and stay: {listed(theirs)}."
            yield info("output_moved", folder, cause, "They belong to the original.")
        if left := outputs - theirs - {file.path for file in _still_ours(home, draft)}:
            cause = f"The outputs now go elsewhere, and these were left: {listed(left)}."
            yield info("output_moved", folder, cause, "Delete them once nothing reads them.")

    def stage_shards(self, manifest: Manifest) -> Iterator[tuple[str, str]]:
        """The moves of those that no earlier build has left among the records."""
        in_place = _with_shards_in_place(self._home, manifest).shards
        for written, final in zip(manifest.shards, in_place, strict=True):
            if not final.is_intact:
                # A copy, since the same file may be an output, which its user can change.
                staged = self._scratch / f"{manifest.materialization_id}-{written.hash}"
                atomic_io.copy(Path(written.path), staged)
                yield self._home.relative(staged), self._home.relative(final.path)

    def stage(self, manifest: Manifest) -> tuple[str, str]:
        staged = self._scratch / manifest.materialization_id
        staged.write_bytes(manifests.encode_manifest(manifest))
        atomic_io.sync(staged)
        final = manifests.next_path(self._home, manifest)
        return self._home.relative(staged), self._home.relative(final)


def kept_unit_file(home: Home, asset: str, partition_key: str, name: str) -> Path:
    """Where a unit's file that is no output waits for the next build."""
    return home.records / "units" / asset / manifests.slot(partition_key) / name


def _place_aside(home: Home, name: str) -> str:
    return home.relative(home.records / "set-aside" / uuid.uuid4().hex[:8] / Path(name).name)


def _is_kept_unit_file(home: Home, recorded: str) -> bool:
    return recorded.startswith(f"{home.records.name}/units/")


def _still_ours(home: Home, draft: Draft) -> list[StoredFile]:
    """The last build's files, less those in an output folder that the config has left."""
    previous, manifest = draft.previous, draft.manifest
    files = list(owned_files(previous))
    if not previous or _folder_of_old_name(draft):
        return files
    if not manifest.roots and previous.fingerprint.folder == manifest.fingerprint.folder:
        return files
    kept = set(previous.roots) & set(manifest.roots)
    roots = tuple(os.path.join(home.absolute(root), "") for root in kept)
    return [
        file
        for file in files
        if file.path in draft.contents
        or _is_kept_unit_file(home, file.path)
        or os.path.join(home.root, file.path).startswith(roots)
    ]


def _rewritten(path: Path, file: StoredFile) -> bool:
    """Whether someone wrote to it. Decay on the disk leaves the mtime alone."""
    return os.path.isfile(path) and path.stat().st_mtime_ns != file.mtime_ns
