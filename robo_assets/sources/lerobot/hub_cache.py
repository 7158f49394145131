"""The Hugging Face cache: `datasets--<user>--<name>/{refs,blobs,snapshots/<commit>}`."""

import posixpath
import re
from contextlib import suppress
from pathlib import Path

from natsort import natsorted

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info
from robo_assets.core.listing import Listing, list_folder
from robo_assets.core.names import counted
from robo_assets.core.regular_files import read_regular

_PREFIX = "datasets--"
_WITH_COMMIT = re.compile(r"(?s)(?:(.*)/)?snapshots/[0-9a-f]{40}(?:/(.*))?")


def is_cached_repository(listing: Listing) -> bool:
    return "snapshots" in listing.folders and bool({"refs", "blobs"} & {*listing.folders})


def dataset_names(repository: str, inner: str = ".") -> list[str]:
    """`hub/datasets--ada--pick` gives `hub/ada/pick`, and then itself, should that be taken."""
    above, name = posixpath.split(repository)
    named = name.removeprefix(_PREFIX).replace("--", "/") if name.startswith(_PREFIX) else name
    return [posixpath.normpath(posixpath.join(above, last, inner)) for last in (named, name)]


def without_commit(dataset: str) -> list[str]:
    """The possible names of a dataset that release 1.0.0 named by its path in the cache."""
    path = _WITH_COMMIT.fullmatch(dataset)
    return dataset_names(path[1] or ".", path[2] or ".") if path else []


def current_commit(repository: Path) -> tuple[Path, list[Finding]]:
    """The snapshot that `main` names, else the one of the highest tag, else the only one."""
    commits = list_folder(repository / "snapshots").folders
    refs = natsorted(list_folder(repository / "refs").files, reverse=True)
    for ref in sorted(refs, key=lambda ref: ref != "main"):
        with suppress(OSError):
            commit = read_regular(repository / "refs" / ref).decode(errors="replace").strip()
            if commit in commits:
                cause = (
                    f"It holds {counted(len(commits), 'commit')}. Only {commit[:7]} is read, "
                    f"which refs/{ref} names."
                )
                notes = [info("hub_commit", repository, cause)] if len(commits) > 1 else []
                return repository / "snapshots" / commit, notes
    if len(commits) == 1:
        return repository / "snapshots" / commits[0], []
    cause = f"It holds {counted(len(commits), 'commit')}, and refs/ names none of them."
    remedy = "Download the dataset again, or write the commit that you want into refs/main."
    raise BadInput("hub_commit", repository, cause, remedy)


def unfinished_download(dataset: Path, repository: Path | None) -> Path | None:
    """A file that the Hub's client is writing, for a cache or for a plain folder."""
    blobs = repository / "blobs" if repository else dataset / ".cache/huggingface/download"
    return min(blobs.rglob("*.incomplete"), default=None)
