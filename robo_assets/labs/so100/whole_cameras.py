"""A frame cache holds whole cameras, and an SO-100 index lists only the frames that trims keep."""

from typing import Any

from msgspec.structs import replace

from robo_assets.core.errors import TransientError
from robo_assets.core.manifest import Manifest
from robo_assets.core.recipe import Scope
from robo_assets.episode.stream import Stream
from robo_assets.exports.frame_cache.planning import WholeCameras
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.labs.so100.index_format import CAMERAS
from robo_assets.labs.so100.index_reader import read_built, so100_contents
from robo_assets.labs.so100.settings import So100Settings
from robo_assets.records import manifests
from robo_assets.sets.contents import Entry, SetContents
from robo_assets.sets.index import INDEX_FILE
from robo_assets.sets.reading import Files
from robo_assets.sources.lerobot.recipe import LeRobotEpisodes


def read_for_cache(
    scope: Scope[So100Settings], built: Manifest
) -> tuple[SetContents, WholeCameras]:
    index = read_built(scope, built)
    contents = so100_contents(index)
    ids = {f"{index.datasets[one.dataset].id}#{one.episode_index}" for one in index.episodes}
    checked = _checked_cameras(scope, ids, contents.files.by_path())

    def whole_cameras(entry: Entry) -> list[Stream]:
        features = index.datasets[entry.member.dataset].cameras
        chosen = {short_name(key): short_name(features[key]) for key in CAMERAS}
        by_name = checked.get(entry.episode.id, {})
        if not by_name.keys() >= set(chosen.values()):
            path = scope.home.absolute(built.fingerprint.folder) / INDEX_FILE
            cause = f"{entry.episode.id} has changed since this index was built."
            raise TransientError("changed_since_check", path, cause, "Run `robo-assets build`.")
        return [replace(by_name[theirs], name=ours) for ours, theirs in chosen.items()]

    return contents, whole_cameras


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
