"""Progress bars on standard error, where that is a terminal."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from robo_assets.build.execution.progress import PROGRESS_MARK, ProgressListener
from robo_assets.cli.rows import harmless

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class _Notes(ProgressListener):
    def note(self, text: str) -> None:
        click.echo(harmless(text), err=True)


class _Lines(_Notes):
    def __init__(self) -> None:
        self._units: dict[str, tuple[int, int]] = {}
        self._turn = threading.Lock()

    def planned(self, asset: str, units: int) -> None:
        self._add(asset, 0, units)

    def advanced(self, asset: str) -> None:
        self._add(asset, 1, 0)

    def _add(self, asset: str, done: int, planned: int) -> None:
        with self._turn:
            before = self._units.get(asset, (0, 0))
            done, planned = self._units[asset] = before[0] + done, before[1] + planned
            click.echo(f"{PROGRESS_MARK}{asset} {done} {planned}", err=True)


class _Bars(ProgressListener):
    def __init__(self, progress: "Progress") -> None:
        self._progress = progress
        self._bars: dict[str, tuple[TaskID, int]] = {}
        self._turn = threading.Lock()

    def planned(self, asset: str, units: int) -> None:
        with self._turn:
            bar, total = self._bars.get(asset) or (self._progress.add_task(asset), 0)
            self._bars[asset] = bar, total + units
            self._progress.update(bar, total=total + units)

    def advanced(self, asset: str) -> None:
        self._progress.advance(self._bars[asset][0])

    def note(self, text: str) -> None:
        self._progress.console.out(harmless(text), highlight=False)


@contextmanager
def progress_bars(*, as_lines: bool = False) -> Iterator[ProgressListener]:
    if as_lines or not sys.stderr.isatty():
        yield _Lines() if as_lines else _Notes()
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        yield _Bars(progress)
