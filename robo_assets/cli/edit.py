"""`robo-assets edit`."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from robo_assets.cli.choosing import (
    all_option,
    episodes_argument,
    query_option,
    report_change,
    require_some,
)
from robo_assets.cli.options import home_option


def _range(_: click.Context, __: click.Parameter, typed: str | None) -> slice | None:
    if typed is None:
        return None
    if not (ends := re.fullmatch(r"\s*([0-9]{0,12})\s*:\s*([0-9]{0,12})\s*", typed)):
        raise click.BadParameter(f"{typed!r} is not a range of steps, such as 30:400 or 30:.")
    return slice(int(ends[1] or 0), int(ends[2]) if ends[2] else None)


def _labels(_: click.Context, __: click.Parameter, typed: Sequence[str]) -> dict[str, str]:
    from robo_assets.catalog.edits import parse_labels

    try:
        return parse_labels(map(_one_line, typed))
    except ValueError as cause:
        raise click.BadParameter(str(cause)) from None


def _one_line(text: str) -> str:
    if re.search(r"[\x00-\x1f\x85\u2028\u2029\ud800-\udfff]", text := text.strip()):
        raise click.UsageError(f"{text!r} is not one line of text.")
    return text


@click.command()
@episodes_argument
@click.option(
    "--keep",
    callback=_range,
    metavar="FROM:TO",
    help="The steps to keep, from 0 in the raw episode. TO is left out, and either may be blank.",
)
@click.option("--task", metavar="TEXT", help="The task's text. '' brings the recorded one back.")
@click.option(
    "--label",
    "labels",
    multiple=True,
    callback=_labels,
    metavar="KEY=VALUE",
    help="Repeatable. KEY= removes the label.",
)
@click.option("--undo", is_flag=True, help="Take all of the episode's edits back.")
@query_option
@all_option
@home_option
def edit(
    episodes: Sequence[str],
    keep: slice | None,
    task: str | None,
    labels: dict[str, str],
    undo: bool,
    query: str | None,
    several: bool,
    home: Path | None,
) -> None:
    """Trim, reword or label episodes.

    EPISODE is named as for `exclude`. Each edit adds to the episode's line in edits.csv. Raw data
    is left alone; the datasets change at the next build.
    """
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.curation import (
        chosen_episodes,
        missing_hashes,
        moved_lines,
        outdated_edits,
        require_editable,
        trajectory_hashes_of,
    )
    from robo_assets.catalog.edits import add_edits, remove_edits
    from robo_assets.cli.rows import harmless
    from robo_assets.core.edit import Edit
    from robo_assets.core.home import Home
    from robo_assets.core.names import counted

    require_some(episodes, query)
    if undo == (keep is not None or task is not None or bool(labels)):
        raise click.UsageError("Give --keep, --task or --label; or else --undo alone.")
    robo_home, task = Home.find(home), task and _one_line(task)
    with open_catalog(robo_home) as catalog:
        chosen = chosen_episodes(catalog, robo_home, episodes, query, several=several)
        if not undo:
            require_editable(catalog, chosen, keep)
        hashes, moved = trajectory_hashes_of(catalog, chosen), moved_lines(catalog, "edits")
        outdated, unhashed = set(outdated_edits(catalog)), missing_hashes(catalog)
    if undo:
        chosen = remove_edits(robo_home, chosen, moved)
    elif chosen:
        ends = {"keep_from": keep.start, "keep_to": keep.stop} if keep else {}
        edits = {name: Edit(trajectory_hash=content) for name, content in unhashed.items()} | {
            name: Edit(**ends, task=task, labels=labels, trajectory_hash=hashes.get(name))
            for name in chosen
        }
        for name, old in add_edits(robo_home, edits, moved, outdated).items():
            note = f"warning: Dropped what was made on another recording than {name}: {old}."
            click.echo(harmless(note), err=True)
    done = f"{'Took back the edits of' if undo else 'Edited'} {counted(len(chosen), 'episode')}."
    report_change(robo_home, chosen, done + " Run `robo-assets build` next." * bool(chosen))
