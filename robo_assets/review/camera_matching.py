"""Which recorded camera is which of a set's, for each group of episodes with the same names."""

from collections import Counter
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from msgspec import Struct

from robo_assets.core.errors import UsageError
from robo_assets.sets.cameras import camera_names, first_matches
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import describe_group, grouped

Setting = Mapping[str, str | list[str]]  # a set's `cameras`

_MOST_EXAMPLES = 4  # datasets of one group


class Group(Struct, frozen=True):
    names: list[str]
    depth: list[str]  # those of them that are depth maps
    chosen: dict[str, str]  # for each of the set's cameras, the name that it has here
    words: str = ""


class Matching(Struct, frozen=True, forbid_unknown_fields=True):
    cameras: list[str]  # the set's, in order
    groups: list[Group]
    before: dict[str, str | list[str]] | None = None  # the setting that is to be replaced


def camera_groups(candidates: Sequence[Candidate], setting: Setting | None) -> dict[str, Any]:
    """With what the setting gives each group. Without one, a set takes those that all have."""
    groups = grouped(candidates, _cameras_of)
    if setting is None:
        own_names = [set(names) for names, _ in groups]
        setting = {name: name for name in sorted(set.intersection(*own_names or [set()]))}
    described = []
    for (names, depth), group in groups.items():
        # Datasets may use one name for different views, so each shows its own pictures.
        examples: dict[str, str] = {}
        for one in sorted(group, key=lambda one: bool(one.episode.broken_cameras)):
            examples.setdefault(one.dataset, one.row.episode_id)
        datasets = Counter(one.dataset for one in group)
        described.append(
            {
                "names": names,
                "depth": depth,
                "chosen": first_matches(_patterns(setting), names, set(depth)),
                "words": describe_group(group),
                "examples": [(n, examples[n]) for n, _ in datasets.most_common(_MOST_EXAMPLES)],
                "datasets": len(datasets),
            }
        )
    return {"cameras": list(setting), "groups": described}


def cameras_setting(matching: Matching) -> dict[str, Any]:
    """The setting that gives each group what was chosen, as the set's own matching confirms."""
    setting = {camera: _names_in_order(camera, matching) for camera in matching.cameras}
    outcome = _outcome(setting, matching.groups)
    notes = []
    for group, got in zip(matching.groups, outcome, strict=True):
        for camera, name in group.chosen.items():
            if got.get(camera) != name:
                raise UsageError(_cannot_be_said(camera, [group]))
        notes += [
            f"In {group.words}, {name} is {camera} too, since cameras are matched by their names."
            for camera, name in got.items()
            if camera not in group.chosen
        ]
    # A pattern of the user's own, such as wrist*, stays as long as it means the same here.
    kept: dict[str, str | list[str]] = dict(setting)
    for camera, patterns in (matching.before or {}).items():
        if camera in kept and _outcome(kept | {camera: patterns}, matching.groups) == outcome:
            kept[camera] = patterns
    return {"cameras": list(kept.items()), "notes": notes}


def _names_in_order(camera: str, matching: Matching) -> list[str]:
    """A group takes the first name that it has, so its choice must precede its other names."""
    groups = [group for group in matching.groups if camera in group.chosen]
    names = {group.chosen[camera]: None for group in groups}
    earlier = matching.cameras[: matching.cameras.index(camera)]
    order: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(names, ()))
    for group in groups:
        taken = {group.chosen.get(other) for other in (*earlier, camera)}
        for name in names:
            if name in group.names and name not in taken:
                order.add(name, group.chosen[camera])
    try:
        return list(order.static_order())
    except CycleError as cycle:
        at_odds = [group for group in groups if group.chosen[camera] in cycle.args[1]]
        raise UsageError(_cannot_be_said(camera, at_odds)) from None


def _cannot_be_said(camera: str, groups: Sequence[Group]) -> str:
    choices = ", and ".join(f"{group.chosen[camera]} in {group.words}" for group in groups)
    return (
        f"A set matches cameras by their names, and by those {camera} cannot be {choices}. "
        "Choose alike where groups share names, or give a group a set of its own."
    )


def _outcome(setting: Setting, groups: Sequence[Group]) -> list[dict[str, str]]:
    return [first_matches(_patterns(setting), group.names, set(group.depth)) for group in groups]


def _patterns(setting: Setting) -> dict[str, list[str]]:
    return {camera: [its] if isinstance(its, str) else its for camera, its in setting.items()}


def _cameras_of(candidate: Candidate) -> tuple[tuple[str, ...], tuple[str, ...]]:
    depth = (camera.name for camera in candidate.episode.cameras if camera.depth)
    return tuple(sorted(camera_names(candidate.episode))), tuple(sorted(depth))
