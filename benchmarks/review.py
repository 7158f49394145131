"""The review page's requests, on built homes of 5,000 and 50,000 LeRobot episodes."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from itertools import count
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import psutil

from benchmarks import inputs
from benchmarks.measure import BenchmarkError, Command, measure, robo_assets, table
from benchmarks.workspace import cached, clear

CONFIG = "[sets.everything]\n"


def run(work: Path, shared: Path, quick: bool) -> str:
    sizes, episodes, rounds = ((1, 2), 4, 1) if quick else ((80, 800), 63, 5)
    small, large = (_measure_at(work, size, episodes, rounds) for size in sizes)
    header = ["request", *(f"{size * episodes:,} episodes" for size in sizes), "grows"]
    rows = [
        [name, f"{small[name]:,.0f}", f"{large[name]:,.0f}", f"{large[name] / small[name]:.1f}x"]
        for name in small
    ]
    return f"## The review page\n\nMilliseconds on the server, as medians.\n\n{table(header, rows)}"


def _measure_at(work: Path, datasets: int, episodes: int, rounds: int) -> dict[str, float]:
    home = work / f"home-{datasets}"
    link = home / "raw" / "lerobot"
    clear(home / "edits.csv")  # the rest is kept for the next run, as its build is not measured
    if not link.exists():
        link.parent.mkdir(parents=True)
        link.symlink_to(cached(work, inputs.lerobot_datasets, datasets, episodes))
    (home / "robo_assets.toml").write_text(CONFIG)
    measure(Command(robo_assets("build", "--home", home)))
    return measure_home(home, rounds)


def measure_home(home: Path, rounds: int) -> dict[str, float]:
    command = robo_assets("review", "--port", "0", "--home", home)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            times = _requests(server.stdout.readline().split()[-1], rounds)
            return times | {"memory, in MB": psutil.Process(server.pid).memory_info().rss / 1e6}
        finally:
            server.terminate()


def _requests(origin: str, rounds: int) -> dict[str, float]:
    def get(route: str, **parameters: object) -> bytes:
        with urlopen(f"{origin}/api/{route}?{urlencode(parameters)}") as response:
            return bytes(response.read())

    def label(episode_id: str) -> None:
        body = json.dumps({"kind": "edit", "episode_ids": [episode_id], "labels": ["seen=true"]})
        headers = {"origin": origin, "content-type": "application/json"}
        urlopen(Request(f"{origin}/api/decide", body.encode(), headers)).close()

    times = {"the first list": _milliseconds(lambda: get("episodes"))}
    ids, places = json.loads(get("ids")), count()
    if json.loads(get("episodes", where="num_frames > 0"))["count"] != len(ids) or not ids:
        raise BenchmarkError("The condition did not find every episode.")

    def another() -> str:
        return str(ids[next(places) * 997 % len(ids)])

    requests: dict[str, Callable[[], object]] = {
        "another order or facet": lambda: get("episodes", source="lerobot", sort="idle_share"),
        "a SQL condition": lambda: get("episodes", where="num_frames > 0"),
        "a thumbnail": lambda: get("thumbnail", id=another()),
        "an episode, ready to play": lambda: get("recording", id=another()),
        "its findings and outputs": lambda: get("episode", id=another()),
        "a set": lambda: get("set", name="everything"),
        "a decision, then findings": lambda: (label(another()), get("episode", id=another())),
        "a decision, then the list": lambda: (label(another()), get("episodes")),
    }
    for name, request in requests.items():
        times[name] = statistics.median(_milliseconds(request) for _ in range(rounds))
    return times


def _milliseconds(request: Callable[[], object]) -> float:
    started = time.perf_counter()
    request()
    return (time.perf_counter() - started) * 1000
