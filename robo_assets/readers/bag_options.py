"""Where a stream lies in a bag. Its positions are the episode's steps, each with its messages.

A message's *number* counts those of its topic from 0, through all of the bag's files.
"""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

import msgspec
from msgspec import Struct

from robo_assets.episode.stream import ReaderOptions

# A place from which a topic can be read: the number of its next message, a file among the
# stream's `paths`, and an address in that file.
Start = tuple[int, int, int]


class Messages(Struct, frozen=True, omit_defaults=True):
    """Those of one topic that a stream takes."""

    topic: str
    numbers: Sequence[int]  # at each position
    stamp_intervals_ns: Sequence[int]  # each from the position before; the first is the stamp
    starts: Sequence[Start]
    first_numbers: Sequence[int]  # in each of the stream's files
    field: str = ""  # of a signal: the path of its values in a message
    keys: Sequence[str] = ()  # those of them that it takes
    holds: bool = False  # the topic is published on change, so its messages may lie far apart

    def start_before(self, number: int) -> Start:
        return self.starts[bisect_right(self.starts, number, key=lambda start: start[0]) - 1]

    def place(self, position: int) -> tuple[int, int]:
        """Its message's file among the stream's, and its number within that file."""
        number = self.numbers[position]
        file = bisect_right(self.first_numbers, number) - 1
        return file, number - self.first_numbers[file]

    @property
    def stamps_ns(self) -> list[int]:
        return list(accumulate(self.stamp_intervals_ns))


class BagOptions(ReaderOptions, frozen=True):
    reader = "bag"

    parts: Sequence[Messages]  # side by side; a camera has one
    definitions: dict[str, str] = msgspec.field(
        default_factory=dict
    )  # the user's .msg files, if the bag lacks its own

    # Of a signal.
    order: Sequence[int] = ()  # of the parts' values, where they do not follow each other
    is_order_free: bool = False  # all have names, and the user has not put them in an order

    # Of a camera. Each start of a video is at or before one of its keyframes.
    keyframes: Sequence[int] = ()
    bgr: bool = False  # red and blue are in each other's place, unlike what its messages say
