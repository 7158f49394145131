"""Which frame of a camera each kept tick shows."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted
from robo_assets.labs.yor.clocks import Ticks
from robo_assets.labs.yor.layout import ROBOT_LOG

_COPY_AGAIN = "Copy the video and its log again"


@dataclass(frozen=True)
class CameraMatch:
    frames: NDArray[np.int64]  # (T,), positions in the video
    offsets_ns: NDArray[np.int64]  # (T,), each frame's time less its tick's


def nearest(times: NDArray[np.int64], moments: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each moment, the index of the closest of `times`, in any order. A tie goes earlier."""
    order = np.argsort(times, kind="stable")
    ordered = times[order]
    after = np.minimum(np.searchsorted(ordered, moments), len(ordered) - 1)
    before = np.maximum(after - 1, 0)
    later_is_closer = np.abs(ordered[after] - moments) < np.abs(ordered[before] - moments)
    return order[np.where(later_is_closer, after, before)]


def match_by_number(
    video: Path, num_frames: int, ticks: Ticks, tolerance: int, findings: list[Finding]
) -> CameraMatch:
    """For the head camera, whose frame each row of the log names."""
    lowest, highest, last = (
        int(ticks.head_frames.min()),
        int(ticks.head_frames.max()),
        num_frames - 1,
    )
    for asked, excess, edge in ((highest, highest - last, last), (lowest, -lowest, 0)):
        if excess > 0:
            verb = "ends" if asked > last else "starts"
            cause = f"It {verb} at frame {edge}, but {ROBOT_LOG} asks for frame {asked}."
            outcome = f"Frame {edge} stands in."
            findings.append(_mismatch(video, edge, cause, outcome, excess, tolerance))
    if last - highest > tolerance:
        cause = f"It runs to frame {last}, but {ROBOT_LOG} stops at frame {highest}."
        remedy = "If the log was cut off, copy it again."
        findings.append(warning("log_ends_early", video, cause, remedy).at_frame(highest))

    frames = np.clip(ticks.head_frames, 0, last)
    # This camera has no clock: a frame is as old as the first tick that shows it.
    _, first_tick, of_tick = np.unique(frames, return_index=True, return_inverse=True)
    return CameraMatch(
        frames[ticks.kept], ticks.times[first_tick[of_tick[ticks.kept]]] - ticks.kept_times
    )


def match_by_time(
    video: Path,
    num_frames: int,
    index_name: str,
    times: NDArray[np.int64],
    ticks: Ticks,
    tolerance: int,
    findings: list[Finding],
) -> CameraMatch:
    """For a wrist camera, whose index gives `times`."""
    if excess := abs(len(times) - num_frames):
        held, listed = counted(num_frames, "frame"), counted(len(times), "row")
        cause = f"It holds {held}, but {index_name} has {listed}."
        outcome = "They are paired from the start, and the rest is not used."
        last_paired = min(num_frames, len(times)) - 1
        findings.append(_mismatch(video, last_paired, cause, outcome, excess, tolerance))
    frames = nearest(times[:num_frames], ticks.kept_times)
    return CameraMatch(frames, times[frames] - ticks.kept_times)


def _mismatch(
    video: Path, edge: int, cause: str, outcome: str, excess: int, tolerance: int
) -> Finding:
    """`edge` is the frame at which the video and its log part."""
    if excess > tolerance:
        remedy = f"{_COPY_AGAIN}, or exclude the episode (frame_tolerance is {tolerance})."
        raise BadInput("frames_mismatch", video, cause, remedy).at_frame(edge)
    finding = warning("frames_within_tolerance", video, f"{cause} {outcome}", f"{_COPY_AGAIN}.")
    return finding.at_frame(edge)
