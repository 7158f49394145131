"""Errors that users see as a message, never as a traceback."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import Any, Self, SupportsInt

from robo_assets.core.findings import AnyPath, Finding, error
from robo_assets.core.old_names import OLD_ASSET, RENAMED
from robo_assets.core.uris import with_uris


class RoboAssetsError(Exception):
    """Something failed: exit status 1."""

    def __str__(self) -> str:
        return with_uris(super().__str__())

    @property
    def findings(self) -> Sequence[Finding]:
        """What was found in the data, if that is the cause."""
        return ()


class UsageError(RoboAssetsError):
    """A command, flag or setting is wrong: exit status 2."""


class WrongArguments(UsageError):
    """They do not go together, so a command shows its usage."""


class FindingError(RoboAssetsError):
    """An error that the catalog records as a finding."""

    def __init__(self, rule: str, path: AnyPath, cause: str, remedy: str) -> None:
        self.finding = error(rule, path, cause, remedy)
        super().__init__(self.finding.message)

    @classmethod
    def of(cls, finding: Finding) -> Self:
        raised = cls(finding.rule, finding.path, finding.cause, finding.remedy)
        raised.finding = finding
        return raised

    @property
    def findings(self) -> Sequence[Finding]:
        return (self.finding,)

    def at_frame(self, frame: SupportsInt) -> Self:
        self.finding = self.finding.at_frame(frame)
        return self

    def at_row(self, row: SupportsInt) -> Self:
        self.finding = self.finding.at_row(row)
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).of, (self.finding,)


class BadInput(FindingError):
    """A file cannot be used as it is. The same bytes would fail the same way again."""


class TransientError(FindingError):
    """The machine failed, not the data: the same build may succeed later."""


class Cancelled(RoboAssetsError):
    """The build was told to stop."""


def did_you_mean(word: str, known: Iterable[str], most: int = 20) -> str:
    """A sentence that offers the closest of `known`, or else lists some."""
    if word == OLD_ASSET:
        return RENAMED
    choices = sorted(known)
    if close := get_close_matches(word, choices, n=1):
        return f"Did you mean {close[0]!r}?"
    more = ", …" if len(choices) > most else "."
    return f"Choose from: {', '.join(choices[:most])}{more}" if choices else "There is none yet."
