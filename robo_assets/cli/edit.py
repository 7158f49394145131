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
)
from robo_assets.cli.options import home_option


def _range(typed: str) -> slice:
    if not (ends := re.fullmatch(r"\s*([0-9]{0,12})\s*:\s*([0-9]{0,12})\s*", typed)):
        raise click.BadParameter(
            f"{typed!r} is not a range of steps, such as 30:400 or 30:. Steps are whole numbers "
            "from 0. For several ranges, repeat the option."
        )
    return slice(int(ends[1] or 0), int(ends[2]) if ends[2] else None)


def _ranges(_: click.Context, __: click.Parameter, typed: Sequence[str]) -> list[slice]:
    return [_range(steps) for steps in typed]


def _subtasks(
    _: click.Context, __: click.Parameter, typed: Sequence[tuple[str, str]]
) -> list[tuple[slice, str]]:
    return [(_range(steps), text) for steps, text in typed]


@click.command()
@episodes_argument
@click.option(
    "--keep",
    multiple=True,
    callback=_ranges,
    metavar="FROM:TO",
    help="The steps to keep, from 0 in the raw episode. TO is left out, and either may be blank. "
    "Repeat it to make an episode of each range. Together they replace the earlier ranges.",
)
@click.option(
    "--subtask",
    "subtasks",
    nargs=2,
    multiple=True,
    callback=_subtasks,
    metavar="FROM:TO TEXT",
    help="What is done in these steps. Repeatable, and adds to the earlier subtasks. The same "
    "range gets the new text, and '' removes it.",
)
@click.option("--task", metavar="TEXT", help="The task's text. '' brings the recorded one back.")
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="KEY=VALUE",
    help="Repeatable. KEY= removes the label.",
)
@click.option("--undo", is_flag=True, help="Take all of the episode's edits back.")
@query_option
@all_option
@home_option
def edit(
    episodes: Sequence[str] | None,
    keep: Sequence[slice],
    subtasks: Sequence[tuple[slice, str]],
    task: str | None,
    labels: Sequence[str],
    undo: bool,
    query: str | None,
    several: bool,
    home: Path | None,
) -> None:
    """Trim, split, reword or label episodes, or mark subtasks.

    EPISODE is named as for `exclude`. Each edit adds to the episode's line in edits.csv. Raw data
    is left alone; the datasets change at the next build.
    """
    from robo_assets.api import deciding
    from robo_assets.core.home import Home
    from robo_assets.core.names import counted

    decision = deciding.edit(
        Home.find(home),
        episodes,
        query,
        several=several,
        keep=keep,
        task=task,
        labels=labels,
        subtasks=subtasks,
        undo=undo,
    )
    chosen = decision.episode_ids
    done = f"{'Took back the edits of' if undo else 'Edited'} {counted(len(chosen), 'episode')}."
    done += " Run `robo-assets build` next." * bool(chosen)
    report_change(decision, done)
