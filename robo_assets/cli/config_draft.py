"""What `inspect` prints: a config to start from, with all that it has found in comments."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Any

from robo_assets.cli.rows import harmless, table_lines
from robo_assets.core.names import counted, printable
from robo_assets.core.toml_values import as_toml
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.table.inspection import Inspection, StreamRow, stream_rows
from robo_assets.table.mapping import ANSWERS, ITS_TABLE

_WIDTH = 100


def print_draft(found: Sequence[tuple[str, Inspection]]) -> None:
    """The files of one dataset are shown once, unless their streams or questions differ."""
    datasets: dict[tuple[str, str], dict[str, list[Inspection]]] = {}
    for source, one in found:
        rows = [
            row._replace(count=None, rate=row.rate and round(row.rate)) for row in stream_rows(one)
        ]
        form = repr((rows, one.episode and sorted(one.episode.lacks)))
        datasets.setdefault((source, one.pattern or one.recording), {}).setdefault(form, []).append(
            one
        )
    # The first glob that matches counts, and a folder's also matches all that is below it.
    for (source, _), forms in sorted(datasets.items(), key=lambda item: -item[0][1].count("/")):
        lines = [f"# {line}".rstrip() for alike in forms.values() for line in _described(alike)]
        first = max((alike[0] for alike in forms.values()), key=lambda one: bool(one.episode))
        if first.pattern and (first.episode or first.likely_mapping or first.draft):
            lines += [f"[{source}.files.{as_toml(printable(first.pattern))}]", *_settings(first)]
        print(*map(harmless, lines), "", sep="\n")


def _described(alike: Sequence[Inspection]) -> Iterator[str]:
    first, episode = alike[0], alike[0].episode
    heading = printable(first.recording)
    if len(alike) > 1:
        heading += f" and {counted(len(alike) - 1, 'file')} like it"
    layout = f", in the layout {first.layout}" if first.layout else ""
    layout += ", in no known layout" * bool(first.likely_mapping)
    yield f"{heading}: {counted(sum(one.episodes for one in alike), 'episode')}{layout}."
    if rows := list(stream_rows(first)):
        yield f"The first{f', {first.first_part},' * bool(first.first_part)} has:"
        yield from ("", *table_lines(StreamRow._fields, rows), "")
    if episode:
        yield f"Its task is {as_toml(episode.task)}." if episode.task else "It has no task."
        for sentence in episode.conventions.values():
            yield from _wrapped(f"By convention: {sentence}")
        for sentence in episode.changes:
            yield from _wrapped(f"Changed: {sentence}")


def _settings(found: Inspection) -> Iterator[str]:
    """How it is read, and what must be asked, as lines to take out of their comments."""
    for key, (value, why, is_chosen, _) in found.draft.items():
        yield from (f"# {text}" for text in _wrapped(why))
        yield "# " * (not is_chosen) + f"{key} = {as_toml(value)}"
    if not (episode := found.episode):
        if any(value != ["…"] for value in found.likely_mapping.values()):
            yield "# Their names suggest these, so check them and try them with `inspect --config`."
        elif found.likely_mapping:
            yield "# Name its arrays here, and try them with `inspect --config`."
        for key, value in found.likely_mapping.items():
            yield "# " * (value == ["…"]) + f"{key} = {as_toml(value)}"
        return
    as_read = {key: value for key, value in _as_read(episode).items() if key not in found.draft}
    yield from (f"# {key} = {as_toml(value)}" for key, value in as_read.items() if value)
    lacks = dict(episode.lacks)
    if episode.signals[ACTION].control == "unknown":
        lacks.setdefault("kind of action", 'Optional: "absolute" or "delta".')
    for what, question in lacks.items():
        asked, _, line = question.partition(" Add this line ")
        yield from (f"# {text}" for text in _wrapped(f"Unknown: the {what}. {asked}"))
        yield f"# {ANSWERS.get(what) or line.removeprefix(f'{ITS_TABLE}.')}"


def _as_read(episode: Episode) -> dict[str, Any]:
    signals = episode.signals
    state, action = signals.get(STATE), signals[ACTION]
    is_next_state = state and action.data == state.data and action.first == state.first + 1
    cameras = [camera for camera in episode.cameras if camera.recorded_as]
    return {
        "state": state and [*state.recorded_as],
        "action": "next_state" if is_next_state else [*action.recorded_as],
        "cameras": {one.name: one.recorded_as[0] for one in cameras if not one.depth},
        "depth": {one.name: one.recorded_as[0] for one in cameras if one.depth},
        "fps": episode.fps,
    }


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH - 2, subsequent_indent="  ")
