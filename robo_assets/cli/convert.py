"""`robo-assets convert`: each script's own flags, on any folders."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from robo_assets.api.building import BuildOptions
from robo_assets.cli.advice import advise_for
from robo_assets.cli.options import LocalPath, PathOrUri
from robo_assets.cli.running import F, build_options, run_build
from robo_assets.core.errors import BadInput, UsageError
from robo_assets.core.home import HOME_VARIABLE, Home
from robo_assets.core.names import split_key

_RAW = PathOrUri(exists=True, file_okay=False, path_type=Path)
_OUT = LocalPath(file_okay=False, path_type=Path)


def _flag(name: str, **details: Any) -> Callable[[F], F]:
    """Spelt with hyphens or with underscores, as the scripts differ."""
    spellings = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
    return click.option(*spellings, name, show_default=True, **details)


def _common(command: F) -> F:
    home = click.option(
        "--home",
        type=_OUT,
        envvar=HOME_VARIABLE,
        metavar="DIR",
        help="Keep the records in this home.  [default: .robo-assets/ in the output folder]",
    )
    config = click.option(
        "--config",
        type=LocalPath(exists=True, dir_okay=False, path_type=Path),
        metavar="FILE",
        help="Further settings: this pipeline's table, as in robo_assets.toml.",
    )
    return config(build_options(home(command)))


class _SpacedTasks(click.Command):
    """Reads `--tasks a b c` as argparse does."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        listing = False
        for word in args:
            if word.startswith("-"):
                listing = word == "--tasks"
            elif listing and spread[-1] != "--tasks":
                spread.append("--tasks")
            spread.append(word)
        return super().parse_args(ctx, spread)


@click.group()
def convert() -> None:
    """Run one pipeline on any folders, in place of its script."""


@convert.command()
@_flag("run_root", type=_RAW, required=True, envvar="RUN_ROOT", help="The workers' folder.")
@_flag(
    "source",
    type=LocalPath(exists=True, dir_okay=False, path_type=Path),
    required=True,
    envvar="SOURCE_HDF5",
    help="The source demos.",
)
@_flag("out_dir", type=_OUT, required=True)
@_flag("n_keep", default=256, envvar="N_KEEP", show_envvar=True)
@_flag("n_conv_shards", default=24, envvar="N_CONV_SHARDS", show_envvar=True)
@_common
def select(run_root: Path, out_dir: Path, **flags: Any) -> None:
    """MimicGen runs to a selection, a render plan and shards."""
    _convert("mimicgen", run_root, out_dir, flags)


@convert.command()
@_flag("data_root", type=_RAW, required=True, help="Holds <task>/<episode>/*.png.")
@_flag("cache_dir", type=_OUT, required=True)
@_flag("clips_per_episode", default=5)
@_flag("num_frames", default=8)
@_flag("size", default=256)
@_flag("max_episodes", type=int, help="Only the first so many. Removes nothing.")
@_flag("seed", default=0)
@_flag("frame_glob", help="Which PNGs are frames, where a folder holds several series.")
@_common
def clips(data_root: Path, cache_dir: Path, **flags: Any) -> None:
    """PNG episodes to a cache of clips."""
    _convert("clips", data_root, cache_dir, flags)


@convert.command()
@_flag("raw_root", type=_RAW, required=True, help="Holds ep_*/.")
@_flag("out_dir", type=_OUT, required=True)
@_flag("stride", default=3)
@_flag("img_size", default=224)
@_flag("frame_tolerance", default=2, help="Frames that a video may be short or long by.")
@_flag("max_sync_gap_ms", default=200.0, help="How far a picture may lie from its action.")
@_common
def yor(raw_root: Path, out_dir: Path, **flags: Any) -> None:
    """YOR recordings to a patch-policy dataset."""
    _convert("yor", raw_root, out_dir, flags | {"task": raw_root.resolve().name})


@convert.command(cls=_SpacedTasks)
@_flag("filedir", type=_RAW, required=True, help="Holds <task>-<i>.png.")
@_flag("outdir", type=_OUT, required=True)
@_flag("target_size", default=224)
@_flag("shard_size", default=4096)
@_flag("num_workers", type=click.IntRange(min=1), help="The same as --workers.")
@_flag("tasks", multiple=True, metavar="T...", help="Only these. Overrides --task-set.")
@_flag("task_set", type=click.Choice(["trained", "unseen", "all"]), help="Only a preset's tasks.")
@_common
def strips(filedir: Path, outdir: Path, num_workers: int | None, **flags: Any) -> None:
    """PNG strips to frame shards."""
    flags |= {"workers": flags["workers"] or num_workers, "tasks": list(flags["tasks"]) or None}
    _convert("strips", filedir, outdir, flags | {"splits": False})


@convert.command()
@_flag("data_root", type=_RAW, required=True, help="Holds LeRobot datasets, at any depth.")
@_flag("out_dir", type=_OUT, required=True)
@_flag("where", metavar="SQL", help="Only the episodes for which this is true.")
@_common
def so100(data_root: Path, out_dir: Path, **flags: Any) -> None:
    """LeRobot datasets to an SO-100 index and its statistics."""
    tables = out_dir / ".robo-assets" / "lerobot_episodes"
    _convert("lerobot", data_root, out_dir, flags | {"flat": True, "episodes_out": tables})


def _convert(pipeline_name: str, raw: Path, out: Path, flags: dict[str, Any]) -> None:
    from robo_assets.build.planning.selection import PartitionSelection
    from robo_assets.config.conversions import conversion

    options = BuildOptions.pop_from(flags)
    named_home, file = flags.pop("home"), flags.pop("config")
    home = Home.find(named_home) if named_home else Home.at(out)
    advise_for(named_home or out)
    values = {
        name: home.relative(os.path.realpath(value)) if isinstance(value, Path) else value
        for name, value in (flags | {"raw": raw, "out": out}).items()
        if value is not None
    }
    if file:
        values |= _from_file(file, pipeline_name, values)
    config, variant, assets = conversion(home, pipeline_name, values, record=not options.dry_run)
    keys = [f"{variant}:{key.removeprefix(f'{variant}:')}" for key in options.partition]
    selection = PartitionSelection(assets, keys, variant, on_request="never")
    command = click.get_current_context().info_name
    status = run_build(config, selection, options, f"convert {command}")
    if not (status or options.dry_run or options.prune):
        _require_episodes(home, assets[0], variant, raw)
    sys.exit(status)


def _from_file(file: Path, pipeline_name: str, values: dict[str, Any]) -> dict[str, Any]:
    """Its settings outrank the flags' defaults, but no flag that was given."""
    from robo_assets.config.loading import by_pipeline, checked, read_toml
    from robo_assets.pipelines import PIPELINES

    pipeline = next(pipeline for pipeline in PIPELINES if pipeline.name == pipeline_name)
    tables = checked(read_toml(file), dict[str, dict[str, Any]], str(file))
    if others := tables.keys() - pipeline.tables:
        read = " and ".join(f"[{name}]" for name in pipeline.tables)
        raise UsageError(f"{file}: This command reads {read}, not [{min(others)}].")
    context = click.get_current_context()
    set_by_convert = values.keys() - context.params.keys()
    table = by_pipeline(tables, str(file), withheld={*set_by_convert, "variants"})
    table = table.get(pipeline_name, {})
    where = " ".join([str(file), *(f"[{name}]" for name in tables)])
    checked(table, pipeline.settings, where, withheld=set_by_convert)
    if fixed := sorted(table.keys() & set_by_convert):
        raise UsageError(f"{where}: `convert` sets {fixed[0]} itself. Leave it out.")
    return {
        name: value
        for name, value in table.items()
        if context.get_parameter_source(name) in (None, ParameterSource.DEFAULT)
    }


def _require_episodes(home: Home, asset: str, variant: str, raw: Path) -> None:
    """A home may wait for its recordings, but a script that names a folder relies on it."""
    from robo_assets.records import manifests

    built = manifests.all_current(home, asset)
    ours = (manifest for manifest in built if split_key(manifest.partition_key)[0] == variant)
    if not any(row.status == "ok" for manifest in ours for row in manifest.episodes):
        remedy = "Wait for its recordings, mend what the findings name, or undo its exclusions."
        raise BadInput("nothing_usable", raw, "It gave no episode.", remedy)
