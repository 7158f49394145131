"""Keeps the named slices of a vector true where its joints are chosen, or change their kind."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby

from robo_assets.episode.stream import Stream
from robo_assets.sets.index import Feature
from robo_assets.sets.joints import names_as_read, plain_name

Parts = dict[str, tuple[int, int]]


def absolute_places(action: Stream | Feature) -> set[int]:
    """Of a delta or a relative action, the joints that are absolute all the same."""
    return {place for part in action.absolute_parts for place in range(*action.parts[part])}


def slices_after(signal: Stream, places: Sequence[int]) -> tuple[Parts, list[str]]:
    """Its `parts` and `absolute_parts`, once it has only these joints and in this order."""
    parts: Parts = {}
    absolute: list[str] = []
    if _names_contradict_slices(signal):
        return parts, absolute
    for name, (start, end) in signal.parts.items():
        for run in _runs(new for new, old in enumerate(places) if start <= old < end):
            own_name = _free_name(name, parts, signal.parts)
            parts[own_name] = run
            if name in signal.absolute_parts:
                absolute.append(own_name)
    return dict(sorted(parts.items(), key=lambda pair: pair[1])), absolute


def slices_by_kind(whole: Parts, dim: int, absolute: Collection[int]) -> tuple[Parts, list[str]]:
    """An action's `parts` and `absolute_parts`, split so that no slice has both kinds of joint."""
    covered = {place for part in whole.values() for place in range(*part)}
    groups = [(name, list(range(*part))) for name, part in whole.items()]
    groups.append(("action", [place for place in range(dim) if place not in covered]))
    parts: Parts = {}
    for name, places in groups:
        for _, of_one_kind in groupby(places, absolute.__contains__):
            for run in _runs(of_one_kind):
                parts[_free_name(name, parts, whole)] = run
    return parts, [name for name, (start, _) in parts.items() if start in absolute]


def _names_contradict_slices(signal: Stream) -> bool:
    """A robot's usual slices are wrong for a recording that has its joints in another order."""
    names = [plain_name(name) for name in names_as_read(signal)]
    return not signal.absolute_parts and any(
        name in names and name not in names[start:end]
        for name, (start, end) in signal.parts.items()
    )


def _runs(places: Iterable[int]) -> list[tuple[int, int]]:
    """From and to, of each run of consecutive places."""
    runs: list[tuple[int, int]] = []
    for place in places:
        if runs and runs[-1][1] == place:
            runs[-1] = runs[-1][0], place + 1
        else:
            runs.append((place, place + 1))
    return runs


def _free_name(name: str, taken: Parts, reserved: Mapping[str, object]) -> str:
    """The second piece of the slice `arm` is `arm_2`."""
    free, number = name, 1
    while free in taken or (number > 1 and free in reserved):
        number += 1
        free = f"{name}_{number}"
    return free
