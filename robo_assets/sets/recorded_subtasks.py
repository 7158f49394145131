"""The subtasks that an episode's recording has, as ranges of its steps."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from robo_assets.core.edit import Subtask
from robo_assets.episode.record import TIMESTAMP, Episode
from robo_assets.episode.stream import Stream
from robo_assets.formats.lerobot.keys import PERSISTENT, SUBTASK, SUBTASK_STYLE
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.reading import Files, verifying_unchanged
from robo_assets.sets.subtask_fields import leave_end_out

_COLUMN = re.compile(r"(.*\.)?subtask(_index|_name|_text|_instruction)?")
_LIST_PREFIXES = ("subtask_", "sparse_subtask_", "dense_subtask_")  # in lerobot's list of episodes


def need_new_annotation(candidates: Sequence[Candidate]) -> bool:
    """Whether some have the column of subtasks, but not all as GR00T reads it. RLDS has texts."""
    columns = [one.episode.signals.get(SUBTASK) for one in candidates]
    return any(columns) and not all(column and column.text_list for column in columns)


def read_recorded_subtasks(candidates: Sequence[Candidate], files: Files) -> None:
    """Gives each those of the first place that has any. It opens no file that can hold none."""
    repeating = []  # those whose column says nothing else
    with closing(EpisodeReader()) as reader:
        for candidate in candidates:
            places = dict(_places(candidate, reader, files))
            if place := next(filter(places.get, places), None):
                candidate.recorded_subtasks = places[place]
                note = f"The recorded subtasks are those of {place}."
                candidate.episode = candidate.episode.noting(note)
            if places.get(SUBTASK) in ([], _joined(candidate.recorded_subtasks)):
                repeating.append(candidate)
    if need_new_annotation(candidates) and any(one.all_subtasks for one in candidates):
        for candidate in repeating:  # the set makes the column anew, alike for all
            others = (one for one in candidate.episode.signals.values() if one.name != SUBTASK)
            candidate.episode = candidate.episode.with_signals(others)


def _joined(subtasks: Sequence[Subtask]) -> list[Subtask]:
    """As a column has them, which cannot tell neighbours with one text apart."""
    runs: list[Subtask] = []
    for one in subtasks:
        goes_on = runs and (runs[-1].end_step, runs[-1].text) == (one.first_step, one.text)
        runs.append(Subtask((runs.pop() if goes_on else one).first_step, one.end_step, one.text))
    return runs


def _places(
    candidate: Candidate, reader: EpisodeReader, files: Files
) -> Iterator[tuple[str, list[Subtask]]]:
    episode, signals = candidate.episode, candidate.episode.signals
    if PERSISTENT in signals:
        with verifying_unchanged(signals[PERSISTENT].paths, files):
            subtasks = _of_language(episode, reader)
        yield PERSISTENT, subtasks
    for name in sorted(signals, key=lambda name: name != SUBTASK):
        column = signals[name]
        is_text = column.dim == 1 and (column.dtype == "string" or column.text_list)
        if is_text and _COLUMN.fullmatch(name):
            with verifying_unchanged(column.paths, files):
                subtasks = _of_column(episode, column, reader)
            yield name, subtasks
    for prefix in _LIST_PREFIXES:
        yield f"{prefix}names", _of_lists(episode.metadata, prefix, candidate.row.num_frames or 0)


def _of_language(episode: Episode, reader: EpisodeReader) -> list[Subtask]:
    """An entry holds until the next. lerobot compares their times in float32."""
    values = reader.signals(episode, PERSISTENT, TIMESTAMP)
    stamps = values[TIMESTAMP].ravel().astype(np.float32)
    entries = [one for one in json.loads(values[PERSISTENT][0, 0]) if one["style"] == SUBTASK_STYLE]
    entries.sort(key=lambda entry: entry["timestamp"])
    starts = [int(np.searchsorted(stamps, np.float32(entry["timestamp"]))) for entry in entries]
    return [
        Subtask(first, end, entry["content"])
        for entry, (first, end) in zip(entries, pairwise([*starts, len(stamps)]), strict=True)
        if entry["content"] and first < end
    ]


def _of_column(episode: Episode, column: Stream, reader: EpisodeReader) -> list[Subtask]:
    texts = reader.signals(episode, column.name)[column.name].ravel().tolist()
    if column.text_list:
        texts = [column.texts.get(str(number)) for number in texts]
    subtasks, first = [], 0
    for text, run in groupby(texts):
        end = first + len(list(run))
        if text:
            subtasks.append(Subtask(first, end, text))
        first = end
    return subtasks


def _of_lists(fields: Mapping[str, Any], prefix: str, num_steps: int) -> list[Subtask]:
    """None unless they are whole, and no range overlaps another."""
    lists: list[Any] = [
        fields.get(prefix + name) for name in ("start_frames", "end_frames", "names")
    ]
    if not all(isinstance(one, list) and len(one) == len(lists[0]) for one in lists):
        return []
    listed = list(zip(*lists, strict=True))
    if any(tuple(map(type, one)) != (int, int, str) for one in listed):
        return []
    extra = not leave_end_out([(first, end) for first, end, _ in listed], num_steps)
    subtasks = sorted(Subtask(first, end + extra, text) for first, end, text in listed if text)
    overlap = any(later.first_step < earlier.end_step for earlier, later in pairwise(subtasks))
    return [] if overlap else subtasks
