"""Pictures of a small arm that moves a block on a table. Each carries its frame number."""

import math
from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from robo_assets.samples import motion
from robo_assets.samples.motion import joints
from robo_assets.samples.stamp import read_number, stamp

__all__ = ["draw", "joints", "read_number"]

Colour = tuple[int, int, int]
Point = NDArray[np.float64]  # x towards the table's front, y to the right, z up

_EYES = [(1.05, -0.3, 0.55), (0.65, -0.85, 0.5), (0.65, 0.85, 0.5), (0.6, 0.0, 1.1)]
_WALLS = [(214, 226, 238), (226, 222, 238), (214, 232, 224), (238, 228, 216)]
_TABLES = [(214, 182, 140), (196, 160, 120), (222, 204, 172)]
_ARMS = [(242, 128, 40), (250, 250, 248), (250, 196, 50), (70, 140, 220), (60, 176, 160)]
_BLOCKS = [(222, 56, 62), (52, 168, 92), (140, 84, 204), (226, 84, 160)]
_STEEL = (58, 64, 78)
_SUBPIXEL_BITS = 4
_DRIFT = 64  # pixels by which texture and grain wander
_TURN = np.linspace(0, 2 * math.pi, 24, endpoint=False)
_CIRCLE = np.c_[np.cos(_TURN), np.sin(_TURN), 0 * _TURN]


def draw(
    number: int,
    height: int,
    width: int,
    *,
    view: int = 0,
    seed: int = 0,
    noise: float = 0.0,
    moment: int | None = None,
) -> NDArray[np.uint8]:
    """Frame `number` of the episode `seed`, as (H, W, 3) RGB.

    Views are front, left, right and top. `noise` is the sensor grain's deviation as a share of
    full scale (0.01 is like a webcam); any noise also lays a drifting texture over the picture.
    The arm stands as in frame `moment`, if that is given.
    """
    canvas = _Canvas(_backdrop(height, width, view, seed).copy(), view)
    now = motion.pose(number if moment is None else moment, seed)
    bearing, distance, lift = now.fingertips
    slope, _ = motion.arm_angles(distance, lift)
    shoulder = _place(0, 0, motion.SHOULDER_HEIGHT)
    elbow = shoulder + motion.LINK * _place(bearing, math.cos(slope), math.sin(slope))
    wrist = _place(bearing, distance, lift + motion.HAND)
    palm = _place(bearing, distance, lift + motion.HAND / 2)
    spread = _place(bearing + math.pi / 2, motion.BLOCK * (0.6 + 0.4 * now.opening), 0)
    if canvas.depth(palm + spread) < canvas.depth(palm - spread):
        spread = -spread
    finger = _place(0, 0, -motion.HAND * 0.6)
    paint = _ARMS[seed % len(_ARMS)]

    shadow = _shade(_TABLES[seed % len(_TABLES)], 0.84)
    canvas.rod(_place(0, 0, 0), _place(bearing, distance, 0), 0.03, shadow)
    canvas.disc(_place(*now.block[:2], 0), motion.BLOCK * 0.85, shadow)
    canvas.box((0, 0, 0.02), (0.12, 0.12, 0.04), _STEEL)
    canvas.limb(_place(0, 0, 0.06), shoulder, 0.062, paint)
    canvas.limb(shoulder, elbow, 0.046, paint)
    canvas.limb(elbow, wrist, 0.038, paint)
    canvas.rod(palm + spread, palm + spread + finger, 0.012, _STEEL)
    canvas.box(now.block, (motion.BLOCK,) * 3, _BLOCKS[seed % len(_BLOCKS)])
    canvas.limb(wrist, palm, 0.03, paint)
    canvas.rod(palm + spread, palm - spread, 0.018, _STEEL)
    canvas.rod(palm - spread, palm - spread + finger, 0.012, _STEEL)

    if noise > 0:
        _roughen(canvas.rgb, np.random.default_rng([number, view, seed]), number, noise)
    stamp(canvas.rgb, number)
    return canvas.rgb


class _Canvas:
    """A picture, and the pinhole camera that looks at the table."""

    def __init__(self, rgb: NDArray[np.uint8], view: int) -> None:
        self.rgb = rgb
        self._eye, self._axes = _camera(view % len(_EYES))
        self._focal = 1.6 * min(rgb.shape[:2])
        self._centre = np.array([rgb.shape[1], rgb.shape[0]]) / 2

    def depth(self, point: Point) -> float:
        return float((point - self._eye) @ self._axes[2])

    def _project(self, points: ArrayLike) -> NDArray[np.int32]:
        seen = (np.asarray(points) - self._eye) @ self._axes.T
        pixels = seen[:, :2] / seen[:, 2:] * self._focal + self._centre
        return np.asarray(pixels * 2**_SUBPIXEL_BITS, dtype=np.int32)

    def polygon(self, corners: ArrayLike, colour: Colour) -> None:
        cv2.fillConvexPoly(self.rgb, self._project(corners), colour, cv2.LINE_AA, _SUBPIXEL_BITS)

    def disc(self, centre: Point, radius: float, colour: Colour) -> None:
        self.polygon(centre + radius * _CIRCLE, colour)

    def rod(self, start: Point, end: Point, diameter: float, colour: Colour) -> None:
        a, b = self._project([start, end]).tolist()
        self._line(a, b, diameter, self.depth(start), colour)

    def limb(self, start: Point, end: Point, diameter: float, colour: Colour) -> None:
        (a, b), depth = self._project([start, end]).tolist(), self.depth(start)
        self._line(a, b, diameter, depth, _shade(colour, 0.72))
        self._line(a, b, diameter * 0.72, depth, colour)
        self._line(a, a, diameter * 1.05, depth, _STEEL)
        self._line(a, a, diameter * 0.35, depth, (190, 196, 206))

    def _line(
        self, a: Sequence[int], b: Sequence[int], diameter: float, depth: float, colour: Colour
    ) -> None:
        thickness = max(1, round(diameter * self._focal / depth))
        cv2.line(self.rgb, a, b, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

    def box(self, place: Sequence[float], size: Sequence[float], colour: Colour) -> None:
        """Upright at (bearing, distance, height), and turned to its bearing."""
        centre = _place(*place)
        halves = [
            _place(place[0], size[0] / 2, 0),
            _place(place[0] + math.pi / 2, size[1] / 2, 0),
            _place(0, 0, size[2] / 2),
        ]
        for axis, light in enumerate((0.85, 0.7, 1.08)):
            out, u, v = halves[axis], halves[axis - 1], halves[axis - 2]
            face = centre + (out if out @ (self._eye - centre) > 0 else -out)
            corners = [face + u + v, face + u - v, face - u - v, face - u + v]
            self.polygon(corners, _shade(colour, light))


@lru_cache(maxsize=len(_EYES))
def _camera(view: int) -> tuple[Point, NDArray[np.float64]]:
    eye = np.array(_EYES[view])
    forward = np.array([0.13, 0.0, 0.1]) - eye
    right = np.cross(forward, [0, 0, 1])
    axes = np.array([right, np.cross(forward, right), forward])
    return eye, axes / np.linalg.norm(axes, axis=1, keepdims=True)


@lru_cache(maxsize=8)
def _backdrop(height: int, width: int, view: int, seed: int) -> NDArray[np.uint8]:
    wall = np.linspace(1.05, 0.82, height)[:, None, None] * _WALLS[seed // 2 % len(_WALLS)]
    canvas = _Canvas(wall.astype(np.uint8).repeat(width, axis=1), view)
    wood = _TABLES[seed % len(_TABLES)]
    canvas.box((0, 0.15, -0.02), (0.64, 0.96, 0.04), _shade(wood, 1 / 1.08))
    for x in np.linspace(-0.17, 0.47, 7)[1:-1]:
        canvas.rod(np.array([x, -0.48, 0]), np.array([x, 0.48, 0]), 0.002, _shade(wood, 0.92))
    for spot in motion.motion_plan(seed).spots:
        canvas.disc(_place(*spot, 0), 0.07, (248, 246, 240))
        canvas.disc(_place(*spot, 0), 0.06, _shade(wood, 1.06))
    return canvas.rgb


def _roughen(
    rgb: NDArray[np.uint8], random: np.random.Generator, number: int, noise: float
) -> None:
    height, width = rgb.shape[:2]
    texture, grain = _texture_and_grain(height + _DRIFT, width + _DRIFT)
    drift = [round(_DRIFT / 2 * (1 + math.sin(number / period))) for period in (47, 29)]
    jump = random.integers(_DRIFT, size=2)
    for layer, (y, x), gain in ((texture, drift, 9 / 32), (grain, jump, noise * 255 / 32)):
        cv2.addWeighted(rgb, 1, layer[y : y + height, x : x + width], gain, -128 * gain, dst=rgb)


@lru_cache(maxsize=2)
def _texture_and_grain(height: int, width: int) -> list[NDArray[np.uint8]]:
    """Both have a mean of 128 and a deviation of 32."""
    random = np.random.default_rng(0)
    coarse = [random.standard_normal((height // n + 2, width // n + 2)) for n in (3, 9, 27)]
    texture = np.sum([cv2.resize(octave, (width, height)) for octave in coarse], axis=0)
    layers = np.dstack([texture] * 3), random.standard_normal((height, width, 3))
    return [(128 + 32 * layer / layer.std()).clip(0, 255).astype(np.uint8) for layer in layers]


def _place(bearing: float, distance: float, height: float) -> Point:
    return np.array([distance * math.cos(bearing), distance * math.sin(bearing), height])


@lru_cache(maxsize=64)
def _shade(colour: Colour, light: float) -> Colour:
    red, green, blue = (min(255, round(channel * light)) for channel in colour)
    return red, green, blue
