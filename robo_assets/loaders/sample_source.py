"""Traces a sample back to its raw files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from robo_assets.episode.record import ACTION
from robo_assets.episode.stream import Stream
from robo_assets.loaders.raw_files import RawFiles
from robo_assets.readers.episode_reader import places_of
from robo_assets.sets.contents import Entry


@dataclass(frozen=True)
class SampleSource:
    episode_id: str
    frame_index: int  # within the raw episode
    row: tuple[Path, int]  # the file of the actions, and the row in it
    pictures: dict[str, tuple[Path, int]]  # by camera: the file, and the position in it


def sample_source(
    entry: Entry, frame: int, cameras: Mapping[str, Stream], files: RawFiles
) -> SampleSource:
    """`cameras` holds the episode's cameras by their keys in a sample."""
    step = entry.step(frame)
    pictures = {}
    for key, camera in cameras.items():
        position = camera.position(step)
        files.check_camera(camera, [position])
        pictures[key] = _place(files.placed(camera), position)
    files.check_signals(entry.episode)
    actions = files.placed(entry.episode.signals[ACTION])
    row = _place(actions, actions.position(step))
    return SampleSource(entry.episode.id, entry.raw_step(frame), row, pictures)


def _place(stream: Stream, position: int) -> tuple[Path, int]:
    [(path, frame_or_row)] = places_of(stream, [position])
    return Path(path), frame_or_row
