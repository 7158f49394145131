"""Which episodes a set holds, and why it leaves out the others."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import asdict, replace

from robo_assets.core.digest import digest
from robo_assets.core.edit import Edit, range_problem
from robo_assets.core.errors import TransientError
from robo_assets.core.findings import Finding, error, info, warning
from robo_assets.core.manifest import EpisodeRow, Manifest, SetEntry
from robo_assets.core.names import counted, partition_key, some
from robo_assets.core.recipe import Request
from robo_assets.episodes.record import Episode
from robo_assets.episodes.robots import robot_of
from robo_assets.episodes.set_index import Member
from robo_assets.episodes.source import EpisodeSource
from robo_assets.formats.so100_index import Split
from robo_assets.sets.named_episodes import NamedEpisodes

_CAMERA_LINES = 10
_UNEDITED = Edit()


class Objection(NamedTuple):
    reason: str
    remedy: str  # what would bring such episodes in


EXCLUDED = Objection("excluded", "`robo-assets include EPISODE` puts one back.")
QUARANTINED = Objection("quarantined", "Mend what their own findings name.")
_EDIT_OUTDATED = Objection(
    "its edit may be of another recording",
    "Edit each again, or run `robo-assets edit EPISODE --undo`.",
)
_ID_REUSED = Objection("its id is named for another recording", "See the finding set_id_missing.")
NOT_CHOSEN = Objection("not chosen by `where`", "Widen `where` to take them.")
_NOT_SELECTED = Objection("not in the MimicGen selection", "Leave `selection` out.")


@dataclass(slots=True)
class Candidate:
    """An episode that can be read, and that nothing has spoken against so far."""

    row: EpisodeRow
    table: Manifest  # that lists it
    dataset: str
    episode: Episode
    recorded_cameras: Sequence[str] = ()  # the names that the set's cameras have in the recording
    keep: slice = field(default_factory=lambda: slice(None))
    original: "Candidate | None" = None  # of a copy, which takes its side of the split

    @property
    def kept_steps(self) -> range:
        return range(self.episode.num_steps or 0)[self.keep]

    @property
    def trajectory_hash(self) -> str | None:
        return _trajectory_hash(self.row)

    def split(self, validation_share: float) -> Split:
        """By the episode or its original, so that no other moves it, nor a rename."""
        if self.original:
            return self.original.split(validation_share)
        facts, key = self.row.facts, digest(self.trajectory_hash or self.row.episode_id)
        if self.row.source == "lerobot":  # as release 1.0.0 drew it
            own = f"{facts['dataset']}#{facts['episode_index']}"
            name = facts.get("copy_of") or facts.get("first_seen_as") or own
            dataset, _, index = str(name).rpartition("#")
            key = digest(dataset, int(index))
        return "validation" if int(key, 16) / 2**128 < validation_share else "train"


def _trajectory_hash(row: EpisodeRow) -> str | None:
    recorded = row.facts.get("trajectory_hash")
    return recorded if isinstance(recorded, str) else row.content_hash


class Membership:
    """Starts with the episodes that `where` chooses; `filter` then narrows them."""

    def __init__(
        self,
        request: Request[Any],
        sources: Sequence[EpisodeSource[Any]],
        folder: Path,
        where: str,
        *,
        selection: Sequence[str] | None = None,
        replay: bool = False,
    ) -> None:
        self._request, self._folder = request, folder
        self._parents = [(s, parent) for s in sources for parent in request.upstream[s.asset]]
        self._left_out: dict[Objection, list[tuple[str, str]]] = defaultdict(list)  # id, dataset
        self.candidates: list[Candidate] = []
        self._named = NamedEpisodes(request, sources, folder, where)
        chosen = self.matching(where)
        order = {episode_id: place for place, episode_id in enumerate(selection or ())}
        for source, parent in self._parents:
            if not (parent.condition == "ok" and (table := parent.manifest) and parent.scope):
                continue
            _require_current(source, table, folder)
            rows = []
            for row in table.episodes:
                if chosen is not None and row.episode_id not in chosen:
                    self._leave_out(NOT_CHOSEN, row, parent.name)
                elif row.episode_id in self._named.in_doubt:
                    self._leave_out(_ID_REUSED, row, parent.name)
                elif request.edits.get(row.episode_id, _UNEDITED).is_outdated:
                    self._leave_out(_EDIT_OUTDATED, row, parent.name)
                elif row.episode_id in request.excluded:
                    self._leave_out(EXCLUDED, row, parent.name)
                elif selection is not None and row.episode_id not in order:
                    self._leave_out(_NOT_SELECTED, row, parent.name)
                else:
                    rows.append(row)
            episodes = source.episodes(parent.scope, table, rows, replay=replay) if rows else {}
            for row in rows:
                if episode := episodes.get(row.episode_id):
                    self.candidates.append(self._edited(row, table, parent.name, episode))
                else:
                    self._leave_out(QUARANTINED, row, parent.name)
        self.candidates.sort(key=lambda candidate: order.get(candidate.row.episode_id, 0))

    def _edited(self, row: EpisodeRow, table: Manifest, name: str, episode: Episode) -> Candidate:
        edit = self._request.edits.get(row.episode_id, _UNEDITED)
        if problem := range_problem(edit.keep, row.num_frames):
            raise edit.refusal(self._request.scope.home.edits_file, problem)
        if edit.task:
            lacks = {what: remedy for what, remedy in episode.lacks.items() if what != "task"}
            episode = replace(episode, task=edit.task, task_changes=(), lacks=lacks)
        return Candidate(row, table, _dataset(row, name), episode, keep=edit.keep or slice(None))

    def _edited_columns(self, episode_id: str) -> dict[str, Any]:
        edit = self._request.edits.get(episode_id, _UNEDITED)
        edit = _UNEDITED if edit.is_outdated else edit
        return {"labels": edit.labels} | ({"task": edit.task} if edit.task else {})

    def matching(self, where: str) -> set[str] | None:
        if not where.strip():
            return None
        from robo_assets.sets.where import matching_ids

        tables = (parent.manifest for _, parent in self._parents if parent.manifest)
        rows = (
            row.facts
            | asdict(row)
            | {"asset": table.asset, "partition_key": table.partition_key}
            | {"trajectory_hash": _trajectory_hash(row), "robot": robot_of(row.facts)}
            | self._edited_columns(row.episode_id)
            for table in tables
            for row in table.episodes
        )
        return matching_ids(self._named.as_now(where), rows, self._folder)

    def _leave_out(self, objection: Objection, row: EpisodeRow, partition: str) -> None:
        self._left_out[objection].append((row.episode_id, _dataset(row, partition)))

    def filter(self, objection_to: Callable[[Candidate], Objection | None]) -> None:
        candidates, self.candidates = self.candidates, []
        for candidate in candidates:
            if objection := objection_to(candidate) or _has_no_step(candidate):
                self._leave_out(objection, candidate.row, candidate.dataset)
            else:
                self.candidates.append(candidate)

    @property
    def is_emptied_by_exclusions(self) -> bool:
        return not self.candidates and bool({EXCLUDED, _EDIT_OUTDATED} & self._left_out.keys())

    @property
    def left_out(self) -> dict[str, int]:
        """Episodes by reason, the commonest first."""
        return {objection.reason: len(episodes) for objection, episodes in self._by_count()}

    def _by_count(self) -> list[tuple[Objection, list[tuple[str, str]]]]:
        return sorted(self._left_out.items(), key=lambda item: -len(item[1]))

    def files(self) -> dict[str, tuple[int, str]]:
        """The bytes and the hash of each raw file of the candidates, by its absolute path."""
        tables = {one.table.materialization_id: one.table for one in self.candidates}
        known: dict[str, tuple[int, str]] = {}
        for table in tables.values():
            known |= table.input_files(self._request.scope.home)
        return {path: known[path] for one in self.candidates for path in one.episode.paths}

    def entries(self, members: Sequence[Member], with_idle: Sequence[Member]) -> list[SetEntry]:
        """`with_idle` are the members as they were before `trim_idle`."""
        taken = [
            SetEntry(
                m.episode.id,
                None,
                position,
                m.split,
                m.first_step,
                m.num_steps,
                m.weight,
                idle_steps_before=m.first_step - whole.first_step,
                idle_steps_after=whole.source_steps[-1] - m.source_steps[-1],
            )
            for position, (m, whole) in enumerate(zip(members, with_idle, strict=True))
        ]
        return taken + [
            SetEntry(episode_id, objection.reason)
            for objection, episodes in self._left_out.items()
            for episode_id, _ in episodes
        ]

    def nothing_to_train_on(self) -> Finding:
        if self.candidates:
            cause = f"All of its {counted(len(self.candidates), 'episode')} fell to validation."
            return error("set_empty", self._folder, cause, "Lower validation_share.")
        reasons = "; ".join(f"{reason} ({n:,})" for reason, n in list(self.left_out.items())[:5])
        cause = f"No episode is in this set. Left out: {reasons or 'every dataset'}."
        remedy = " ".join(dict.fromkeys(objection.remedy for objection in self._left_out))
        remedy = remedy or "Add recordings, or mend what the datasets' findings name."
        return error("set_empty", self._folder, cause, remedy)

    def findings(self, validation_share: float) -> Iterator[Finding]:
        for _, parent in self._parents:
            path = parent.scope.raw / parent.name if parent.scope else self._folder
            if parent.condition == "failed":
                cause = f"This dataset is left out, as it could not be checked. {parent.reason}"
                yield warning("dataset_left_out", path, cause, "Mend it, or move it out of raw.")
            elif parent.condition == "orphaned":
                cause = "This dataset is left out, as its files are gone."
                yield warning("dataset_left_out", path, cause, "Bring it back, or use --prune.")
        for (reason, remedy), episodes in self._by_count():
            cause = (
                f"Left out {counted(len(episodes), 'episode')} of {_datasets(episodes)}: {reason}."
            )
            yield info("episodes_left_out", self._folder, cause, remedy)
        yield from self._named.findings
        yield from self._duplicates()
        yield from self._copies_of_excluded()
        splits = {
            candidate.split(validation_share) for candidate in self.candidates if validation_share
        }
        if splits == {"train"}:
            cause = f"None of its {counted(len(self.candidates), 'episode')} fell to validation."
            yield warning("validation_empty", self._folder, cause, "Raise validation_share.")

    def _duplicates(self) -> Iterator[Finding]:
        first: dict[str | None, str] = {}
        for candidate in self.candidates:
            episode_id = candidate.row.episode_id
            original = first.setdefault(candidate.trajectory_hash, episode_id)
            if candidate.trajectory_hash and original != episode_id:
                cause = (
                    f"{episode_id} has the same states and actions as {original}, and the set "
                    f"{self._request.name} holds both."
                )
                remedy = "Exclude one of them, or leave a copied dataset out with `where`."
                path = self._request.scope.home.absolute(candidate.row.path)
                yield warning("duplicate_in_set", path, cause, remedy).about(episode_id)

    def _copies_of_excluded(self) -> Iterator[Finding]:
        """A note, since excluding one of two copies is how a lab keeps the other."""
        excluded = {
            _trajectory_hash(row): row.episode_id
            for _, parent in self._parents
            if parent.manifest and self._request.excluded
            for row in parent.manifest.episodes
            if row.episode_id in self._request.excluded
        }
        if pairs := [
            f"{one.row.episode_id} (as {excluded[one.trajectory_hash]})"
            for one in self.candidates
            if one.trajectory_hash and one.trajectory_hash in excluded
        ]:
            cause = f"It holds the same states and actions as were excluded: {some(pairs)}."
            remedy = "Exclude these too, unless the others were excluded only for being copies."
            yield info("copy_of_excluded", self._folder, cause, remedy)

    def headline(self, members: Sequence[Member], cameras: Sequence[str]) -> str:
        """What `build` says of the set."""
        key = partition_key(self._request.scope.variant, self._request.name)
        frames = counted(sum(member.num_steps for member in members), "frame")
        held_out = Counter(member.split for member in members)["validation"]
        lines = [
            f"The set {key} took {counted(len(members), 'episode')} ({frames}"
            f"{f', {held_out:,} held out' * bool(held_out)}), and left out "
            f"{sum(self.left_out.values()):,}."
        ]
        for objection, episodes in self._by_count():
            lines.append(f"  {len(episodes):,} of {_datasets(episodes)}: {objection.reason}")
        choices = list(self.camera_choices(cameras).items())
        lines += [
            f"  in {some([*datasets])}, {choice}" for choice, datasets in choices[:_CAMERA_LINES]
        ]
        if more := len(choices[_CAMERA_LINES:]):
            lines.append(f"  and {counted(more, 'more choice')}: see the findings cameras_mapped")
        return "\n".join(lines)

    def recorded_cameras(self) -> list[list[str]]:
        """Each dataset, followed by its own names for the set's cameras."""
        choices = ((one.dataset, *one.recorded_cameras) for one in self.candidates)
        return [list(choice) for choice in dict.fromkeys(choices)]

    def camera_choices(self, cameras: Sequence[str]) -> Mapping[str, Mapping[str, None]]:
        """Each choice that renames a camera, in words, with its datasets."""
        choices: dict[str, dict[str, None]] = defaultdict(dict)
        for candidate in self.candidates:
            if list(candidate.recorded_cameras) == list(cameras):
                continue
            pairs = zip(cameras, candidate.recorded_cameras, strict=True)
            words = " and ".join(f"{ours} is {theirs}" for ours, theirs in pairs)
            choices[words][candidate.dataset] = None
        return choices


def _has_no_step(candidate: Candidate) -> Objection | None:
    """A camera may end before the range that an edit keeps."""
    remedy = "Keep an earlier range, or leave the camera that ends early out."
    return None if candidate.kept_steps else Objection("no picture in the kept steps", remedy)


def _dataset(row: EpisodeRow, partition: str) -> str:
    return str(row.facts.get("dataset") or partition)


def _datasets(episodes: Sequence[tuple[str, str]]) -> str:
    return some(list(dict.fromkeys(dataset for _, dataset in episodes)))


def _require_current(source: EpisodeSource[Any], table: Manifest, folder: Path) -> None:
    if table.fingerprint.code_version != str(source.version):
        cause = f"{table.partition_key} was checked by an earlier release."
        raise TransientError("changed_since_check", folder, cause, f"Build {source.asset} again.")
