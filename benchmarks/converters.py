"""Each `robo-assets convert` beside its original script and its floor."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks import equality, inputs
from benchmarks.measure import (
    COSTS,
    Command,
    costs,
    interleaved,
    measure,
    python,
    robo_assets,
    table,
)
from benchmarks.workspace import apart, cached, clear, visible_files

ROUNDS = 3
_SCRIPT, _OURS, _AGAIN, _FLOOR = "script", "robo-assets", "robo-assets, nothing new", "floor"


@dataclass(frozen=True)
class Contest:
    title: str
    job: str  # as `convert` and the floors name it
    raw: Path
    flags: Sequence[str | Path]  # the last takes the output folder
    script: str
    same: Callable[[Path, Path], str]
    script_flags: Sequence[str] = ()
    # A script that is set up this way takes no flags, and writes these into `raw`.
    script_environment: Mapping[str, str] = field(default_factory=dict)
    script_outputs: Sequence[str] = ()


def yor(work: Path, shared: Path, quick: bool) -> str:
    episodes, ticks, height = (2, 30, 120) if quick else (8, 900, 480)
    raw = cached(work, inputs.yor_episodes, episodes, ticks, height)
    title = f"YOR: {episodes} episodes of three {height}p H.264 videos, {ticks} frames each"
    flags: list[str | Path] = ["--raw-root", raw, "--out-dir"]
    contest = Contest(title, "yor", raw, flags, "convert_yor.py", equality.same_tensors)
    return _run_contest(contest, work, shared, quick)


def strips(work: Path, shared: Path, quick: bool) -> str:
    frames = 20 if quick else 4008
    raw = cached(work, inputs.strips, 1, 2, frames)
    contest = Contest(
        f"Strips: one task, two strips of {frames:,} frames",
        "strips",
        raw,
        ["--tasks", inputs.STRIP_TASK, "--filedir", raw, "--outdir"],
        "preprocess_strips.py",
        equality.same_tensors,
        script_flags=["--num_workers", "1"],  # the other 15 would only import torch
    )
    return _run_contest(contest, work, shared, quick)


def clips(work: Path, shared: Path, quick: bool) -> str:
    episodes, frames, height = (2, 16, 120) if quick else (72, 100, 480)
    raw = cached(work, inputs.png_episodes, episodes, frames, height)
    title = f"Clips: {episodes} episodes of {frames} {height}p PNG frames"
    flags: list[str | Path] = ["--data-root", raw, "--cache-dir"]
    contest = Contest(title, "clips", raw, flags, "extract_clips.py", equality.same_clip_frames)
    return _run_contest(contest, work, shared, quick)


def select(work: Path, shared: Path, quick: bool) -> str:
    workers, demos, frames = (3, 3, 12) if quick else (32, 12, 300)
    raw = cached(work, inputs.campaign, workers, demos, frames)
    contest = Contest(
        f"Selection: {workers} workers with {demos} demos of {frames} steps",
        "select",
        raw,
        ["--run-root", raw, "--source", raw / "source.hdf5", "--out-dir"],
        "select_episodes.py",
        equality.same_selection,
        script_environment={"RUN_ROOT": str(raw), "SOURCE_HDF5": str(raw / "source.hdf5")},
        script_outputs=["selection.json", "render_plan.json", "gen"],
    )
    return _run_contest(contest, work, shared, quick)


def incremental(work: Path, shared: Path, quick: bool) -> str:
    episodes, ticks, height = (2, 30, 120) if quick else (12, 600, 480)
    recorded = cached(work, inputs.yor_episodes, episodes + 1, ticks, height)
    raw, out, newest = work / "raw", work / "out", f"ep_{episodes:04d}"

    def begin() -> None:
        clear(raw, out)
        shutil.copytree(recorded, raw, copy_function=os.link, ignore=shutil.ignore_patterns(newest))

    def record_one_more() -> None:
        shutil.copytree(recorded / newest, raw / newest)

    convert = robo_assets("convert", "yor", "--raw-root", raw, "--out-dir", out)
    steps = {
        "cold build": Command(convert, begin),
        "nothing new": Command(convert),
        "one new episode": Command(convert, record_one_more),
    }
    results = interleaved(steps, 1 if quick else ROUNDS)
    clear(raw, out)
    cold = results["cold build"].wall_s
    rows = [
        [name, *costs(measurement), f"{measurement.wall_s / cold:.0%}"]
        for name, measurement in results.items()
    ]
    title = f"Rebuilding: {episodes} YOR episodes of {ticks} frames at {height}p"
    return f"## {title}\n\n{table(['', *COSTS, 'of a cold build'], rows)}"


def _run_contest(contest: Contest, work: Path, shared: Path, quick: bool) -> str:
    ours, theirs, floor = work / "ours", work / "theirs", work / "floor"
    left_in_raw = [contest.raw / name for name in contest.script_outputs]
    convert = robo_assets("convert", contest.job, *contest.flags, ours)
    cold = Command(convert, lambda: clear(ours))
    measure(cold)  # fills the page cache, and tells how much the floor must write
    size = _bytes(ours)

    commands = {}
    if (script := shared / "baselines" / contest.script).exists():
        flags = (
            [] if contest.script_environment else [*contest.script_flags, *contest.flags, theirs]
        )
        commands[_SCRIPT] = Command(
            python("-B", script, *flags),
            lambda: clear(theirs, *left_in_raw),
            contest.script_environment,
        )
    commands[_OURS], commands[_AGAIN] = cold, Command(convert)
    least = python("-m", "benchmarks.floors", contest.job, contest.raw, floor, str(size))
    commands[_FLOOR] = Command(least, lambda: clear(floor))
    if contest.job == "select":  # the smallest build, which is mostly Dagster's
        commands["`import dagster`"] = Command(python("-c", "import dagster"))
    results = interleaved(commands, 1 if quick else ROUNDS)

    if _SCRIPT in results:
        verdict = f"Outputs: {apart(contest.same, ours, contest.raw if left_in_raw else theirs)}."
    else:
        verdict = f"The script was not run: there is no {script}."
    clear(ours, theirs, floor, *left_in_raw)
    first, base = next(iter(results.items()))
    rows = [[name, *costs(m), f"{base.wall_s / m.wall_s:.2f}x"] for name, m in results.items()]
    header = ["", *COSTS, f"speed against {first}"]
    return f"## {contest.title}\n\n{table(header, rows)}\n\n{verdict}"


def _bytes(folder: Path) -> int:
    return sum((folder / name).stat().st_size for name in visible_files(folder))
