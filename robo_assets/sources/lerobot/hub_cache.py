"""The Hugging Face cache: `datasets--<user>--<name>/{refs,blobs,snapshots/<commit>}`."""

import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info
from robo_assets.core.names import counted, some
from robo_assets.storage import exists
from robo_assets.storage.listing import FolderListing, list_folder, walk
from robo_assets.storage.regular_files import read_regular

_PREFIX = "datasets--"
_NAME_ONE = "Download the dataset again, or write the commit that you want into refs/main."
_WITH_COMMIT = re.compile(r"(?s)(?:(.*)/)?snapshots/[0-9a-f]{40}(?:/(.*))?")


def is_cached_repository(listing: FolderListing) -> bool:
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


def current_commit(
    repository: Path, holds_dataset: Callable[[Path], bool]
) -> tuple[Path, list[Finding]]:
    """The snapshot that `main` names, else the one of the highest tag, else the only one."""
    from natsort import natsorted  # it takes a tenth of a second to load

    commits = list_folder(repository / "snapshots").folders
    # Fetching a README alone makes a snapshot, and moves a ref to it.
    usable = [commit for commit in commits if holds_dataset(repository / "snapshots" / commit)]
    refs = natsorted(list_folder(repository / "refs").files, reverse=True)
    for ref in sorted(refs, key=lambda ref: ref != "main"):
        with suppress(OSError):
            commit = read_regular(repository / "refs" / ref).decode(errors="replace").strip()
            if commit in commits and commit not in usable and len(usable) > 1:
                cause = f"refs/{ref} names {commit[:7]}, which holds no dataset. {some(usable)} do."
                raise BadInput("hub_commit", repository, cause, _NAME_ONE)
            if commit in usable:
                cause = (
                    f"It holds {counted(len(commits), 'commit')}. Only {commit[:7]} is read, "
                    f"which refs/{ref} names."
                )
                if empty := len(commits) - len(usable):
                    cause += f" No dataset has been downloaded for {empty:,} of them."
                notes = [info("hub_commit", repository, cause)] if len(commits) > 1 else []
                return repository / "snapshots" / commit, notes
    if len(commits) == 1:
        return repository / "snapshots" / commits[0], []
    cause = f"It holds {counted(len(commits), 'commit')}, and refs/ names none that has a dataset."
    raise BadInput("hub_commit", repository, cause, _NAME_ONE)


def unfinished_download(dataset: Path, repository: Path | None) -> Path | None:
    """A file that the Hub's client is writing, for a cache or for a plain folder."""
    blobs = repository / "blobs" if repository else dataset / ".cache/huggingface/download"
    if not exists(blobs):  # as for most datasets, and quicker to tell than a walk
        return None
    arriving = (folder / name for folder, listing in walk(blobs) for name in listing.temporary)
    return min((path for path in arriving if path.name.endswith(".incomplete")), default=None)


def present_ids(episode_id: str) -> list[str]:
    """What an id of release 1.0.0, which held the commit, may be now. The likeliest comes last."""
    namespace, _, path = episode_id.partition("/")
    dataset, _, index = path.rpartition("#")
    return [f"{namespace}/{name}#{index}" for name in without_commit(dataset)]
