"""Which two of a dataset's cameras an SO-100 set takes as `image` and `image2`."""

import re
from collections.abc import Sequence

_KEPT = ("image", "image2")
_ON_THE_ARM = re.compile("wrist|grip|hand|claw|effector|on_?robot|on_?arm", re.IGNORECASE)
_SCENE_WORDS = ("front", "top", "overhead", "main", "laptop", "base", "side")


def short_name(feature: str) -> str:
    return feature.removeprefix("observation.images.")


def is_on_the_arm(camera: str) -> bool:
    return bool(_ON_THE_ARM.search(camera))


def choose_cameras(names: Sequence[str]) -> list[str]:
    """Of two or more: a view of the scene, then one from the arm. Their order does not matter."""
    # Few datasets declare their depth maps, so the name has to tell.
    in_colour = [name for name in names if "depth" not in name.lower()]
    names = in_colour if len(in_colour) > 1 else names
    others = sorted((name for name in names if name not in _KEPT), key=_scene_rank)
    first = "image" if "image" in names else others.pop(0)
    if "image2" in names:
        return [first, "image2"]
    return [first, next(filter(is_on_the_arm, others), others[0])]


def _scene_rank(name: str) -> tuple[bool, int, str]:
    ranks = (
        rank
        for rank, word in enumerate(_SCENE_WORDS)
        if re.search(f"(?<![a-z]){word}", name.lower())
    )
    return bool(_ON_THE_ARM.search(name)), next(ranks, len(_SCENE_WORDS)), name
