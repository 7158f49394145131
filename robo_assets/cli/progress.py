"""Progress bars on standard error, where that is a terminal."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from robo_assets.cli.rows import harmless
from robo_assets.execution.progress import ProgressListener

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID


class _Notes(ProgressListener):
    def note(self, text: str) -> None:
        click.echo(harmless(text), err=True)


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
def progress_bars() -> Iterator[ProgressListener]:
    if not sys.stderr.isatty():
        yield _Notes()
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        yield _Bars(progress)
