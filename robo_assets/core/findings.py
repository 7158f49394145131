"""Something wrong or odd in the data: the file, the cause and the remedy."""

import shlex
from collections.abc import Iterable
from os import PathLike, fspath
from typing import Literal, SupportsFloat, SupportsInt

from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.uris import with_uris

Severity = Literal["info", "warning", "error"]
AnyPath = str | PathLike[str]


class Finding(Struct, frozen=True, omit_defaults=True):
    """`cause` and `remedy` are sentences. They hold no absolute path, as homes move."""

    rule: str
    severity: Severity
    path: str
    cause: str
    remedy: str = ""
    episode_id: str | None = None
    camera: str | None = None  # where it concerns only one
    # The first and the last that it speaks of, as its cause counts them.
    frames: tuple[int, int] | None = None
    rows: tuple[int, int] | None = None
    measure: float | None = None  # how grave it is among its rule's findings; more is worse

    @property
    def message(self) -> str:
        return with_uris(f"{self.path}: {self.cause} {self.remedy}".rstrip())

    def about(self, episode_id: str) -> "Finding":
        return replace(self, episode_id=episode_id)

    def at_frame(self, first: SupportsInt, last: SupportsInt | None = None) -> "Finding":
        return replace(self, frames=(int(first), int(first if last is None else last)))

    def at_row(self, first: SupportsInt, last: SupportsInt | None = None) -> "Finding":
        return replace(self, rows=(int(first), int(first if last is None else last)))

    def measuring(self, measure: SupportsFloat) -> "Finding":
        return replace(self, measure=float(measure))

    def or_exclude(self, episode_id: str) -> "Finding":
        command = f"robo-assets exclude {shlex.quote(episode_id)} --reason broken"
        return replace(self, remedy=f"{self.remedy} Or run `{command}`.").about(episode_id)


def info(rule: str, path: AnyPath, cause: str, remedy: str = "") -> Finding:
    return Finding(rule, "info", fspath(path), cause, remedy)


def warning(rule: str, path: AnyPath, cause: str, remedy: str) -> Finding:
    return Finding(rule, "warning", fspath(path), cause, remedy)


def error(rule: str, path: AnyPath, cause: str, remedy: str) -> Finding:
    return Finding(rule, "error", fspath(path), cause, remedy)


def of_camera(camera: str, findings: Iterable[Finding]) -> list[Finding]:
    return [replace(finding, camera=camera) for finding in findings]


def in_variant(variant: str, findings: Iterable[Finding]) -> list[Finding]:
    """As users see them: a variant's settings can find what the default's do not."""
    return [
        replace(finding, cause=f"In the variant {variant}: {finding.cause}") if variant else finding
        for finding in findings
    ]
