"""Finds the datasets below the raw folder, and reads what their JSON files declare."""

import os
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.recipe import Scope
from robo_assets.formats.export_description import ExportDescription, description_in
from robo_assets.formats.json_files import read_json
from robo_assets.formats.rlds.features import FEATURES_FILE, Feature, read_features
from robo_assets.formats.rlds.info import INFO_FILE, METADATA_FILE, DatasetInfo, Shard, read_info
from robo_assets.sources.rlds.settings import RldsSettings
from robo_assets.storage import exists
from robo_assets.storage.listing import FolderListing
from robo_assets.table.mapped_files import walk_roots

_SHARD = re.compile(r"\.tfrecord-[0-9]{5}")


class Dataset(Struct, frozen=True):
    info: DatasetInfo
    features: list[Feature]
    description: ExportDescription | None
    shards: dict[str, Shard]  # by their paths


def dataset_names(scope: Scope[RldsSettings]) -> list[str]:
    """The paths of their folders below `raw`."""

    def find() -> list[str]:
        folders = walk_roots(scope, _is_dataset)
        found = (folder for folder, listing in folders if _is_dataset(folder, listing))
        return sorted({os.path.relpath(folder, scope.raw) for folder in found})

    return scope.once("rlds datasets", find)


def dataset_at(scope: Scope[RldsSettings], name: str) -> Dataset:
    """Raises BadInput if its JSON files cannot be used."""
    found = scope.once(f"rlds dataset {name}", lambda: _read(scope.raw / name))
    if isinstance(found, BadInput):
        raise found
    return found


def _is_dataset(folder: Path, listing: FolderListing) -> bool:
    """Also one that has lost its JSON files. Hugging Face's `datasets` has one of them too."""
    names = [*listing.files, *listing.broken]
    return {INFO_FILE, FEATURES_FILE} <= {*names} or any(map(_SHARD.search, names))


def _read(folder: Path) -> Dataset | BadInput:
    try:
        info, features = read_info(folder / INFO_FILE), read_features(folder / FEATURES_FILE)
        own = folder / METADATA_FILE
        description = description_in(own, read_json(own)) if exists(own) else None
    except BadInput as failure:
        return failure
    shards = {str(folder / shard.file): shard for shard in info.shards()}
    # These change with every episode, and decide nothing about a shard.
    return Dataset(info, features, description and replace(description, content_hash=""), shards)
