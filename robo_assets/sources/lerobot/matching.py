"""Which frame of a video each row of a LeRobot episode shows.

A recorder either writes one frame for each row, whatever its clock says, or lets the camera run
on its own. In the first case rows and frames are paired in order, and in the second by time.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted

WALL_CLOCK_SHARE = 0.15  # by which a recorder's loop may miss its nominal rate

_ON_A_FRAME = 0.1  # periods
_IN_A_HOLE = 0.75
_COPY_AGAIN = "Copy the video again, or record the episode again."


@dataclass(frozen=True)
class Match:
    """Rows at the end that have no frame are left out."""

    positions: NDArray[np.int64]  # (rows,), among the episode's frames
    skew_ms: NDArray[np.float64]  # each frame's time less its row's; none if the clocks are ignored
    findings: list[Finding]


@dataclass(frozen=True)
class Proof:
    """From another episode or camera, that the recorder writes a frame for each row."""

    pace: float
    same_camera: bool


@dataclass(frozen=True)
class Clocks:
    """One camera of one episode. Times ascend, in seconds from the episode's start."""

    video: Path
    stamps: NDArray[np.float64]  # of the rows
    times: NDArray[np.float64]  # of the frames
    period: float  # the video's
    cut_off: bool = False  # the file itself breaks off in this episode

    @cached_property
    def nearest(self) -> NDArray[np.int64]:
        """Each row's frame, as if the video ran on at both ends, so that nothing is clamped."""
        inside = np.searchsorted((self.times[:-1] + self.times[1:]) / 2, self.stamps)
        beyond = (self.stamps - np.clip(self.stamps, self.times[0], self.times[-1])) / self.period
        return np.asarray(inside + np.rint(np.clip(beyond, -(2**40), 2**40)), dtype=np.int64)

    @cached_property
    def agree(self) -> bool:
        """Whether pairing in order and pairing by time come to the same."""
        return bool((self.nearest == np.arange(len(self.stamps))).all())

    @property
    def prove_frame_per_row(self) -> bool:
        """Equal counts under clocks that disagree are no accident."""
        return len(self.times) == len(self.stamps) and not self.agree

    @property
    def row_period(self) -> float:
        return float(np.median(np.diff(self.stamps)))

    @property
    def pace(self) -> float:
        """Frames to a row, by the clocks."""
        return self.row_period / self.period

    @property
    def spare_by_time(self) -> int:
        """Frames after the last row's; below 0, the number that are lacking."""
        spare = len(self.times) - 1 - int(self.nearest[-1])
        # A video at a higher rate than the rows has frames between them, and so after the last.
        between = max(1, round(self.pace)) - 1
        return max(spare - between, min(spare, 0))

    @property
    def counts(self) -> str:
        return (
            f"The episode has {counted(len(self.times), 'frame')} here, up to "
            f"{self.times[-1]:.3f} s, for {counted(len(self.stamps), 'row')}, up to "
            f"{self.stamps[-1]:.3f} s."
        )


def check_timestamps(path: Path, stamps: NDArray[np.float64]) -> None:
    remedy = "Record the episode again, or write its timestamps afresh."
    if not (finite := np.isfinite(stamps)).all():
        cause = f"The timestamp of frame {finite.argmin():,} is {stamps[finite.argmin()]}."
        raise BadInput("not_finite", path, cause, remedy).at_row(finite.argmin())
    if (back := np.diff(stamps) <= 0).any():
        row = int(back.argmax()) + 1
        cause = (
            f"The timestamp goes from {stamps[row - 1]:g} s to {stamps[row]:g} s at frame {row:,}."
        )
        raise BadInput("timestamps_reset", path, cause, remedy).at_row(row)


def frames_between(
    seconds: NDArray[np.float64], start: float, stop: float | None, period: float
) -> range:
    """The frames from `start` up to `stop`. Both are rounded sums, so each gets half a period."""
    bounds = np.array([start, np.inf if stop is None else stop]) - period / 2
    first, end = np.searchsorted(seconds, bounds).tolist()
    return range(first, max(first, end))


def match_rows(clocks: Clocks, *, tolerance: int, proof: Proof | None = None) -> Match:
    """`tolerance` is the number of frames that the video may lack."""
    if not len(clocks.times):
        cause = "It has no frame in the time that the list of episodes gives."
        raise BadInput("video_too_short", clocks.video, cause, "Copy the dataset again.")
    if _pairs_in_order(clocks, tolerance, proof):
        return _in_order(clocks, tolerance)
    return _by_time(clocks, tolerance)


def _pairs_in_order(clocks: Clocks, tolerance: int, proof: Proof | None) -> bool:
    stamps, times, nearest = clocks.stamps, clocks.times, clocks.nearest
    if clocks.agree or len(times) == len(stamps):
        return not clocks.agree
    filmed = (nearest >= 0) & (nearest < len(times))
    distances = np.abs(times[nearest[filmed]] - stamps[filmed]) / clocks.period
    # Stamps that fall on the frames' own times, where there are frames, were taken from them.
    missed = (distances > _ON_A_FRAME) & (distances < _IN_A_HOLE)
    on_frames = filmed.sum() > 1 and not missed.any()
    other_rate = abs(clocks.pace - 1) > WALL_CLOCK_SHARE
    if proof and proof.same_camera:  # another may run on its own clock, at that very pace
        other_rate &= abs(clocks.pace / proof.pace - 1) > WALL_CLOCK_SHARE
    if other_rate or (on_frames and (np.diff(nearest[filmed]) != 1).any()):
        return False
    if proof or on_frames:
        return bool(proof)
    by_count, by_time = abs(len(times) - len(stamps)), abs(clocks.spare_by_time)
    if min(by_count, by_time) <= tolerance or len(times) < len(stamps):
        return by_count < by_time
    cause = (
        f"{clocks.counts} Neither the counts nor the clocks agree, so nothing shows which frame "
        "goes with which row."
    )
    remedy = "If the recorder wrote a frame for each row, make `timestamp` frame_index / fps."
    raise BadInput("timestamps_drift", clocks.video, cause, remedy)


def _in_order(clocks: Clocks, tolerance: int) -> Match:
    stamps, times = clocks.stamps, clocks.times
    spare = len(times) - len(stamps)
    findings = _check_end(clocks, spare, max(-spare, 0), tolerance)
    positions = np.arange(min(len(times), len(stamps)))
    skew = (times - times[0])[positions] - (stamps - stamps[0])[positions]
    remedy = "Give both the times frame_index / fps: LeRobot itself would read other frames."
    if np.abs(skew).max() <= clocks.period / 2:
        cause = (
            f"The timestamps start at {stamps[0]:g} s, and the video at {times[0]:g} s. "
            "As both count and rate agree, rows and frames are paired in order."
        )
        findings.append(warning("timestamps_offset", clocks.video, cause, remedy))
        return Match(positions, skew * 1000, findings)
    row = int(np.abs(skew).argmax())
    cause = (
        f"Row {row:,} is stamped {stamps[row]:g} s, and frame {row:,} is shown at "
        f"{times[row]:g} s. As the recorder wrote a frame for each row, they are paired in order."
    )
    findings.append(warning("wall_clock_timestamps", clocks.video, cause, remedy).at_row(row))
    return Match(positions, np.empty(0), findings)


def _by_time(clocks: Clocks, tolerance: int) -> Match:
    stamps, times, nearest = clocks.stamps, clocks.times, clocks.nearest
    if nearest[0] < 0:
        cause = (
            f"The timestamps start at {stamps[0]:g} s, before the first frame at {times[0]:g} s."
        )
        raise BadInput("timestamps_drift", clocks.video, cause, "Make the timestamps start at 0.")
    positions = nearest[nearest < len(times)]
    skew = times[positions] - stamps[: len(positions)]
    findings = _check_holes(clocks, np.abs(skew) > _IN_A_HOLE * clocks.period, tolerance)
    if not findings and (uneven := np.diff(positions, prepend=-1) != 1).any():
        cause = (
            f"By their timestamps, {counted(int(uneven.sum()), 'row')} of {len(positions):,} skip "
            f"or repeat a frame, first row {uneven.argmax():,}. Each shows its nearest frame."
        )
        remedy = "Check the recorder's frame rate."
        finding = warning("frames_uneven", clocks.video, cause, remedy)
        findings.append(finding.at_row(uneven.argmax()))
    ending = _check_end(clocks, clocks.spare_by_time, len(stamps) - len(positions), tolerance)
    return Match(positions, skew * 1000, [*ending, *findings])


def _check_holes(clocks: Clocks, in_hole: NDArray[np.bool_], tolerance: int) -> list[Finding]:
    """For a video that kept its clock when it lost frames."""
    if not in_hole.any():
        return []
    edges = np.flatnonzero(np.diff(in_hole, prepend=False, append=False))
    longest = int((edges[1::2] - edges[::2]).max())
    cause = (
        f"It lost frames inside the episode: those of {counted(int(in_hole.sum()), 'row')}, "
        f"first row {edges[0]:,}, and up to {longest:,} in a row."
    )
    if longest > tolerance:
        raise BadInput("frames_lost", clocks.video, cause, _COPY_AGAIN).at_row(edges[0])
    cause += " Each shows its nearest."
    return [warning("frames_lost", clocks.video, cause, _COPY_AGAIN).at_row(edges[0])]


def _check_end(clocks: Clocks, spare: int, rows_left: int, tolerance: int) -> list[Finding]:
    """`rows_left` is the number of rows, at the end, that got no frame."""
    if spare > 0:
        cause = f"{clocks.counts} The frames after the last row's are not used."
        remedy = "That is harmless if they are the tail of a discarded take."
        return [warning("frames_without_row", clocks.video, cause, remedy)]
    if not rows_left:
        return []
    cause = (
        f"{clocks.counts} The file breaks off there."
        if clocks.cut_off
        else f"{clocks.counts} Nothing shows where frames were lost, so a row may show one that "
        f"is up to {-spare:,} too late."
    )
    kept = len(clocks.stamps) - rows_left
    if rows_left > tolerance or kept < 2:
        raise BadInput("video_too_short", clocks.video, cause, _COPY_AGAIN)
    cause += f" The first {kept:,} rows are kept."
    return [warning("rows_without_frame", clocks.video, cause, _COPY_AGAIN)]
