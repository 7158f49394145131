"""What the episodes of a set must share. Where they differ, the set fails and shows the groups."""

from collections.abc import Sequence
from pathlib import Path

from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.names import counted
from robo_assets.episode.robots import robot_name
from robo_assets.sets.camera_agreement import shared_sizes
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.convert_rules import SAME_UNITS
from robo_assets.sets.features import Joints, shared_features
from robo_assets.sets.groups import (
    Disagreement,
    describe_group,
    describe_groups,
    first_groups,
    grouped,
)
from robo_assets.sets.index import Feature
from robo_assets.sets.rate import shared_rate
from robo_assets.sets.remedies import Remedies
from robo_assets.sets.settings import SetSettings


class Agreement:
    """Each method raises BadInput if the candidates disagree, and adds warnings to `findings`."""

    def __init__(self, settings: SetSettings, folder: Path, remedies: Remedies) -> None:
        self._settings, self._folder, self._remedies = settings, folder, remedies
        self.findings: list[Finding] = []

    def require_complete(self, candidates: Sequence[Candidate]) -> None:
        """Asks in one message for all that is missing, and refuses slices that do not fit."""
        lacking: dict[str, list[Candidate]] = {}
        for candidate in candidates:
            for what in filter(self._is_needed, candidate.episode.lacks):
                lacking.setdefault(what, []).append(candidate)
        if lacking:
            causes = [f"no {what} for {describe_group(group)}" for what, group in lacking.items()]
            remedies = [self._question(what, group) for what, group in lacking.items()]
            if len(lacking) > 1:
                remedies = [f"The {w}: {text}" for w, text in zip(lacking, remedies, strict=True)]
            what, (first, *_) = next(iter(lacking.items()))
            cause = f"There is {', and '.join(causes)}."
            refusal = Disagreement(
                "set_incomplete", first.episode.paths[0], cause, " ".join(remedies)
            )
            complete = [
                one for one in candidates if not any(map(self._is_needed, one.episode.lacks))
            ]
            raise refusal.among([complete], f"an episode without a {what}")
        _require_slices_fit(candidates)

    def _is_needed(self, what: str) -> bool:
        if what == "colour order":
            return self._settings.cameras != {}
        return what != "task" or not self._settings.task

    def _question(self, what: str, group: Sequence[Candidate]) -> str:
        """Each folder of recordings has a line of its own."""
        questions = first_groups(list(dict.fromkeys(one.episode.lacks[what] for one in group)))
        if what == "task":
            return f"{questions} Or, for all: {self._remedies.under('task', '…')}."
        if what == "rate":
            return f"{questions} Or, for all: {self._remedies.under('recorded_fps', ...)}."
        return questions

    def sizes(self, candidates: Sequence[Candidate]) -> dict[str, tuple[int, int]]:
        return shared_sizes(candidates, self._settings.size, self._folder, self._remedies)

    def rate(self, candidates: Sequence[Candidate]) -> float:
        return shared_rate(candidates, self._settings.fps, self._folder, self._remedies)

    def features(self, candidates: Sequence[Candidate]) -> tuple[dict[str, Feature], Joints]:
        features, joints, findings = shared_features(
            candidates, self._settings, self._folder, self._remedies
        )
        self.findings += findings
        return features, joints

    def robot_type(self, candidates: Sequence[Candidate]) -> str | None:
        """The robot that all episodes name, or None if they name several."""
        robots = grouped(candidates, lambda one: robot_name(one.episode.robot_type))
        if len(robots) > 1:
            described = {robot or "unnamed": group for robot, group in robots.items()}
            cause = f"Its episodes name several robots. {describe_groups(described)}"
            remedy = "If they are not one kind of robot, narrow `where` by robot."
            self.findings.append(warning("set_robots", self._folder, cause, remedy))
            return None
        spellings = {candidate.episode.robot_type for candidate in candidates}
        if len(spellings) == 1:
            return spellings.pop()
        [usual_name] = robots
        return usual_name

    def compare_units(self, candidates: Sequence[Candidate]) -> None:
        """Warns if the units that were guessed for the episodes differ.

        It is only a suspicion. `ValueAgreement` reads the values, and refuses what is certain.
        """
        if any(SAME_UNITS in rule.unit_changes for rule in self._settings.convert):
            return
        # The guess was made of the recorded values.
        as_recorded = [one for one in candidates if not _has_other_units(one)]
        units = grouped(as_recorded, lambda one: one.row.facts.get("joint_units"))
        known = [name for name in units if name]
        if len(known) < 2:
            return
        shares = ", ".join(f"{name} in {counted(len(units[name]), 'episode')}" for name in known)
        wheres = " or ".join(
            self._remedies.line("where", self._remedies.condition(f"joint_units = '{name}'"))
            for name in known
        )
        cause = (
            f"Judged by their ranges, which can mislead, the joints are in different units: "
            f"{shares}. Statistics over all of them fit none."
        )
        remedy = (
            f"Give each its own set, with {wheres}. Or state their units in "
            f"{self._remedies.convert_setting}."
        )
        self.findings.append(warning("mixed_joint_units", self._folder, cause, remedy))

    def note_given_task(self, candidates: Sequence[Candidate]) -> None:
        untitled = [one for one in candidates if not one.episode.task]
        if untitled:
            cause = f"The set's `task` is used for {describe_group(untitled)}, which have none."
            self.findings.append(info("task_given", self._folder, cause))


def _require_slices_fit(candidates: Sequence[Candidate]) -> None:
    for candidate in candidates:
        for name, signal in candidate.episode.signals.items():
            for part, (start, end) in signal.parts.items():
                if signal.dim and not 0 <= start < end <= signal.dim:
                    cause = (
                        f"In {candidate.dataset}, the slice {part} is {start:,} to {end:,} of a "
                        f"{name} of {counted(signal.dim, 'number')}."
                    )
                    remedy = "Mend the dataset's meta/modality.json, or remove it."
                    others = [one for one in candidates if one.dataset != candidate.dataset]
                    refusal = Disagreement("slice_invalid", signal.path, cause, remedy)
                    raise refusal.among([others], "a slice that does not fit its vector")


def _has_other_units(candidate: Candidate) -> bool:
    """Whether `convert` changes the arm's units. A rule for the gripper alone does not."""
    for signal in candidate.episode.signals.values():
        if signal.conversion:
            pairs = zip(signal.conversion.scale, signal.conversion.offset, strict=True)
            changed_joints = sum(scale != 1 or offset != 0 for scale, offset in pairs)
            if changed_joints > 1:
                return True
    return False
