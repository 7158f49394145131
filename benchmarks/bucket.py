"""Exports from a MinIO on loopback: beside the same from the disk, and on two Dask workers."""

import filecmp
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil

from benchmarks import inputs
from benchmarks.measure import (
    COSTS,
    BenchmarkError,
    Command,
    costs,
    interleaved,
    measure,
    robo_assets,
    table,
)
from benchmarks.workspace import cached, clear, visible_files
from robo_assets_tests import buckets

_BUCKET = "lab"
_REAL = "real/raw/lerobot/phospho/bounding-box-test1"
_AS_DROID = (300, 180, 320, 3)  # steps, height, width and cameras
_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def export(work: Path, shared: Path, quick: bool) -> str:
    """The cache of downloads starts empty. MinIO's own work shares the same cores."""
    episodes, steps, height = (2, 12, 120) if quick else (4, 300, 480)
    jobs = {
        "ALOHA": (cached(work, inputs.aloha_episodes, episodes, steps, height), "--task", "Fold.")
    }
    if (shared / _REAL).is_dir() and not quick:
        jobs["the real SO-100 set"] = (shared / _REAL,)
    rows = []
    for job, (raw, *flags) in jobs.items():
        with _in_bucket(raw, work) as (uri, environment):
            remote = _export(work / "remote", uri, *flags)
            commands = {
                "from the disk": Command(
                    _export(work / "local", raw, *flags), lambda: clear(work / "local")
                ),
                "from the bucket": Command(
                    remote, lambda: clear(work / "remote", work / "downloads"), environment
                ),
                "again, with nothing new": Command(remote, None, environment),
            }
            results = interleaved(commands, 1 if quick else 3)
        _require_equal(work / "local", work / "remote")
        base = results["from the disk"].wall_s
        size = sum((raw / name).stat().st_size for name in visible_files(raw)) / 1e6
        for name, cost in results.items():
            rows.append(
                [f"{job}, {size:,.0f} MB", name, *costs(cost), f"{cost.wall_s / base:.2f}x"]
            )
        clear(work / "local", work / "remote", work / "downloads")
    header = ["job", "", *COSTS, "time"]
    return f"## From a bucket\n\n{table(header, rows)}\n\nOutputs: the same bytes."


def dask(work: Path, shared: Path, quick: bool) -> str:
    """An episode's cost is the difference between two sizes, which takes every start out."""
    few, many = (1, 2) if quick else (4, 24)
    shape = (10, *_AS_DROID[1:]) if quick else _AS_DROID
    measured = []
    for episodes in (few, many):
        raw = cached(work, inputs.rlds_dataset, episodes, *shape)
        with _in_bucket(raw, work) as (uri, environment), _cluster(work, environment) as cluster:
            address, workers = cluster
            words = _export(work / "remote", uri, "--recorded-fps", "10", "--scheduler", address)
            before = _cpu_seconds(workers)
            cost = measure(Command(words, lambda: clear(work / "remote"), environment))
            sizes = (
                _megabytes(folder)
                for folder in (work / "workers", work / "downloads", work / "remote")
            )
            measured.append(
                [cost.wall_s, _cpu_seconds(workers) - before, cost.cpu_s, cost.peak_mb, *sizes]
            )
        clear(work / "remote", work / "downloads", work / "workers")
    each = [(large - small) / (many - few) for small, large in zip(*measured, strict=True)]
    header = ["episodes", "wall s", "workers' CPU s", "build's CPU s", "build's peak MB"]
    header += ["fetched by workers, MB", "fetched by the build, MB", "export, MB"]
    labelled = zip((few, many, "each"), (*measured, each), strict=True)
    rows = [[label, *(f"{value:,.2f}" for value in values)] for label, values in labelled]
    return f"## RLDS in DROID's shape, from a bucket, on two Dask workers\n\n{table(header, rows)}"


def _export(out: Path, *arguments: str | Path) -> list[str | Path]:
    return robo_assets("export", *arguments, "--to", "lerobot_v3", "--out-dir", out)


@contextmanager
def _in_bucket(raw: Path, work: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Its URI, and the variables that lead there."""
    if not buckets.minio_program():
        raise BenchmarkError("It needs MinIO: run `make minio`.")
    with tempfile.TemporaryDirectory(dir=work) as disk, buckets.running_minio(Path(disk)) as port:
        client = buckets.s3_client(port)
        client.create_bucket(Bucket=_BUCKET)
        for name in visible_files(raw):
            client.put_object(
                Bucket=_BUCKET, Key=f"{raw.name}/{name}", Body=(raw / name).read_bytes()
            )
        yield (
            f"s3://{_BUCKET}/{raw.name}",
            {
                "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
                "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
                "AWS_ACCESS_KEY_ID": buckets.KEY,
                "AWS_SECRET_ACCESS_KEY": buckets.SECRET,
                "AWS_EC2_METADATA_DISABLED": "true",
                "ROBO_ASSETS_DOWNLOADS": str(work / "downloads"),
            },
        )


@contextmanager
def _cluster(
    work: Path, environment: Mapping[str, str]
) -> Iterator[tuple[str, list[psutil.Process]]]:
    """The scheduler's address, and two workers. Each has its own cache, as on two machines."""
    from distributed import Client

    clear(file := work / "scheduler.json")
    with ExitStack() as running:

        def start(*words: str | Path, **variables: str) -> psutil.Process:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *words, "--scheduler-file", file, *_LOOPBACK],
                env={**os.environ, **environment, **variables},
                stderr=subprocess.DEVNULL,
            )
            running.callback(process.wait)
            running.callback(process.kill)
            return psutil.Process(process.pid)

        start("scheduler", "--port", "0")
        while not (file.exists() and file.read_text().endswith("}")):
            time.sleep(0.1)
        address = json.loads(file.read_text())["address"]
        workers = [
            start(
                "worker",
                "--nthreads",
                "1",
                "--no-nanny",
                ROBO_ASSETS_DOWNLOADS=str(work / "workers" / name),
            )
            for name in "ab"
        ]
        with Client(address) as client:
            client.wait_for_workers(len(workers), timeout=60)
        yield address, workers


def _cpu_seconds(workers: list[psutil.Process]) -> float:
    """With that of their children, living or ended."""
    processes = [one for worker in workers for one in (worker, *worker.children(recursive=True))]
    return sum(sum(process.cpu_times()[:4]) for process in processes)


def _megabytes(folder: Path) -> float:
    """By the blocks in use, as a file in the cache is sparse."""
    names = visible_files(folder) if folder.exists() else []
    return sum((folder / name).stat().st_blocks for name in names) * 512 / 1e6


def _require_equal(ours: Path, other: Path) -> None:
    names = {*visible_files(ours), *visible_files(other)}
    _, unequal, missing = filecmp.cmpfiles(ours, other, names, shallow=False)
    for name in (*unequal, *missing):
        raise BenchmarkError(f"{name} differs between {ours} and {other}.")
