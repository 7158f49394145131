"""Changes that sensors leave to a person, as they would trip a running trainer."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import json
from msgspec.structs import replace

from robo_assets.core.findings import Finding, info
from robo_assets.core.manifest import Frames, Layout, Manifest
from robo_assets.core.plan import Output
from robo_assets.core.recipe import Request
from robo_assets.records import manifests
from robo_assets.sets.objections import EXCLUDED

_BY_HAND = "Run `robo-assets build` when no trainer is reading it."


def has_promise(previous: Manifest | None) -> bool:
    return bool(previous and previous.layout and previous.layout.promise != "open")


def hold_findings(
    request: Request[Any], layout: Layout | None, findings: Sequence[Finding]
) -> list[Finding]:
    """Why the new `layout` is held, then the broken inputs behind that. Empty if it is not held."""
    previous = request.previous
    if not (previous and previous.layout) or previous.layout.allows(layout):
        return []
    final = previous.layout.promise == "final"
    harm = "alter a selection that was final" if final else "renumber or shrink the dataset"
    if broken := _newly_broken(request, previous, findings):
        # Building would publish without it, so the remedy is the file's own.
        cause = f"{broken[0].cause} The last output stays, as leaving this out would {harm}."
        return [info("held", broken[0].path, cause, broken[0].remedy), *broken]
    return [info("held", previous.fingerprint.folder, f"The change would {harm}.", _BY_HAND)]


def moved_frames(request: Request[Any], outputs: Sequence[Output], folder: Path) -> list[Finding]:
    """Holds a change after which a place in a file shows another frame, as a trim or a stride.

    A trainer keeps the actions in memory and reads pictures as it goes, so it would mismatch them.
    """
    previous, home = request.previous, request.scope.home
    if not (previous and previous.layout and previous.layout.promise == "append"):
        return []
    new = {home.relative(folder / output.name): output.frames for output in outputs}
    for old in previous.files:
        if old.file.path in new and not _places(old.frames) <= _places(new[old.file.path]):
            cause = "The change would put other frames in the places that a trainer knows."
            return [info("held", old.file.path, cause, _BY_HAND)]
    return []


def _places(ranges: Sequence[Frames]) -> set[bytes]:
    """Without the raw files' names, which may change while the frames stay."""
    return {json.encode(replace(one, episode_id="", source_path="")) for one in ranges}


def reason(held: Finding) -> str:
    """The words that `status` gives for the finding `held`."""
    return f"{held.cause} {held.remedy}" if held.remedy == _BY_HAND else held.message


def _newly_broken(
    request: Request[Any], previous: Manifest, findings: Sequence[Finding]
) -> list[Finding]:
    """Errors in episodes and upstream partitions that the last build took."""
    taken = {episode.episode_id for episode in previous.episodes if episode.status == "ok"}
    taken -= request.excluded.keys()
    broken = [
        finding
        for finding in findings
        if finding.severity == "error" and finding.episode_id in taken
    ]
    broken += _lost_to_the_set(request, previous)
    return broken + [
        parent.failure
        for parents in request.upstream.values()
        for parent in parents
        if parent.failure and parent.manifest
    ]


def _lost_to_the_set(request: Request[Any], previous: Manifest) -> Iterator[Finding]:
    """An export's set builds without a broken episode, so only the episode's table says why."""
    held = {origin.episode_id for output in previous.files for origin in output.origins}
    parents = (parent.manifest for group in request.upstream.values() for parent in group)
    for built in filter(None, parents):
        lost = held & {
            entry.episode_id
            for entry in built.set_entries
            if entry.reason not in (None, EXCLUDED.reason)
        }
        for name in built.fingerprint.upstream if lost else ():
            asset, _, key = name.partition("/")
            table = manifests.current(request.scope.home, asset, key)
            for finding in table.findings if table else ():
                if finding.severity == "error" and finding.episode_id in lost:
                    yield finding
