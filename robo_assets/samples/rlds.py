"""A small RLDS dataset in the form of Open X's."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import imagecodecs
import msgspec
import numpy as np

from robo_assets.formats.rlds.episode_record import put_values
from robo_assets.formats.rlds.example import new_example
from robo_assets.formats.rlds.features import FEATURES_FILE, STEPS, Feature, features_json
from robo_assets.formats.rlds.info import INFO_FILE, USUAL_SHARD_NAMES, DatasetInfo, Split
from robo_assets.formats.rlds.tfrecord import write_record
from robo_assets.samples.scene import draw, joints

Values = Mapping[str, Any]  # by key: a value for each step, or a field's one


def arm_episode(
    steps: int = 12, seed: int = 0, size: tuple[int, int] = (48, 64), task: str = "Wipe the table."
) -> dict[str, Any]:
    """As RLDS has it, a last row follows the steps. It has their reward, and no action."""
    rows = np.arange(steps + 1)
    measured, is_last = joints(range(steps + 2), seed=seed).astype(np.float32), rows == steps
    pictures = (draw(row, *size, seed=seed) for row in range(len(rows)))
    return {
        "steps/action": measured[1:] * ~is_last[:, None],
        "steps/observation/state": measured[:-1],
        "steps/observation/image": [imagecodecs.jpeg8_encode(one, level=95) for one in pictures],
        "steps/language_instruction": [task] * len(rows),
        "steps/reward": is_last.astype(np.float32),
        "steps/is_first": rows == 0,
        "steps/is_last": is_last,
        "steps/is_terminal": is_last,
        "episode_metadata/episode_id": seed,
    }


def write_rlds(
    folder: Path,
    splits: Mapping[str, Sequence[Sequence[Values]]],
    name: str = "sample",
    features: Sequence[Feature] = (),
    template: str = USUAL_SHARD_NAMES,
) -> list[Path]:
    """`splits` has each one's shards, and those their episodes. Gives the paths of the shards.

    A key that is not among `features` gets the feature that its first value suggests.
    """
    shards = [shard for own in splits.values() for shard in own]
    declared = {key: _feature(key, value) for key, value in shards[0][0].items()}
    declared |= {feature.key: feature for feature in features}
    listed = [Split(split, list(map(len, own)), 0, template) for split, own in splits.items()]
    info = DatasetInfo(name, "1.0.0", splits=listed)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / INFO_FILE).write_bytes(msgspec.json.encode(info))
    (folder / FEATURES_FILE).write_text(json.dumps(features_json([*declared.values()], {})))
    paths = [folder / shard.file for shard in info.shards()]
    for path, episodes in zip(paths, shards, strict=True):
        with open(path, "wb") as file:
            for episode in episodes:
                example = new_example()
                for key, values in episode.items():
                    put_values(example, declared[key], values if STEPS in key else [values])
                write_record(file, example.SerializeToString(deterministic=True))
    return paths


def _feature(key: str, values: Any) -> Feature:
    value = values[0] if key.startswith(STEPS) else values
    if isinstance(value, bytes):
        return Feature(key, "uint8", imagecodecs.jpeg8_decode(value).shape, "jpeg")
    array = np.asarray(value)
    return Feature(key, "string" if array.dtype.kind == "U" else array.dtype.name, array.shape)
