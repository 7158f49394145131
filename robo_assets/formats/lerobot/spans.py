"""The part of a video that is one episode, and how the parts of a packed video fit together."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace


class Misfit(Struct, frozen=True):
    """An episode's range does not start where the one before it ends."""

    episode: int
    start: float  # of the first range that this casts doubt on
    seconds: float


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
