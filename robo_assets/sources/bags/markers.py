"""The topics that say when an episode starts and stops, and what its task is."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, error, warning
from robo_assets.core.names import some
from robo_assets.formats.bags.fields import members
from robo_assets.sources.bags.references import CORRECT_IT, Reference
from robo_assets.sources.bags.settings import EpisodeRule
from robo_assets.sources.bags.tracks import SECOND, Times, Track

_START = re.compile(
    r"((episode|record|recording)[ _-]?)?(start|started|begin)([ _-]\w+)?|recording"
)
_STOP = re.compile(r"((episode|record|recording)[ _-]?)?(stop|stopped|end|ended)([ _-]\w+)?|idle")
_COUNT = re.compile(r"index|idx|number|num|count|(?<![a-z])id(?![a-z])", re.IGNORECASE)
_EMPTY_FIELD = "structure_needs_at_least_one_member"  # what ROS 2 puts in std_msgs' Empty
_LATE_TASK_NS = SECOND // 2  # a task that is published this soon after the start holds from it


class Take(NamedTuple):
    """The time that was recorded as one episode. None where only the bag's own end bounds it."""

    start: int | None = None
    stop: int | None = None
    findings: Sequence[Finding] = ()


class Marker:
    """A topic with one value in each message."""

    def __init__(self, reference: Reference, path: str) -> None:
        self._reference, self._path, log = reference, path, reference.log
        self.track = Track(reference.topic, log, np.arange(log.count), holds=True)
        self._values = log.fields[reference.field].single_values
        self._is_empty = set(members(log.first_fields) or ()) <= {"__msgtype__", _EMPTY_FIELD}
        if len(self._values) != log.count and not self._is_empty:
            raise self._refusal("does not have just one value in each message", CORRECT_IT)

    def takes(self, rule: EpisodeRule) -> list[Take]:
        """A take has a finding where its markers leave a doubt."""
        values = range(len(self.track.numbers)) if self._is_empty else self._in_turn()
        if rule.start or rule.stop or any(isinstance(value, str) for value in values):
            takes = self._by_words([str(value).strip().lower() for value in values], rule)
        elif self._is_empty or not set(values) <= {0, 1} or self._is_named_as_count(values):
            takes = self._by_changes([value if value >= 0 else None for value in values])
        else:
            takes = self._last_must_stop(self._by_changes([value or None for value in values]))
        if not takes:
            raise self._refusal("never marks the start of an episode", "Leave `episodes` out.")
        return takes

    def tasks(self, steps: Times) -> list[tuple[int, str]]:
        """From which step on each text holds. It is empty if none was published by their end."""
        texts = self._in_turn()
        if not all(isinstance(text, str) for text in texts):
            raise self._refusal("holds no text, so it cannot be the task", CORRECT_IT)
        published = [(t, text.strip()) for t, text in zip(self.track.times, texts, strict=True)]
        tasks: list[tuple[int, str]] = []
        for time, text in published:
            if not text and time <= steps[0]:  # the last task was withdrawn
                tasks = []
            elif text and time <= steps[-1]:
                if time <= steps[0] + _LATE_TASK_NS or not tasks:
                    tasks = [(0, text)]
                elif text != tasks[-1][1]:
                    tasks.append((int(np.searchsorted(steps, time)), text))
        return tasks

    def _in_turn(self) -> Sequence[Any]:
        return [self._values[number] for number in self.track.numbers]

    def _is_named_as_count(self, values: Sequence[Any]) -> bool:
        return type(values[0]) is not bool and bool(_COUNT.search(self._reference.text))

    def _by_changes(self, episodes: Sequence[Any]) -> list[Take]:
        """`episodes` tells after each message which one runs, or is None."""
        takes, current = list[Take](), None
        for time, episode in zip(self.track.times.tolist(), episodes, strict=True):
            if episode != current:
                if current is not None:
                    takes[-1] = takes[-1]._replace(stop=time)
                takes += [] if episode is None else [Take(time)]
                current = episode
        return takes

    def _by_words(self, words: Sequence[str], rule: EpisodeRule) -> list[Take]:
        start = re.compile(re.escape(rule.start.strip().lower())) if rule.start else _START
        stop = re.compile(re.escape(rule.stop.strip().lower())) if rule.stop else _STOP
        others = sorted(
            {word for word in words if not (start.fullmatch(word) or stop.fullmatch(word))}
        )
        has_stops = any(map(stop.fullmatch, words))
        if (others and not (rule.start or rule.stop)) or (rule.stop and not has_stops):
            remedy = 'Give its words in `episodes`, as in start = "go", stop = "halt".'
            raise self._refusal(f"says {some(list(map(repr, sorted(set(words)))))}", remedy)
        # A status is repeated by a timer. An event is not, so a second start is a new attempt.
        is_status = sum(one == other for one, other in pairwise(words)) > max(3, len(words) / 2)
        takes: list[Take] = []
        for time, word in zip(self.track.times.tolist(), words, strict=True):
            is_running = bool(takes) and takes[-1].stop is None
            if start.fullmatch(word) and not (is_running and is_status):
                if is_running:
                    takes[-1] = takes[-1]._replace(stop=time)
                if is_running and has_stops:
                    takes[-1] = self._doubted(takes[-1], "starts it again before a stop", error)
                takes.append(Take(time))
            elif is_running and stop.fullmatch(word):
                takes[-1] = takes[-1]._replace(stop=time)
            elif is_running and word in others:
                takes[-1] = self._doubted(takes[-1], f"says {word!r} within it", warning)
        if takes and stop.fullmatch(words[0]) and not is_status:
            fault = "first stops an episode that it never started, and that one is not used"
            takes[0] = self._doubted(takes[0], fault, warning, "Record from before the start.")
        return self._last_must_stop(takes) if has_stops else takes

    def _last_must_stop(self, takes: list[Take]) -> list[Take]:
        if takes and takes[-1].stop is None:
            takes[-1] = self._doubted(takes[-1], "does not stop it before the bag ends", warning)
        return takes

    def _doubted(
        self,
        take: Take,
        fault: str,
        report: Callable[..., Finding],
        remedy: str = "Exclude it if it is unfinished, or was meant to be discarded.",
    ) -> Take:
        finding = report(
            "bag_marker", self._path, f"The marker {self._reference.text} {fault}.", remedy
        )
        return take._replace(findings=[*dict.fromkeys([*take.findings, finding])])

    def _refusal(self, fault: str, remedy: str) -> BadInput:
        return BadInput("bag_field", self._path, f"{self._reference.text} {fault}.", remedy)
