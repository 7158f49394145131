"""The check for a camera whose picture stands still while the robot is at work."""

from typing import TypedDict

from robo_assets.checks.check import QUALITY, Check, EpisodeData, Measure, WatchedCamera
from robo_assets.checks.lazy_numpy import np
from robo_assets.checks.motion import moving_steps
from robo_assets.checks.result import QualityResult
from robo_assets.checks.stillness import Stillness, Stretch
from robo_assets.checks.thumbnails import Thumbnail, is_black
from robo_assets.core.findings import warning
from robo_assets.core.rules import Rule
from robo_assets.episode.record import STATE

FROZEN_SECONDS = 2.0
SHORTEST_FROZEN_EPISODE = 10  # frames
FEWEST_FROZEN_SAMPLES = 3


class _Spells(TypedDict):
    span: int  # the steps from the first frame examined to the last
    still: int  # of those steps
    spells: list[tuple[int, int]]  # the first and last frame of each long one, the longest first


class _StillFrames:
    """Black frames are passed over, as they have a rule of their own."""

    def __init__(self, fps: float) -> None:
        self._fps = fps
        self._examined = 0
        self._span = Stretch(0, 0)
        self._has_black = False
        self._stillness: Stillness | None = None

    def see(self, thumbnail: Thumbnail, frame: int) -> None:
        self._span = Stretch(self._span.first if self._examined else frame, frame)
        self._examined += 1
        if is_black(thumbnail):
            self._has_black = True
        elif self._stillness:
            self._stillness.see(thumbnail, frame)
        else:
            self._stillness = Stillness(thumbnail, frame, FROZEN_SECONDS * self._fps)

    def summary(self) -> _Spells | None:
        stillness, span = self._stillness, self._span
        if stillness is None or not span.steps:
            return None
        # Sampled keyframes each differ mildly, and have no still spells between them.
        is_enough = self._examined >= FEWEST_FROZEN_SAMPLES and span.steps >= self._fps
        is_one_picture = stillness.is_one_picture and is_enough and not self._has_black
        is_long = span.steps + 1 >= min(SHORTEST_FROZEN_EPISODE, FROZEN_SECONDS * self._fps + 1)
        if is_long and (is_one_picture or stillness.longest == span):
            spells = [span]
        else:
            spells = sorted(stillness.long, key=lambda spell: -spell.steps)
        return _Spells(
            span=span.steps,
            still=span.steps if is_one_picture else stillness.steps,
            spells=[(spell.first, spell.last) for spell in spells],
        )


def _of_camera(camera: WatchedCamera, seen: _Spells, data: EpisodeData) -> QualityResult:
    facts = {"frozen_share": round(seen["still"] / seen["span"], 4)}
    spells = _during_motion(seen["spells"], camera, data)
    if not spells:
        return QualityResult(facts)
    first, last = spells[0]
    finding = warning(
        "frozen_camera",
        camera.path,
        f"{camera.subject} stands still from frame {first} to {last}.",
        "If anything moved in its view then, the camera hung: exclude the episode.",
    )
    share = (last - first + 1) / (seen["span"] + 1)
    return QualityResult(facts, [finding.at_frame(first, last).measuring(share)])


def _during_motion(
    spells: list[tuple[int, int]], camera: WatchedCamera, data: EpisodeData
) -> list[tuple[int, int]]:
    """Leaves out those in which the state shows that the robot had not started, or had finished."""
    if not spells or STATE not in data.values or not len(camera.frames):
        return spells
    state = data.values[STATE]
    if not state.size or not np.isfinite(state).all():
        return spells
    state = state.reshape(len(state), -1)
    names = data.episode.signals[STATE].names
    moving = moving_steps(state, names if len(names) == state.shape[1] else (), is_delta=False)
    # A state that never moves may be dead, so it excuses nothing.
    steps = moving or range(len(camera.frames))
    last_step = len(camera.frames) - 1
    start, end = (camera.frames[min(step, last_step)] for step in (steps[0], steps[-1]))
    least = min(FROZEN_SECONDS * camera.fps / 2, end - start)
    return [(first, last) for first, last in spells if min(last, end) - max(first, start) >= least]


CHECK = Check(
    version=1,
    measures=[
        Measure(
            "frozen_share",
            "DOUBLE",
            "Share of the examined span in which the picture stands still, in the worst camera.",
        )
    ],
    rules=[
        Rule(
            QUALITY,
            "frozen_camera",
            "warning",
            "The picture stands still for 2 s, or for the whole of an episode of 10 frames or "
            "more.",
        )
    ],
    monitor=_StillFrames,
    of_camera=_of_camera,
)
