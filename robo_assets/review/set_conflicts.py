"""Finds all that would stop a set's build. The planner stops at the first, so it is run again."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from cachetools import LRUCache

from robo_assets.core.errors import Cancelled
from robo_assets.core.findings import Finding
from robo_assets.core.home import relative_findings
from robo_assets.core.plan import Outcome, Unit
from robo_assets.episode.camera_roles import scene_first
from robo_assets.review.set_fixes import Fix
from robo_assets.review.set_trial import UNNAMED, Attempt, Trial
from robo_assets.sets.camera_agreement import NO_CAMERA_IN_COMMON
from robo_assets.sets.cameras import camera_names
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import describe_group
from robo_assets.sets.remedies import UNKNOWN
from robo_assets.sets.settings import SetSettings
from robo_assets.sets.tallies import tally_here
from robo_assets.sets.unit_rules import only_these

_MOST_ATTEMPTS = 24
_MOST_GROUPS = 8  # that are offered as all that the set is to keep
_MOST_ALIKE = 2  # warnings of one rule
_OPEN_FORMS = 64


class Searches:
    """One search at a time. Each can use the tallies of the one before, which take longest."""

    def __init__(self) -> None:
        self._turn, self._asking = threading.Lock(), threading.Lock()
        self._latest: LRUCache[str, object] = LRUCache(_OPEN_FORMS)  # by form: its last request
        self._tallies: dict[str, tuple[Outcome, TemporaryDirectory[str]]] = {}  # by unit key

    def conflicts(self, form: str, trial: Callable[[], Trial]) -> dict[str, Any]:
        """A search stops once the same form has asked for another."""
        request, used = object(), set()
        with self._asking:
            self._latest[form] = request

        def require_wanted() -> None:
            with self._asking:
                if self._latest.get(form) is not request:
                    raise Cancelled("The form has changed since, so this check was stopped.")

        def run(unit: Unit) -> Outcome:
            require_wanted()
            if unit.key not in self._tallies:
                folder = TemporaryDirectory(prefix="robo-assets-trial-")
                try:
                    self._tallies[unit.key] = tally_here(unit, Path(folder.name)), folder
                except BaseException:
                    folder.cleanup()
                    raise
            used.add(unit.key)
            return self._tallies[unit.key][0]

        with self._turn:
            require_wanted()
            answer = _Search(trial(), run).answer()
            self._forget(self._tallies.keys() - used)
            return answer

    def _forget(self, keys: set[str]) -> None:
        for key in keys:
            self._tallies.pop(key)[1].cleanup()


class _Search:
    def __init__(self, trial: Trial, run: Callable[[Unit], Outcome]) -> None:
        self._trial, self._run = trial, run
        self._attempts: list[Attempt] = []
        self._conflicts: dict[str, dict[str, Any]] = {}  # by cause

    def answer(self) -> dict[str, Any]:
        is_complete = self._explore(self._trial.settings, None, ())
        as_it_is = self._attempts[0]
        warnings = [one for one in as_it_is.findings if one.severity == "warning"]
        conflicts = list(self._conflicts.values())
        if self._trial.unready_tables:
            # A build reads those tables first, so it would not miss their episodes.
            warnings = [
                one
                for one in warnings
                if one.rule != "set_id_missing" and not one.cause.endswith("not been built yet.")
            ]
            conflicts = conflicts if self._trial.membership.candidates else []
        return {
            "conflicts": conflicts,
            "is_complete": is_complete,
            "has_transforms": any(attempt.is_cut_short for attempt in self._attempts),
            "unready": self._trial.unready_tables,
            "warnings": self._first_of_each_rule(warnings, as_it_is),
            "summary": as_it_is.summary,
        }

    def _explore(
        self, settings: SetSettings, only: set[str] | None, assumed: Sequence[str]
    ) -> bool:
        """Whether every check has had its turn, after this attempt and those that follow it."""
        if len(self._attempts) == _MOST_ATTEMPTS:
            return False
        attempt = self._trial.attempt(settings, only, self._run)
        self._attempts.append(attempt)
        if not (refusal := attempt.refusal):
            return not attempt.is_cut_short
        if refusal.cause in self._conflicts:  # a fix has not helped, or another way led here
            return False
        groups = _distinct(attempt.groups)
        conflict = self._described(refusal, attempt)
        conflict["narrowings"] = [self._keeping(group) for group in groups[:_MOST_GROUPS]]
        self._conflicts[refusal.cause] = conflict | {"assumed": assumed}
        if fix := self._supposition(refusal, conflict["fixes"], groups):
            fixed = fix.applied_to(settings)
            if fixed != settings and self._explore(fixed, only, [*assumed, fix.words]):
                return True
        explored = [
            self._explore(settings, _ids(group), [*assumed, _keeping_words(group)])
            for group in groups
        ]
        return bool(explored) and all(explored)

    def _supposition(
        self, refusal: Finding, fixes: Sequence[Fix], groups: Sequence[Sequence[Candidate]]
    ) -> Fix | None:
        """A way past the refusal that keeps all episodes, so that their other conflicts show."""
        if NO_CAMERA_IN_COMMON in refusal.cause:
            own_names = (camera_names(group[0].episode) for group in groups)
            if scenes := [scene_first(names)[0] for names in own_names if names]:
                return Fix("One camera of each group is the scene", {"cameras": {"scene": scenes}})
        if asked := [fix.asks_for for fix in fixes if fix.asks_for]:
            # A rate that the set has already makes no conflict of its own.
            rates = (one.episode.fps for one in self._trial.membership.candidates)
            stand_ins = {"task": UNKNOWN, "recorded_fps": min(filter(None, rates), default=30)}
            return Fix("What is missing is given", {key: stand_ins[key] for key in asked})
        return fixes[0] if fixes else None

    def _first_of_each_rule(
        self, warnings: Sequence[Finding], attempt: Attempt
    ) -> list[dict[str, Any]]:
        """Some rules warn of each episode."""
        by_rule = defaultdict(list)
        for warning in warnings:
            by_rule[warning.rule].append(warning)
        described = []
        for alike in by_rule.values():
            described += [self._described(one, attempt) for one in alike[:_MOST_ALIKE]]
            described[-1]["more"] = len(alike[_MOST_ALIKE:])
        return described

    def _described(self, finding: Finding, attempt: Attempt) -> dict[str, Any]:
        [shown] = relative_findings(self._trial.home, [finding])
        return {
            "rule": shown.rule,
            # The set's own folder says nothing, but a raw file is where the fault is.
            "path": None if self._trial.is_own_folder(finding.path) else shown.path,
            "cause": shown.cause.replace(f"the set {UNNAMED}", "the set"),
            "remedy": shown.remedy,
            "fixes": attempt.remedies.fixes_for(finding),
        }

    def _keeping(self, group: Sequence[Candidate]) -> Fix:
        condition = only_these(group, self._trial.membership.candidates)
        return Fix(_keeping_words(group), condition=condition)


def _keeping_words(group: Sequence[Candidate]) -> str:
    return f"Keep only {describe_group(group)}"


def _ids(group: Sequence[Candidate]) -> set[str]:
    return {one.row.episode_id for one in group}


def _distinct(groups: Sequence[Sequence[Candidate]]) -> list[Sequence[Candidate]]:
    return list({frozenset(_ids(group)): group for group in groups if group}.values())
