"""One modality.json for a set, from those of its datasets, and one list of lerobot's tools."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE
from robo_assets.episode.stream import Conversion, Stream
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import mixed_set
from robo_assets.sets.index import Feature, camera_key, feature_key
from robo_assets.sets.joint_order import joint_names
from robo_assets.sets.remedies import Remedies

Place = tuple[str, ...]  # a section, an entry's name and a key; or only a section of another kind

_SECTIONS = ("state", "action", "video", "annotation")
_VECTORS = {feature_key(name): name for name in (STATE, ACTION)}
_OF_THE_PLACE = ("original_key", "start", "end")
_OF_THE_VALUES = ("range", "rotation_type", "dtype")  # a conversion may make these untrue


def shared_modality(
    candidates: Sequence[Candidate],
    features: Mapping[str, Feature],
    folder: Path,
    remedies: Remedies,
) -> dict[str, Any]:
    """What still holds, and for all episodes. They note the rest as left out."""
    stated: dict[Place, dict[str, list[Candidate]]] = defaultdict(lambda: defaultdict(list))
    values = {}
    for candidate in candidates:
        for place, value in _entries(candidate, features):
            stated[place][repr(value)].append(candidate)
            values[place] = value

    @cache
    def holds(place: Place) -> bool:
        return len(stated[place]) == 1 and _holds_for_all(place, stated, values, candidates)

    modality: dict[str, Any] = {}
    for place, groups in stated.items():
        if len(groups) > 1 and place[-1] == "rotation_type":
            fault = f"several kinds of rotation in the {place[0]}'s slice {place[1]}"
            raise mixed_set(folder, fault, groups, remedies.only(groups))
        whole = ((*place[:2], key) for key in _OF_THE_PLACE)
        entry_holds = all(holds(other) for other in whole if other in stated)
        if not (entry_holds and holds(place)):
            for candidate in (one for group in groups.values() for one in group):
                _leave_out(candidate, place if entry_holds else place[:2], left_out.NOT_SHARED)
        elif len(place) == 1:
            modality[place[0]] = values[place]
        else:
            modality.setdefault(place[0], {}).setdefault(place[1], {})[place[2]] = values[place]
    return modality


def _holds_for_all(
    place: Place,
    stated: Mapping[Place, Mapping[str, Sequence[Candidate]]],
    values: Mapping[Place, Any],
    candidates: Sequence[Candidate],
) -> bool:
    """Also for the episodes whose datasets do not state it."""
    if place[0] in ("video", "annotation"):  # these only give a shared key another name
        return True
    [stating] = stated[place].values()
    if len(stating) == len(candidates):
        return True
    if place[-1] not in _OF_THE_PLACE or len(place) == 1:
        return False
    key, start, end = (values[(*place[:2], name)] for name in _OF_THE_PLACE)
    signals = [one.episode.signals.get(_VECTORS.get(key, key)) for one in candidates]
    has_slice = (signal and signal.parts.get(place[1]) == (start, end) for signal in signals)
    return all(has_slice) or have_same_joints(signals)


def have_same_joints(signals: Sequence[Stream | None]) -> bool:
    """Whether all name their joints, and alike. Only then do one's slices hold for the others."""
    names = {joint_names(signal) if signal else () for signal in signals}
    return len(names) == 1 and () not in names


def shared_tools(candidates: Sequence[Candidate]) -> list[Any]:
    tools = (tool for one in candidates for tool in one.episode.dataset_fields.get("tools", ()))
    return list({repr(tool): tool for tool in tools}.values())


def _entries(candidate: Candidate, features: Mapping[str, Feature]) -> Iterator[tuple[Place, Any]]:
    """Those of its modality.json, with the set's names for columns and cameras."""
    episode = candidate.episode
    cameras = zip(candidate.recorded_cameras, episode.cameras, strict=False)
    keys = {camera_key(recorded): camera_key(camera.name) for recorded, camera in cameras}
    keys |= {key: key for key in (*map(feature_key, features), "task_index")}
    for section, entries in episode.dataset_fields.get("modality", {}).items():
        if section not in _SECTIONS:
            yield (section,), entries
            continue
        for name, entry in entries.items():
            if entry["original_key"] not in keys:
                _leave_out(candidate, (section, name), left_out.WITH_ITS_STREAM)
                continue
            own = entry | {"original_key": keys[entry["original_key"]]}
            if section == "video" and _names_another_camera(name, own, keys):
                _leave_out(candidate, (section, name), left_out.NOT_CHOSEN)
                continue
            if "start" in own and own["original_key"] in _VECTORS:
                own = _as_converted(candidate, (section, name), own)
            yield from (((section, name, key), value) for key, value in own.items())


def _names_another_camera(alias: str, entry: Mapping[str, Any], keys: Mapping[str, str]) -> bool:
    """Whether the set has given this alias as a name to another camera."""
    key = camera_key(alias)
    return entry["original_key"] != key and key in keys.values() and keys.get(key) != key


def _as_converted(candidate: Candidate, place: Place, entry: dict[str, Any]) -> dict[str, Any]:
    signal = candidate.episode.signals[_VECTORS[entry["original_key"]]]
    conversion = signal.conversion or Conversion()
    joints = list(range(entry["start"], entry["end"]))
    if not (signal.conversion or signal.relative_to):
        return entry
    if conversion.order and not set(joints) <= set(conversion.order):
        _leave_out(candidate, place, left_out.NOT_AMONG_JOINTS)
        return {}
    places = [conversion.order.index(joint) for joint in joints] if conversion.order else joints
    if sorted(places) != list(range(min(places), max(places) + 1)):
        _leave_out(candidate, place, left_out.CONVERTED)
        return {}
    if any(joint in places for joint, _ in signal.relative_to):
        # The export names the slice anew, so a loss is worth telling only where more was said.
        if entry.keys() - {*_OF_THE_PLACE, "absolute"}:
            _leave_out(candidate, place, left_out.MADE_RELATIVE)
        return {}
    entry = entry | {"start": min(places), "end": max(places) + 1}
    is_scaled = conversion.scale and any(
        (conversion.scale[at], conversion.offset[at]) != (1, 0) for at in places
    )
    for key in _OF_THE_VALUES if is_scaled or places != sorted(places) else ():
        if entry.pop(key, None) is not None:
            _leave_out(candidate, (*place, key), left_out.CONVERTED)
    return entry


def _leave_out(candidate: Candidate, place: Place, reason: str) -> None:
    name = f"{'.'.join(place)} of modality.json"
    candidate.episode = candidate.episode.leaving_out([name], reason)
