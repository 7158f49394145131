"""Puts a set's index into the SO-100 format."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import astuple

from robo_assets.core.recipe import Scope
from robo_assets.episode.record import ACTION, STATE
from robo_assets.episode.stream import Regular, Stream
from robo_assets.formats.lerobot.keys import Columns, short_name
from robo_assets.labs.so100.index_format import (
    CAMERAS,
    FORMAT_VERSION,
    Footage,
    Index,
    IndexedDataset,
    IndexedEpisode,
    Summary,
)
from robo_assets.readers.parquet import ParquetColumns
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.index import SetIndex
from robo_assets.sets.indexed_files import IndexedFile


def so100_index(
    index: SetIndex, candidates: Sequence[Candidate], scope: Scope[Any], folders: Mapping[str, str]
) -> Index:
    """The paths in `index` are absolute. `folders` has each dataset's, below the raw folder."""
    tasks = {text: number for number, text in enumerate(index.tasks)}
    files: dict[IndexedFile, int] = {}
    raw_folder = os.path.join(scope.raw, "")

    def file_number(path: str, clock: tuple[float, float] | None) -> int:
        file = IndexedFile(path.removeprefix(raw_folder), *index.files[path], clock)
        return files.setdefault(file, len(files))

    def footage(camera: Stream, steps: Sequence[int]) -> Footage:
        clock = astuple(camera.clock) if isinstance(camera.clock, Regular) else None
        file = file_number(camera.path, clock)
        first = camera.position(steps[0]) if steps[0] else camera.first
        positions = list(camera.positions[steps[0] : steps[-1] + 1]) if camera.positions else None
        if positions and positions != list(range(first, first + len(steps))):
            return Footage(file, first, positions)
        return Footage(file, first)

    episodes = []
    datasets: dict[str, IndexedDataset] = {}
    for candidate, member in zip(candidates, index.episodes, strict=True):
        episode, folder, start = member.episode, folders[member.dataset], member.first_step
        if folder not in datasets:
            datasets[folder] = _dataset(candidate, scope)
        episodes.append(
            IndexedEpisode(
                dataset=folder,
                episode_index=int(episode.id.rpartition("#")[2]),
                task=episode.task,
                task_index=tasks[episode.task],
                num_frames=member.num_steps,
                split=member.split,
                data_file=file_number(episode.signals[ACTION].path, None),
                first_row=episode.signals[ACTION].position(start),
                footage=tuple(footage(camera, member.source_steps) for camera in episode.cameras),
                first_step=start,
                task_changes=tuple((at - start, tasks[text]) for at, text in episode.task_changes),
            )
        )
    height, width = next(iter(index.cameras.values()))
    return Index(
        format_version=FORMAT_VERSION,
        name=index.name,
        data_root=index.data_root,
        fps=int(index.fps) if index.fps % 1 == 0 else index.fps,
        height=height,
        width=width,
        summary=_summary(episodes, candidates),
        tasks=index.tasks,
        datasets=datasets,
        episodes=episodes,
        files=list(files),
    )


def _summary(episodes: Sequence[IndexedEpisode], candidates: Sequence[Candidate]) -> Summary:
    held_out = [episode.num_frames for episode in episodes if episode.split == "validation"]
    units = Counter(str(one.row.facts.get("joint_units")) for one in candidates)
    return Summary(
        episodes=len(episodes),
        total_frames=sum(episode.num_frames for episode in episodes),
        validation_episodes=len(held_out),
        validation_frames=sum(held_out),
        joint_units=dict(units.most_common()),
    )


def _dataset(candidate: Candidate, scope: Scope[Any]) -> IndexedDataset:
    features = {short_name(key): key for key in candidate.table.memory["camera_features"]}
    cameras = [features[name] for name in candidate.recorded_cameras]
    signals = candidate.episode.signals
    state, action = (signals[name].options(ParquetColumns) for name in (STATE, ACTION))
    columns = Columns(tuple(state.columns), tuple(action.columns))
    return IndexedDataset(
        id=candidate.row.episode_id.rpartition("#")[0],
        cameras=dict(zip(CAMERAS, cameras, strict=True)),
        robot_type=candidate.episode.robot_type,
        format_version=str(candidate.row.facts["format_version"]),
        columns=None if columns == Columns() else columns,
    )
