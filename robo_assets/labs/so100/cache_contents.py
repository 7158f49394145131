"""What the frame cache of an SO-100 set is to hold."""

import os
from typing import Any

from msgspec.structs import replace

from robo_assets.core.errors import TransientError
from robo_assets.core.manifest import Manifest
from robo_assets.core.recipe import Scope
from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Stream
from robo_assets.exports.frame_cache.contents import SetContents
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.labs.so100.index_format import CAMERAS, Index
from robo_assets.records import manifests
from robo_assets.sets.index import INDEX_FILE, Member
from robo_assets.sets.reading import Files
from robo_assets.sources.lerobot.recipe import LeRobotEpisodes
from robo_assets.sources.lerobot.streams import lerobot_signals


def of_so100_set(scope: Scope[Any], built: Manifest) -> SetContents:
    """Its index has only the frames that trims keep, so the cameras come from the tables."""
    path = scope.home.absolute(built.fingerprint.folder) / INDEX_FILE
    index = manifests.read(path, Index)
    paths = [os.path.join(scope.raw, file.path) for file in index.files]
    files = {name: (file.bytes, file.hash) for name, file in zip(paths, index.files, strict=True)}
    ids = [f"{index.datasets[e.dataset].id}#{e.episode_index}" for e in index.episodes]
    checked = _checked_cameras(scope, set(ids), files)
    rows, cameras = [], []
    for episode_id, listed in zip(ids, index.episodes, strict=True):
        dataset, by_name = index.datasets[listed.dataset], checked.get(episode_id, {})
        chosen = {short_name(key): short_name(dataset.cameras[key]) for key in CAMERAS}
        if listed.data_file is None or not by_name.keys() >= set(chosen.values()):
            cause = f"{episode_id} has changed since this index was built."
            raise TransientError("changed_since_check", path, cause, "Run `robo-assets build`.")
        signals = lerobot_signals(paths[listed.data_file], listed.first_row, dataset.columns)
        episode = Episode(num_steps=listed.num_frames, streams=list(signals.values()))
        rows.append(Member(episode, listed.dataset, listed.num_frames))
        cameras.append([replace(by_name[theirs], name=ours) for ours, theirs in chosen.items()])
    steps = [range(e.first_step, e.first_step + e.num_frames) for e in index.episodes]
    return SetContents(ids, rows, cameras, steps, [(index.height, index.width)] * 2, files)


def _checked_cameras(
    scope: Scope[Any], ids: set[str], files: Files
) -> dict[str, dict[str, Stream]]:
    """By episode and camera: those that were checked in the very files that the index names."""
    cameras = {}
    for table in manifests.all_current(scope.home, LeRobotEpisodes.asset):
        rows = [row for row in table.episodes if row.episode_id in ids]
        if rows and table.variant_and_name[0] == scope.variant:
            known = table.input_files(scope.home)
            episodes = LeRobotEpisodes().episodes(scope, table, rows, replay=False)
            for episode_id, episode in episodes.items():
                same = (one for one in episode.cameras if files.get(one.path) == known[one.path])
                cameras[episode_id] = {camera.name: camera for camera in same}
    return cameras
