"""A LeRobot dataset's lists of episodes and tasks: JSON lines in v2, parquet in v3.0."""

import math
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath, Finding, warning
from robo_assets.core.findings import info as note
from robo_assets.core.names import printable
from robo_assets.formats.json_files import read_json_lines
from robo_assets.formats.json_values import json_value
from robo_assets.formats.lerobot.defects import Defects
from robo_assets.formats.lerobot.file_numbers import (
    Numbers,
    lacks_numbers,
    listed_numbers,
    only_video,
)
from robo_assets.formats.lerobot.info import DatasetInfo, invalid_metadata, whole_number
from robo_assets.formats.lerobot.spans import VideoSpan, fit_together
from robo_assets.formats.parquet import column_names, read_rows
from robo_assets.storage import exists, is_link
from robo_assets.storage.listing import walk

_LIST_SUFFIXES = (".parquet", ".jsonl")
_PANDAS_INDEX = "__index_level_0__"
_DEFINED = re.compile(
    r"episode_index|tasks|length|dataset_(from|to)_index|data_(chunk|file)_index"
    r"|(data|videos|meta|stats)/.*"
)


class ListedEpisode(Struct, frozen=True, kw_only=True):
    """What the metadata says of an episode. Its files may say otherwise."""

    index: int
    listed_in: str
    length: int | None
    tasks: tuple[str, ...]
    data_file: str = ""  # relative to the dataset; empty if the entry does not say
    videos: dict[str, VideoSpan] = {}  # by feature
    global_rows: tuple[int | None, int | None] | None = None  # v3.0's from and to indices
    metadata: dict[str, Any] = {}  # the entry's fields that LeRobot does not define
    names_its_files: bool = True  # False if the entry lacks a chunk or file number
    problem: Finding | None = None  # its own entry is unusable


def is_defined(field: str) -> bool:
    """Whether LeRobot gives this field of an episode's entry a meaning."""
    return bool(_DEFINED.fullmatch(field))


def read_episodes(
    dataset: AnyPath, info: DatasetInfo, findings: list[Finding]
) -> list[ListedEpisode]:
    """In the order of their indices."""
    episodes: dict[int, ListedEpisode] = {}
    entries = _packed_entries(dataset, findings) if info.packed else _entries(dataset, findings)
    indexed = []
    for path, number, entry in entries:
        try:
            indexed.append((path, number, _index(path, number, entry, "episode_index"), entry))
        except BadInput as bad:
            findings.append(_costing(bad.finding, "The entry is left out."))
    by_index = {index: entry for _, _, index, entry in indexed}
    only_videos = _only_videos(dataset, info, by_index, findings) if info.packed else {}
    repeated = None
    for path, number, index, entry in indexed:
        episode = _episode(info, path, index, entry, only_videos)
        if (earlier := episodes.setdefault(episode.index, episode)) is episode:
            continue
        if replace(earlier, listed_in=path) == episode:
            cause = f"Entry {number:,} repeats episode {episode.index}. Each episode is taken once."
            repeated = repeated or warning("episode_repeated", path, cause, "Remove the repeats.")
        else:
            cause = f"Episode {episode.index} is listed twice, and the two entries differ."
            episodes[episode.index] = replace(
                earlier, problem=invalid_metadata(path, cause).finding
            )
    findings += [repeated] if repeated else []
    ordered = [episodes[index] for index in sorted(episodes)]
    return _fitted(ordered, info.fps) if info.packed else ordered


def read_tasks(
    dataset: AnyPath, info: DatasetInfo, findings: list[Finding]
) -> dict[int, str] | None:
    """Each task's text by its `task_index`. None, with a finding, if the list is unusable."""
    try:
        return _tasks(dataset, info.packed, findings)
    except BadInput as bad:
        findings.append(_costing(bad.finding, "Each episode takes the task of its own entry."))
        return None


def read_subtasks(dataset: AnyPath, info: DatasetInfo, findings: list[Finding]) -> dict[int, str]:
    """Each subtask's text by its `subtask_index`. Few datasets have such a list."""
    if any(exists(os.path.join(dataset, f"meta/subtasks{end}")) for end in _LIST_SUFFIXES):
        try:
            return _tasks(dataset, info.packed, findings, "subtask")
        except BadInput as bad:
            cost = _costing(bad.finding, "So `subtask_index` has no texts.")
            findings.append(replace(cost, severity="warning"))
    return {}


def other_text_keys(dataset: AnyPath, info: DatasetInfo) -> list[str]:
    """The keys in the lists of tasks and subtasks that LeRobot does not define, with their file."""
    names = []
    for noun in ("task", "subtask"):
        path = _text_list(dataset, info.packed, [], noun)
        with suppress(BadInput):  # reading its texts reports that
            if path.endswith(".parquet"):
                keys = set(column_names(path))
            else:
                entries = (one for one in read_json_lines(path, []) if isinstance(one, dict))
                keys = {key for entry in entries for key in entry}
            others = sorted(keys - {noun, f"{noun}_index", _PANDAS_INDEX})
            names += [f"{printable(key)} of {os.path.basename(path)}" for key in others]
    return names


def check_lists(dataset: AnyPath, *, packed: bool) -> list[Finding]:
    """Why the lists of episodes and of tasks cannot be read, for a dataset that fails anyway."""
    defects = Defects(dataset)
    with defects.noting():
        list(_packed_entries(dataset, defects.found) if packed else _entries(dataset, []))
    with defects.noting():
        _tasks(dataset, packed, [])
    return defects.found


def _text_list(dataset: AnyPath, packed: bool, findings: list[Finding], noun: str) -> str:
    """The path of the list of tasks or of subtasks."""
    names = [f"{noun}s{suffix}" for suffix in _LIST_SUFFIXES]
    usual_name, other_name = names if packed else reversed(names)
    path, other = (os.path.join(dataset, "meta", name) for name in (usual_name, other_name))
    if exists(other) and not exists(path) and not is_link(path):
        path = other
        findings.append(note("metadata_off_spec", path, f"It is read in place of {usual_name}."))
    return path


def _tasks(
    dataset: AnyPath, packed: bool, findings: list[Finding], noun: str = "task"
) -> dict[int, str]:
    path = _text_list(dataset, packed, findings, noun)
    if path.endswith(".parquet"):
        text_keys = [noun, _PANDAS_INDEX]
        entries = read_rows(path, [f"{noun}_index"], optional=text_keys).to_pylist()
    else:
        text_keys = [noun]
        entries = read_json_lines(path, findings)
    tasks: dict[int, str] = {}
    for number, entry in enumerate(entries, 1):
        index = _index(path, number, entry, f"{noun}_index")
        text = next((entry[key] for key in text_keys if isinstance(entry.get(key), str)), None)
        if text is None:
            raise invalid_metadata(path, f"Entry {number:,} has no text in `{noun}`.")
        if tasks.setdefault(index, text) != text:
            raise invalid_metadata(
                path, f"{noun.capitalize()} {index} is listed twice, with different texts."
            )
    return tasks


def _entries(dataset: AnyPath, findings: list[Finding]) -> Iterator[tuple[str, int, Any]]:
    path = os.path.join(dataset, "meta/episodes.jsonl")
    for number, entry in enumerate(read_json_lines(path, findings), 1):
        yield path, number, entry


def _packed_entries(dataset: AnyPath, findings: list[Finding]) -> Iterator[tuple[str, int, Any]]:
    root = os.path.join(dataset, "meta/episodes")
    lists = [
        os.path.join(folder, name)
        for folder, listing in walk(root)
        for name in sorted(listing.files + listing.broken)
        if name.endswith(".parquet")
    ]
    if not lists:
        raise BadInput(
            "lerobot_metadata",
            root,
            "There is no list of episodes here.",
            "Copy the dataset again. If it was recorded here, its writer never finished.",
        )
    unreadable = []
    for path in lists:
        try:
            columns = [name for name in column_names(path) if not name.startswith("stats/")]
            entries = read_rows(path, columns).to_pylist()
        except BadInput as bad:
            unreadable.append(bad.finding)
            continue
        for number, entry in enumerate(entries, 1):
            yield path, number, entry
    if len(unreadable) == len(lists):
        raise BadInput.of(unreadable[0])
    findings += [_costing(bad, "The episodes that it lists are left out.") for bad in unreadable]


def _costing(finding: Finding, cost: str) -> Finding:
    return replace(finding, cause=f"{finding.cause} {cost}")


def _index(path: str, number: int, entry: Any, key: str) -> int:
    value = entry.get(key) if isinstance(entry, dict) else None
    if (index := whole_number(value)) is None:
        cause = f"In entry {number:,}, `{key}` is {value!r:.60}, not a whole number."
        raise invalid_metadata(path, cause)
    return index


def _only_videos(
    dataset: AnyPath, info: DatasetInfo, entries: Mapping[int, Any], findings: list[Finding]
) -> dict[str, Numbers]:
    """For each camera whose file numbers are lacking and leave no doubt, those numbers."""
    only_videos, readings = {}, []
    if any(lacks_numbers(info.data_path, entry, "data") for entry in entries.values()):
        readings.append("Rows are found by their episode_index.")
    for key in info.videos:
        if any(lacks_numbers(info.video_path, one, f"videos/{key}") for one in entries.values()):
            try:
                only_videos[key] = only_video(dataset, info, key, entries)
            except BadInput as bad:
                findings.append(bad.finding)
    if only_videos:
        readings.append(f"No second video could be meant for {', '.join(only_videos)}.")
    if readings:
        cause = f"The list of episodes lacks chunk or file numbers. {' '.join(readings)}"
        remedy = "Add them if LeRobot itself is to read the dataset."
        path = os.path.join(dataset, "meta/episodes")
        findings.append(warning("file_numbers_absent", path, cause, remedy))
    return only_videos


def _episode(
    info: DatasetInfo, path: str, index: int, entry: Any, only_videos: Mapping[str, Numbers]
) -> ListedEpisode:
    tasks = entry.get("tasks")
    tasks = tasks if isinstance(tasks, list) else [tasks]
    episode = ListedEpisode(
        index=index,
        listed_in=path,
        length=whole_number(entry.get("length")),
        tasks=tuple(task for task in tasks if isinstance(task, str)),
        metadata={key: json_value(entry[key]) for key in entry if not is_defined(key)},
    )
    if not info.packed:
        place = {"episode_chunk": index // info.chunks_size, "episode_index": index}
        files = {key: info.file(info.video_path, video_key=key, **place) for key in info.videos}
        videos = {key: VideoSpan(file) for key, file in files.items()}
        return replace(episode, data_file=info.file(info.data_path, **place), videos=videos)
    return _with_packed_files(episode, info, entry, only_videos)


def _with_packed_files(
    episode: ListedEpisode, info: DatasetInfo, entry: Any, only_videos: Mapping[str, Numbers]
) -> ListedEpisode:
    unusable: list[str] = []

    def numbers(template: str, prefix: str, defaults: Numbers) -> Numbers:
        place = {"episode_index": episode.index}
        for field, value in listed_numbers(template, entry, prefix).items():
            number = defaults.get(field) if value is None else whole_number(value)
            if number is None:
                unusable.append(f"`{prefix}/{field}`")
            place[field] = number or 0
        return place

    data_file, videos = "", {}
    if not lacks_numbers(info.data_path, entry, "data"):
        data_file = info.file(info.data_path, **numbers(info.data_path, "data", {}))
    names_its_files = bool(data_file)
    for key in info.videos:
        prefix = f"videos/{key}"
        is_unnumbered = lacks_numbers(info.video_path, entry, prefix)
        names_its_files &= not is_unnumbered
        place = numbers(info.video_path, prefix, only_videos.get(key, {}))
        start, stop = (_seconds(entry.get(f"{prefix}/{side}_timestamp")) for side in ("from", "to"))
        if start is None:
            unusable.append(f"`{prefix}/from_timestamp`")
        else:
            file = info.file(info.video_path, video_key=key, **place)
            videos[key] = VideoSpan(file, start, stop, is_unnumbered)
    episode = replace(episode, names_its_files=names_its_files)
    if unusable:
        cause = f"Episode {episode.index} has no usable number in {', '.join(unusable)}."
        return replace(episode, problem=invalid_metadata(episode.listed_in, cause).finding)
    first, end = (whole_number(entry.get(f"dataset_{side}_index")) for side in ("from", "to"))
    return replace(episode, data_file=data_file, videos=videos, global_rows=(first, end))


def _seconds(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and math.isfinite(value) else None


def _fitted(episodes: Sequence[ListedEpisode], fps: float) -> list[ListedEpisode]:
    """Fits each video's spans together, so that no frame serves two episodes."""
    result = {episode.index: replace(episode, videos=dict(episode.videos)) for episode in episodes}
    by_file = defaultdict(list)
    for episode in episodes:
        for key, span in episode.videos.items():
            by_file[key, span.file].append((span.start, episode.index))
    for (key, file), starts in by_file.items():
        sharing = [result[index] for _, index in sorted(starts)]
        indices = [episode.index for episode in sharing]
        spans = [episode.videos[key] for episode in sharing]
        lengths = [episode.length for episode in sharing]
        for episode, span in zip(sharing, fit_together(indices, spans, lengths, fps), strict=True):
            episode.videos[key] = span
        for (start, earlier), (following, later) in pairwise(sorted(starts)):
            if start == following:
                cause = f"Episodes {earlier} and {later} both start at {start:g} s of {file}."
                for index in (earlier, later):
                    problem = invalid_metadata(result[index].listed_in, cause).finding
                    result[index] = replace(result[index], problem=problem)
    return list(result.values())
