"""A whole new source in a container of its own: `raw/toy/<task>/<episode>.npz`."""

from zipfile import BadZipFile

import numpy as np

from robo_assets.core.errors import BadInput
from robo_assets.core.recipe import Pipeline
from robo_assets.core.settings import Settings
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Locator, ReaderOptions, Stream, camera_stream
from robo_assets.readers import READERS
from robo_assets.readers.base import Reader
from robo_assets.table.task_folders import TaskFolders


class NpzArray(ReaderOptions, frozen=True):
    reader = "npz"

    key: str


def load(path, key):
    try:
        with np.load(path) as arrays:
            return arrays[key]
    except (BadZipFile, KeyError, ValueError):
        raise BadInput("signal_missing", path, f"It has no {key!r}.", "Copy it again.") from None


class NpzReader(Reader):
    def rows(self, streams, start, stop):
        return [self._array(stream)[start:stop].astype(stream.dtype) for stream in streams]

    def pixels(self, stream, position):
        return self._array(stream)[position]

    def _array(self, stream):
        return load(stream.path, stream.options(NpzArray).key)


class ToyEpisodes(TaskFolders[Settings]):
    asset = "toy_episodes"
    description = "Each toy episode, checked."
    version = 1

    def describe(self, path):
        steps, joints = load(path, "targets").shape

        def at(key):
            return Locator.of(path, NpzArray(key))

        # The joints are measured ten times in each step.
        measured = list(range(0, 10 * steps, 10))
        streams = [
            Stream(name=ACTION, data=at("targets"), shape=(joints,)),
            Stream(name=STATE, data=at("joints"), shape=(joints,), positions=measured),
            camera_stream("eye", at("eye"), count=steps),
        ]
        return Episode(robot_type="toy", fps=10.0, num_steps=steps, streams=streams)


READERS["npz"] = f"{__name__}:NpzReader"
TOY = Pipeline("toy", "toy", "`<task>/<episode>.npz`", Settings, [ToyEpisodes()])
