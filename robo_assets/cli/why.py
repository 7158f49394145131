"""`robo-assets why`."""

from pathlib import Path

import click

from robo_assets.cli.options import format_option, home_option


@click.command()
@click.argument("file")
@click.option(
    "--episode", "--episode-index", type=int, metavar="N", help="The output's episode_index."
)
@click.option(
    "--frame",
    type=int,
    metavar="N",
    help="Trace one frame, counted from 0: in the episode with --episode, else in the file.",
)
@click.option("--frame-index", type=int, metavar="N", help="With --episode: the same as --frame.")
@click.option("--stream", metavar="NAME", help="With --frame: only this camera, signal or demo.")
@format_option
@home_option
def why(
    file: str,
    episode: int | None,
    frame: int | None,
    frame_index: int | None,
    stream: str | None,
    format: str,
    home: Path | None,
) -> None:
    """Show where an output or one frame of it came from, or what became of an episode.

    FILE is an output, a file in a snapshot, or a copy of either; or an episode's id, raw file or
    raw folder. With --episode it may be a dataset's folder. A file in a snapshot needs no --home.
    """
    from robo_assets.api.tracing import trace
    from robo_assets.cli.rows import harmless, print_rows
    from robo_assets.core.errors import WrongArguments

    if frame_index is not None:
        if episode is None or frame is not None:
            raise click.UsageError("--frame-index needs --episode, and takes the place of --frame.")
        frame = frame_index
    try:
        traced = trace(
            home,
            file,
            episode,
            frame,
            stream,
            in_words=format == "table",
            warn=lambda text: click.echo(f"warning: {harmless(text)}", err=True),
        )
    except WrongArguments as cause:
        raise click.UsageError(harmless(str(cause))) from None
    if traced.answer is None:
        click.echo("\n".join(map(harmless, traced.lines)))
    else:
        print_rows(*traced.answer, format)
    if traced.note:
        click.echo(f"note: {traced.note}", err=True)
