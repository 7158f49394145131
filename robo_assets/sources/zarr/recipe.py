"""The asset `zarr_episodes`: a partition for each store, a unit for each episode."""

import glob
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from robo_assets.core.findings import Finding
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import Manifest
from robo_assets.core.recipe import Request, Scope, Upstream
from robo_assets.episode.record import Episode
from robo_assets.formats.zarr.files import ARRAY_FILES
from robo_assets.sources.zarr.discovery import store_files, store_names, videos_beside
from robo_assets.sources.zarr.settings import ZarrMapping, ZarrSettings
from robo_assets.table.file_table import Checked, Piece
from robo_assets.table.inspection import Inspection
from robo_assets.table.mapped_files import MappedFiles, name_of
from robo_assets.table.mapping import mapping_of

if TYPE_CHECKING:
    from robo_assets.sources.zarr.requests import EpisodeRequest

ZarrScope = Scope[ZarrSettings]


class ZarrEpisodes(MappedFiles[ZarrSettings]):
    asset = "zarr_episodes"
    description = "Each episode of a replay buffer of Diffusion Policy's or UMI's, checked."
    version = 1
    partitioned_by = "store"
    table = "zarr"

    def partitions(self, scope: ZarrScope, upstream: Upstream) -> Sequence[str]:
        return store_names(scope)

    def recordings(self, scope: ZarrScope, name: str) -> Iterable[Path]:
        return [scope.raw / name] if name in store_names(scope) else []

    def recognised(self, scope: ZarrScope) -> Iterable[Path]:
        for store in (scope.raw / name for name in store_names(scope)):
            yield from filter(None, (store, videos_beside(store)))

    def inputs(self, scope: ZarrScope, name: str, previous: Manifest | None) -> list[InputFiles]:
        sources = []
        for store in self.recordings(scope, name):
            files, is_arriving = store_files(store)
            sources.append(InputFiles(scope.episode_id(name), store, tuple(files), not is_arriving))
        return sources

    def pieces(self, scope: ZarrScope, raw: Input) -> Sequence[Piece]:
        from robo_assets.sources.zarr.checking import require_fitting_mapping
        from robo_assets.sources.zarr.requests import episode_requests

        files, mapping = {file.path: file for file in raw.files}, _mapping(scope, raw.path)
        pieces = []
        for request in episode_requests(raw.path, list(files), mapping.without_labels()):
            keys = [key for array in request.arrays.values() for key in array.keys]
            paths = (os.path.normpath(raw.path / key) for key in (*keys, *request.videos.values()))
            own = [files[path] for path in (str(raw.path), *paths) if path in files]
            # An array's metadata changes with its length, and the request has the rest of it.
            content = [
                (os.path.relpath(file.path, raw.path), file.hash)
                for file in own
                if not file.path.endswith(ARRAY_FILES)
            ]
            pieces.append(Piece(request, content, own, str(request.number)))
        require_fitting_mapping(raw.path, pieces[0].options)
        return pieces

    def check(self, path: Path, options: "EpisodeRequest") -> Iterable[Checked | Finding]:
        from robo_assets.sources.zarr.checking import check_store_episode

        return [check_store_episode(path, options)]

    def inspect(self, scope: ZarrScope, name: str) -> Iterator[Inspection]:
        from robo_assets.sources.zarr.checking import inspect_store
        from robo_assets.sources.zarr.requests import episode_requests

        store = scope.raw / name
        requests = list(episode_requests(store, store_files(store)[0], _mapping(scope, store)))
        found = Inspection(scope.named(name), len(requests), None, "#0")
        found = inspect_store(store, requests[0], found)
        yield self.placed_inspection(scope, found, glob.escape(scope.named(name)))

    def exported_from(self, scope: ZarrScope, name: str, episode: Episode) -> str | None:
        from robo_assets.sources.zarr.requests import source_ids

        store = scope.raw / name
        ids = scope.once(f"zarr sources {name}", lambda: source_ids(store, store_files(store)[0]))
        return ids.get(int(episode.id.rpartition("#")[2]))

    def placed(self, request: Request[ZarrSettings], raw: Input, checked: Checked) -> Checked:
        scope, pattern = request.scope, glob.escape(request.scope.named(request.name))
        dataset = self.task_name(request, raw)
        return self.with_mapping(scope, checked, _mapping(scope, raw.path), dataset, pattern)


def _mapping(scope: ZarrScope, store: Path) -> ZarrMapping:
    return mapping_of(scope.settings.files, name_of(scope, store), ZarrMapping)
