"""What an SO-100 set keeps from build to build: each episode's side, and the group of `all`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robo_assets.core.findings import Finding, warning
from robo_assets.core.manifest import Manifest
from robo_assets.sets.candidate import Candidate, weight
from robo_assets.sets.groups import Disagreement, describe_group
from robo_assets.sets.membership import Membership
from robo_assets.sets.objections import Objection
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.unit_rules import only_these

_HASH_DIGITS = 12


class Continuity:
    def __init__(self, previous: Manifest | None, folder: Path, remedies: Remedies) -> None:
        self._folder, self._remedies = folder, remedies
        memory = previous.memory if previous else {}
        entries = previous.set_entries if previous else []
        self._settings = previous.fingerprint.settings if previous else {}
        self._hashes: list[str] = memory.get("held", [])
        self._draws: dict[str, str] = memory.get("draws", {})  # by hash, unless its own
        self._ids = {entry.episode_id for entry in entries if entry.reason is None}
        self._left_out: list[Finding] = []

    def recognise(self, candidates: Sequence[Candidate]) -> None:
        """Marks the episodes of the last build: by their hashes, which outlast a rename."""
        by_id = [one for one in candidates if one.row.episode_id in self._ids]
        hashes = set(self._hashes)
        same = [one for one in by_id if _hash(one) in hashes]
        hashes -= {_hash(one) for one in same}  # so that a new copy is not taken for them
        renamed = [one for one in candidates if _hash(one) in hashes]
        # Releases up to 1.1.0 recorded only ids.
        for candidate in [*same, *renamed] or by_id:
            candidate.is_held = True
            if self._settings.get("validation_share"):
                candidate.kept_draw = self._draws.get(_hash(candidate), candidate.own_draw)

    def memory(self, candidates: Sequence[Candidate]) -> dict[str, Any]:
        if not candidates:  # they may come back
            return {"held": self._hashes, "draws": self._draws}
        joined = [one for one in candidates if one.original or one.kept_draw]
        draws = {_hash(one): one.draw for one in joined if one.draw != one.own_draw}
        return {"held": [_hash(one) for one in candidates], "draws": draws}

    def keep_one_group(self, membership: Membership, disagreement: Disagreement) -> None:
        """Keeps the group of the last build, or else the largest, and leaves out the rest."""
        candidates = membership.candidates
        groups = [group for group in disagreement.groups if len(group) < len(candidates)]
        groups.sort(key=lambda group: sorted(one.row.episode_id for one in group))
        groups.sort(key=weight, reverse=True)  # of two equals, the first by id stays first
        kept_ids = {one.row.episode_id for group in groups[:1] for one in group}
        left_out = [one for one in candidates if one.row.episode_id not in kept_ids]

        refusal = disagreement.finding
        remedy = refusal.remedy
        if len(groups) > 1:
            condition = self._remedies.condition(only_these(groups[1], candidates))
            remedy = (
                f"A set under [sets.<name>] can `convert` them. To take {describe_group(groups[1])}"
                " instead, write this, which under another name gives them a set of their own: "
                + self._remedies.under("where", condition)
            )
        cause = f"{refusal.cause} So it leaves out {describe_group(left_out)}."
        self._left_out.append(warning("set_group_left_out", self._folder, cause, remedy))
        reason = f"with them the set would have {disagreement.fault}"
        objection = Objection(reason, "See the finding set_group_left_out.")
        membership.filter(lambda one: None if one.row.episode_id in kept_ids else objection)

    def findings(self, candidates: Sequence[Candidate], where: str) -> list[Finding]:
        """A user who changes `where` means to change the group."""
        had_group = bool(self._hashes or self._ids) and where == self._settings.get("where")
        if not (had_group and candidates) or any(one.is_held for one in candidates):
            return self._left_out
        cause = (
            f"None of the set's earlier episodes is left. It now holds {describe_group(candidates)}"
            ", whose units may be other ones."
        )
        remedy = "Check them before you go on with a policy that was trained on the earlier set."
        return [*self._left_out, warning("set_group_changed", self._folder, cause, remedy)]


def _hash(candidate: Candidate) -> str:
    return (candidate.trajectory_hash or candidate.own_draw)[:_HASH_DIGITS]
