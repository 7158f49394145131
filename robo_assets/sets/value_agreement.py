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
from robo_assets.sets.groups import Disagreement, describe_group, first_groups
from robo_assets.sets.rate import is_thinned
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.transforms.relative import compare_with_state
from robo_assets.sets.unit_rules import is_converted, only_these, unit_rules
from robo_assets.sets.units import agreeing_groups, misfits


class ValueAgreement:
    def __init__(
        self, folder: Path, remedies: Remedies, fps: float, everyone: Sequence[Candidate]
    ) -> None:
        """`everyone` is the whole set, from which a remedy must tell the episodes that it means."""
        self._everyone = everyone
        self._folder, self._remedies, self._fps = folder, remedies, fps

    def compare_values(
        self, candidates: Sequence[Candidate], extents: SignalExtents, vouched: set[str]
    ) -> list[Finding]:
        """Raises BadInput if they disagree. `extents` have a row for each candidate."""
        if rows := [at for at, one in enumerate(candidates) if one.row.episode_id not in vouched]:
            compared = {name: own[rows] for name, own in extents.items()}
            self._require_same_units([candidates[at] for at in rows], compared)
        apart = compare_with_state(
            candidates, extents, self._everyone, self._folder, self._remedies
        )
        return [*apart, *self._require_thinned_positions(candidates, extents)]

    def _require_same_units(self, compared: Sequence[Candidate], extents: SignalExtents) -> None:
        if not (odd := misfits(compared, extents)):
            return
        shown = [f"In {describe_group(one.candidates)}, {one.evidence[0]}." for one in odd]
        cause = f"The set's episodes are in different units. {first_groups(shown)}"
        if any(map(is_converted, odd)):
            remedy = (
                "Those values are as the set's `convert` leaves them, so mend its rules. If they "
                f'are right, add a rule with units = "{SAME_UNITS}" for these episodes.'
            )
        else:
            ids = only_these([one for misfit in odd for one in misfit.candidates], self._everyone)
            remedy = self._remedies.different_units(unit_rules(odd, self._everyone), ids)
        refusal = Disagreement("set_mixed", self._folder, cause, remedy)
        raise refusal.among(agreeing_groups(compared, extents), "different units")

    def _require_thinned_positions(
        self, candidates: Sequence[Candidate], extents: SignalExtents
    ) -> list[Finding]:
        """Dropping steps of deltas would shrink their motion."""
        datasets = defaultdict(list)
        for row, candidate in enumerate(candidates):
            is_unknown = candidate.episode.signals[ACTION].control == "unknown"
            if is_unknown and is_thinned(candidate.episode.fps or 0, self._fps):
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
            rule = {"where": only_these(doubted, self._everyone), "control": "absolute"}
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
