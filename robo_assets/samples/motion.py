"""How the sample arm moves: it carries a block across the table, and then back."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

SHOULDER_HEIGHT = 0.13  # metres, as are all lengths here
LINK = 0.21
HAND = 0.11
BLOCK = 0.055


@dataclass(frozen=True)
class MotionPlan:
    """What a seed decides. A spot is a bearing from the arm's base and a distance."""

    frames_per_carry: float
    start: float
    spots: tuple[tuple[float, float], tuple[float, float]]


@dataclass(frozen=True)
class Pose:
    """Places are (bearing, distance, height)."""

    fingertips: tuple[float, float, float]
    block: tuple[float, float, float]
    opening: float  # 0: closed on the block, 1: wide open


@lru_cache(maxsize=64)
def motion_plan(seed: int) -> MotionPlan:
    pace, start, left, right, near, far = np.random.default_rng(seed).random(6).tolist()
    spots = (-0.5 - 0.4 * left, 0.23 + 0.05 * near), (0.5 + 0.4 * right, 0.29 + 0.05 * far)
    return MotionPlan(64 + 24 * pace, 2 * start, spots)


def pose(number: int, seed: int) -> Pose:
    plan = motion_plan(seed)
    carries, phase = divmod(plan.start + number / plan.frames_per_carry, 1)
    here, there = plan.spots[::-1] if carries % 2 else plan.spots
    carrying = phase < 0.6
    progress = phase / 0.6 if carrying else (phase - 0.6) / 0.4
    arc = math.sin(math.pi * progress) ** 2
    along = (1 - math.cos(math.pi * progress)) / 2 if carrying else 1
    bearing, distance = (a + (b - a) * along for a, b in zip(here, there, strict=True))
    if carrying:
        block = (bearing, distance, BLOCK / 2 + 0.13 * arc)
        return Pose(block, block, 0.08 * arc)
    raised = (bearing * (1 - 0.3 * arc), distance - 0.04 * arc, BLOCK / 2 + 0.14 * arc)
    return Pose(raised, (bearing, distance, BLOCK / 2), arc)


def arm_angles(distance: float, height: float) -> tuple[float, float]:
    """The upper arm's slope and the elbow's bend that put the fingertips there."""
    rise = height + HAND - SHOULDER_HEIGHT
    half_bend = math.acos(math.hypot(distance, rise) / (2 * LINK))
    return math.atan2(rise, distance) + half_bend, 2 * half_bend


def joints(numbers: ArrayLike, *, seed: int = 0, count: int = 6) -> NDArray[np.float32]:
    """(N, count) smooth joint values in radians, within ±2.2, for the pictures of `draw`.

    The first six are pan, shoulder, elbow, wrist flex, wrist roll and gripper. Others sway.
    """
    frames = np.asarray(numbers, dtype=np.int64)
    values = 0.5 * np.sin(np.outer(frames, np.linspace(0.04, 0.09, max(count, 6))) + seed)
    values += np.linspace(-0.3, 0.3, values.shape[1])
    for row, number in zip(values, frames.tolist(), strict=True):
        now = pose(number, seed)
        slope, bend = arm_angles(*now.fingertips[1:])
        row[:4] = now.fingertips[0], slope, -bend, bend - slope - math.pi / 2
        row[5] = now.opening
    return values[:, :count].astype(np.float32)
