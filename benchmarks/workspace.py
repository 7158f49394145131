"""The work folder: inputs that are made once, and outputs that are thrown away."""

import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def apart(function: Callable[..., T], *arguments: Any) -> T:
    """Calls it in a new process.

    A library that the measuring process had loaded would be shared with the measured ones, and
    count only in part towards their memory.
    """
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def cached(work: Path, write: Callable[..., None], *sizes: int) -> Path:
    """The folder that `write(folder, *sizes)` fills."""
    folder = work / "-".join([write.__name__, *map(str, sizes)])
    if not folder.exists():
        print(f"  generating {folder}", file=sys.stderr)
        draft = folder.with_suffix(".draft")
        clear(draft)
        apart(write, draft, *sizes)
        draft.rename(folder)
    return folder


def clear(*paths: Path) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def visible_files(folder: Path) -> list[Path]:
    """Relative to `folder`, and without the records that `convert` keeps there."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in files if not path.parts[0].startswith("."))


def run_named(module: str, function: str, *arguments: Any) -> Any:
    """For `apart`, so that only the new process imports the module."""
    return getattr(import_module(f"benchmarks.{module}"), function)(*arguments)
