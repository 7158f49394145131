"""Paths and URIs as users give them. All that does not start with `<scheme>://` is a path."""

import os
import re

from robo_assets.core.errors import UsageError
from robo_assets.core.uris import SCHEMES

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://")
_BUCKET = re.compile(r"[\w.-]+")
_HUB_DATASETS = "datasets"


def require_path(text: str) -> None:
    """For what must lie on this machine. Taken for a path, `s3://lab` would be a folder `s3:`."""
    if match := _SCHEME.match(text):
        raise UsageError(
            f"{match[0]}…: This is a URI, and only a path on this machine will do here. Recordings "
            "can be read from a URI, and `robo-assets publish` sends an export to one."
        )


def named_path(text: str) -> str:
    """The path that users mean by a path or a URI. No message repeats what may be a secret."""
    if not (match := _SCHEME.match(text)):
        return os.path.expanduser(text)
    scheme, rest = match[1].lower(), text[match.end() :]
    if scheme not in SCHEMES:
        raise UsageError(
            f"{match[0]}…: Name a path, or a URI such as s3://bucket/folder, gs://bucket/folder "
            "or hf://datasets/user/name."
        )
    first, *others = rest.split("/")
    if not _BUCKET.fullmatch(first):
        raise UsageError(
            f"{scheme}://…: It does not start with a bucket's name. "
            f"Write {scheme}://bucket/folder, and never put credentials into a URI."
        )
    if re.search(r"(?i)[?&](x-amz-|x-goog-|signature=|token=)", rest):
        raise UsageError(f"{scheme}://…: This is a signed URL. Leave out all from the `?` on.")
    if scheme == "hf" and first != _HUB_DATASETS:
        raise UsageError(f"{text}: A dataset on the Hub is named hf://datasets/user/name.")
    if ".." in others:
        raise UsageError(f"{text}: A URI takes no `..`. Name the folder itself.")
    return os.path.normpath(f"/{scheme}:/{rest}")
