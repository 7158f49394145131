"""The review page's requests. On homes of your own: `python -m benchmarks.review SMALL LARGE`."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import psutil

from benchmarks.homes import built_homes, compare_named_homes, copies
from benchmarks.measure import BenchmarkError, robo_assets, table

_CHECK = "the check of many raw files, after it"  # that of a few is part of the list


def run(work: Path, shared: Path, quick: bool) -> str:
    return compare(built_homes(work, quick), 1 if quick else 5)


def compare(homes: Sequence[Path], rounds: int = 5) -> str:
    with copies(homes) as copied:
        visits = [[_visit(home, number) for home in copied.values()] for number in range(rounds)]
    rows = []
    for name in visits[0][0]:
        cells = [name]
        for kind in range(len(visits[0][0][name])):
            small, large = (
                statistics.median(visit[size][name][kind] for visit in visits) for size in (0, 1)
            )
            grows = "" if name == _CHECK else f"{large / max(small, 1):.1f}x"
            cells += [f"{small:,.0f} → {large:,.0f}", grows]
        rows.append(cells + [""] * (5 - len(cells)))
    return "\n\n".join(
        [
            "## The review page",
            f"{' → '.join(copied)}. Medians, with a new server in each round.",
            table(["request", "wall ms", "grows", "server's CPU ms", "grows"], rows),
        ]
    )


def _visit(home: Path, number: int) -> dict[str, tuple[float, ...]]:
    command = robo_assets("review", "--port", "0", "--home", home)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            process, costs = psutil.Process(server.pid), dict[str, tuple[float, ...]]()
            for name, request in _requests(server.stdout.readline().split()[-1], number):
                started, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
                request()
                wall = time.perf_counter() - started
                costs[name] = 1000 * wall, 1000 * (sum(process.cpu_times()[:2]) - cpu)
            return costs | {"memory, in MB": (process.memory_info().rss / 1e6,)}
        finally:
            server.terminate()


def _requests(origin: str, number: int) -> Iterator[tuple[str, Callable[[], object]]]:
    def get(route: str, **parameters: object) -> bytes:
        with urlopen(f"{origin}/api/{route}?{urlencode(parameters)}") as response:
            return bytes(response.read())

    def label(episode_id: str) -> None:
        labels = [f"round={number}"]
        body = json.dumps({"kind": "edit", "episode_ids": [episode_id], "labels": labels})
        headers = {"origin": origin, "content-type": "application/json"}
        urlopen(Request(f"{origin}/api/decide", body.encode(), headers)).close()

    get("home")  # as the page does first
    yield "the first list", partial(get, "episodes")
    yield _CHECK, partial(get, "checked")
    ids = json.loads(get("ids"))
    if json.loads(get("episodes", where="num_frames > 0"))["count"] != len(ids) or not ids:
        raise BenchmarkError("The condition did not find every episode.")
    one, two, three = (ids[(3 * number + place) * 997 % len(ids)] for place in range(3))
    yield "another order or facet", partial(get, "episodes", source="lerobot", sort="idle_share")
    yield "a SQL condition", partial(get, "episodes", where="num_frames > 0")
    yield "a thumbnail", partial(get, "thumbnail", id=one)
    yield "an episode, ready to play", partial(get, "recording", id=two)
    yield "its findings and outputs", partial(get, "episode", id=two)
    yield "a decision, then findings", lambda: (label(two), get("episode", id=three))
    yield "a decision, then the list", lambda: (label(three), get("episodes"))


if __name__ == "__main__":
    compare_named_homes(compare)
