"""The part of a video that is one episode, and how the parts of a packed video fit together."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from msgspec import Struct
from msgspec.structs import replace

_A_LITTLE_SECONDS = 0.5


class Misfit(Struct, frozen=True):
    """An episode's range does not start where the one before it ends."""

    episode: int
    start: float  # of the first range that this casts doubt on
    seconds: float


class CountedRange(Struct, frozen=True):
    """An episode's frames, if its video has one for each row of each of its episodes."""

    first: int
    stop: int
    total: int  # the rows of all those episodes
    is_near: bool  # each listed range of the video is at most a little off
    ranges_meet: bool  # each listed range starts where the one before it ends


class VideoSpan(Struct, frozen=True, omit_defaults=True):
    """Times are in seconds from the video's first frame."""

    file: str  # relative to the dataset
    start: float = 0.0
    stop: float | None = None  # None: to the end
    is_unnumbered: bool = False  # the list names no file, and this is the camera's only one
    # Of a packed video as a whole:
    overlap: Misfit | None = None  # the largest up to this span
    gap: Misfit | None = None  # the first
    listed_end: float | None = None  # of the last episode's own frames
    listed_stop: float | None = None  # of its range, which may hold spare ones too
    counted: CountedRange | None = None  # only where the list and the rows disagree


def fit_together(
    episodes: Sequence[int], spans: Sequence[VideoSpan], lengths: Sequence[int | None], fps: float
) -> list[VideoSpan]:
    """Takes one video's spans by their start. Each then ends where the next starts, or sooner."""
    own_ends = [
        span.start + length / fps if length else span.stop or span.start
        for span, length in zip(spans, lengths, strict=True)
    ]
    rounding = 0.5 / fps
    gap = Misfit(episodes[0], spans[0].start, spans[0].start) if spans[0].start > rounding else None
    overlap, fitted = None, [spans[0]]
    for episode, span, end_before in zip(episodes[1:], spans[1:], own_ends, strict=False):
        before = fitted[-1]
        distance = span.start - (end_before if before.stop is None else before.stop)
        if distance > rounding:
            gap = gap or Misfit(episode, span.start, distance)
        elif -distance > (overlap.seconds if overlap else rounding) and before.stop is not None:
            overlap = Misfit(episode, span.start, -distance)
            if end_before > span.start + rounding:
                before = replace(before, overlap=overlap)
        stop = span.start if before.stop is None else min(before.stop, span.start)
        fitted[-1:] = [replace(before, stop=stop), replace(span, overlap=overlap)]
    listed_end = min(own_ends[-1], spans[-1].stop or own_ends[-1])
    return [
        replace(span, gap=gap, listed_end=listed_end, listed_stop=spans[-1].stop) for span in fitted
    ]


def with_counted_ranges(
    spans: Sequence[VideoSpan], rows: Sequence[int], fps: float
) -> list[VideoSpan]:
    """Takes one video's fitted spans by their start, and the number of rows of each.

    Where the spans are not what the rows add up to, each is given the range that they do.
    """
    ranges_meet = not any(span.gap or span.overlap for span in spans)
    firsts = [0, *accumulate(rows)]
    is_exact, is_near, error = ranges_meet, True, 0.0
    for span, first, count in zip(spans, firsts, rows, strict=False):
        # A range that is off by half of its episode may as well be another take's.
        limit = min(_A_LITTLE_SECONDS * fps, count / 2 - 0.25)
        for seconds, frame in ((span.start, first), (span.stop, first + count)):
            if seconds is not None:
                # A writer adds up durations, so each time inherits the error of the one before.
                inherited, error = error, seconds * fps - frame
                is_near &= min(abs(error), abs(error - inherited)) <= limit
                is_exact &= abs(error) < 0.25
    if is_exact:
        return list(spans)
    return [
        replace(span, counted=CountedRange(first, stop, firsts[-1], is_near, ranges_meet))
        for span, (first, stop) in zip(spans, pairwise(firsts), strict=True)
    ]
