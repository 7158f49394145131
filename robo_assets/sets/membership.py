"""Which episodes a set holds, and why it leaves out the others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robo_assets.core.edit import Edit
from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.manifest import EpisodeRow, Manifest, SetEntry
from robo_assets.core.recipe import Request
from robo_assets.episode.record import Episode
from robo_assets.episode.wording import with_wording
from robo_assets.formats.lerobot.keys import TRAIN
from robo_assets.sets import objections
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.index import Member
from robo_assets.sets.named_episodes import NamedEpisodes
from robo_assets.sets.objections import Objection
from robo_assets.table.reading import recorded_failures
from robo_assets.table.source import EpisodeTable
from robo_assets.table.success import SUCCESS, as_flag

_UNEDITED = Edit()

Idle = tuple[int, int]  # the steps that were cut off before a member, and after it


@dataclass
class LeftOut:
    """The episodes that met one objection."""

    ids: list[str] = field(default_factory=list)  # less those of `unchosen_tables`
    datasets: Counter[str] = field(default_factory=Counter)  # how many each has of them

    @property
    def count(self) -> int:
        return self.datasets.total()


class Membership:
    """Starts with the episodes that `where` chooses. `filter` then narrows them."""

    def __init__(
        self,
        request: Request[Any],
        sources: Sequence[EpisodeTable[Any]],
        folder: Path,
        where: str,
        *,
        selection: Sequence[str] | None = None,
        replay: bool = False,
        failures: bool = False,
        source_splits: Container[str] = (TRAIN,),
    ) -> None:
        """With a `selection`, the set takes only those episode ids, and in that order.

        With `failures`, it also takes the episodes that their recordings mark as failed. An episode
        that its dataset puts in no split counts as one of `train`.
        """
        self.request = request
        self.folder = folder
        self.parents = [parent for source in sources for parent in request.upstream[source.asset]]
        self.named_episodes = NamedEpisodes(request, sources, folder, where)
        self.candidates: list[Candidate] = []
        self.computed_files: dict[str, tuple[int, str]] = {}  # by the user's transforms; as `files`
        self._files: dict[str, dict[str, tuple[int, str]]] = {}  # of each table, read once
        self._left_out: dict[Objection, LeftOut] = defaultdict(LeftOut)
        self._source_splits = source_splits
        self.unchosen_tables: list[str] = []  # as in a manifest

        places = self._places_matching(where)
        chosen = None if places is None else {name for ids in places.values() for name in ids}
        self._tables = [
            table
            for table in (parent.manifest for parent in self.parents)
            if table and (places is None or self._must_open(table, places))
        ]
        self._failed = set() if failures else self._failed_episodes()
        opened = {table.materialization_id for table in self._tables}
        order = {episode_id: place for place, episode_id in enumerate(selection or ())}
        selected = None if selection is None else order
        for source in sources:
            for parent in request.upstream[source.asset]:
                table = parent.manifest
                if parent.condition != "ok" or not table or not parent.scope:
                    continue
                _require_current(source, table, folder)
                rows, name = [], parent.scope.named(parent.name)
                if table.num_episodes and table.materialization_id not in opened:
                    self.unchosen_tables.append(table.materialization_id)
                    self._left_out[objections.NOT_CHOSEN].datasets[name] += table.num_episodes
                    continue
                for row in table.episodes:
                    if objection := self._objection_to(row.episode_id, chosen, selected):
                        self._leave_out(objection, row, name)
                    else:
                        rows.append(row)
                if rows:
                    episodes = source.episodes(parent.scope, table, rows, replay=replay)
                    self._add_candidates(rows, episodes, table, name)
        _require_distinct_ids(self.candidates, folder)
        self.candidates.sort(key=lambda candidate: order.get(candidate.row.episode_id, 0))

    def matching(self, where: str) -> set[str] | None:
        """The ids of the episodes that meet a condition. None means all: the condition is blank."""
        places = self._places_matching(where)
        return None if places is None else {name for ids in places.values() for name in ids}

    def filter(self, objection_to: Callable[[Candidate], Objection | None]) -> None:
        """Leaves out the candidates that meet an objection, or that have no step left after it."""
        kept = []
        for candidate in self.candidates:
            objection = objection_to(candidate)
            if not objection and not candidate.kept_steps:
                # A camera may end before the range that an edit keeps.
                objection = objections.NO_STEP_LEFT
            if objection:
                self._leave_out(objection, candidate.row, candidate.dataset)
            else:
                kept.append(candidate)
        self.candidates = kept

    @property
    def objections_met(self) -> list[Objection]:
        """The objections that left an episode out, in the order in which they first did."""
        return list(self._left_out)

    @property
    def is_emptied_by_exclusions(self) -> bool:
        if self.candidates:
            return False
        return objections.EXCLUDED in self._left_out or objections.EDIT_OUTDATED in self._left_out

    @property
    def left_out(self) -> dict[str, int]:
        """How many episodes each reason left out. The commonest reason comes first."""
        return {
            objection.reason: episodes.count for objection, episodes in self.left_out_episodes()
        }

    def left_out_episodes(self) -> list[tuple[Objection, LeftOut]]:
        """Each objection with the episodes that it left out. The commonest comes first."""
        return sorted(self._left_out.items(), key=lambda item: -item[1].count)

    def files(self) -> dict[str, tuple[int, str]]:
        """The size in bytes and the hash of the candidates' raw files, by their absolute paths."""
        tables = {one.table.materialization_id: one.table for one in self.candidates}
        known = dict(self.computed_files)
        for build, table in tables.items():
            if build not in self._files:
                self._files[build] = table.input_files(self.request.scope.home)
            known |= self._files[build]
        return {path: known[path] for one in self.candidates for path in one.episode.paths}

    def entries(self, members: Sequence[Member] = (), idle: Sequence[Idle] = ()) -> list[SetEntry]:
        """The manifest's record of every episode, whether it was taken or left out."""
        entries = [
            SetEntry(
                member.episode.id,
                None,
                position,
                member.split,
                member.first_step,
                member.num_steps,
                member.weight,
                idle_steps_before=before,
                idle_steps_after=after,
            )
            for position, (member, (before, after)) in enumerate(zip(members, idle, strict=True))
        ]
        for objection, episodes in self._left_out.items():
            entries += [SetEntry(episode_id, objection.reason) for episode_id in episodes.ids]
        return entries

    def _places_matching(self, where: str) -> Mapping[tuple[str, str], Sequence[str]] | None:
        if not where.strip():
            return None
        from robo_assets.sets.where import matching_ids

        tables = [parent.manifest for parent in self.parents if parent.manifest]
        condition = self.named_episodes.as_now(where)
        return matching_ids(condition, tables, self.request.edits, self.folder)

    def _must_open(self, table: Manifest, chosen: Container[tuple[str, str]]) -> bool:
        """So that a small set of a large home costs little, other tables are only counted.

        A quarantined episode may lack the columns that once chose it, and a sensor must see that it
        has left. An `export` tells its caller of each episode that it leaves out.
        """
        is_told = self.request.scope.home.embedded or not table.shards
        return (table.asset, table.partition_key) in chosen or bool(table.left_out) or is_told

    def _objection_to(
        self, episode_id: str, chosen: Container[str] | None, selected: Container[str] | None
    ) -> Objection | None:
        if chosen is not None and episode_id not in chosen:
            return objections.NOT_CHOSEN
        if episode_id in self.named_episodes.in_doubt:
            return objections.ID_REUSED
        if self._edit_of(episode_id).is_outdated:
            return objections.EDIT_OUTDATED
        if episode_id in self.request.excluded:
            return objections.EXCLUDED
        if selected is not None and episode_id not in selected:
            return objections.NOT_SELECTED
        if episode_id in self._failed:
            return objections.FAILED
        return None

    def _failed_episodes(self) -> set[str]:
        """Those that their recordings mark as failed, unless a user's label says otherwise."""
        return {
            episode_id
            for episode_id in recorded_failures(self._tables)
            if as_flag(self._edit_of(episode_id).labels.get(SUCCESS, False)) is False
        }

    def _add_candidates(
        self,
        rows: Sequence[EpisodeRow],
        episodes: Mapping[str, Episode],
        table: Manifest,
        partition: str,
    ) -> None:
        """Applies each episode's edit. A row that the source gave no episode for is quarantined."""
        for row in rows:
            episode = episodes.get(row.episode_id)
            if episode is None:
                self._leave_out(objections.QUARANTINED, row, partition)
                continue
            if (episode.split or TRAIN) not in self._source_splits:
                self._leave_out(objections.OTHER_SPLIT, row, partition)
                continue
            edit = self._edit_of(row.episode_id)
            if problem := edit.problem(row.num_frames):
                raise edit.refusal(self.request.scope.home.edits_file, problem)
            if edit.task:
                episode = with_wording(episode, edit.task)
            candidate = Candidate(row, table, _dataset(row, partition), episode, labels=edit.labels)
            candidate.ranges, candidate.subtasks = edit.ranges or candidate.ranges, edit.subtasks
            self.candidates.append(candidate)

    def _edit_of(self, episode_id: str) -> Edit:
        return self.request.edits.get(episode_id, _UNEDITED)

    def _leave_out(self, objection: Objection, row: EpisodeRow, partition: str) -> None:
        self._left_out[objection].ids.append(row.episode_id)
        self._left_out[objection].datasets[_dataset(row, partition)] += 1


def _require_distinct_ids(candidates: Sequence[Candidate], folder: Path) -> None:
    counts = Counter(candidate.row.episode_id for candidate in candidates)
    if repeated := [episode_id for episode_id, count in counts.items() if count > 1]:
        cause = f"Several recordings have the id {repeated[0]}."
        remedy = "Run `export` again, which names them apart. In a home, mend `names`."
        raise BadInput("name_taken", folder, cause, remedy)


def _dataset(row: EpisodeRow, partition: str) -> str:
    return str(row.facts.get("dataset") or partition)


def _require_current(source: EpisodeTable[Any], table: Manifest, folder: Path) -> None:
    if table.fingerprint.code_version != str(source.version):
        cause = f"{table.partition_key} was checked by an earlier release."
        raise TransientError("changed_since_check", folder, cause, f"Build {source.asset} again.")
