"""Streams for tests that describe their files by hand."""

from robo_assets.episode.stream import Locator, Stream, camera_stream
from robo_assets.readers.hdf5 import Hdf5Datasets, Hdf5Pictures


def hdf5_signal(name, path, dataset):
    return Stream(name=name, data=Locator.of(path, Hdf5Datasets([dataset])))


def hdf5_camera(name, path, count=None):
    """Its dataset has its name."""
    return camera_stream(name, Locator.of(path, Hdf5Pictures(name)), count=count)
