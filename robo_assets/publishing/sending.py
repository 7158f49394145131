"""One publish, from a folder to its destination."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from robo_assets.build.execution.progress import ProgressListener
from robo_assets.core.errors import TransientError, UsageError
from robo_assets.core.uris import as_uri, is_remote, scheme_of
from robo_assets.publishing.changes import plan_changes
from robo_assets.publishing.destination import ChangedMeanwhile, Destination
from robo_assets.publishing.finding import held_export
from robo_assets.publishing.local_files import LocalDataset, local_dataset
from robo_assets.publishing.refusals import require_fit_to_send
from robo_assets.records.unit_calls import INPUT_CHANGED
from robo_assets.storage.failures import REFUSED

_NEEDED_RIGHTS = {
    "s3": "Check the keys with `aws s3 ls`, and that they may list, read, write and delete there.",
    "gs": "Run `gcloud auth application-default login`, as an account that may list, read, write "
    "and delete there.",
    "hf": "Run `hf auth login`, or set HF_TOKEN, with a token that may write there.",
}


@dataclass(frozen=True, kw_only=True)
class PublishOptions:
    public: bool = False
    include: Sequence[str] = ()
    dry_run: bool = False
    replace: bool = False
    prune: bool = False
    home: Path | None = None


@dataclass(frozen=True)
class PublishResult:
    """What `publish` did, or with `dry_run` would do. Names are below the dataset's root.

    Attributes:
        uri: The destination.
        sent: The files that were new or changed.
        bytes_sent: Their size.
        deleted: The files there that the dataset no longer has.
        num_unchanged: The files that were there already.
        not_sent: What else the folder holds. A folder's name ends with a slash.
        validation_folder: That of the held-out share, which takes a `publish` of its own.
        tag: On the Hub, the tag that lerobot loads, which now names this dataset.
    """

    uri: str
    sent: list[str] = field(repr=False)
    bytes_sent: int
    deleted: list[str] = field(repr=False)
    num_unchanged: int
    not_sent: list[str]
    validation_folder: Path | None
    tag: str | None


def publish_folder(
    folder: Path, path: str, options: PublishOptions, progress: ProgressListener
) -> PublishResult:
    """`path` is the destination's virtual path."""
    if not is_remote(path):
        raise UsageError(
            f"{path} is no URI. Publish to s3://bucket/folder, gs://bucket/folder or "
            "hf://datasets/user/name."
        )
    if options.public and scheme_of(path) != "hf":
        raise UsageError("--public is for the Hub. A bucket's own policy says who may read it.")
    with held_export(folder, options.home, progress) as export:
        dataset = local_dataset(export, options.include)
        require_fit_to_send(dataset, path)
        with _in_words_of_publishing(path):
            destination = _destination(path, dataset, options, progress)
            found = destination.look()
            changes = plan_changes(
                dataset, found, path, overwrite=options.replace, prune=options.prune
            )
            if not options.dry_run:
                destination.apply(found, changes)
    return PublishResult(
        uri=as_uri(path),
        sent=changes.send,
        bytes_sent=sum(dataset.files[name].bytes for name in changes.send),
        deleted=changes.delete,
        num_unchanged=len(changes.kept),
        not_sent=dataset.not_sent,
        validation_folder=export.held_out_folder,
        tag=destination.tag,
    )


def _destination(
    path: str, dataset: LocalDataset, options: PublishOptions, progress: ProgressListener
) -> Destination:
    """Each client takes long to import."""
    if scheme_of(path) == "hf":
        from robo_assets.publishing.hub import HubDataset

        return HubDataset(path, progress, dataset, public=options.public)
    from robo_assets.publishing.bucket import BucketFolder

    return BucketFolder(path, progress)


@contextmanager
def _in_words_of_publishing(path: str) -> Iterator[None]:
    """The storage's remedies are those of a reader."""
    try:
        yield
    except TransientError as cause:
        told = cause.finding
        if told.rule == REFUSED:
            remedy = _NEEDED_RIGHTS[scheme_of(path)]
            raise TransientError(told.rule, told.path, told.cause, remedy) from None
        if told.rule == INPUT_CHANGED:
            raise ChangedMeanwhile(path) from None
        raise
    except FileNotFoundError as cause:
        if is_remote(str(cause.filename)):
            raise ChangedMeanwhile(path) from None
        raise
