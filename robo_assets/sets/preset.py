"""What one kind of set decides for itself. The planner and its checks are the same for all."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from robo_assets.core.findings import Finding
from robo_assets.core.recipe import Request
from robo_assets.episode.record import relocated
from robo_assets.sets.camera_agreement import take_shared_cameras
from robo_assets.sets.cameras import take_matching_cameras
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.convert_rules import SAME_UNITS
from robo_assets.sets.draws import DRAWS, Draws
from robo_assets.sets.groups import Disagreement
from robo_assets.sets.index import SetIndex, relative_data_root
from robo_assets.sets.membership import Membership
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.settings import SetSettings
from robo_assets.table.source import EpisodeTable


@dataclass
class Preset:
    """As it stands it describes a set under [sets.<name>]. Another kind overrides what differs."""

    request: Request[Any]
    folder: Path
    sources: Sequence[EpisodeTable[Any]]
    settings: SetSettings
    remedies: Remedies
    selection: Sequence[str] | None = None  # only these episode ids, and in this order
    may_be_empty: bool = False
    draws: Draws = field(default_factory=Draws)
    # The index's path of each file that the user's transforms wrote, by its path during the build.
    computed_places: dict[str, str] = field(default_factory=dict)

    def choose_episodes(self, membership: Membership) -> None:
        """Narrows the episodes that `where` has chosen."""

    def choose_cameras(self, membership: Membership) -> list[Finding]:
        """Leaves each episode the set's cameras, and leaves out those that lack one."""
        if self.settings.cameras is None:
            return take_shared_cameras(membership, self.remedies)
        return take_matching_cameras(membership, self.settings.cameras)

    def require_usable(self, membership: Membership) -> None:
        """Raises BadInput if the set must not go on with the episodes that are left."""

    def vouched_for(self, membership: Membership) -> set[str]:
        """The episodes whose units the user says are the set's."""
        wheres = [rule.where for rule in self.settings.convert if SAME_UNITS in rule.unit_changes]
        everything = {one.row.episode_id for one in membership.candidates}
        return set().union(*(membership.matching(where) or everything for where in wheres))

    def settle(self, membership: Membership, disagreement: Disagreement) -> bool:
        """Whether it has left episodes out to end a disagreement. Otherwise the set fails."""
        return False

    def findings(self, candidates: Sequence[Candidate]) -> list[Finding]:
        """Its own, about a set that ends up with these episodes."""
        return []

    def memory(self, candidates: Sequence[Candidate]) -> dict[str, Any]:
        """What its next build must know of this one."""
        return {DRAWS: self.draws.stored}

    def stored_index(self, index: SetIndex, candidates: Sequence[Candidate]) -> object:
        """The content of index.json. The paths in `index` are absolute.

        `candidates` has one for each of its members.
        """
        home = self.request.scope.home

        def listed(path: str) -> str:
            return self.computed_places.get(path) or home.relative(path)

        return replace(
            index,
            data_root=relative_data_root(home.root, self.folder),
            episodes=[
                replace(member, episode=relocated(member.episode, listed))
                for member in index.episodes
            ],
            files={listed(path): file for path, file in index.files.items()},
        )
