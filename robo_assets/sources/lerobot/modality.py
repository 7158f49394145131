"""GR00T's meta/modality.json, which names slices of columns, cameras and annotations."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.formats.json_files import read_json
from robo_assets.formats.json_values import json_value
from robo_assets.formats.lerobot import keys
from robo_assets.formats.lerobot.info import DatasetInfo, invalid_metadata
from robo_assets.storage import exists

MODALITY_FILE = "meta/modality.json"

Modality = dict[str, Any]  # by section, and then by the entry's name


class _Entry(Struct):
    original_key: str | None = None


class _Slice(Struct):
    start: int
    end: int
    original_key: str | None = None
    absolute: bool = True


class _Sections(Struct):
    state: dict[str, _Slice] = {}
    action: dict[str, _Slice] = {}
    video: dict[str, _Entry] = {}
    annotation: dict[str, _Entry] | None = None


def read_modality(dataset: Path, findings: list[Finding]) -> Modality:
    """All of it, with every entry's `original_key` filled in. It is empty if there is none."""
    if not exists(path := dataset / MODALITY_FILE):
        return {}
    try:
        modality: Modality = json_value(read_json(path))
        known = msgspec.convert(modality, _Sections, strict=False)
    except (BadInput, msgspec.ValidationError):
        cause = "It does not name slices as GR00T does, so exports name their own."
        findings.append(warning("modality_unreadable", path, cause, "Mend it, or remove it."))
        return {}
    usual_keys = {
        "state": lambda name: keys.STATE,
        "action": lambda name: keys.ACTION,
        "video": keys.camera_key,
        "annotation": "annotation.{}".format,
    }
    for section, usual_key in usual_keys.items():
        entries = getattr(known, section) or {}
        modality[section] = {
            name: modality[section][name]
            | {key: getattr(entry, key) for key in modality[section][name] if hasattr(entry, key)}
            | {"original_key": entry.original_key or usual_key(name)}
            for name, entry in entries.items()
        }
    return modality


def with_relative_slices(modality: Modality, declared: DatasetInfo) -> Modality:
    """What info.json says of a relative action holds where modality.json is lost or replaced."""
    stated = modality.get("action", {}).values()
    if not declared.relative_slices or any(keys.RELATIVE_TO in entry for entry in stated):
        return modality
    try:
        slices = msgspec.convert(declared.relative_slices, dict[str, _Slice])
    except msgspec.ValidationError as failure:
        cause = f"The action's `{keys.RELATIVE_SLICES}` cannot be read: {failure}."
        raise invalid_metadata(declared.path, cause) from None
    action = {
        name: declared.relative_slices[name] | {"original_key": entry.original_key or keys.ACTION}
        for name, entry in slices.items()
    }
    empty: Modality = {section: {} for section in _Sections.__struct_fields__}
    return empty | modality | {"action": action}


def annotation_columns(modality: Modality) -> set[str]:
    """Those whose numbers GR00T looks up in the list of tasks."""
    return {entry["original_key"] for entry in modality.get("annotation", {}).values()}


def with_new_keys(modality: Modality, places: Mapping[str, tuple[str, int]]) -> Modality:
    """`places` has each column's and camera's key as it is read, and where it starts in that."""
    moved = dict(modality)
    for section in _Sections.__struct_fields__ if modality else ():
        moved[section] = {}
        for name, entry in modality[section].items():
            key, start = places.get(entry["original_key"], (entry["original_key"], 0))
            ends = {end: entry[end] + start for end in ("start", "end") if start and end in entry}
            moved[section][name] = entry | ends | {"original_key": key}
    return moved
