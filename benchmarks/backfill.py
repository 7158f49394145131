"""A backfill from the real UI beside `build`, on many small partitions of which one is bad."""

import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.request import Request, urlopen

import psutil

from benchmarks import inputs
from benchmarks.measure import BenchmarkError, Command, measure, robo_assets, table
from benchmarks.workspace import cached, clear

_ASSET = {"path": ["frame_shards"]}
# The first is what the button "Launch backfill" sends.
_LAUNCH = """mutation($asset: AssetKeyInput!) {
    launchPartitionBackfill(backfillParams: {assetSelection: [$asset], allPartitions: true}) {
        ... on LaunchBackfillSuccess { backfillId }
    }
}"""
_RUNS = """query($id: String!) {
    runsOrError(filter: {tags: [{key: "dagster/backfill", value: $id}]}) {
        ... on Runs { results { startTime endTime } }
    }
}"""
_COLOURS = """query($asset: AssetKeyInput!) {
    assetNodeOrError(assetKey: $asset) {
        ... on AssetNode { partitionStats { numMaterialized numFailed } }
    }
}"""


def run(work: Path, shared: Path, quick: bool) -> str:
    tasks = 3 if quick else 200
    recordings, home = cached(work, inputs.strips, tasks, 1, 2), work / "home"

    def prepare() -> None:
        clear(home)
        shutil.copytree(recordings, home / "raw/strips")
        bad = sorted((home / "raw/strips").glob("*.png"))[tasks // 2]
        bad.write_bytes(bad.read_bytes()[:200])

    built = measure(Command(robo_assets("build", "--home", home), prepare, exit_status=1))
    prepare()
    with _running_ui(home) as (ui, port):
        cpu_before, clicked = _cpu_seconds(ui), time.time()
        backfill = _ask(port, _LAUNCH, asset=_ASSET)["backfillId"]
        runs: list[dict[str, float]] = []
        while not (runs and runs[0]["endTime"]):
            time.sleep(1)
            runs = _ask(port, _RUNS, id=backfill)["results"]
        cpu_s = _cpu_seconds(ui) - cpu_before
        colours = _ask(port, _COLOURS, asset=_ASSET)["partitionStats"]
    if len(runs) != 1 or colours != {"numMaterialized": tasks - 1, "numFailed": 1}:
        raise BenchmarkError(f"The backfill made {len(runs)} runs, and left {colours}.")
    clear(home)
    started, ended = runs[0]["startTime"], runs[0]["endTime"]
    rows = [
        ["`build`", f"{built.wall_s:.1f}", f"{built.cpu_s:.1f}"],
        ["the backfill's run", f"{ended - started:.1f}", ""],
        [
            "from the click, with all of the UI's processes",
            f"{ended - clicked:.1f}",
            f"{cpu_s:.1f}",
        ],
    ]
    title = f"A backfill of {tasks} strip tasks, of which one is bad and fails alone"
    return f"## {title}\n\n{table(['', 'wall s', 'CPU s'], rows)}"


@contextmanager
def _running_ui(home: Path) -> Iterator[tuple[psutil.Process, int]]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    command = robo_assets("ui", "--no-sensors", "--port", str(port), "--home", home)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as ui:
        try:
            while not _answers(port):
                if ui.poll() is not None:
                    raise BenchmarkError(f"The UI exited with {ui.returncode}.")
                time.sleep(1)
            time.sleep(10)  # the daemon starts after the web server
            yield psutil.Process(ui.pid), port
        finally:
            ui.terminate()


def _answers(port: int) -> bool:
    with suppress(OSError):
        return bool(_ask(port, _COLOURS, asset=_ASSET))
    return False


def _ask(port: int, query: str, **variables: Any) -> Any:
    body = json.dumps({"query": query, "variables": variables}).encode()
    headers = {"Content-Type": "application/json"}
    with urlopen(Request(f"http://127.0.0.1:{port}/graphql", body, headers)) as response:
        [answer] = json.load(response)["data"].values()
    return answer


def _cpu_seconds(root: psutil.Process) -> float:
    """Of the living processes, and of those that they have waited for."""
    total = 0.0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total
