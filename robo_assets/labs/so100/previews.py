"""First frames of a few episodes, to show what an SO-100 set holds."""

from robo_assets.core.manifest import Manifest
from robo_assets.core.recipe import Scope
from robo_assets.episode.record import Episode
from robo_assets.labs.so100.index_format import Index, indexed_camera
from robo_assets.labs.so100.settings import So100Settings
from robo_assets.readers.base import Picture
from robo_assets.readers.episode_reader import evenly_spread, first_pictures
from robo_assets.records import manifests
from robo_assets.sets.index import INDEX_FILE


def set_pictures(scope: Scope[So100Settings], manifest: Manifest) -> list[Picture]:
    if not manifest.files:
        return []
    path = scope.home.absolute(manifest.fingerprint.folder) / INDEX_FILE
    index, episodes = manifests.read(path, Index), []
    for episode in evenly_spread(index.episodes):
        files = [index.files[footage.file] for footage in episode.footage]
        cameras = [
            indexed_camera(episode, camera, str(scope.raw / file.path), file, index.datasets)
            for camera, file in enumerate(files)
        ]
        episodes.append(Episode(streams=cameras))
    return first_pictures(episodes)
