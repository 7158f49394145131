"""`robo_assets.export`."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from robo_assets.api import arguments
from robo_assets.api.background import build_in_background
from robo_assets.api.errors import python_errors
from robo_assets.api.export_job import ExportJob
from robo_assets.api.report import Report
from robo_assets.api.results import ExportResult, raise_or_warn, summary_of
from robo_assets.core.errors import UsageError
from robo_assets.core.findings import AnyPath
from robo_assets.sets.index import KIND
from robo_assets.sets.settings import VALIDATION_SUFFIX

_IN_PLACE_OF = {"out": "out_dir", "export": "to"}


def export(
    paths: AnyPath | Iterable[AnyPath],
    out_dir: AnyPath,
    *,
    to: str = "lerobot_v3",
    config: AnyPath | Mapping[str, Any] | None = None,
    force: bool = False,
    strict: bool = False,
    replace: bool = False,
    prune: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    **settings: Any,
) -> ExportResult:
    """Turn any recordings into one dataset. Called again, it writes only what changed.

    The records stay in the folder, so `Home(out_dir)` can exclude, edit and trace its episodes.

    Args:
        paths: A file or folder of recordings, or several, of any kinds and at any depth.
        out_dir: The dataset's root. A held-out share goes beside it, into `<out_dir>_validation`.
        to: "lerobot_v3", "lerobot_v21", "rlds" or "zarr".
        config: A TOML file, or its tables as a dict: those of the sources, and one set.
        force: Write again what is fresh, reusing nothing.
        strict: Publish nothing that has a warning.
        replace: Overwrite files that robo-assets did not write.
        prune: Drop exported episodes whose raw files are gone.
        workers: Worker processes. Default: one for each usable core.
        scheduler: The address of a Dask scheduler that runs the work.
        **settings: The keys of a set, such as `where="num_frames > 50"`, `fps=15` or
            `size=(240, 320)`. They outrank `config`. None is the same as leaving one out.

    Returns:
        The folders, the counts and the findings.

    Raises:
        UsageError: A path, an argument or a setting is wrong.
        BadInput: A path holds no recordings.
        BuildError: Nothing was exported, and its `findings` say why.

    Warns:
        RoboAssetsWarning: For an episode that is quarantined, and for what else is odd.
    """
    with python_errors():
        for key in settings.keys() & _IN_PLACE_OF:
            raise UsageError(f"`export` takes no {key}. Give `{_IN_PLACE_OF[key]}`.")
        folder = arguments.local_path("out_dir", out_dir)
        if folder.is_file():
            raise UsageError(f"out_dir={str(folder)!r} is a file. Name a folder.")
        options = arguments.build_options(
            workers, force=force, strict=strict, replace=replace, prune=prune, scheduler=scheduler
        )
        job = ExportJob(
            arguments.recording_paths(paths),
            folder,
            str(to),
            {name: arguments.plain(name, value) for name, value in settings.items()},
            arguments.given_config(config),
            options,
        )
        outcome, report = job.run(partial(build_in_background, options=options, command="export"))
    is_written = outcome in ("built", "fresh")
    raise_or_warn(report, "It has warnings." if is_written else "Nothing was exported.")
    return _result(report, to, changed=outcome == "built")


def _result(report: Report, to: str, *, changed: bool) -> ExportResult:
    built = {one.partition.asset: one.manifest for one in report.statuses if one.manifest}
    entries, root = built[KIND].set_entries, report.home.root
    held_out = sum(entry.split == "validation" for entry in entries if entry.reason is None)
    return ExportResult(
        folder=root,
        validation_folder=root.with_name(root.name + VALIDATION_SUFFIX) if held_out else None,
        num_episodes=built[to].summary["episodes"],
        num_frames=built[to].summary["frames"],
        num_held_out=held_out,
        left_out={entry.episode_id: entry.reason for entry in entries if entry.reason},
        changed=changed,
        summary=summary_of(report),
        findings=tuple(dict.fromkeys(report.findings)),
    )
