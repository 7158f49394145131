"""What is publicly known of the Open X datasets. docs/rlds.md lists the table's sources.

A name proves nothing, so the table only suggests answers, and asks where it knows of a trap.
"""

import csv
import json
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from msgspec.structs import replace

from robo_assets.episode.record import Episode
from robo_assets.sources.rlds.settings import RldsMapping


def with_suggestions(episode: Episode, names: Iterable[str], mapping: RldsMapping) -> Episode:
    """`names` are the dataset's own, and then those of its folders."""
    known = next((_table()[name] for name in names if name in _table()), None)
    if not known:
        return episode
    lacks = dict(episode.lacks)
    if "rate" in lacks and known["fps"]:
        lacks["rate"] += (
            f" Public lists give {known['fps']} for a dataset named {known['dataset']} "
            f"({known['robot']}, {known['control']}). A name proves nothing, so check it."
        )
    arrays = [array for camera in episode.cameras for array in camera.recorded_as]
    swapped = [array for array in arrays if array.rpartition("/")[2] in known["bgr"].split()]
    if swapped and mapping.bgr is None:
        lacks["colour order"] = (
            f"In the original {known['dataset']}, red and blue have changed places, and a common "
            f"script mends that under the same name. Look at a picture. If it is still so, give "
            f"{json.dumps(swapped)}, and else false."
        )
    return replace(episode, lacks=lacks)


@cache
def _table() -> dict[str, dict[str, str]]:
    lines = files(__package__).joinpath("open_x.csv").read_text().splitlines()
    return {row["dataset"]: row for row in csv.DictReader(lines)}
