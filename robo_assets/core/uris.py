"""URIs, and the paths that stand for them.

Users and records name a remote file by its URI, such as `s3://lab/raw/ep_1.h5`. Everywhere between,
it has a *virtual path*, `/s3:/lab/raw/ep_1.h5`, which `pathlib` and `os.path` can join and compare.
Only `storage` can open one. Nothing is escaped in either.
"""

import os
import re

# By scheme, how many names lead to its *top*: a whole bucket, or a whole dataset on the Hub.
_NAMES_TO_TOP = {"s3": 1, "gs": 1, "hf": 3}
SCHEMES = tuple(_NAMES_TO_TOP)

_ANY = "|".join(SCHEMES)
_VIRTUAL_PATH = re.compile(rf"/({_ANY}):(?:/|\Z)")
_URI = re.compile(rf"({_ANY})://")
_VIRTUAL_PATH_IN_TEXT = re.compile(rf"(?<![\w/.])/({_ANY}):/")


def scheme_of(path: str) -> str:
    """That of a virtual path. A path on this machine has an empty one."""
    match = _VIRTUAL_PATH.match(path)
    return match[1] if match else ""


def is_remote(path: str | os.PathLike[str]) -> bool:
    return bool(scheme_of(os.fspath(path)))


def is_top(path: str | os.PathLike[str]) -> bool:
    """Whether it is a whole bucket or dataset on the Hub. What lies beside one is no part of it."""
    return is_remote(path) and depth_below_top(os.fspath(path)) == 0


def depth_below_top(path: str) -> int:
    """Of a virtual path. It is negative above the top, where nothing can be listed."""
    return path.rstrip("/").count("/") - 1 - _NAMES_TO_TOP[scheme_of(path)]


def as_uri(path: str) -> str:
    """A path on this machine stays as it is."""
    match = _VIRTUAL_PATH.match(path)
    return f"{match[1]}://{path[match.end() :]}" if match else path


def as_path(uri: str) -> str:
    """The reverse of `as_uri`."""
    match = _URI.match(uri)
    return f"/{match[1]}:/{uri[match.end() :]}" if match else uri


def with_uris(text: str) -> str:
    """A message as users read it."""
    return _VIRTUAL_PATH_IN_TEXT.sub(r"\1://", text)
