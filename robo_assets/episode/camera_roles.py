"""Guesses from their names which cameras show the scene, and which sit on the arm."""

import re
from collections.abc import Sequence

_ON_THE_ARM = re.compile("wrist|grip|hand|claw|effector|on_?robot|on_?arm", re.IGNORECASE)
_SCENE_WORDS = ("front", "top", "overhead", "main", "laptop", "base", "side")


def is_on_the_arm(camera: str) -> bool:
    return bool(_ON_THE_ARM.search(camera))


def scene_first(names: Sequence[str]) -> list[str]:
    """Puts the likeliest view of the scene first. Depth counts only if two views need it."""
    # Some datasets hold depth as an ordinary video, and then only the name tells.
    in_colour = [name for name in names if "depth" not in name.lower()]
    return sorted(in_colour if len(in_colour) > 1 else names, key=_scene_rank)


def likely_wrist(names: Sequence[str]) -> str:
    """The first camera on the arm, or else the first of all."""
    return next(filter(is_on_the_arm, names), names[0])


def _scene_rank(name: str) -> tuple[bool, int, str]:
    ranks = (
        rank
        for rank, word in enumerate(_SCENE_WORDS)
        if re.search(f"(?<![a-z]){word}", name.lower())
    )
    return is_on_the_arm(name), next(ranks, len(_SCENE_WORDS)), name
