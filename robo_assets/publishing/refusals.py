"""What must not be sent, and where nothing may be sent."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from robo_assets.build.planning.curation import curation
from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.core.errors import RoboAssetsError, UsageError
from robo_assets.core.manifest import Origin
from robo_assets.core.names import some
from robo_assets.core.recipe import Parent
from robo_assets.core.uris import is_remote, scheme_of
from robo_assets.exports.card import plain
from robo_assets.pipelines import PIPELINES
from robo_assets.publishing.finding import BuiltExport
from robo_assets.publishing.local_files import LocalDataset, include_flags
from robo_assets.records import manifests
from robo_assets.sets.index import KIND

_TEXT_FILES = (".md", ".json", ".jsonl", ".zattrs")
_IN_HUB_CACHE = re.compile(r".*/datasets--([^/]+?)--([^/]+)/(?:snapshots|blobs)/")


def require_fit_to_send(dataset: LocalDataset, destination: str) -> None:
    export = dataset.export
    inventory = Inventory.of(export.home)
    origins = {origin for output in export.outputs.values() for origin in output.origins}
    raw_folders = set(_raw_folders(inventory))
    raw_files = {export.home.absolute_text(origin.path) for origin in origins}
    _require_apart(destination, [*sorted(raw_folders), *sorted(raw_files)])
    _require_decisions_built(export, inventory, origins)
    own_folders = {str(export.home.root), str(export.root), os.path.expanduser("~")}
    _require_no_local_paths(dataset, own_folders | raw_folders)


def _raw_folders(inventory: Inventory) -> Iterator[str]:
    for pipeline in (pipeline for pipeline in PIPELINES if pipeline.source):
        for scope in inventory.config.scopes(pipeline).values():
            yield from map(str, scope.read_roots)


def _require_apart(destination: str, raw_paths: list[str]) -> None:
    target = _comparable(destination)
    for raw in raw_paths:
        if (place := _comparable(raw)).startswith(target) or target.startswith(place):
            raise UsageError(
                f"{destination} and the recordings in {raw} lie in one another, so the export "
                "would replace a recording, or be taken for one. Choose another destination."
            )


def _comparable(path: str) -> str:
    """A dataset on the Hub is the same in any case, at any revision, and when downloaded."""
    if downloaded := _IN_HUB_CACHE.match(path):
        path = f"/hf:/datasets/{downloaded[1]}/{downloaded[2]}"
    if scheme_of(path) == "hf":
        path = path.partition("@")[0].casefold()
    return os.path.join(path, "")


def _require_decisions_built(
    export: BuiltExport, inventory: Inventory, origins: set[Origin]
) -> None:
    """What was excluded or cut may be just what no one else should see."""
    partition = Partition(KIND, export.manifest.partition_key)
    entries = manifests.with_ancestors(export.home, export.manifest.parents)
    ancestors = [manifests.read_manifest(entry.path) for entry in entries]
    if not (built := next((one for one in ancestors if one.asset == KIND), None)):
        return
    # A decision that left the set as it was has not made its export stale.
    if (latest := inventory.current(partition)) and latest.data_version == built.data_version:
        built = latest
    tables = [Parent(one.partition_key, one) for one in ancestors if one.asset != KIND]
    excluded, edits = curation(inventory, partition, (), {"": tables})
    decided = [name for name in edits if str(edits[name]) != built.fingerprint.edits.get(name)]
    decided += excluded.keys() - built.fingerprint.excluded.keys()
    if unbuilt := sorted({origin.episode_id for origin in origins}.intersection(decided), key=str):
        raise RoboAssetsError(
            f"{export.root}: Excluded or edited since the export, and still in it as before: "
            f"{some(list(map(str, unbuilt)))}. Run {export.build_command} first."
        )


def _require_no_local_paths(dataset: LocalDataset, folders: set[str]) -> None:
    """We write none, but a card quotes the set's query, and a recording's fields are kept."""
    # A shorter one, such as /data, tells nothing and may be meant otherwise.
    telling = [one for one in folders if not is_remote(one) and len(PurePosixPath(one).parts) > 2]
    # JSON escapes a letter such as é, and a card one such as _.
    spelled = {form: one for one in telling for form in (one, json.dumps(one)[1:-1], plain(one))}
    for name in dataset.files:
        if name.endswith(_TEXT_FILES) and name not in dataset.included:
            text = (dataset.export.root / name).read_text(errors="replace")
            for folder in sorted(one for form, one in spelled.items() if form in text):
                raise RoboAssetsError(
                    f"{dataset.export.root / name}: It names this machine's folder {folder}. Take "
                    "that out of the set's `where`, or `ignore` the field that holds it. To send "
                    f"the file as it is, pass {include_flags([name])}."
                )
