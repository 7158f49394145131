"""The topics that say when an episode starts and stops, and what its task is."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from robo_assets.core.errors import BadInput
from robo_assets.core.names import some
from robo_assets.formats.bags.fields import members
from robo_assets.sources.bags.references import CORRECT_IT, Reference
from robo_assets.sources.bags.settings import EpisodeRule
from robo_assets.sources.bags.tracks import SECOND, Times, Track

_START = re.compile(
    r"((episode|record|recording)[ _-]?)?(start|started|begin)([ _-]\w+)?|recording"
)
_STOP = re.compile(r"((episode|record|recording)[ _-]?)?(stop|stopped|end|ended)([ _-]\w+)?|idle")
_EMPTY_FIELD = "structure_needs_at_least_one_member"  # what ROS 2 puts in std_msgs' Empty
_LATE_TASK_NS = SECOND // 2  # a task that is published this soon after the start holds from it


class Take(NamedTuple):
    """The time that was recorded as one episode. None where only the bag's own end bounds it."""

    start: int | None = None
    stop: int | None = None
    is_unfinished: bool = False  # the marker that should stop it never came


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
        times, takes = self.track.times.tolist(), list[Take]()
        current: Any = None
        for time, episode in zip(times, self._episodes(rule), strict=True):
            if episode != current:
                if current is not None:
                    takes[-1] = Take(takes[-1].start, time)
                takes += [] if episode is None else [Take(time)]
                current = episode
        if not takes:
            raise self._refusal("never marks the start of an episode", "Leave `episodes` out.")
        takes[-1] = takes[-1]._replace(is_unfinished=current is True)
        return takes

    def tasks(self, steps: Times) -> list[tuple[int, str]]:
        """From which step on each text holds. It is empty if none was published by their end."""
        texts = self._in_turn()
        if not all(isinstance(text, str) for text in texts):
            raise self._refusal("holds no text, so it cannot be the task", CORRECT_IT)
        published = [(t, text.strip()) for t, text in zip(self.track.times, texts, strict=True)]
        tasks: list[tuple[int, str]] = []
        for time, text in published:
            if text and time <= steps[-1]:
                if time <= steps[0] + _LATE_TASK_NS or not tasks:
                    tasks = [(0, text)]
                elif text != tasks[-1][1]:
                    tasks.append((int(np.searchsorted(steps, time)), text))
        return tasks

    def _in_turn(self) -> Sequence[Any]:
        return [self._values[number] for number in self.track.numbers]

    def _episodes(self, rule: EpisodeRule) -> Sequence[Any]:
        """After each message, what tells its episode from the last: a number, or True until it
        stops. None while no episode runs."""
        if self._is_empty:
            return range(len(self.track.numbers))
        values = self._in_turn()
        if rule.start or rule.stop or any(isinstance(value, str) for value in values):
            return self._by_words([str(value).strip().lower() for value in values], rule)
        if set(values) <= {0, 1}:
            return [bool(value) or None for value in values]
        return [value if value >= 0 else None for value in values]  # it counts the episodes

    def _by_words(self, words: Sequence[str], rule: EpisodeRule) -> Sequence[Any]:
        start = re.compile(re.escape(rule.start.strip().lower())) if rule.start else _START
        stop = re.compile(re.escape(rule.stop.strip().lower())) if rule.stop else _STOP
        unknown = sorted(
            {word for word in words if not (start.fullmatch(word) or stop.fullmatch(word))}
        )
        if unknown and not rule.start:
            remedy = 'Add its words to `episodes`, as in start = "go", stop = "halt".'
            raise self._refusal(f"says {some(list(map(repr, unknown)))}", remedy)
        # Without a word for stopping, each start begins another episode.
        has_stops = any(map(stop.fullmatch, words))
        episodes: list[Any] = [None]
        for place, word in enumerate(words):
            if start.fullmatch(word):
                episodes.append(True if has_stops else place)
            else:
                episodes.append(None if stop.fullmatch(word) else episodes[-1])
        return episodes[1:]

    def _refusal(self, fault: str, remedy: str) -> BadInput:
        return BadInput("bag_field", self._path, f"{self._reference.text} {fault}.", remedy)
