"""`robo_assets.Home`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from robo_assets.api import arguments, deciding
from robo_assets.api.asking import findings_in, query_rows
from robo_assets.api.background import build_in_background
from robo_assets.api.building import chosen_assets
from robo_assets.api.episode import Episode
from robo_assets.api.errors import python_errors, warn
from robo_assets.api.report import report_of
from robo_assets.api.results import BuildResult, raise_or_warn, summary_of
from robo_assets.api.tracing import trace
from robo_assets.api.unasked import CommandSelection
from robo_assets.catalog.decisions import Decision
from robo_assets.config.loading import load_config
from robo_assets.core import home as folders
from robo_assets.core.errors import UsageError
from robo_assets.core.findings import AnyPath
from robo_assets.core.names import distinct_names
from robo_assets.records.publish import named_folder

Episodes = AnyPath | Iterable[AnyPath] | None
Rows = list[dict[str, Any]]


class Home:
    """A home, or the folder of an export. A snapshot's folder can be asked, but not changed.

    It holds nothing open, and each call sees the folder as it is then. Rows come as a list of
    dicts, which `pandas.DataFrame` takes.

    Args:
        path: The folder. Default: $ROBO_ASSETS_HOME, else ./data.

    Raises:
        UsageError: The folder is no home.
    """

    def __init__(self, path: AnyPath | None = None) -> None:
        folder = None if path is None else arguments.local_path("path", path)
        self.path: Path = folders.Home.find_to_read(folder).root

    def __repr__(self) -> str:
        return f"Home({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    def build(
        self,
        *assets: str,
        partition: str | Iterable[str] | None = None,
        force: bool = False,
        strict: bool = False,
        replace: bool = False,
        prune: bool = False,
        workers: int | None = None,
        scheduler: str | None = None,
    ) -> BuildResult:
        """Bring assets, and what they depend on, up to date.

        Args:
            *assets: Their names. Default: all.
            partition: Only this one, or these.
            force: Build again what is fresh, reusing nothing.
            strict: Publish nothing that has a warning.
            replace: Overwrite files that robo-assets did not write.
            prune: Remove outputs and exported episodes whose inputs are gone.
            workers: Worker processes. Default: one for each usable core.
            scheduler: The address of a Dask scheduler that runs the work.

        Returns:
            Each partition's outcome and folder, and the findings.

        Raises:
            UsageError: A name or the config is wrong.
            BuildError: A partition failed. The others were built.

        Warns:
            RoboAssetsWarning: For an episode that is quarantined, and for what else is odd.
        """
        with python_errors(self.path):
            options = arguments.build_options(
                workers,
                partition=arguments.names("partition", partition),
                force=force,
                strict=strict,
                replace=replace,
                prune=prune,
                scheduler=scheduler,
            )
            config = load_config(folders.Home.find(self.path))
            named = arguments.names("assets", assets)
            chosen, user_assets = chosen_assets(config, named, options.partition)
            selection = CommandSelection.of(chosen, config)
            statuses, seconds = build_in_background(
                config, selection, options, "build", user_assets
            )
            report = report_of(config, statuses, options.policy, seconds, selection.is_unasked)
        raise_or_warn(report, "The build failed.")
        return BuildResult(
            outcomes={str(one.partition): one.outcome for one in report.shown},
            folders={
                str(one.partition): config.home.absolute(named_folder(one.manifest))
                for one in report.shown
                if one.manifest
            },
            units_run=sum(one.units_run for one in statuses),
            summary=summary_of(report),
            findings=tuple(dict.fromkeys(report.findings)),
        )

    def exclude(
        self, episodes: Episodes = None, *, reason: str, query: str | None = None, all: bool = False
    ) -> list[str]:
        """Take episodes out of every dataset, at the next build. Raw data is left alone.

        Args:
            episodes: An episode's id or raw path, or several.
            reason: Why. It is kept in exclusions.csv.
            query: SQL whose column `episode_id` names further episodes.
            all: Let a folder or a shared file name many episodes.

        Returns:
            The ids of the episodes.

        Raises:
            UsageError: An episode is unknown, or the reason is blank.
        """
        with python_errors(self.path):
            if not isinstance(reason, str):
                raise UsageError(f"reason={reason!r} is no text.")
            home, named = folders.Home.find(self.path), _named(episodes)
            decision, summary = deciding.exclude(
                home, named, query, reason, several=arguments.switch("all", all)
            )
            if deciding.SNAPSHOTS_STAY in summary:
                warn(summary, self.path)
            return self._told(decision)

    def include(
        self, episodes: Episodes = None, *, query: str | None = None, all: bool = False
    ) -> list[str]:
        """Put excluded episodes back, at the next build.

        Args:
            episodes, query, all: As for `exclude`.

        Returns:
            The ids of those that had been excluded.

        Raises:
            UsageError: An episode is unknown.
        """
        with python_errors(self.path):
            home, named = folders.Home.find(self.path), _named(episodes)
            decision, summary = deciding.include(
                home, named, query, several=arguments.switch("all", all)
            )
            if not decision.episode_ids:
                warn(summary)
            return self._told(decision, takes_back=True)

    def edit(
        self,
        episodes: Episodes = None,
        *,
        keep: Iterable[tuple[int | None, int | None]] | None = None,
        subtasks: Iterable[tuple[int | None, int | None, str]] | None = None,
        task: str | None = None,
        labels: Mapping[str, str | bool | float | None] | None = None,
        undo: bool = False,
        query: str | None = None,
        all: bool = False,
    ) -> list[str]:
        """Cut, split, reword or label episodes, at the next build. Raw data is left alone.

        Steps count from 0 in the raw episode, and a range leaves its end out. What is not given
        stays as earlier edits made it.

        Args:
            episodes, query, all: As for `exclude`.
            keep: Ranges of steps, such as `[(0, 20), (40, None)]`. Each becomes an episode.
            subtasks: Ranges with what is done in them, such as `[(0, 10, "reach")]`. They add to
                the earlier ones, and the text "" removes one.
            task: The task's text. "" brings the recorded one back.
            labels: Such as `{"success": False}`. None removes a label.
            undo: Take all of the episodes' edits back.

        Returns:
            The ids of the episodes that were edited.

        Raises:
            UsageError: An episode is unknown, or has no such range. Nothing is edited then.

        Warns:
            RoboAssetsWarning: If it replaces a part of an earlier edit.
        """
        with python_errors(self.path):
            home, named = folders.Home.find(self.path), _named(episodes)
            ranges, marked = _ranges(keep), _subtasks(subtasks)
            if task is not None and not isinstance(task, str):
                raise UsageError(f"task={task!r} is no text.")
            decision = deciding.edit(
                home,
                named,
                query,
                several=arguments.switch("all", all),
                keep=ranges,
                task=task,
                labels=_labels(labels),
                subtasks=marked,
                undo=arguments.switch("undo", undo),
            )
            return self._told(decision, takes_back=undo)

    def sql(self, query: str) -> Rows:
        """Query the catalog.

        Args:
            query: DuckDB SQL. Start with "SHOW TABLES".

        Returns:
            The rows. A column of JSON comes parsed.

        Raises:
            UsageError: The query is wrong.
        """
        with python_errors(), query_rows(self.path, query, nested=True) as (columns, rows):
            return _as_dicts(columns, rows)

    def findings(
        self, name: AnyPath | None = None, *, rule: str | Iterable[str] | None = None
    ) -> Rows:
        """List what is wrong or odd, the worst first.

        Args:
            name: A dataset, a set, an episode's id, or a raw file or folder. Default: all.
            rule: Only findings of this kind, or these.

        Returns:
            Rows with `severity`, `rule`, `episode_id` and `message`.

        Raises:
            UsageError: The name or a rule is unknown.
        """
        with python_errors(self.path):
            typed = None if name is None else os.fspath(name)
            return _as_dicts(*findings_in(self.path, typed, arguments.names("rule", rule)))

    def why(
        self,
        file: AnyPath,
        *,
        episode: int | None = None,
        frame: int | None = None,
        stream: str | None = None,
    ) -> Rows:
        """Say where an output or one frame of it came from, or what became of an episode.

        Args:
            file: An output or a copy of one, or an episode's id or raw path. With `episode` it may
                be a dataset's folder.
            episode: The output's `episode_index`.
            frame: Counted from 0: in the episode with `episode`, else in the file.
            stream: With `frame`, only this camera or signal.

        Returns:
            The rows of `robo-assets why --format json`.

        Raises:
            UsageError: There is no such file, episode, frame or stream.
        """
        with python_errors(self.path):
            traced = trace(
                self.path,
                os.fspath(file),
                None if episode is None else arguments.whole_number("episode", episode),
                None if frame is None else arguments.whole_number("frame", frame),
                stream,
                in_words=False,
                warn=lambda text: warn(text, self.path),
            )
        if traced.note:
            warn(traced.note)
        assert traced.answer is not None
        return _as_dicts(*traced.answer)

    def search(self, text: str | None = None, *, like: str | None = None, limit: int = 20) -> Rows:
        """Find episodes by what their pictures show. The config needs a `[search]` table.

        Args:
            text: What they should show.
            like: In place of a text, an episode that they should look like.
            limit: How many episodes to give.

        Returns:
            Rows with `episode_id`, `step`, `camera` and `score`, the best first.

        Raises:
            UsageError: Search is not on, or the episode is unknown.
            RoboAssetsError: `embeddings` must be built first.

        Warns:
            RoboAssetsWarning: If some episodes with pictures were not searched.
        """
        from robo_assets.api.searching import Search  # it loads numpy and pyarrow

        with python_errors(self.path):
            count = arguments.whole_number("limit", limit, least=1)
            search = Search(folders.Home.find(self.path))
            if isinstance(text, str) and like is None:
                results = search.by_text(text)
            elif isinstance(like, str) and text is None:
                results = search.like(like)
            else:
                raise UsageError("Give either a text, or an episode's id as `like`.")
        if results.caveat:
            warn(results.caveat, self.path)
        return [asdict(hit) for hit in results.hits[:count]]

    def _told(self, decision: Decision, *, takes_back: bool = False) -> list[str]:
        overwritten = [] if takes_back else decision.overwritten()
        for sentence in (*overwritten, *decision.warnings):
            warn(sentence, self.path)
        return list(decision.episode_ids)


def _named(episodes: Episodes) -> deciding.Named:
    if isinstance(episodes, Episode):  # it would pass for the list of its keys
        raise UsageError("Give the episode's `id`, or in an export its `source_id`.")
    return None if episodes is None else arguments.names("episodes", episodes)


def _as_dicts(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Rows:
    keys = distinct_names(columns)
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _tuples(name: str, given: Any, length: int, example: str) -> list[tuple[Any, ...]]:
    try:
        items = [tuple(item) for item in (() if given is None else given)]
    except TypeError:
        items = [()]
    if any(len(item) != length for item in items):
        raise UsageError(f"{name}={given!r} is not a list such as {example}.")
    return items


def _ranges(keep: object) -> list[slice]:
    pairs = _tuples("keep", keep, 2, "[(0, 20), (40, None)]")
    if keep is not None and not pairs:
        raise UsageError("keep=[] would keep no step. Exclude the episode, or keep [(0, None)].")
    return [_range("keep", first, end) for first, end in pairs]


def _range(name: str, first: object, end: object) -> slice:
    return slice(
        0 if first is None else arguments.whole_number(name, first),
        None if end is None else arguments.whole_number(name, end),
    )


def _subtasks(subtasks: object) -> list[tuple[slice, str]]:
    marked = []
    for first, end, text in _tuples("subtasks", subtasks, 3, '[(0, 10, "reach")]'):
        if not isinstance(text, str):
            raise UsageError(f"subtasks has {text!r} in place of a text.")
        marked.append((_range("subtasks", first, end), text))
    return marked


def _labels(labels: object) -> list[str]:
    """As KEY=VALUE."""
    if not isinstance(labels, Mapping | None):
        raise UsageError(f'labels={labels!r} is not a dict such as {{"success": False}}.')
    typed = []
    for key, given in (labels or {}).items():
        value = arguments.plain("labels", given)
        if "=" in str(key) or isinstance(value, list | dict):
            raise UsageError(f"labels has {key!r}: {given!r}. Give a word, and one value for it.")
        text = str(value).lower() if isinstance(value, bool) else value
        typed.append(f"{key}={'' if text is None else text}")
    return typed
