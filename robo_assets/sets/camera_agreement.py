"""The cameras that all episodes of a set have, the one size of each, and the form of its depth."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import some
from robo_assets.episode.camera_roles import is_on_the_arm, likely_wrist, scene_first
from robo_assets.episode.left_out import NOT_SHARED
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.sets.cameras import camera_names, take_cameras
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import grouped, mixed_set
from robo_assets.sets.membership import Membership
from robo_assets.sets.remedies import UNKNOWN, Remedies

Size = tuple[int, int]  # height and width

NO_CAMERA_IN_COMMON = "no camera in common"

_LARGEST_ENLARGED = 2048 * 2048  # pixels
# A plain `image` is the scene by the convention of LIBERO and Open X-Embodiment.
_OFF_THE_ARM = re.compile(
    "^image$|"
    "(?<![a-z])(front|top|overhead|laptop|base|side|high|head|scene|agentview|exterior|external)",
    re.IGNORECASE,
)


def take_shared_cameras(membership: Membership, remedies: Remedies) -> list[Finding]:
    """Leaves the episodes the cameras that all of them have, and warns of the others."""
    candidates, folder = membership.candidates, membership.folder
    if not candidates:
        return []
    groups = grouped(candidates, lambda one: tuple(sorted(camera_names(one.episode))))
    shared = set.intersection(*map(set, groups))
    if not shared and not all(one.episode.needs_no_camera for one in candidates):
        described = {", ".join(names) or "none": group for names, group in groups.items()}
        raise mixed_set(folder, NO_CAMERA_IN_COMMON, described, _how_to_share(groups, remedies))
    findings = []
    unused = {name for names in groups for name in names} - shared
    if unused:
        names = some(sorted(unused), 8)
        cause = f"Not every episode has the cameras {names}, so they are left out."
        remedy = "`cameras` can map them to shared names."
        findings.append(warning("cameras_left_out", folder, cause, remedy))
    chosen = {name: name for name in sorted(shared)}
    membership.filter(lambda candidate: take_cameras(candidate, chosen, NOT_SHARED))
    return findings


def shared_sizes(
    candidates: Sequence[Candidate], wanted: Size | None, folder: Path, remedies: Remedies
) -> dict[str, Size]:
    """Each camera's size: the one that the settings ask for, or else the recorded one."""
    sizes = {}
    for place, camera in enumerate(candidates[0].episode.cameras):
        groups = _by_recorded_size(candidates, place)
        if len(groups) > 1 and not wanted:
            described = {f"{height}x{width}": group for (height, width), group in groups.items()}
            remedy = f"Fit them to one: {remedies.under('size', list(min(groups)))}."
            raise mixed_set(folder, f"several sizes of the camera {camera.name}", described, remedy)
        recorded = list(groups) or [camera.size or (0, 0)]
        first = recorded[0]
        size = wanted or first
        if _pixels(size) > max(_LARGEST_ENLARGED, *map(_pixels, recorded)):
            cause = (
                f"`size` would enlarge the camera {camera.name} from {first[0]}x{first[1]} to "
                f"{size[0]}x{size[1]}. The limit for that is {_LARGEST_ENLARGED:,} pixels."
            )
            remedy = f"Give a smaller one: {remedies.under('size', list(first))}."
            raise BadInput("set_too_large", folder, cause, remedy)
        sizes[camera.name] = size
    return sizes


def shared_depth(candidates: Sequence[Candidate], folder: Path) -> dict[str, DepthFormat]:
    """For each camera that is a depth map, a type and a unit that hold every episode's values."""
    shared = {}
    for place, camera in enumerate(candidates[0].episode.cameras):
        groups = grouped(candidates, partial(_kind_of_pictures, place))
        formats = {one.episode.cameras[place].depth for one in candidates}
        if len(groups) > 1:
            remedy = (
                "Map only alike cameras to one name. For depth, `depth_unit` in the source's "
                "`files` gives the unit."
            )
            raise mixed_set(folder, f"several kinds of the camera {camera.name}", groups, remedy)
        depths = list(filter(None, formats))
        if len(depths) == 1:
            shared[camera.name] = depths[0]
        elif depths:
            units = {depth.unit for depth in depths}
            are_short = len(units) == 1 and all(depth.dtype == "uint16" for depth in depths)
            unit = units.pop() if len(units) == 1 else "mm"
            shared[camera.name] = DepthFormat("uint16" if are_short else "float32", unit)
    return shared


def _kind_of_pictures(place: int, candidate: Candidate) -> str:
    if not (depth := candidate.episode.cameras[place].depth):
        return "Colour"
    return "Depth in a known unit" if depth.unit else f"Depth as {depth.dtype} in an unknown unit"


def _by_recorded_size(candidates: Sequence[Candidate], place: int) -> dict[Size, list[Candidate]]:
    """A rendered camera is in no group, since it can be rendered at any size."""
    groups: dict[Size, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        camera = candidate.episode.cameras[place]
        if not camera.is_rendered:
            groups[camera.size or (0, 0)].append(candidate)
    return groups


def _pixels(size: Size) -> int:
    return size[0] * size[1]


def _how_to_share(groups: Collection[Sequence[str]], remedies: Remedies) -> str:
    filmed = [names for names in groups if names]
    if not filmed:
        return (
            f"For simulated demos, render them: {remedies.under('replay', True)}. "
            f"For a set without pictures: {remedies.under('cameras', {})}."
        )
    look = "`robo-assets review` shows their pictures."
    if not (likely := _likely_cameras(filmed)):
        line = remedies.under("cameras", {"scene": [UNKNOWN]})
        return f"Say which are the same, as their names do not tell: {line}. {look}"
    line = remedies.under("cameras", likely)
    remedy = f"Say which are the same. By their names, which can mislead: {line}."
    if unplaced := [names for names in filmed if not likely.keys() <= _likely_roles(names).keys()]:
        listed = some([f"({', '.join(names)})" for names in unplaced])
        remedy += f" No name among {listed} says that it shows the scene, so add one. {look}"
    return remedy


def _likely_cameras(groups: Iterable[Sequence[str]]) -> dict[str, list[str]]:
    """Guesses the scene and the wrist camera from their names, for the user to check.

    It offers those that every group has. If there is none, it offers the scene of some.
    """
    guesses = list(map(_likely_roles, groups))
    shared = [role for role in ("scene", "wrist") if all(role in guess for guess in guesses)]
    # A mere second view beside the scene is no match for a group's only camera on the arm.
    if shared == ["wrist"] and not all(is_on_the_arm(guess["wrist"]) for guess in guesses):
        shared = []
    likely = {
        role: list(dict.fromkeys(guess[role] for guess in guesses if role in guess))
        for role in shared or ["scene"]
    }
    return {role: names for role, names in likely.items() if names}


def _likely_roles(names: Sequence[str]) -> dict[str, str]:
    """Of one group's cameras. One that may well be on the arm never stands in for the scene."""
    ranked = scene_first(names)
    fixed = [name for name in ranked if not is_on_the_arm(name)]
    if not fixed:
        return {"wrist": ranked[0]}
    # Of two names that tell no place, such as main and secondary_0, either may be on the arm.
    scenes = fixed if len(fixed) == 1 else list(filter(_OFF_THE_ARM.search, fixed))
    if not scenes:
        return {}
    others = [name for name in ranked if name != scenes[0]]
    return {"scene": scenes[0], "wrist": likely_wrist(others)} if others else {"scene": scenes[0]}
