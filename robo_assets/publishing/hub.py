"""Publishing to the Hugging Face Hub, where readers see whole commits."""

import hashlib
import logging
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import HFValidationError, RepositoryNotFoundError
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    are_progress_bars_disabled,
    disable_progress_bars,
    enable_progress_bars,
    get_session,
    validate_repo_id,
)
from msgspec.structs import replace

from robo_assets.build.execution.progress import ProgressListener
from robo_assets.core.errors import RoboAssetsError, TransientError, UsageError
from robo_assets.core.names import some
from robo_assets.publishing.changes import Changes, Found, entry_files
from robo_assets.publishing.destination import ChangedMeanwhile, Destination, found_in
from robo_assets.publishing.local_files import LocalDataset
from robo_assets.publishing.record import RECORD_FILE, Record, SentFile
from robo_assets.records.unit_calls import INPUT_CHANGED
from robo_assets.storage import failures, hub

T = TypeVar("T")

# The Hub's own limits.
_MOST_FILES, _MOST_IN_A_FOLDER = 100_000, 10_000
_MOST_IN_A_COMMIT = 5_000  # it takes 25,000, but may time out well before
_SILENT_SECONDS = 90.0  # it may work on a commit for a minute
_CARD = "README.md"
_BLOCK_BYTES = 1 << 20
# They log the URLs of uploads, which are signed.
_LOGGERS = ("huggingface_hub.utils._http", "httpx", "httpx2", "urllib3.connectionpool")


class HubDataset(Destination):
    def __init__(
        self, path: str, progress: ProgressListener, dataset: LocalDataset, *, public: bool
    ) -> None:
        super().__init__(path, progress)
        self._repository = _repository(path)
        self._public, self._api = public, HfApi(endpoint=hub.endpoint())
        self._head: str | None = None  # the commit that was listed; None before there is one
        self.tag = getattr(dataset.export.format, "codebase_version", None)
        _require_few_files(dataset)

    def look(self) -> Found:
        if (info := self._info("main")) is None:
            return Found.of({}, None)
        if not (info.private or self._public):
            raise RoboAssetsError(
                f"{self.path} is public. To send to it, pass --public. Or make it private in its "
                "settings on the Hub."
            )
        if info.private and self._public:
            raise RoboAssetsError(
                f"{self.path} is private. Making it public would also show its earlier commits, "
                "so do that yourself in its settings on the Hub, or leave out --public."
            )
        self._head = info.sha
        return self._found_at(info.sha)

    def apply(self, found: Found, changes: Changes) -> None:
        files = changes.kept | {name: _with_etags(changes.dataset, name) for name in changes.send}
        if self._head is None:
            self._ask(self._api.create_repo, private=not self._public, exist_ok=True)
            if (found := self.look()).record or found.listed.keys() - {".gitattributes"}:
                raise ChangedMeanwhile(self.path)
        if changes.send or changes.delete or found.record != changes.record(files):
            with _quiet_library():
                self._commit_all(found, changes, files)
            if missing := sorted(files.keys() - self._found_at(self._head).ours):
                raise RoboAssetsError(
                    f"{self.path}: The commit lacks {some(missing)}, or has other content. Check "
                    "that no .gitignore there names it, and publish again with --replace."
                )
        if self.tag:
            self._move_tag(self.tag)

    def _commit_all(self, found: Found, changes: Changes, files: Mapping[str, SentFile]) -> None:
        """Too many files for one commit go as to a bucket, with the entry files away meanwhile."""
        is_split = len(changes.send) + len(changes.delete) > _MOST_IN_A_COMMIT
        last = entry_files(files if is_split else changes.send)
        hidden = entry_files(found.listed.keys() & {*last, *changes.delete}) if is_split else []
        steps = [(name, False) for name in dict.fromkeys([*hidden, *changes.delete])]
        steps += [(name, True) for name in changes.send if name not in last]
        batches = [
            steps[start : start + _MOST_IN_A_COMMIT]
            for start in range(0, len(steps) or 1, _MOST_IN_A_COMMIT)
        ]
        if is_split:  # no commit may both delete and add one file
            batches.append([])
        batches[-1] += [(name, True) for name in last]
        present = {**found.ours, **changes.kept}
        for batch in batches:
            for name, is_added in batch:
                present.pop(name, None)
                present |= {name: files[name]} if is_added else {}
            self._commit(changes.dataset, batch, changes.record(present))

    def _commit(
        self, dataset: LocalDataset, steps: Sequence[tuple[str, bool]], record: Record
    ) -> None:
        """Each step names a file, and says whether it is added or deleted."""
        operations = [
            CommitOperationAdd(name, dataset.export.root / name)
            if is_added
            else CommitOperationDelete(name, is_folder=False)
            for name, is_added in steps
        ]
        try:
            self._head = self._ask(
                self._api.create_commit,
                operations=[*operations, CommitOperationAdd(RECORD_FILE, record.encode())],
                commit_message=f"Publish a {record.format} export with robo-assets",
                parent_commit=self._head,
            ).oid
        except (TransientError, FileNotFoundError) as cause:
            if isinstance(cause, TransientError) and cause.finding.rule != INPUT_CHANGED:
                raise
            if self.look().record != record:  # else it is our own commit, whose answer was lost
                raise ChangedMeanwhile(self.path) from None

    def _move_tag(self, tag: str) -> None:
        if (tagged := self._info(tag)) and tagged.sha == self._head:
            return
        with suppress(FileNotFoundError):
            self._ask(self._api.delete_tag, tag=tag)
        self._ask(self._api.create_tag, tag=tag, revision=self._head, exist_ok=True)
        if not (tagged := self._info(tag)) or tagged.sha != self._head:
            raise RoboAssetsError(
                f"{self.path}: The files are there, but {tag}, which lerobot loads, names another "
                "commit. If a branch has that name, delete the branch. Then publish again."
            )

    def _found_at(self, commit: str | None) -> Found:
        return found_in(hub.Hub(), f"{self.path}@{commit}")[0]

    def _info(self, revision: str) -> Any:
        """None if there is no such dataset or revision, or none that this token may see."""

        def ask() -> Any:
            with suppress(RepositoryNotFoundError):
                return self._api.dataset_info(
                    self._repository,
                    revision=revision,
                    expand=["private", "sha"],
                    timeout=failures.silence_seconds(),
                )

        with suppress(FileNotFoundError):
            return hub.retried(self.path, ask)

    def _ask(self, method: Callable[..., T], **arguments: Any) -> T:
        def request() -> T:
            try:
                with _timeout():
                    return method(self._repository, repo_type="dataset", **arguments)
            except RuntimeError as wrapper:  # of a file's upload, whose own failure has the status
                raise wrapper.__cause__ or wrapper from None
            except UnicodeDecodeError:  # the library decodes no other file
                raise RoboAssetsError(f"{self.path}: Save {_CARD} as UTF-8.") from None
            except ValueError as cause:
                if "LFS batch API returned errors" in str(cause):
                    raise RoboAssetsError(
                        f"{self.path}: The Hub refuses a file. Check its limits on a file's size, "
                        "and that the account has storage left."
                    ) from None
                if _CARD not in str(cause):
                    raise
                raise RoboAssetsError(
                    f"{self.path}: The Hub refuses the header of {_CARD}. It must be YAML, and its "
                    "`license` one of the Hub's ids, such as apache-2.0, cc-by-4.0 or other."
                ) from None

        return hub.retried(self.path, request)


def _repository(path: str) -> str:
    repository = "/".join(path.split("/")[3:])
    with suppress(HFValidationError):
        validate_repo_id(repository)
        if "/" in repository:
            return repository
    raise UsageError(
        f"{path}: Name a whole dataset, as hf://datasets/user/name, without a folder or a "
        "revision. A name has letters, digits, -, _ and dots."
    )


def _require_few_files(dataset: LocalDataset) -> None:
    folder, most = Counter(map(os.path.dirname, dataset.files)).most_common(1)[0]
    if most > _MOST_IN_A_FOLDER or len(dataset.files) > _MOST_FILES:
        raise RoboAssetsError(
            f"{dataset.export.root} has {len(dataset.files):,} files, {most:,} of them in "
            f"{folder or 'its root'}. The Hub is made for {_MOST_FILES:,}, and takes "
            f"{_MOST_IN_A_FOLDER:,} in a folder. Publish to a bucket, or export as lerobot_v3."
        )


def _with_etags(dataset: LocalDataset, name: str) -> SentFile:
    """The Hub chooses whether git or LFS keeps a file, and each has a hash of its own."""
    file = dataset.files[name]
    hashers = hashlib.sha1(b"blob %d\0" % file.bytes, usedforsecurity=False), hashlib.sha256()
    for block in dataset.blocks(name, _BLOCK_BYTES):
        for hasher in hashers:
            hasher.update(block)
    return replace(file, etags=tuple(hasher.hexdigest() for hasher in hashers))


@contextmanager
def _timeout() -> Iterator[None]:
    """The library's writes take none, and would wait for ever. Before 1.0 its client has none."""
    client: Any = get_session()
    before = getattr(client, "timeout", None)
    if before is None or before.read is not None:
        yield
        return
    client.timeout = _SILENT_SECONDS
    try:
        yield
    finally:
        client.timeout = before


@contextmanager
def _quiet_library() -> Iterator[None]:
    """Its bars are shown only on a terminal, as ours are."""

    def drop(record: logging.LogRecord) -> bool:
        return False

    for name in _LOGGERS:
        logging.getLogger(name).addFilter(drop)
    if hides_bars := not (sys.stderr.isatty() or are_progress_bars_disabled()):
        disable_progress_bars()
    try:
        yield
    finally:
        if hides_bars:
            enable_progress_bars()
        for name in _LOGGERS:
            logging.getLogger(name).removeFilter(drop)
