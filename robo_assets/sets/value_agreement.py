"""What the episodes of a set must share in their values, which shows only once they are read."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info
from robo_assets.core.names import some
from robo_assets.episode.record import ACTION, STATE
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.convert_rules import SAME_UNITS
from robo_assets.sets.extents import SignalExtents, state_follows_action
from robo_assets.sets.groups import describe_group, first_groups
from robo_assets.sets.membership import Membership
from robo_assets.sets.rate import is_thinned
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.settings import SetSettings
from robo_assets.sets.unit_rules import is_converted, only_these, unit_rules
from robo_assets.sets.units import misfits


class ValueAgreement:
    def __init__(
        self,
        name: str | None,
        settings: SetSettings,
        folder: Path,
        fps: float | None,
        *,
        is_preset: bool = False,
    ) -> None:
        """`fps` is the set's rate, or None if it drops no steps. The preset has no `convert`."""
        self._settings, self._folder, self._is_preset = settings, folder, is_preset
        self._fps = fps
        self._remedies = Remedies(name, settings, "so100.sets" if is_preset else "sets")

    def vouched_for(self, membership: Membership) -> set[str]:
        """The episodes whose units the user says are the set's."""
        wheres = [rule.where for rule in self._settings.convert if SAME_UNITS in rule.unit_changes]
        if self._is_preset and "joint_units" in self._settings.where:
            wheres.append("")
        everything = {one.row.episode_id for one in membership.candidates}
        return set().union(*(membership.matching(where) or everything for where in wheres))

    def compare_values(
        self, candidates: Sequence[Candidate], extents: SignalExtents, vouched: set[str]
    ) -> list[Finding]:
        """Raises BadInput if they disagree. `extents` have a row for each candidate."""
        if rows := [at for at, one in enumerate(candidates) if one.row.episode_id not in vouched]:
            compared = {name: own[rows] for name, own in extents.items()}
            self._require_same_units([candidates[at] for at in rows], compared, candidates)
        return self._require_thinned_positions(candidates, extents)

    def _require_same_units(
        self, compared: Sequence[Candidate], extents: SignalExtents, candidates: Sequence[Candidate]
    ) -> None:
        if not (odd := misfits(compared, extents)):
            return
        shown = [f"In {describe_group(one.candidates)}, {one.evidence[0]}." for one in odd]
        cause = f"The set's episodes are in different units. {first_groups(shown)}"
        if self._is_preset:
            ids = only_these([one for misfit in odd for one in misfit.candidates], candidates)
            remedy = (
                "A set under [sets.<name>] can `convert` them. If the units are the same after "
                "all, name the `joint_units` to take in `where`. To leave them out, write "
                + self._remedies.under("where", self._remedies.condition(f"NOT {ids}"))
            )
        elif any(map(is_converted, odd)):
            remedy = (
                "Those values are as the set's `convert` leaves them, so mend its rules. If they "
                f'are right, add a rule with units = "{SAME_UNITS}" for these episodes.'
            )
        else:
            remedy = (
                f'If the units are the same after all, give them units = "{SAME_UNITS}" in a rule '
                "of `convert`. Otherwise check that this is how they differ, and write "
                + self._remedies.convert(unit_rules(odd, candidates))
            )
        raise BadInput("set_mixed", self._folder, cause, remedy)

    def _require_thinned_positions(
        self, candidates: Sequence[Candidate], extents: SignalExtents
    ) -> list[Finding]:
        """Dropping steps of deltas would shrink their motion."""
        datasets = defaultdict(list)
        for row, candidate in enumerate(candidates):
            if (
                self._is_thinned(candidate)
                and candidate.episode.signals[ACTION].control == "unknown"
            ):
                datasets[candidate.dataset].append(row)
        if doubted := [
            candidates[row]
            for rows in datasets.values()
            if not (
                STATE in extents
                and state_follows_action(*(extents[s][rows] for s in (STATE, ACTION)))
            )
            for row in rows
        ]:
            cause = (
                f"`fps` would drop steps of {describe_group(doubted)}. They do not say whether "
                "their actions are deltas, whose motion that would shrink, and no state follows "
                "them."
            )
            rule = {"where": only_these(doubted, candidates), "control": "absolute"}
            remedy = (
                "Leave `fps` out. Or, if the actions are positions or velocities, write "
                + self._remedies.convert([rule])
            )
            raise BadInput("set_rate", self._folder, cause, remedy)
        cause = (
            f"`fps` drops steps of {some([*datasets])}. Their actions are taken for positions, as "
            "the state follows them."
        )
        return [info("set_rate", self._folder, cause)] if datasets else []

    def _is_thinned(self, candidate: Candidate) -> bool:
        return self._fps is not None and is_thinned(candidate.episode.fps or 0, self._fps)
