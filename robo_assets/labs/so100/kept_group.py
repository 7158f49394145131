"""The group of episodes that agree, which the set `all` keeps from build to build."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import some
from robo_assets.labs.so100.earlier_builds import indexed_ids
from robo_assets.labs.so100.index_format import LeftOutGroup
from robo_assets.sets.candidate import Candidate, weight
from robo_assets.sets.draws import own_draw
from robo_assets.sets.groups import Disagreement, describe_group
from robo_assets.sets.membership import Membership
from robo_assets.sets.objections import Objection
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.unit_rules import only_these

_HASH_DIGITS = 12
_UNKNOWN = ""  # the hash of an episode in an index of a release up to 1.1.0


class KeptGroup:
    def __init__(
        self, previous: Manifest | None, folder: Path, where: str, remedies: Remedies
    ) -> None:
        self._folder, self._where, self._remedies = folder, where, remedies
        self._hashes: dict[str, str] = {}  # of the group's episodes at the last build, by id
        self._former: set[str] = set()  # the hashes of those that were taken away before that
        self._has_index = self._has_new_where = False
        if previous:
            group = previous.memory.get("group")
            self._hashes = group or dict.fromkeys(indexed_ids(previous), _UNKNOWN)
            self._former = set(previous.memory.get("former_group", ()))
            self._has_index = bool(previous.files)
            self._has_new_where = where not in ("", previous.fingerprint.settings.get("where"))
        self._is_recognised = False
        self._broken_ids: list[str] = []
        self._left_out_hashes: set[str] = set()
        self._findings: list[Finding] = []
        self.left_out: list[LeftOutGroup] = []

    def recognise(self, candidates: Sequence[Candidate]) -> None:
        """Marks the group's episodes. Their hashes outlast a rename, and their ids a rewrite."""
        by_id = [one for one in candidates if one.row.episode_id in self._hashes]
        same = [one for one in by_id if self._hashes[one.row.episode_id] in (_hash(one), _UNKNOWN)]
        # A new copy of an episode that is still there is not taken for it.
        missing = set(self._hashes.values()) - {_hash(one) for one in same}
        renamed = [one for one in candidates if _hash(one) in missing]
        self._is_recognised = bool(same or renamed)
        for candidate in [*same, *renamed] or by_id:
            candidate.is_in_kept_group = True

    def require_usable(self, membership: Membership) -> None:
        """Fails while faults keep all of the group out, so that no other group takes its place."""
        self._broken_ids = sorted(self._broken(membership))
        if not (self._broken_ids and self._has_index) or _has_kept(membership.candidates):
            return
        cause = (
            "All of its episodes are quarantined, or in a dataset that could not be checked: "
            f"{some(self._broken_ids)}."
        )
        remedy = (
            "Mend what their findings name. To go on without them, exclude them, or remove their "
            "dataset and use --prune."
        )
        raise BadInput("set_group_broken", self._folder, cause, remedy)

    def settle(self, membership: Membership, disagreement: Disagreement) -> bool:
        """Keeps the group of the last build, or else the largest, and leaves out the rest.

        It gives False where all of the last build's episodes are themselves at fault.
        """
        candidates = membership.candidates
        groups = [group for group in disagreement.groups if len(group) < len(candidates)]
        groups.sort(key=lambda group: sorted(one.row.episode_id for one in group))
        groups.sort(key=weight, reverse=True)  # of two equals, the first by id stays first
        kept = groups[0] if groups else []
        if _has_kept(candidates) and not _has_kept(kept):
            return False
        kept_ids = {one.row.episode_id for one in kept}
        left_out = [one for one in candidates if one.row.episode_id not in kept_ids]
        reason = f"with them the set would have {disagreement.fault}"
        remedy = disagreement.finding.remedy
        if len(groups) > 1:
            remedy = self._how_to_take(groups[1], candidates)
        self._note_left_out(left_out, disagreement.finding.cause, reason, remedy)
        objection = Objection(reason, "See the finding set_group_left_out.")
        membership.filter(lambda one: None if one.row.episode_id in kept_ids else objection)
        return True

    def findings(self, candidates: Sequence[Candidate]) -> list[Finding]:
        is_same = self._is_recognised and _has_kept(candidates)
        # A user who gives a new `where` means to change the group.
        if is_same or self._has_new_where or not (self._hashes and candidates):
            return self._findings
        cause = (
            f"None of the set's earlier episodes is left. It now holds {describe_group(candidates)}"
            ", whose units may be other ones."
        )
        remedy = "Check them before you go on with a policy that was trained on the earlier set."
        return [*self._findings, warning("set_group_changed", self._folder, cause, remedy)]

    def memory(self, candidates: Sequence[Candidate]) -> dict[str, Any]:
        """An empty set keeps its group, and a group keeps its broken episodes."""
        group = self._hashes
        if candidates:
            broken_ids = self._broken_ids if _has_kept(candidates) else []
            group = {name: self._hashes[name] for name in broken_ids}
            group |= {one.row.episode_id: _hash(one) for one in candidates}
        former = self._former | set(self._hashes.values())
        former -= {_UNKNOWN, *group.values(), *self._left_out_hashes}
        return {"group": group, "former_group": sorted(former)}

    def _broken(self, membership: Membership) -> set[str]:
        """The ids of the group's episodes that a fault keeps out, and not the user."""
        ids: set[str] = set()
        for parent in membership.parents:
            if parent.manifest and parent.condition == "failed":
                ids.update(row.episode_id for row in parent.manifest.episodes)
            elif parent.manifest and parent.condition == "ok":
                statuses = parent.manifest.left_out
                ids.update(name for name in statuses if statuses[name] == "quarantined")
        ids &= self._hashes.keys()
        ids -= membership.request.excluded.keys()
        ids -= {one.row.episode_id for one in membership.candidates}
        # A quarantined episode may lack the columns by which an unchanged `where` once chose it.
        chosen = membership.matching(self._where) if ids and self._has_new_where else None
        return ids if chosen is None else ids & chosen

    def _how_to_take(self, group: Sequence[Candidate], candidates: Sequence[Candidate]) -> str:
        condition = self._remedies.condition(only_these(group, candidates))
        return (
            f"A set under [sets.<name>] can `convert` them. To take {describe_group(group)} "
            "instead, write this, which under [so100.sets.<name>] gives them a set of their own: "
            + self._remedies.under("where", condition)
        )

    def _note_left_out(
        self, left_out: Sequence[Candidate], fault: str, reason: str, remedy: str
    ) -> None:
        datasets = list(dict.fromkeys(one.dataset for one in left_out))
        self.left_out.append(LeftOutGroup(len(left_out), datasets, reason))
        self._left_out_hashes.update(map(_hash, left_out))
        cause = f"{fault} So it leaves out {describe_group(left_out)}."
        self._findings.append(warning("set_group_left_out", self._folder, cause, remedy))
        dropped = [one for one in left_out if one.is_in_kept_group or _hash(one) in self._former]
        if dropped:
            cause = f"It leaves out {describe_group(dropped)}, which it once held, as {reason}."
            self._findings.append(warning("set_group_dropped", self._folder, cause, remedy))


def _has_kept(candidates: Sequence[Candidate]) -> bool:
    return any(one.is_in_kept_group for one in candidates)


def _hash(candidate: Candidate) -> str:
    return (candidate.trajectory_hash or own_draw(candidate.row))[:_HASH_DIGITS]
