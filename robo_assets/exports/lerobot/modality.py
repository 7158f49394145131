"""GR00T's meta/modality.json: what the sources' own said, and what the set knows."""

from typing import Any

from robo_assets.episode.record import ACTION, STATE
from robo_assets.formats.lerobot import keys
from robo_assets.sets.index import Feature, SetIndex, camera_key, feature_key

# GR00T's configs ask for the task under either name.
_TASK_ANNOTATIONS = ("human.task_description", "human.action.task_description")


def modality(index: SetIndex) -> dict[str, Any]:
    stated = index.modality
    sections: dict[str, Any] = {STATE: {}, ACTION: {}}
    for name in sections.keys() & index.features.keys():
        sections[name] = _slices(name, index.features[name], stated.get(name, {}))

    colour = [camera for camera in index.cameras if camera not in index.depth]
    sections["video"] = {camera: {"original_key": camera_key(camera)} for camera in colour}
    sections["video"] |= stated.get("video", {})

    annotations = {name: {"original_key": "task_index"} for name in _TASK_ANNOTATIONS}
    for name, feature in index.features.items():
        if name.startswith("annotation.") and feature.text_list:
            annotations[name.removeprefix("annotation.")] = {"original_key": name}
    sections["annotation"] = annotations | stated.get("annotation", {})
    return sections | {name: own for name, own in stated.items() if name not in sections}


def _slices(signal: str, feature: Feature, stated: dict[str, Any]) -> dict[str, Any]:
    key, slices = feature_key(signal), {}
    for part, (start, end) in (feature.parts or {signal: (0, feature.dim)}).items():
        slices[part] = {"start": start, "end": end, "original_key": key}
        own = stated.get(part, {})
        if own.items() >= slices[part].items():
            slices[part] = dict(own)
        if feature.control == "delta" and part not in feature.absolute_parts:
            slices[part]["absolute"] = False
        elif feature.control == "relative" and part not in feature.absolute_parts:
            slices[part] |= {"absolute": False, keys.RELATIVE_TO: keys.STATE}
        elif signal == ACTION and feature.control != "unknown" and "absolute" in slices[part]:
            slices[part]["absolute"] = True
    # Slices of other columns, and those that some dataset names differently.
    return slices | {name: own for name, own in stated.items() if name not in slices}
