"""The names under which users' own assets are stored.

An asset's name is its key's parts joined by `__`, so `["a", "b"]` and `"a__b"` both want `a__b`.
The first to be written keeps that name, and any other gets its key's hash appended.
"""

from collections.abc import Collection, Sequence

import msgspec

from robo_assets.core.digest import digest
from robo_assets.core.errors import UsageError
from robo_assets.core.home import Home
from robo_assets.core.manifest import FORMAT_VERSION
from robo_assets.core.old_names import OLD_ASSET, RENAMED
from robo_assets.records import manifests
from robo_assets.records.atomic_io import write_atomically
from robo_assets.records.locks import lock

_FILE = "asset_names.json"


class _Owners(msgspec.Struct):
    format_version: int = FORMAT_VERSION
    keys: dict[str, list[str]] = {}  # by name


def stored_name(home: Home, key: Sequence[str], built_in: Collection[str]) -> str:
    if list(key) == [OLD_ASSET]:  # its folder holds the records of the asset that had this name
        raise UsageError(RENAMED)
    name = "__".join(key).replace("-", "_").replace(".", "_")
    is_taken = name in built_in or name == OLD_ASSET
    owner = [name] if is_taken else _read(home).keys.get(name, list(key))
    return name if owner == list(key) else f"{name}_{digest(key)[:8]}"


def claim_name(home: Home, key: Sequence[str], built_in: Collection[str]) -> str:
    """As `stored_name`, before the asset is written."""
    with lock(home, "asset-names"):
        name, owners = stored_name(home, key, built_in), _read(home)
        if name not in owners.keys:
            owners.keys[name] = list(key)
            write_atomically(home.records / _FILE, msgspec.json.encode(owners))
    return name


def _read(home: Home) -> _Owners:
    try:
        return manifests.read(home.records / _FILE, _Owners)
    except FileNotFoundError:
        return _Owners()
