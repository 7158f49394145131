"""Tells of a set that a shuffled loader would read slowly without a frame cache."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from robo_assets.core.findings import Finding, info
from robo_assets.core.names import counted
from robo_assets.readers import reader_class
from robo_assets.readers.cropped_camera import uncropped
from robo_assets.sets.candidate import Candidate

SLOW_KEYFRAME_INTERVAL = 30


def slow_reads(folder: Path, candidates: Sequence[Candidate], table: str) -> Iterator[Finding]:
    """`table` is the set's in the config."""
    if reasons := Counter(filter(None, map(_why_slow, candidates))):
        why = ", and ".join(f"{words} in {counted(n, 'episode')}" for words, n in reasons.items())
        cause = f"Without a frame cache, shuffled reads of this set are slow: {why}."
        remedy = f'To train on it in place, put `cache = "lossless"` or "jpeg" under [{table}].'
        yield info("slow_to_read", folder, cause, remedy)


def _why_slow(candidate: Candidate) -> str | None:
    cameras = candidate.episode.cameras
    interval = candidate.row.facts.get("keyframe_interval")
    for camera in cameras:
        if why := reader_class(uncropped(camera).data.reader).why_slow:
            return why
    if cameras and isinstance(interval, int) and interval > SLOW_KEYFRAME_INTERVAL:
        return f"keyframes are over {SLOW_KEYFRAME_INTERVAL} frames apart"
    return None
