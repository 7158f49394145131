"""Finds what earlier builds saw in the same pictures, under whatever name or number."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.inputs import RawFile
from robo_assets.core.manifest import Manifest
from robo_assets.core.recipe import Request
from robo_assets.records import manifests
from robo_assets.records.hash_index import HashIndex
from robo_assets.sources.lerobot.check_records import CheckedEpisode, Examined


class EarlierChecks:
    def __init__(self, request: Request[Any], asset: str, version: int) -> None:
        self._request, self._asset, self._version = request, asset, str(version)

    def of_files(self, files: Mapping[str, RawFile]) -> dict[str, Examined]:
        """`files` are by their names in the dataset. One that changed may still hold old frames."""
        previous = self._request.previous
        places = list(filter(None, (self._place_of(file.hash) for file in files.values())))
        if previous and previous.fingerprint.code_version == self._version:
            places += [(previous, name) for name in files]
        return {one.key: one for table, name in places for one in self._results(table)[name]}

    def _place_of(self, content: str) -> tuple[Manifest, str] | None:
        """A table that has checked a file with this hash, and the file's name there."""
        scope = self._request.scope
        index = scope.once(
            "checked files", lambda: HashIndex(scope.home, self._asset, "files", _file_hashes)
        )
        for history in index.histories(content, reverse=True):
            places = scope.once(f"files of {history[-1]}", partial(self._checked_files, history))
            if content in places:
                return places[content]
        return None

    def _checked_files(self, history: list[Path]) -> dict[str, tuple[Manifest, str]]:
        """By hash, from a dataset's last table. It may have been withdrawn by a rename."""
        tables = map(manifests.read_manifest, reversed(history))
        table = next((table for table in tables if not table.retired), None)
        if not table or table.fingerprint.code_version != self._version:
            return {}
        [dataset] = table.inputs
        return {
            content: (table, os.path.relpath(path, dataset.path))
            for path, _, content in dataset.files
        }

    def _results(self, table: Manifest) -> Mapping[str, list[Examined]]:
        def by_file() -> Mapping[str, list[Examined]]:
            results = defaultdict(list)
            for unit in table.units.values():
                for episode in msgspec.convert(unit.data or [], list[CheckedEpisode]):
                    for name, examined in episode.examined:
                        results[name].append(examined)
            return results

        return self._request.scope.once(f"pictures of {table.materialization_id}", by_file)


def _file_hashes(table: Manifest) -> Iterator[str]:
    return (content for dataset in table.inputs for _, _, content in dataset.files)
