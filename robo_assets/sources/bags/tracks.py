"""A *track* is the messages of a topic that carry the same values.

A topic has several where several nodes each publish some of its joints.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from robo_assets.sources.bags.scanning import TopicLog

Times = NDArray[np.int64]  # in nanoseconds

SECOND = 10**9
SLOW_PERIOD_NS = SECOND // 4
_MOST_OF_ONE_STAMP = 4  # on average; a relay may well repeat each message
_SMOOTHED_OVER = 5  # messages, so that jitter does not change a period
_STEADY = 0.2  # how far a timer's intervals may be from their median
_FEWEST_STEADY = 0.7


@dataclass(eq=False)
class Track:
    name: str  # for messages: its topic, and its joints if the topic has other tracks
    log: TopicLog
    numbers: NDArray[np.int64]  # of its messages, in the order of `times` once that is set
    holds: bool = False  # it is published only on change
    may_have_died: bool = False  # it `holds`, but neither the bag nor the mapping says so

    # The clock sets these.
    times: Times = field(default_factory=lambda: np.empty(0, np.int64))
    by_stamps: bool = False

    @property
    def topic(self) -> str:
        return self.log.connection.topic

    @property
    def is_known_to_hold(self) -> bool:
        return self.holds and not self.may_have_died

    @property
    def log_times(self) -> Times:
        return np.frombuffer(self.log.log_ns, np.int64)[self.numbers]

    @property
    def stamps(self) -> Times:
        return np.frombuffer(self.log.stamp_ns, np.int64)[self.numbers]

    @property
    def is_stamped(self) -> bool:
        """Not if its publisher leaves the stamp at zero, or at one time."""
        stamps = self.stamps
        advances = len(stamps) == 1 or stamps.min() < stamps.max()
        return bool(stamps.any() and advances) and _MOST_OF_ONE_STAMP * len(
            np.unique(stamps)
        ) > len(stamps)

    @cached_property
    def period_ns(self) -> float:
        return usual_period(self.times)

    @cached_property
    def is_sporadic(self) -> bool:
        """Slow, and with no beat that tells when its next message is due."""
        times = np.unique(self.times)
        return self.period_ns >= SLOW_PERIOD_NS and (len(times) < 3 or not is_steady(times))

    def keep(self, chosen: NDArray[np.int64] | NDArray[np.bool_]) -> None:
        self.numbers, self.times = self.numbers[chosen], self.times[chosen]


def is_steady(times: Times) -> bool:
    intervals = np.diff(np.sort(times))
    return bool(np.mean(np.abs(intervals / np.median(intervals) - 1) <= _STEADY) >= _FEWEST_STEADY)


def usual_period(times: Times) -> float:
    """In nanoseconds, of ascending times. 0 if there are not two different ones."""
    times = np.unique(times)
    if len(times) < 2:
        return 0
    reach = min(_SMOOTHED_OVER, max(1, len(times) // 4))
    return float(np.median(times[reach:] - times[:-reach])) / reach
