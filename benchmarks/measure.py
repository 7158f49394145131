"""Times whole processes, with all that they start, and lays the results out as Markdown."""

import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

REPOSITORY = Path(__file__).resolve().parent.parent
LEROBOT_PYTHON = REPOSITORY / ".venv-lerobot" / "bin" / "python"
PEERS = REPOSITORY / ".venv-peers" / "bin"
COSTS = ("wall s", "CPU s", "peak MB", "written MB")
SAMPLING_SHARE = 0.03  # of one core, for reading memory maps


class BenchmarkError(Exception):
    """A command failed, or outputs that should be equal differ."""


@dataclass(frozen=True)
class Measurement:
    wall_s: float
    cpu_s: float
    peak_mb: float  # proportional set size of all its processes together
    written_mb: float  # as the kernel counts writes to storage; 0 on a RAM disk
    stdout: str = ""


@dataclass(frozen=True)
class Command:
    arguments: Sequence[str | Path]
    prepare: Callable[[], object] | None = None  # runs before each round, and is not timed
    environment: Mapping[str, str] = field(default_factory=dict)
    exit_status: int = 0


def robo_assets(*arguments: str | Path) -> list[str | Path]:
    """The installed command, as a user runs it."""
    return [Path(sys.executable).with_name("robo-assets"), *arguments]


def python(*arguments: str | Path) -> list[str | Path]:
    return [sys.executable, *arguments]


def measure(command: Command) -> Measurement:
    """Runs it once, in the repository's root. Raises BenchmarkError if it fails."""
    if command.prepare:
        command.prepare()
    os.sync()  # or it would wait for what the last command left unwritten
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started = time.perf_counter()
        process = subprocess.Popen(
            command.arguments,
            cwd=REPOSITORY,
            env={**os.environ, **command.environment},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
        sampler = _ProcessTreeSampler(process.pid)
        sampler.start()
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
        sampler.stop()
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode != command.exit_status:
            line = " ".join(map(str, command.arguments))
            raise BenchmarkError(f"{line} exited with {process.returncode}:\n{stderr.read()}")
        # The kernel's CPU total is exact, but omits processes that nobody waited for.
        return Measurement(
            wall_s,
            max(usage.ru_utime + usage.ru_stime, sum(sampler.cpu_s.values())),
            sampler.peak_bytes / 1e6,
            usage.ru_oublock * 512 / 1e6,
            stdout.read(),
        )


def interleaved(commands: Mapping[str, Command], rounds: int) -> dict[str, Measurement]:
    """Runs the commands in turn, `rounds` times: median times and bytes, the highest peak."""
    runs: dict[str, list[Measurement]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            runs[name].append(measure(command))
            print(f"  {name}: {runs[name][-1].wall_s:.2f} s", file=sys.stderr)
    return {
        name: Measurement(
            statistics.median(run.wall_s for run in measurements),
            statistics.median(run.cpu_s for run in measurements),
            max(run.peak_mb for run in measurements),
            statistics.median(run.written_mb for run in measurements),
            measurements[-1].stdout,
        )
        for name, measurements in runs.items()
    }


def costs(run: Measurement) -> list[str]:
    return [
        f"{run.wall_s:.2f}",
        f"{run.cpu_s:.2f}",
        f"{run.peak_mb:,.0f}",
        f"{run.written_mb:,.0f}",
    ]


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


class _ProcessTreeSampler(threading.Thread):
    """Samples a process and its descendants."""

    def __init__(self, pid: int) -> None:
        super().__init__(daemon=True)
        self._root = psutil.Process(pid)
        self._ended = threading.Event()
        self.peak_bytes = 0
        self.cpu_s: dict[int, float] = {}

    def run(self) -> None:
        pause = 0.01
        while not self._ended.wait(pause):
            before = time.thread_time()
            with suppress(psutil.Error):
                members = [self._root, *self._root.children(recursive=True)]
                self.peak_bytes = max(self.peak_bytes, sum(map(self._sample, members)))
            pause = max(0.02, (time.thread_time() - before) / SAMPLING_SHARE)

    def _sample(self, member: psutil.Process) -> int:
        try:
            times = member.cpu_times()
            self.cpu_s[member.pid] = times.user + times.system
            return int(member.memory_full_info().pss)
        except psutil.Error:
            return 0

    def stop(self) -> None:
        self._ended.set()
        self.join()
