"""Telling when a dataset's episodes were decoded by libraries that give other pixels."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from robo_assets.core.findings import Finding, warning
from robo_assets.core.inputs import Input
from robo_assets.core.names import counted, printable
from robo_assets.core.plan import Outcome


def mixed_libraries(built: Sequence[tuple[Input, Outcome]]) -> list[Finding]:
    """Units are reused whatever the library, as most video has the same pixels with any."""
    episodes: dict[str, list[Path]] = defaultdict(list)
    for raw, outcome in built:
        for library in outcome.data["libraries"]:
            episodes[library].append(raw.path)
    if len(episodes) < 2:
        return []
    groups = "; ".join(
        f"{library} for {counted(len(paths), 'episode')}, such as {printable(paths[0].name)}"
        for library, paths in episodes.items()
    )
    cause = (
        "The pixels of its HDR, wide-gamut, 10-bit or interlaced video depend on what "
        f"decodes it, and that was not always the same: {groups}."
    )
    remedy = "Run `robo-assets build yor_patch_dataset --force`, to decode all alike."
    return [warning("decoders_mixed", built[0][0].path.parent, cause, remedy)]
