"""Telling when a dataset's episodes were decoded by libraries that give other pixels."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.inputs import Input
from robo_assets.core.names import counted, printable
from robo_assets.core.plan import Outcome
from robo_assets.sources.yor.layout import CAMERAS

if TYPE_CHECKING:
    from robo_assets.formats.video.probing import VideoInfo

_UNRECORDED = "robo-assets 1.0.0 with an unknown PyAV"


def pixels_may_vary(video: "VideoInfo") -> bool:
    return video.depends_on_library or video.mirrored  # 1.0.0 took a mirror for a half turn


def mixed_libraries(built: Sequence[tuple[Input, Outcome]]) -> list[Finding]:
    """Units are reused whatever the library, as most video has the same pixels with any."""
    episodes: dict[str, list[Path]] = defaultdict(list)
    for raw, outcome in built:
        for library in outcome.data.get("libraries", ()):
            episodes[library].append(raw.path)
    for raw, outcome in built if episodes else ():
        if "libraries" not in outcome.data and _may_have_varied(raw.path):
            episodes[_UNRECORDED].append(raw.path)
    if len(episodes) < 2:
        return []
    groups = "; ".join(
        f"{library} for {counted(len(paths), 'episode')}, such as {printable(paths[0].name)}"
        for library, paths in episodes.items()
    )
    cause = (
        "The pixels of its HDR, wide-gamut, 10-bit, interlaced or mirrored video depend on what "
        f"decodes it, and that was not always the same: {groups}."
    )
    remedy = "Run the same `robo-assets build` or `convert` with --force, to decode all alike."
    return [warning("decoders_mixed", built[0][0].path.parent, cause, remedy)]


def _may_have_varied(episode: Path) -> bool:
    from robo_assets.formats.video.probing import probe

    try:
        return any(pixels_may_vary(probe(episode / camera.video)) for camera in CAMERAS)
    except BadInput:
        return True
