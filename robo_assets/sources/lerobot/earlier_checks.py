"""Finds what earlier builds saw in the same pictures, under whatever name or number."""

import os
from collections import defaultdict
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import msgspec

from robo_assets.core.inputs import RawFile
from robo_assets.core.manifest import Manifest
from robo_assets.core.recipe import Request
from robo_assets.records import manifests
from robo_assets.sources.lerobot.check_records import CheckedEpisode, Examined


class EarlierChecks:
    def __init__(self, request: Request[Any], asset: str, version: int) -> None:
        self._request, self._asset, self._version = request, asset, str(version)

    def of_files(self, files: Mapping[str, RawFile]) -> dict[str, Examined]:
        """`files` are by their names in the dataset. One that changed may still hold old frames."""
        scope, previous = self._request.scope, self._request.previous
        by_hash = scope.once("checked files", self._checked_files)
        places = [by_hash[file.hash] for file in files.values() if file.hash in by_hash]
        if previous and previous.fingerprint.code_version == self._version:
            places += [(previous, name) for name in files]
        return {one.key: one for table, name in places for one in self._results(table)[name]}

    def _checked_files(self) -> dict[str, tuple[Manifest, str]]:
        """By hash, from each dataset's last table. It may have been withdrawn by a rename."""
        found = {}
        entries = manifests.entries(self._request.scope.home, self._asset)
        for _, history in groupby(entries, lambda entry: entry.path.parent):
            tables = (manifests.read_manifest(entry.path) for entry in reversed([*history]))
            table = next((table for table in tables if not table.retired), None)
            if table and table.fingerprint.code_version == self._version:
                [dataset] = table.inputs
                for path, _, content in dataset.files:
                    found[content] = table, os.path.relpath(path, dataset.path)
        return found

    def _results(self, table: Manifest) -> Mapping[str, list[Examined]]:
        def by_file() -> Mapping[str, list[Examined]]:
            results = defaultdict(list)
            for unit in table.units.values():
                for episode in msgspec.convert(unit.data or [], list[CheckedEpisode]):
                    for name, examined in episode.examined:
                        results[name].append(examined)
            return results

        return self._request.scope.once(f"pictures of {table.materialization_id}", by_file)
