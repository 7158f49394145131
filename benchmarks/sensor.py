"""The real sensors' ticks, without launching the runs that they ask for.

On homes of your own: `python -m benchmarks.sensor SMALL LARGE`.
"""

import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks import inputs
from benchmarks.homes import built_homes, compare_named_homes, copies
from benchmarks.measure import BenchmarkError, table
from benchmarks.workspace import apart, cached, clear, run_named

_HEADER = ["home", "sensor", "ticks", "longest tick, s", "CPU s of all", "until"]


def run(work: Path, shared: Path, quick: bool) -> str:
    """One partition is never split between slices, so one large task is the worst case."""
    episodes = 50 if quick else 50_000
    model = cached(work, inputs.yor_episodes, 1, 3, 48) / "ep_0000"
    home = work / "home"
    clear(home)
    for number in range(episodes):
        if number % 10_000 == 0:  # a file takes only so many links
            model = shutil.copytree(model, home / f"model-{number}")
        shutil.copytree(model, home / f"raw/yor/task/ep_{number:05d}", copy_function=os.link)
    (home / "robo_assets.toml").write_text("settle_seconds = 0\n[yor]\nimg_size = 8\n")
    task = _row(f"one YOR task of {episodes:,} episodes", home, "yor", "task")
    clear(home)
    return compare(built_homes(work, quick), [task])


def compare(homes: Sequence[Path], further: Sequence[list[str]] = ()) -> str:
    rows = []
    with copies(homes) as copied:
        for title, home in copied.items():
            rows += [_row(title, home, pipeline) for pipeline in ("lerobot", "sets")]
            rows.append(_row(title, home, "lerobot", _link_a_dataset_again(home)))
    return f"## Sensors\n\n{table(_HEADER, [*rows, *further])}"


def _link_a_dataset_again(home: Path) -> str:
    """Under a name that a round reaches last. The recordings themselves are left alone."""
    raw = home / "raw" / "lerobot"
    recordings = raw.readlink()
    raw.unlink()
    raw.mkdir()
    for entry in recordings.iterdir():
        (raw / entry.name).symlink_to(entry)
    (raw / "zz_new").symlink_to(next(recordings.rglob("meta")).parent)
    return "zz_new"


def _row(title: str, home: Path, pipeline: str, new: str = "") -> list[str]:
    seconds, cpu_s = apart(run_named, "sensor", "ticks", home, pipeline, new)
    until = "what is new is launched" if new else "all has been looked at"
    return [title, pipeline, str(len(seconds)), f"{max(seconds):.1f}", f"{cpu_s:.1f}", until]


def ticks(home: Path, pipeline: str, new: str) -> tuple[list[float], float]:
    """Each one's time and the CPU time of all, until `new` is launched, or else a round ends."""
    os.environ["ROBO_ASSETS_HOME"] = str(home)
    import dagster as dg

    from robo_assets.config.loading import load_config
    from robo_assets.core.home import Home
    from robo_assets.definitions import defs
    from robo_assets.defs.instance import open_instance
    from robo_assets.defs.sensor_cursors import CursorFile

    sensor, config = defs.resolve_sensor_def(f"{pipeline}_sensor"), load_config(Home.at(home))
    with open_instance(config) as instance:
        seconds, cursor, cpu = list[float](), None, time.process_time()
        while True:
            with dg.build_sensor_context(
                instance_ref=instance.get_ref(), cursor=cursor, definitions=defs
            ) as context:
                started = time.monotonic()
                result = sensor.evaluate_tick(context)
                seconds.append(time.monotonic() - started)
            if (result.skip_message or "").startswith("Still looking"):
                time.sleep(config.general.sensor_interval_seconds)
                continue
            cursor = result.cursor
            jobs = ("build_lerobot_episodes", "build_yor_patch_dataset")
            built = [one.partition_key for one in result.run_requests or () if one.job_name in jobs]
            if built != [new] * len(built):
                raise BenchmarkError(f"{home} is not fresh: the sensor would build {built[0]}.")
            if built or not CursorFile(config.dagster_folder, pipeline, cursor).read().resume_at:
                if new and not built:
                    raise BenchmarkError(f"The sensor missed {new}: {result.skip_message}")
                return seconds, time.process_time() - cpu


if __name__ == "__main__":
    compare_named_homes(compare)
