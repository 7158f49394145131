"""Excluding, including and editing episodes, for the commands and the review page alike."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from duckdb import DuckDBPyConnection
from msgspec.structs import replace

from robo_assets.catalog import curation
from robo_assets.catalog.changed_raw import changed_or_broken
from robo_assets.catalog.edits import EDITS, add_edits, as_edit, remove_edits
from robo_assets.catalog.episode_list import Change, EpisodeList, Line
from robo_assets.catalog.exclusions import EXCLUSIONS, Exclusion, change_exclusions, read_exclusions
from robo_assets.catalog.typed_edit import TypedEdit
from robo_assets.catalog.typed_edit import typed_edit as typed_edit
from robo_assets.core.edit import Edit
from robo_assets.core.home import Home
from robo_assets.core.names import printable, some
from robo_assets.records.locks import lock


@dataclass
class Decision:
    """What was written."""

    episode_list: EpisodeList
    path: Path
    episode_ids: list[str]
    changes: list[Change] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def undo(self, home: Home) -> None:
        if self.changes:
            self.episode_list.undo(home, self.path, self.changes)

    def overwritten(self) -> list[str]:
        """A sentence for each episode of which it replaced or removed something."""
        sentences = []
        for episode_id, before, after in sorted(self.changes, key=lambda one: one.episode_id):
            old, new = self.parts_of(before), self.parts_of(after)
            removed = [words for part, words in old.items() if part not in new]
            replaced = [words for part, words in old.items() if new.get(part, words) != words]
            verbs = {"replaced": replaced, "removed": removed}
            if clauses := [f"{verb} {', '.join(lost)}" for verb, lost in verbs.items() if lost]:
                sentences.append(f"{episode_id}: {'; '.join(clauses)}.")
        return sentences

    def parts_of(self, line: Line | None) -> dict[str, str]:
        if line is None:
            return {}
        if self.episode_list is EDITS:
            parts = as_edit(self.path, line).parts
        else:
            parts = {"reason": f"the reason {line.cells[0]!r}"}
        return parts | {f"note {name}": f"the {name} {cell!r}" for name, cell in line.notes.items()}


@contextmanager
def in_turn(home: Home) -> Iterator[None]:
    """Keeps other decisions out. Open the catalog inside it, so that it has all earlier ones."""
    with lock(home, "decisions"):
        yield


def exclude_episodes(
    catalog: DuckDBPyConnection, home: Home, episode_ids: list[str], reason: str
) -> Decision:
    curation.require_excludable(catalog, episode_ids)
    decision = Decision(EXCLUSIONS, home.exclusions_file, episode_ids)
    if episode_ids:
        hashes = curation.trajectory_hashes_of(catalog, episode_ids)
        lines = {name: Exclusion(printable(reason), hashes.get(name)) for name in episode_ids}
        moved = curation.moved_lines(catalog, "exclusions")
        missing = curation.missing_exclusion_hashes(catalog)
        change_exclusions(home, add=lines, moved=moved, hashes=missing, log=decision.changes)
        decision.warnings += _changed_since_build(catalog, home, episode_ids)
    return decision


def include_episodes(catalog: DuckDBPyConnection, home: Home, episode_ids: list[str]) -> Decision:
    moved, lines = curation.moved_lines(catalog, "exclusions"), read_exclusions(home).items()
    excluded = {moved.get((listed, line.trajectory_hash), listed) for listed, line in lines}
    decision = Decision(EXCLUSIONS, home.exclusions_file, sorted(excluded & {*episode_ids}))
    if decision.episode_ids:
        missing = curation.missing_exclusion_hashes(catalog)
        change_exclusions(
            home, remove=decision.episode_ids, moved=moved, hashes=missing, log=decision.changes
        )
    return decision


def edit_episodes(
    catalog: DuckDBPyConnection, home: Home, episode_ids: list[str], typed: TypedEdit
) -> Decision:
    lengths = curation.editable_lengths(catalog, episode_ids, trims=bool(typed.edit.ranges))
    wanted = {name: typed.for_episode(name, lengths[name]) for name in episode_ids}
    decision = Decision(EDITS, home.edits_file, episode_ids)
    if not episode_ids:
        return decision
    hashes = curation.trajectory_hashes_of(catalog, episode_ids)
    unhashed = curation.missing_hashes(catalog).items()
    edits = {name: Edit(trajectory_hash=content) for name, content in unhashed}
    edits |= {
        name: replace(edit, trajectory_hash=hashes.get(name)) for name, edit in wanted.items()
    }
    moved, outdated = curation.moved_lines(catalog, "edits"), set(curation.outdated_edits(catalog))
    for name, old in add_edits(home, edits, moved, outdated, decision.changes).items():
        decision.warnings.append(f"Dropped what was made on another recording than {name}: {old}.")
    decision.warnings += _nothing_to_remove(decision, wanted)
    decision.warnings += _changed_since_build(catalog, home, episode_ids)
    return decision


def take_edits_back(catalog: DuckDBPyConnection, home: Home, episode_ids: list[str]) -> Decision:
    changes: list[Change] = []
    edited = remove_edits(home, episode_ids, curation.moved_lines(catalog, "edits"), changes)
    return Decision(EDITS, home.edits_file, edited, changes)


def _nothing_to_remove(decision: Decision, wanted: Mapping[str, Edit]) -> Iterator[str]:
    """A subtask is named by its exact range, which is easily mistyped."""
    before = {change.episode_id: change.before for change in decision.changes}
    lacking = defaultdict(list)
    for episode_id, edit in wanted.items():
        for part in (subtask.part for subtask in edit.subtasks if not subtask.text):
            if part not in decision.parts_of(before.get(episode_id)):
                lacking[part].append(episode_id)
    for part, episode_ids in lacking.items():
        yield (
            f"There is no {part} to remove from {some(episode_ids)}. Give a subtask's exact "
            "range, as the catalog's `subtasks` lists it."
        )


def _changed_since_build(
    catalog: DuckDBPyConnection, home: Home, episode_ids: list[str]
) -> Iterator[str]:
    """After a renumbering, a file's name and the catalog mean different episodes."""
    states = changed_or_broken(catalog, home, episode_ids)
    if changed := sorted(name for name, state in states.items() if state.status == "changed"):
        yield (
            f"The raw files of {some(changed)} have changed since the last build. This decision is "
            "on what was built then, and follows it. If you mean what is there now, take the "
            "decision back, build, and decide again."
        )
