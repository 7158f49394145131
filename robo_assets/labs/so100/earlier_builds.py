"""What the earlier builds of an SO-100 set tell the next, also those of earlier releases."""

from collections.abc import Container, Iterator
from typing import Any

from robo_assets.core.manifest import Manifest
from robo_assets.core.names import partition_key
from robo_assets.core.recipe import Request
from robo_assets.labs.so100.settings import INDEX_ASSET
from robo_assets.records import manifests
from robo_assets.sets.draws import DRAWS, Draws, draw_of_name, own_draw
from robo_assets.sets.objections import EXCLUDED


def indexed_ids(built: Manifest) -> set[str]:
    """The episodes in a build's index. Release 1.0.0 recorded them only as its files' origins."""
    if built.set_entries:
        return {entry.episode_id for entry in built.set_entries if entry.reason is None}
    origins = (origin for output in built.files for origin in output.origins)
    return {origin.episode_id for origin in origins if origin.episode_id}


def earlier_draws(request: Request[Any]) -> Draws:
    """Releases up to 1.1.0 stored no draws, and gave each episode its own."""
    scope, draws = request.scope, Draws()
    ids: set[str] = set()
    key = partition_key(scope.variant, request.name)
    for entry in reversed(manifests.history(scope.home, INDEX_ASSET, key)):
        built = manifests.read_manifest(entry.path)
        if DRAWS in built.memory:
            draws = Draws(built.memory[DRAWS])
            break
        if built.fingerprint.settings.get("validation_share"):
            ids |= indexed_ids(built)
            ids |= {one.episode_id for one in built.set_entries if one.reason == EXCLUDED.reason}
    if ids:
        draws.keep_own(_draws_of_present(request, ids))
        # The others may have been renamed since, or may come back.
        draws.keep_own(draw_of_name(name.removeprefix(scope.episode_id(""))) for name in ids)
    return draws


def _draws_of_present(request: Request[Any], ids: Container[str]) -> Iterator[str]:
    for parents in request.upstream.values():
        for parent in parents:
            rows = parent.manifest.episodes if parent.manifest else []
            yield from (own_draw(row) for row in rows if row.episode_id in ids)
