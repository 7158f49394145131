"""Something wrong or odd in the data: the file, the cause and the remedy."""

import shlex
from collections.abc import Iterable
from os import PathLike, fspath
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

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

    @property
    def message(self) -> str:
        return f"{self.path}: {self.cause} {self.remedy}".rstrip()

    def about(self, episode_id: str) -> "Finding":
        return replace(self, episode_id=episode_id)

    def or_exclude(self, episode_id: str) -> "Finding":
        command = f"robo-assets exclude {shlex.quote(episode_id)} --reason broken"
        return replace(self, remedy=f"{self.remedy} Or run `{command}`.").about(episode_id)


def info(rule: str, path: AnyPath, cause: str, remedy: str = "") -> Finding:
    return Finding(rule, "info", fspath(path), cause, remedy)


def warning(rule: str, path: AnyPath, cause: str, remedy: str) -> Finding:
    return Finding(rule, "warning", fspath(path), cause, remedy)


def error(rule: str, path: AnyPath, cause: str, remedy: str) -> Finding:
    return Finding(rule, "error", fspath(path), cause, remedy)


def in_variant(variant: str, findings: Iterable[Finding]) -> list[Finding]:
    """As users see them: a variant's settings can find what the default's do not."""
    return [
        replace(finding, cause=f"In the variant {variant}: {finding.cause}") if variant else finding
        for finding in findings
    ]
