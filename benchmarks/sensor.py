"""The real sensors' ticks on a home, without launching the runs that they ask for."""

import os
import shutil
import sys
import time
from pathlib import Path

from benchmarks import inputs
from benchmarks.measure import Command, measure, python, robo_assets, table
from benchmarks.workspace import cached, clear


def run(work: Path, shared: Path, quick: bool) -> str:
    """One partition is never split between ticks, so one large task is the worst case."""
    episodes = 50 if quick else 50_000
    model = cached(work, inputs.yor_episodes, 1, 3, 48) / "ep_0000"
    home = work / "home"
    clear(home)
    for number in range(episodes):
        if number % 10_000 == 0:  # a file takes only so many links
            model = shutil.copytree(model, home / f"model-{number}")
        shutil.copytree(model, home / f"raw/yor/task/ep_{number:05d}", copy_function=os.link)
    (home / "robo_assets.toml").write_text("settle_seconds = 0\n[yor]\nimg_size = 8\n")
    rows = []

    def tick(when: str) -> None:
        measurement = measure(Command(python("-m", "benchmarks.sensor", home)))
        rows.append([f"tick, {when}", measurement.stdout.strip(), f"{measurement.peak_mb:,.0f}"])

    tick("never built")
    built = measure(Command(robo_assets("build", "--home", home)))
    rows.append(["build", f"{built.wall_s:.1f}", f"{built.peak_mb:,.0f}"])
    tick("nothing new")
    shutil.copytree(model, home / "raw/yor/task/ep_new")
    tick("one new episode")
    clear(home)
    title = f"Sensors: one YOR task of {episodes:,} linked episodes"
    return f"## {title}\n\n{table(['', 'wall s', 'peak MB'], rows)}"


def tick_seconds(home: str) -> float:
    os.environ["ROBO_ASSETS_HOME"] = home
    import dagster as dg

    from robo_assets.definitions import defs

    sensor = defs.resolve_sensor_def("yor_sensor")
    with dg.instance_for_test() as instance:
        context = dg.build_sensor_context(instance_ref=instance.get_ref(), definitions=defs)
        started = time.monotonic()
        sensor.evaluate_tick(context)
        return time.monotonic() - started


if __name__ == "__main__":
    print(f"{tick_seconds(sys.argv[1]):.1f}")
