"""`robo-assets publish`."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from robo_assets.cli.options import LocalPath
from robo_assets.cli.progress import progress_bars
from robo_assets.cli.rows import harmless
from robo_assets.cli.running import stoppable
from robo_assets.core.named_paths import named_path
from robo_assets.core.names import counted, human_bytes, some

if TYPE_CHECKING:
    from robo_assets.publishing.sending import PublishOptions, PublishResult


@click.command()
@click.argument(
    "folder", metavar="DIR", type=LocalPath(exists=True, file_okay=False, path_type=Path)
)
@click.argument("uri")
@click.option("--public", is_flag=True, help="On the Hub, create a public dataset, or send to one.")
@click.option(
    "--include",
    multiple=True,
    metavar="FILE",
    help="Also send this file in DIR, which you have added or edited. Repeatable.",
)
@click.option("--dry-run", is_flag=True, help="List what would change, and change nothing.")
@click.option(
    "--replace", is_flag=True, help="Overwrite or delete others' files in the dataset's place."
)
@click.option("--prune", is_flag=True, help="Do without files that only an earlier run included.")
@click.option(
    "--home",
    type=LocalPath(file_okay=False, path_type=Path),
    metavar="DIR",
    help="The home that built the export.  [default: the one around it, else the usual one]",
)
def publish(folder: Path, uri: str, **flags: Any) -> None:
    """Send an export to a bucket or to the Hub.

    URI is s3://bucket/folder, gs://bucket/folder or hf://datasets/user/name. Run it again, and
    only what changed is sent. A reader finds the old dataset, the new one, or one that fails to
    open.
    """
    from robo_assets.api.publishing import not_sent_note
    from robo_assets.publishing.sending import PublishOptions, publish_folder

    options = PublishOptions(**flags)
    with (
        stoppable("The next publish resumes from the finished files."),
        progress_bars() as progress,
    ):
        result = publish_folder(folder, named_path(uri), options, progress)
    for line in _lines(result, options):
        click.echo(harmless(line))
    if result.not_sent:
        click.echo(harmless(f"warning: {not_sent_note(result)}"), err=True)
    if result.validation_folder:
        words = [str(result.validation_folder), f"{result.uri}_validation"]
        words += ["--public"] * options.public + ["--home", str(options.home)] * bool(options.home)
        command = f"robo-assets publish {shlex.join(words)}"
        click.echo(harmless(f"The held-out share is a dataset of its own: `{command}`."), err=True)


def _lines(result: "PublishResult", options: "PublishOptions") -> Iterator[str]:
    sent = f"{counted(len(result.sent), 'file')} ({human_bytes(result.bytes_sent)})"
    unchanged = f"{result.num_unchanged:,} unchanged"
    if options.dry_run:
        yield from (f"send    {name}" for name in result.sent)
        yield from (f"delete  {name}" for name in result.deleted)
        yield f"Would send {sent} to {result.uri} and delete {len(result.deleted):,}; {unchanged}."
        return
    yield f"Sent {sent} to {result.uri}; {unchanged}."
    if result.deleted:
        yield f"Deleted {counted(len(result.deleted), 'file')} there: {some(result.deleted)}."
    if result.uri.startswith("hf:"):
        tag = f" The tag {result.tag} names it." if result.tag else ""
        yield f"The dataset is {'public' if options.public else 'private'}.{tag}"
