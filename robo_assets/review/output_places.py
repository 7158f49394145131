"""What an output is called, where it lies, and the line of code that loads it."""

import json
import posixpath
from typing import Any

from robo_assets.catalog.assets import RECIPES
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import split_key
from robo_assets.exports.frame_cache.recipe import FrameCache
from robo_assets.pipelines import registered_exports
from robo_assets.sets.index import INDEX_FILE
from robo_assets.sets.recipe import TrainingSet
from robo_assets.table.source import EpisodeTable

_OF_LEROBOT = "dataset = LeRobotDataset({name}, root={folder})"
_LOADING = {
    TrainingSet.asset: "dataset = robo_assets.RobotDataset.open({folder}, episode_ends=True)",
    "lerobot_v3": _OF_LEROBOT,
    "lerobot_v21": f"{_OF_LEROBOT}  # in lerobot 0.3.3",
    "rlds": 'dataset = tfds.builder_from_directory({folder}).as_dataset(split="{split}")',
    "zarr": "buffer = ReplayBuffer.copy_from_path({folder})",
}


def asset_title(asset: str) -> str:
    if export := registered_exports().get(asset):
        return f"{(export.title or asset).partition(',')[0]} export"
    if isinstance(RECIPES.get(asset), EpisodeTable):
        return "List of episodes"
    titles = {TrainingSet.asset: "Set", FrameCache.asset: "Frame cache"}
    words = asset.replace("_", " ").capitalize()
    return titles.get(asset, words.replace("So100", "SO-100").replace("Yor ", "YOR "))


def output_title(asset: str, partition_key: str) -> str:
    variant, name = split_key(partition_key)
    title = f"Set {name}" if asset == TrainingSet.asset else f"{asset_title(asset)} of {name}"
    return f"{title} (variant {variant})" if variant else title


def places(home: Home, manifest: Manifest) -> list[dict[str, Any]]:
    """The folders that a trainer opens. An export's held-out share may be a second one.

    The folder of an export's fingerprint is mostly only their parent.
    """
    export = registered_exports().get(manifest.asset)
    if not export and manifest.asset != TrainingSet.asset:
        return []
    entry = export.entry_file if export else INDEX_FILE
    files = {output.file.path for output in manifest.files}
    found = []
    for number, root in enumerate(manifest.roots or [manifest.fingerprint.folder]):
        if (path := posixpath.normpath(posixpath.join(root, entry))) not in files:
            continue
        folder, line = str(home.absolute(root)), _LOADING.get(manifest.asset)
        name = f"local/{split_key(manifest.partition_key)[1]}"
        code = line and line.format(
            name=_in_python(name), folder=_in_python(folder), split="val" if number else "train"
        )
        found.append(
            {
                "path": root,
                "folder": folder,
                "is_held_out": number > 0,
                "is_there": home.absolute(path).exists(),
                "code": code,
            }
        )
    return found


def _in_python(text: str) -> str:
    """A JSON string is a Python one too, and has the quotes that formatters prefer."""
    return json.dumps(text, ensure_ascii=False)
