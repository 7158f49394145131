"""How a Python program hears of what a command would print, or tell by its exit status."""

import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from robo_assets.core.advice import naming_home
from robo_assets.core.duckdb_memory import IN_USERS_PROGRAM
from robo_assets.core.errors import FindingError, RoboAssetsError
from robo_assets.core.findings import Finding

_PACKAGE = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
_SHOWN_SINGLY = 3  # of one rule; more make one message
# Either a whole command, which stays as it is, or a flag and the value that follows it.
_FLAG = re.compile(r"`robo-assets [^`]*`|(?<![\w/-])--([a-z][a-z-]*)(?: (-?[0-9.]*[0-9]|[A-Z])\b)?")
_INCLUDES = re.compile(r"""(?: --include (?:(?:'[^']*'|"'")+|[\w@%+=:,./-]+\w))+""")
_SWITCHES = {"all", "prune", "replace", "force", "strict", "trim-idle", "without-weights", "undo"}
_SWITCHES |= {"public"}
_WITH_VALUES = {"to", "out-dir", "where", "size", "fps", "recorded-fps", "pairing", "ignore"}
_WITH_VALUES |= {"task", "validation-share", "config", "episode", "frame", "stream", "workers"}
_WITH_VALUES |= {"reason", "query", "keep", "subtask", "label", "include"}
_PLURALS = {"subtask": "subtasks", "label": "labels"}  # of flags that are repeated


class BuildError(RoboAssetsError):
    """A build or an export has failed. Whatever was published before is as it was.

    Attributes:
        findings: All that was found. Those of the severity "error" say why it failed.
    """

    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(message)
        self._findings = tuple(findings)

    @property
    def findings(self) -> Sequence[Finding]:
        return self._findings


class RoboAssetsWarning(UserWarning):
    """Something was left out, or is odd, and the rest was done.

    Attributes:
        findings: Those that it stands for, if any.
    """

    def __init__(self, message: str, findings: Sequence[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = tuple(findings)


def warn(text: str, home: Path | None = None, findings: Sequence[Finding] = ()) -> None:
    """At the user's line that called this package."""
    frame: Any = sys._getframe()
    level = 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(RoboAssetsWarning(in_python(text, home), findings), stacklevel=level)


def warn_of(findings: Iterable[Finding], home: Path | None = None) -> None:
    for text, same in messages(one for one in findings if one.severity != "info"):
        warn(text, home, same)


def messages(findings: Iterable[Finding]) -> Iterator[tuple[str, Sequence[Finding]]]:
    """Errors come first. Each message comes with the findings that it stands for."""
    by_rule: dict[tuple[bool, str], list[Finding]] = {}
    # Two assets that read one file find the same, though only one may name the camera.
    for finding in {replace(one, camera=None): one for one in findings}.values():
        by_rule.setdefault((finding.severity != "error", finding.rule), []).append(finding)
    for (_, rule), same in sorted(by_rule.items(), key=lambda item: item[0][0]):
        if len(same) > _SHOWN_SINGLY:
            yield f"{same[0].message} [{rule}, and {len(same) - 1:,} more like it]", same
        else:
            yield from ((f"{one.message} [{rule}]", [one]) for one in same)


def in_python(text: str, home: Path | None = None) -> str:
    """With arguments in place of the flags that a message advises."""

    def argument(flag: re.Match[str]) -> str:
        name, value = flag[1], flag[2]
        if name in _SWITCHES and not value:
            return f"{name.replace('-', '_')}=True"
        if name in _WITH_VALUES:
            return _PLURALS.get(name, name.replace("-", "_")) + (f"={value}" if value else "=…")
        return flag[0]

    text = _INCLUDES.sub(lambda flags: f" include={shlex.split(flags[0])[1::2]}", text)
    return _FLAG.sub(argument, naming_home(text, home) if home else text)


@contextmanager
def python_errors(home: Path | None = None) -> Iterator[None]:
    """Rewords errors for a program, and makes a failed read or write one of ours."""
    before = IN_USERS_PROGRAM.set(True)
    try:
        yield
    except RoboAssetsError as cause:
        if not isinstance(cause, FindingError):  # whose message is that of its finding
            cause.args = (in_python(str(cause), home),)
        raise
    except OSError as cause:
        place = cause.filename2 or cause.filename or "A read or write failed"
        reason = cause.strerror or cause
        raise RoboAssetsError(f"{place}: {reason}. Check its permissions and its disk.") from cause
    finally:
        IN_USERS_PROGRAM.reset(before)
