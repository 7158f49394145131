"""Tells a URI from a path. All that does not start with `<scheme>://` is a path on this machine."""

import re

from robo_assets.core.errors import UsageError

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")


def scheme_of(uri: str) -> str:
    """In lower case. That of a path is empty."""
    match = _SCHEME.match(uri) if "://" in uri else None  # it runs for every raw file
    return match[1].lower() if match else ""


def require_path(text: str) -> None:
    """For what users name. Taken for a path, `s3://lab` would be a folder called `s3:`."""
    if scheme_of(text):
        raise UsageError(
            f"{text}: This is a URI, and only a path on this machine will do. "
            "Mount the storage, or copy the files."
        )
