"""Splits the check of a store into one for each episode, so that a new one checks only itself."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.limits import MAX_STEPS
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, Episode
from robo_assets.formats.export_description import DescribedEpisode, ExportDescription, actions_hash
from robo_assets.formats.lerobot.keys import SOURCE_SPLIT
from robo_assets.formats.zarr.files import StoreFiles
from robo_assets.sources.zarr.discovery import VIDEOS
from robo_assets.sources.zarr.replay_buffer import DATA, ReplayBuffer, step_array
from robo_assets.sources.zarr.settings import ZarrMapping
from robo_assets.table.arrays.recording import StepArray

_VIDEO = re.compile(rf"\.\./{VIDEOS}/(0|[1-9][0-9]{{0,8}})/([\w-]+)\.mp4")


class ArrayFiles(Struct, frozen=True):
    array: StepArray
    form: dict[str, object]  # its metadata
    rows_per_file: int
    keys: Sequence[str]  # of its metadata, and then of the episode's chunks; none in a zip


class EpisodeRequest(Struct, frozen=True):
    """All that decides the check of an episode, besides the content of its chunks and videos."""

    number: int
    start: int
    stop: int
    arrays: dict[str, ArrayFiles]  # by their paths below `data`
    videos: dict[str, str]  # the path of each camera's from the store, whether or not it is there
    known: Episode
    description: ExportDescription | None
    mapping: ZarrMapping


def episode_requests(
    store: Path, paths: Sequence[str], mapping: ZarrMapping
) -> Iterator[EpisodeRequest]:
    """`paths` are those of all its files. Raises BadInput for a fault that all episodes share."""
    buffer = _buffer(store, paths, zeros_recorded=bool(mapping.zeros_recorded))
    below = os.path.join(store, "")
    unread = dict(buffer.left_out)
    for key, fault in buffer.faults.items():
        name = key.partition("/")[2]
        if not (mapping.ignores(name) or mapping.ignores(key)):
            raise BadInput.of(fault)
        unread[name] = left_out.IGNORED
    beside = [os.path.relpath(path, store) for path in paths if not f"{path}/".startswith(below)]
    cameras, strays = _cameras(beside, len(buffer.ends))
    description = buffer.description and replace(buffer.description, content_hash="", episodes=())
    entries = _exported_entries(buffer)
    for number, (start, stop) in enumerate(pairwise([0, *buffer.ends])):
        known = Episode(metadata=buffer.fields(number), left_out=unread)
        if entry := entries.get(number):
            known = replace(
                known,
                task=entry.task,
                task_changes=entry.task_changes,
                metadata=known.metadata | entry.fields,
                license=entry.license,
            )
        if description and (split := description.split):
            known = replace(known, split=split, metadata=known.metadata | {SOURCE_SPLIT: split})
        if stop == buffer.ends[-1]:
            known = known.leaving_out(strays, left_out.OUTSIDE_EPISODES)
        yield EpisodeRequest(
            number=number,
            start=start,
            stop=stop,
            arrays={
                key.removeprefix(DATA): _array_files(buffer, key, start, stop)
                for key in buffer.arrays
            },
            videos={f"camera_{name}": f"../{VIDEOS}/{number}/{name}.mp4" for name in cameras},
            known=known,
            description=description,
            mapping=mapping,
        )


def source_ids(store: Path, paths: Sequence[str]) -> dict[int, str]:
    """Of an export, the raw episode behind each of its own, by number."""
    entries = _exported_entries(_buffer(store, paths, zeros_recorded=False))
    return {number: entry.source_episode_id for number, entry in entries.items()}


def _buffer(store: Path, paths: Sequence[str], *, zeros_recorded: bool) -> ReplayBuffer:
    files, below = StoreFiles(str(store)), os.path.join(store, "")
    keys = [path.removeprefix(below) for path in paths if path.startswith(below)]
    return ReplayBuffer(
        files, files.zipped_keys() if files.is_zip else keys, zeros_recorded=zeros_recorded
    )


def _cameras(beside: Sequence[str], episodes: int) -> tuple[list[str], list[str]]:
    """Those of which any episode has a video, and the files that are no episode's video."""
    cameras, strays = set(), []
    for path in beside:
        if (video := _VIDEO.fullmatch(path)) and int(video[1]) < episodes:
            cameras.add(video[2])
        else:
            strays.append(path.removeprefix("../"))
    return sorted(cameras), strays


def _exported_entries(buffer: ReplayBuffer) -> dict[int, DescribedEpisode]:
    """By number. An episode that has been added or replaced since the export has none."""
    actions = buffer.arrays.get(DATA + ACTION)
    if not (buffer.description and actions):
        return {}
    unused = defaultdict(list)
    for entry in reversed(buffer.description.episodes):
        unused[entry.actions_hash].append(entry)
    entries = {}
    for number, rows in enumerate(pairwise([0, *buffer.ends])):
        with suppress(BadInput):  # its check tells of that
            if alike := unused[actions_hash(actions.rows(*rows))]:
                entries[number] = alike.pop()
    return entries


def _array_files(buffer: ReplayBuffer, key: str, start: int, stop: int) -> ArrayFiles:
    array, keys = buffer.arrays[key], []
    if not buffer.files.is_zip:
        indices = range(start // array.rows_per_file, -(-stop // array.rows_per_file))
        chunks = buffer.chunk_keys[key]
        keys = [os.path.relpath(array.path, buffer.files.root)]
        keys += (name for index in indices[:MAX_STEPS] for name in chunks.get(index, ()))
    return ArrayFiles(step_array(array), array.form, array.rows_per_file, keys)
