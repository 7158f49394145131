"""`robo_assets.publish`."""

from collections.abc import Iterable

from robo_assets.api import arguments
from robo_assets.api.background import LoggedNotes
from robo_assets.api.errors import python_errors, warn
from robo_assets.core.errors import UsageError
from robo_assets.core.findings import AnyPath
from robo_assets.core.names import some
from robo_assets.publishing.sending import PublishOptions, PublishResult, publish_folder


def publish(
    folder: AnyPath,
    uri: str,
    *,
    public: bool = False,
    include: AnyPath | Iterable[AnyPath] = (),
    dry_run: bool = False,
    replace: bool = False,
    prune: bool = False,
    home: AnyPath | None = None,
) -> PublishResult:
    """Send an export to a bucket or to the Hub. Called again, it sends only what changed.

    A reader finds the old dataset, the new one, or one that fails to open. After a failure or an
    interrupt, the next call resumes.

    Args:
        folder: The export's root, or what `export` returned. A held-out share is not sent with it.
        uri: "s3://bucket/folder", "gs://bucket/folder" or "hf://datasets/user/name".
        public: On the Hub, create a public dataset, or send to one.
        include: Files in `folder` that you have added or edited, by their paths in there.
        dry_run: Only tell what would change.
        replace: Overwrite or delete the files in the dataset's place that are not as we sent them.
        prune: Do without the files that an earlier call included, and this one does not.
        home: The home that built the export, if `folder` lies outside it.

    Returns:
        The files that were sent, deleted and passed over.

    Raises:
        UsageError: `folder` is no export, or `uri` is no place for one.
        RoboAssetsError: A file has changed or is in the way, or the store refuses or fails.

    Warns:
        RoboAssetsWarning: For files in `folder` that are not sent.
    """
    with python_errors():
        path = arguments.local_path("folder", folder)
        if problem := arguments.missing_paths([path]):
            raise UsageError(problem)
        options = PublishOptions(
            public=arguments.switch("public", public),
            include=arguments.names("include", include),
            dry_run=arguments.switch("dry_run", dry_run),
            replace=arguments.switch("replace", replace),
            prune=arguments.switch("prune", prune),
            home=None if home is None else arguments.local_path("home", home),
        )
        destination = str(arguments.path_or_uri("uri", uri))
        result = publish_folder(path, destination, options, LoggedNotes())
    if result.not_sent:
        warn(not_sent_note(result))
    return result


def not_sent_note(result: PublishResult) -> str:
    names = some(result.not_sent, shown=10)
    return f"Not sent, as the export did not write it: {names}. To send a file: --include F."
