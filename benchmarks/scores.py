"""What each score finds, when one kind of fault is planted in some of a real SO-100's demos."""

import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import robo_assets
from benchmarks.measure import table
from robo_assets.checks.check import EpisodeData
from robo_assets.checks.runner import compare_episodes, run_checks
from robo_assets.core.manifest import EpisodeRow
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Locator, Stream

Demo = tuple[NDArray[Any], NDArray[Any]]  # states and actions
Fault = Callable[[NDArray[Any], NDArray[Any], float, np.random.Generator], Demo]

SCORES = ("jitter", "action_lag_s", "tracking_error", "pause_share", "outlier")
RECORDINGS = {
    "SO-100": ("real/raw/lerobot/phospho/bounding-box-test1", 30.0),
    "Push-T": ("real/zarr/pusht.zarr", 10.0),
}
_FAULTY_SHARE = 0.2


def shaky(states: Any, actions: Any, fps: float, random: np.random.Generator) -> Demo:
    """Noise of 1% of each joint's range, in the action."""
    return states, actions + random.normal(0, 0.01 * np.ptp(actions, axis=0), actions.shape)


def late_state(states: Any, actions: Any, fps: float, random: np.random.Generator) -> Demo:
    """The state is logged 0.2 s late."""
    steps = round(0.2 * fps)
    return states[:-steps], actions[steps:]


def blocked(states: Any, actions: Any, fps: float, random: np.random.Generator) -> Demo:
    """The arm stands still for a second, while the action goes on."""
    start, held = int(random.uniform(0.3, 0.6) * len(states)), states.copy()
    held[start : start + round(fps)] = states[start]
    return held, actions


def paused(states: Any, actions: Any, fps: float, random: np.random.Generator) -> Demo:
    """The operator waits for two seconds."""
    repeats = np.ones(len(states), int)
    repeats[int(random.uniform(0.3, 0.7) * len(states))] = round(2 * fps)
    return states.repeat(repeats, axis=0), actions.repeat(repeats, axis=0)


def cut_short(states: Any, actions: Any, fps: float, random: np.random.Generator) -> Demo:
    """Its last 40% is missing."""
    end = int(0.6 * len(states))
    return states[:end], actions[:end]


FAULTS: dict[str, Fault] = {
    "shaky": shaky,
    "late state": late_state,
    "blocked": blocked,
    "paused": paused,
    "cut short": cut_short,
}


def run(work: Path, shared: Path, quick: bool) -> str:
    parts = ["## Scores"]
    for title, (place, fps) in RECORDINGS.items():
        if not (shared / place).exists():
            return "The scores were skipped: ../shared/real is absent."
        demos = read_demos(shared / place)
        clean, lengths = scores_of(demos, fps), [len(actions) for _, actions in demos]
        found = {
            name: auroc(demos, fps, fault, 2 if quick else 20) for name, fault in FAULTS.items()
        }
        rows = [
            [
                f"`{score}`",
                f"{np.nanmedian(clean[score]):.3f}",
                f"{_rank_correlation(clean[score], lengths):.2f}",
                *(f"{found[name][score]:.2f}" for name in FAULTS),
            ]
            for score in SCORES
        ]
        header = [f"{title}, {len(demos)} demos", "median", "with length", *FAULTS]
        parts.append(table(header, rows))
    return "\n\n".join(parts)


def read_demos(recording: Path) -> list[Demo]:
    with warnings.catch_warnings(action="ignore", category=robo_assets.RoboAssetsWarning):
        episodes = robo_assets.read(recording)
        return [(one["observation.state"][:], one["action"][:]) for one in episodes]


def scores_of(demos: Sequence[Demo], fps: float) -> dict[str, NDArray[np.float64]]:
    """As a build measures them. NaN stands for one that is not measured."""
    streams = [Stream(name=name, data=Locator("", "parquet")) for name in (STATE, ACTION)]
    episode, rows = Episode(fps=fps, streams=streams), []
    for number, (states, actions) in enumerate(demos):
        facts = run_checks(EpisodeData(episode, {STATE: states, ACTION: actions})).facts
        rows.append(EpisodeRow(str(number), "", "", "", len(actions), None, facts=facts))
    measured = [row.facts for row in compare_episodes(rows)]
    return {name: np.array([one.get(name) for one in measured], float) for name in SCORES}


def auroc(demos: Sequence[Demo], fps: float, fault: Fault, rounds: int) -> dict[str, float]:
    """The chance that a faulty demo scores above a sound one. A tie, or no score, counts half."""
    wins: dict[str, list[float]] = {name: [] for name in SCORES}
    for seed in range(rounds):
        random = np.random.default_rng(seed)
        is_faulty = random.permutation(len(demos)) < _FAULTY_SHARE * len(demos)
        planted = [
            fault(*demo, fps, random) if faulty else demo
            for demo, faulty in zip(demos, is_faulty, strict=True)
        ]
        for name, values in scores_of(planted, fps).items():
            signs = np.nan_to_num(np.sign(values[is_faulty][:, None] - values[~is_faulty]))
            wins[name].append(float(signs.mean() + 1) / 2)
    return {name: float(np.mean(own)) for name, own in wins.items()}


def _rank_correlation(scores: NDArray[np.float64], lengths: Sequence[int]) -> float:
    def ranks(values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.sign(values[:, None] - values).sum(axis=1))

    known = np.isfinite(scores)
    with np.errstate(all="ignore"):
        return float(np.corrcoef(ranks(scores[known]), ranks(np.array(lengths)[known]))[0, 1])
