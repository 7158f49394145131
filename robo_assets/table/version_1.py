"""The `episodes.json` in which format version 1 kept the episodes of HDF5 and YOR recordings.

It is shown until its partition's next build replaces it.
"""

from typing import Any

import msgspec

from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest
from robo_assets.episode.version_1 import upgraded_episode
from robo_assets.records import manifests
from robo_assets.storage.files import reading


class _Table(msgspec.Struct):
    episodes: dict[str, dict[str, Any]]


def episodes_json(home: Home, manifest: Manifest) -> dict[str, str]:
    """The JSON of each episode as a shard would hold it, by id."""
    path = home.absolute(manifest.fingerprint.folder) / "episodes.json"
    with reading(path):
        table = manifests.read(path, _Table)
    return {
        episode_id: msgspec.json.encode(upgraded_episode(stored)).decode()
        for episode_id, stored in table.episodes.items()
    }
