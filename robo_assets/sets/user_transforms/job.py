"""The unit of work that runs a set's transforms on one episode, and stores what they return."""

import traceback
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput, did_you_mean
from robo_assets.core.plan import JobResult
from robo_assets.episode.record import ACTION, Episode
from robo_assets.episode.stream import Stream
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.sets.index import feature_key
from robo_assets.sets.joints import names_as_read
from robo_assets.sets.reading import Files, verifying_unchanged
from robo_assets.sets.user_transforms.code import Code
from robo_assets.sets.user_transforms.interface import Control, EpisodeSignals
from robo_assets.sets.user_transforms.loading import imported, require_as_planned
from robo_assets.sets.user_transforms.results import Column, Misfit, checked_columns
from robo_assets.sets.user_transforms.watching import Opened
from robo_assets.storage.file_hash import hash_file

ROWS = "rows"  # the unit's one file


class StoredColumn(Struct, frozen=True):
    dtype: str
    shape: tuple[int, ...]  # of a row
    names: list[str]
    control: Control


class Stored(Struct, frozen=True):
    """The unit's data."""

    keys: list[list[str]]  # that each transform has returned
    columns: dict[str, StoredColumn]  # by a sample's keys
    num_steps: int
    file: tuple[int, str] | None  # its bytes and hash; None if nothing was returned
    opened: list[Opened]  # by each transform


@dataclass(frozen=True)
class RunTransforms:
    """Its findings name no episode, since copies and renumbered episodes share the unit."""

    codes: Sequence[Code]
    episode: Episode  # with only the signals that the transforms see
    fixed: Sequence[str]  # the keys of streams that they may not replace
    files: Files

    def run(self, folder: Path, shared_results: Sequence[Any]) -> JobResult:
        signals, keys = self._read(), []
        columns: dict[str, Column] = {}
        opened: list[Opened] = []
        for code in self.codes:
            returned = self._apply(code, signals, opened)
            keys.append(list(returned))
            columns |= returned
            signals = _with_columns(signals, returned)
        described = {
            key: StoredColumn(one.values.dtype.name, one.values.shape[1:], one.names, one.control)
            for key, one in columns.items()
        }
        file = _write(folder / ROWS, columns) if columns else None
        return JobResult(Stored(keys, described, signals.num_steps, file, opened))

    def _read(self) -> EpisodeSignals:
        episode, streams = self.episode, self.episode.signals
        with verifying_unchanged(episode.paths, self.files), closing(EpisodeReader()) as reader:
            read = reader.signals(episode)
        # Another pairing leaves the last action without an observation.
        num_steps = min(map(len, read.values()))
        return EpisodeSignals(
            arrays={
                feature_key(name): _shaped(streams[name], rows[:num_steps])
                for name, rows in read.items()
            },
            names={feature_key(name): list(names_as_read(one)) for name, one in streams.items()},
            num_steps=num_steps,
            fps=episode.fps or 0,
            robot_type=episode.robot_type,
            control=streams[ACTION].control,
        )

    def _apply(
        self, code: Code, signals: EpisodeSignals, opened: list[Opened]
    ) -> dict[str, Column]:
        require_as_planned(code)
        try:
            with imported(code, opened) as module:
                returned = _made(code, vars(module))(signals)
                return checked_columns(returned, signals, self.fixed)
        except Misfit as misfit:
            fault, remedy = misfit.args
        except (Exception, SystemExit) as failure:
            fault, remedy = _raised(code, failure), "Mend it, and build again."
        path = self.episode.signals[ACTION].path
        raise BadInput("transform_failed", path, f"{code.name} {fault}", remedy)


def _made(code: Code, members: Mapping[str, Any]) -> Any:
    module, _, name = code.name.partition(":")
    if not isinstance(members.get(name), type):
        classes = [key for key, member in members.items() if isinstance(member, type)]
        raise Misfit(f"is no class of {module}.", did_you_mean(name, classes))
    transform = members[name]()
    if not callable(transform):
        raise Misfit("cannot be called.", "Give it a method __call__(self, episode).")
    return transform


def _raised(code: Code, failure: BaseException) -> str:
    """With the last line of the user's own code that it passed through."""
    place = ""
    for frame in traceback.extract_tb(failure.__traceback__):
        file = Path(frame.filename)
        for root in filter(file.is_relative_to, code.roots.values()):
            place = f" at {file.relative_to(root.parent)}, line {frame.lineno}"
    message = " ".join(str(failure).split())[:500].rstrip(".")
    return f"raises {type(failure).__name__}{place}: {message or 'no message'}."


def _shaped(stream: Stream, rows: NDArray[Any]) -> NDArray[Any]:
    if stream.kind == "tensor" and stream.shape:
        rows = rows.reshape(len(rows), *stream.shape)
    return _read_only(rows)


def _read_only(values: NDArray[Any]) -> NDArray[Any]:
    """A change in place would be lost without a word, as only what is returned is stored."""
    view = values.view()
    view.flags.writeable = False
    return view


def _with_columns(signals: EpisodeSignals, columns: Mapping[str, Column]) -> EpisodeSignals:
    return replace(
        signals,
        arrays={**signals, **{key: _read_only(one.values) for key, one in columns.items()}},
        names={**signals.names, **{key: list(one.names) for key, one in columns.items()}},
        control=columns[ACTION].control if ACTION in columns else signals.control,
    )


def _write(path: Path, columns: Mapping[str, Column]) -> tuple[int, str]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    cells = {
        key: pa.FixedSizeListArray.from_arrays(np.ravel(one.values), one.values[0].size)
        for key, one in columns.items()
    }
    pq.write_table(pa.table(cells), path, write_page_checksum=True)
    return path.stat().st_size, hash_file(path)
