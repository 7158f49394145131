"""Datasets on the Hugging Face Hub, named `hf://datasets/<user>/<name>[@<revision>]`.

A branch is listed at one commit, and each file is read from a commit. A file's ETag is the hash
that git or LFS has of it, so a new commit costs only the files that it changed.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote, unquote

import huggingface_hub
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    get_session,
    hf_raise_for_status,
)

from robo_assets.storage import failures
from robo_assets.storage.remote import Remote, RemoteEntry

T = TypeVar("T")


class HubPath(NamedTuple):
    root: str  # the virtual path of the dataset
    repository: str  # "<user>/<name>"
    revision: str
    file: str  # below the root

    @classmethod
    def of(cls, path: str) -> "HubPath":
        parts = path.split("/")
        name, _, revision = parts[4].partition("@")
        root, file = "/".join(parts[:5]), "/".join(parts[5:])
        return cls(root, f"{parts[3]}/{name}", unquote(revision) or "main", file)


def endpoint() -> str:
    """The library reads the variable only once, when it is imported."""
    return (os.environ.get("HF_ENDPOINT") or huggingface_hub.constants.ENDPOINT).rstrip("/")


def retried(path: str, request: Callable[[], T]) -> T:
    if huggingface_hub.constants.HF_HUB_OFFLINE:  # else it would be retried for minutes
        raise failures.unreachable(path, "The Hub's library is offline.", "Unset HF_HUB_OFFLINE.")
    return failures.retried(path, request, _status_of)


def _status_of(cause: Exception) -> int | None:
    answer = getattr(cause, "response", None)
    if answer is None:
        return None
    # A dataset that is hidden from this token must not pass for one that was deleted.
    return 401 if answer.headers.get("X-Error-Code") == "RepoNotFound" else int(answer.status_code)


class Hub(Remote):
    def __init__(self) -> None:
        super().__init__()
        self._commits: dict[str, str] = {}  # by the dataset's virtual path

    def forget(self) -> None:
        super().forget()
        self._commits = {}

    def list(self, folder: str, *, recursive: bool) -> Iterator[RemoteEntry]:
        place = HubPath.of(folder)
        try:
            commit = self._commit(place)
            tree = f"{_api(place)}/tree/{commit}/{quote(place.file, safe='')}".rstrip("/")
            page, following = retried(folder, partial(_page, f"{tree}?recursive={recursive}"))
        except FileNotFoundError:
            return
        while True:
            yield from (_entry(place, commit, listed) for listed in page)
            if not following:
                return
            try:
                page, following = retried(folder, partial(_page, following))
            except FileNotFoundError:  # it must not pass for the listing's end
                raise failures.replaced(folder) from None

    def head(self, path: str) -> RemoteEntry:
        place = HubPath.of(path)
        url = _file_url(place, self._commits.get(place.root, place.revision))
        ask = partial(huggingface_hub.get_hf_file_metadata, url, timeout=failures.silence_seconds())
        file = retried(path, ask)
        if file.size is None or not (file.etag and file.commit_hash):
            raise failures.failed_request(path, None)
        return RemoteEntry(path, file.size, file.etag, commit=file.commit_hash)

    def read(self, file: RemoteEntry, start: int, end: int) -> bytes:
        url = _file_url(HubPath.of(file.path), file.commit)
        wanted = {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}
        return bytes(retried(file.path, partial(_get, url, wanted)).content)

    def _commit(self, place: HubPath) -> str:
        commits = self._commits  # another thread may forget them
        if place.root not in commits:
            url = f"{_api(place)}/revision/{quote(place.revision, safe='')}?expand=sha"
            commits.setdefault(place.root, retried(place.root, lambda: _get(url).json()["sha"]))
        return commits[place.root]


def _api(place: HubPath) -> str:
    return f"{endpoint()}/api/datasets/{quote(place.repository)}"


def _file_url(place: HubPath, revision: str) -> str:
    dataset = f"{endpoint()}/datasets/{quote(place.repository)}"
    return f"{dataset}/resolve/{quote(revision, safe='')}/{quote(place.file)}"


def _get(url: str, further_headers: dict[str, str] | None = None) -> Any:
    """The library's own listings have no timeout, and its downloads are of whole files."""
    headers = build_hf_headers(headers=further_headers)
    answer = get_session().get(url, headers=headers, timeout=failures.silence_seconds())
    hf_raise_for_status(answer)
    return answer


def _page(url: str) -> tuple[list[dict[str, Any]], str | None]:
    """With the address of the next."""
    answer = _get(url)
    return answer.json(), answer.links.get("next", {}).get("url")


def _entry(place: HubPath, commit: str, listed: dict[str, Any]) -> RemoteEntry:
    path = f"{place.root}/{listed['path']}"
    if listed["type"] != "file":
        return RemoteEntry(path)
    etag = (listed.get("lfs") or listed)["oid"]
    if "*" in etag:  # every file of one size would pass for the same
        raise failures.refused(path, "The dataset is gated, and the Hub hides its files' hashes.")
    return RemoteEntry(path, listed["size"], etag, commit=commit)
