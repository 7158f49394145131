"""The variants that `convert` commands made, kept among the home's records."""

import os
from typing import Any

import msgspec

from robo_assets.core.home import Home
from robo_assets.core.manifest import FORMAT_VERSION
from robo_assets.core.old_names import upgraded_conversions
from robo_assets.records import manifests
from robo_assets.records.atomic_io import write_atomically

Conversions = dict[str, dict[str, dict[str, Any]]]  # pipeline -> variant -> settings


class _Stored(msgspec.Struct):
    format_version: int
    variants: Conversions


def stored_conversions(home: Home) -> Conversions:
    path = home.records / "conversions.json"
    if not os.path.exists(path):
        return {}
    return manifests.read(path, _Stored, upgraded_conversions).variants


def store_conversions(home: Home, conversions: Conversions) -> None:
    content = msgspec.json.format(msgspec.json.encode(_Stored(FORMAT_VERSION, conversions)))
    write_atomically(home.records / "conversions.json", content)
