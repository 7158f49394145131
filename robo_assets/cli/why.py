"""`robo-assets why`."""

import os
from pathlib import Path

import click

from robo_assets.cli.options import format_option, home_option

_INDEX_NOTE = (
    "note: This counts every frame of the set. A loader skips each episode's end and the other "
    'split, so trace one of its samples with dataset.source(sample["index"]).'
)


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
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.findings import untraced_snapshots
    from robo_assets.catalog.why import chain, doubt, find_output, origins
    from robo_assets.catalog.why_episode import as_lines, as_rows, episode_statuses
    from robo_assets.catalog.why_episode_frame import episode_frame_origins, find_dataset
    from robo_assets.catalog.why_frame import frame_origins
    from robo_assets.catalog.why_messages import with_stamps
    from robo_assets.cli.rows import harmless, print_rows
    from robo_assets.core.home import Home
    from robo_assets.sets.index import INDEX_FILE

    if frame_index is not None:
        if episode is None or frame is not None:
            raise click.UsageError("--frame-index needs --episode, and takes the place of --frame.")
        frame = frame_index
    if episode is not None and frame is None:
        frame = 0
    if episode is None and frame is not None and os.path.isfile(Path(file, "meta/info.json")):
        raise click.UsageError(f"{harmless(file)} is a whole dataset. Add --episode E.")
    if stream is not None and frame is None:
        raise click.UsageError("--stream needs --frame.")
    home = home or _snapshot_around(Path(file))
    if home is None and episode is not None:  # else it may be meant as another home's raw data
        home = _home_around(Path(file))
    robo_home = Home.find_to_read(home)
    with open_catalog(robo_home) as catalog:
        output = (find_output if episode is None else find_dataset)(catalog, robo_home, file)
        if output is None:
            if frame is not None:
                raise click.UsageError(
                    f"{harmless(file)} is raw data, and --frame counts an output's frames. "
                    "Ask without it to see the outputs."
                )
            for problem in untraced_snapshots(catalog).values():
                click.echo(f"warning: {harmless(problem.message)}", err=True)
            answer = episode_statuses(catalog, robo_home, file)
            if format == "table":
                click.echo("\n".join(map(harmless, as_lines(answer))))
            else:
                print_rows(*as_rows(answer), format)
            return
        if note := doubt(robo_home, output):
            click.echo(f"warning: {harmless(note)}", err=True)
        if episode is not None and frame is not None:
            rows = episode_frame_origins(catalog, robo_home, output, episode, frame, stream)
            print_rows(*with_stamps(robo_home, rows), format)
        elif frame is not None:
            rows = frame_origins(catalog, robo_home, output, frame, stream)
            print_rows(*with_stamps(robo_home, rows), format)
            if output.output_path.endswith(f"/{INDEX_FILE}"):
                click.echo(_INDEX_NOTE, err=True)
        elif format == "table":
            click.echo("\n".join(map(harmless, chain(catalog, output))))
        else:
            print_rows(*origins(catalog, output), format)


def _home_around(file: Path) -> Path | None:
    """The folder of an `export` is a home too, also to the held-out share beside it."""
    from robo_assets.core.home import Home
    from robo_assets.sets.settings import VALIDATION_SUFFIX

    path = Path(os.path.abspath(file))
    above = (path, *path.parents) if os.path.lexists(path) else ()
    roots = (
        Path(str(folder).removesuffix(end)) for folder in above for end in ("", VALIDATION_SUFFIX)
    )
    return next((root for root in roots if Home(root).records.is_dir()), None)


def _snapshot_around(file: Path) -> Path | None:
    """The snapshot that holds a file, or its home, which also knows what was built since."""
    from robo_assets.catalog.snapshot_records import lineage
    from robo_assets.core.home import Home

    above = file.absolute().parents if os.path.lexists(file) else ()
    snapshot = next((folder for folder in above if Home(folder).is_snapshot), None)
    if (
        snapshot
        and Home(around := snapshot.parent.parent).exists
        and Home(around).snapshots == snapshot.parent
    ):
        return around
    return snapshot if snapshot and any(lineage(snapshot)) else None  # 1.0.0 kept none in it
