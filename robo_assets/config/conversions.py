"""Makes a `convert` command a variant of its pipeline, the same one each time."""

import os
from contextlib import nullcontext, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from robo_assets.config.loading import Config, checked, load_config
from robo_assets.config.stored_conversions import store_conversions, stored_conversions
from robo_assets.core.errors import BadInput
from robo_assets.core.home import Home
from robo_assets.core.names import split_key
from robo_assets.core.recipe import Pipeline, Scope
from robo_assets.core.settings import Settings
from robo_assets.pipelines import PIPELINES
from robo_assets.records import manifests
from robo_assets.records.locks import lock
from robo_assets.storage.file_hash import hash_file


def conversion(
    home: Home, pipeline_name: str, values: dict[str, Any], *, record: bool
) -> tuple[Config, str, list[str]]:
    """The config with these settings as a variant, that variant, and the assets to build."""
    pipeline = next(candidate for candidate in PIPELINES if candidate.name == pipeline_name)
    settings = checked(values, pipeline.settings, "convert")
    _require_recordings(home, pipeline, settings)
    if record:
        embed(home)
    with lock(home, "conversions") if record else nullcontext():
        stored = stored_conversions(home)
        pipeline_variants = stored.setdefault(pipeline.name, {})
        config = load_config(home)
        variant = _known_variant(home, pipeline, pipeline_variants, values) or next(
            name
            for name in (f"convert-{number}".removesuffix("-1") for number in count(1))
            if name not in config.variants[pipeline.name]
        )
        if "task" in pipeline_variants.get(variant, {}):  # a folder that moved keeps its partition
            values = values | {"task": pipeline_variants[variant]["task"]}
            settings = checked(values, pipeline.settings, "convert")
        if record and pipeline_variants.get(variant) != values:
            pipeline_variants[variant] = values
            store_conversions(home, stored)
    variants = {**config.variants[pipeline.name], variant: settings}
    config = replace(config, variants={**config.variants, pipeline.name: variants})
    return config, variant, pipeline.assets


def embed(home: Home) -> None:
    """Makes an output folder that is no home yet keep its own records."""
    if not home.exists:
        home.records.mkdir(parents=True, exist_ok=True)
        try:
            (home.records / "embedded").touch()
        except OSError:
            home.records.rmdir()  # unmarked, it would make the output folder a plain home
            raise


def _require_recordings(home: Home, pipeline: Pipeline, settings: Settings) -> None:
    """A wrong folder is an error, unless we have built from it and it has been emptied since."""
    scope = Scope(home, "", settings, home.configured_input(settings.raw or ""), pipeline.source)
    earlier = stored_conversions(home).get(pipeline.name, {}).values()
    known = any(earlier_values["raw"] == settings.raw for earlier_values in earlier)
    if not known and not pipeline.recipes[0].partitions(scope, {}):
        cause = "It holds no recordings of this kind."
        raise BadInput("no_recordings", scope.raw, cause, f"Expected: {pipeline.description}")


def _known_variant(
    home: Home, pipeline: Pipeline, stored: dict[str, dict[str, Any]], values: dict[str, Any]
) -> str | None:
    same_out = {
        name: stored_values
        for name, stored_values in stored.items()
        if stored_values["out"] == values["out"]
    }
    for name, stored_values in same_out.items():
        if stored_values["raw"] == values["raw"]:
            return name
    new_raw = home.absolute(values["raw"])
    for name, stored_values in same_out.items():
        old_raw = home.absolute(stored_values["raw"])
        if _has_moved(home, pipeline.recipes[0].asset, name, old_raw, new_raw):
            return name
    return None


def _has_moved(home: Home, asset: str, variant: str, old_raw: Path, new_raw: Path) -> bool:
    """Whether recordings that were built from `old_raw` now stand in `new_raw`, unchanged."""
    for manifest in manifests.all_current(home, asset):
        if split_key(manifest.partition_key)[0] != variant:
            continue
        # Source demos, labels and small files may well be the same in another collection.
        episodes = {Path(episode.path) for episode in manifest.episodes}
        holders = episodes.union(*(path.parents for path in episodes))
        for source in manifest.inputs:
            if source.files and Path(source.path) in holders:
                path, size, content_hash = max(source.files, key=lambda file: file[1])
                with suppress(OSError, ValueError):
                    old = home.absolute(path)
                    new = new_raw / old.relative_to(old_raw)
                    moved = not os.path.exists(old) and new.stat().st_size == size
                    if moved and hash_file(new) == content_hash:
                        return True
    return False
