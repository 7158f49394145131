"""An episode as a source gives it to `read`, with no build and no records."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.inputs import Input, InputFiles, RawFile
from robo_assets.episode.record import Episode
from robo_assets.storage import exists, stamp_of


class Described(NamedTuple):
    id: str
    episode: Episode | None  # None if its findings say why it cannot be read
    findings: Sequence[Finding]


def unhashed(source: InputFiles) -> Input:
    """Nothing is stored, so no file needs a hash."""
    files = tuple(RawFile(path, "", stamp_of(path)) for path in source.files if exists(path))
    return Input(source.id, source.path, files, "", source.problem)


def require_unchanged(files: Iterable[RawFile]) -> None:
    """After an export to the same folder, what was listed would describe other episodes."""
    for file in files:
        if not exists(file.path) or stamp_of(file.path) != file.stamp:
            cause = "It has changed since `read` found it."
            raise BadInput("input_changed", file.path, cause, "Call `read` again.")
