"""One asset and one job for each recipe, and a source asset for each kind of recording."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from robo_assets.config.loading import described, load_config
from robo_assets.core.recipe import Pipeline, Recipe
from robo_assets.defs import tags
from robo_assets.defs.asset_run import FLAGS, KEYS_FIELD, run_asset
from robo_assets.defs.checks import check_specs
from robo_assets.defs.dagster_internals import unstable_api
from robo_assets.defs.event_storage import pooled_connections
from robo_assets.defs.failures import as_failure
from robo_assets.defs.partitions import PARTITIONS, dependencies, raw_key, raw_partitions_name
from robo_assets.defs.status_check import status_events
from robo_assets.pipelines import PIPELINES

_FIELD_TYPES = {"integer": int, "number": float, "string": str, "boolean": bool}
_KINDS = {"pt": "pytorch", "hdf5": "hdf5", "parquet": "parquet", "json": "json"}


def _launchpad(pipeline: Pipeline, recipe: Recipe[Any]) -> dict[str, dg.Field]:
    """No field has a default here: one that is left out comes from the config."""
    schemas = described(pipeline.settings)
    fields: dict[str, tuple[Any, str | None]] = {
        name: (
            _FIELD_TYPES.get(schemas[name].get("type", ""), dg.Any),
            schemas[name].get("description"),
        )
        for name in recipe.uses
    }
    fields |= {name: (bool, text) for name, text in FLAGS.items()}
    fields[KEYS_FIELD] = [str], "Further partitions to build in this run."
    return {
        name: dg.Field(kind, is_required=False, description=text)
        for name, (kind, text) in fields.items()
    }


def _asset(pipeline: Pipeline, recipe: Recipe[Any]) -> dg.AssetsDefinition:
    io_manager_key = f"{recipe.format}_io_manager"
    spec = dg.AssetSpec(
        recipe.asset,
        description=recipe.description,
        group_name=pipeline.name,
        kinds={_KINDS[recipe.format]},
        code_version=str(recipe.version),
        partitions_def=PARTITIONS[recipe.asset],
        deps=dependencies(recipe.asset),
        skippable=True,
    )

    # A multi-asset may yield no Output, with which all partitions of a run would share one fate.
    @dg.multi_asset(
        name=recipe.asset,
        specs=[spec.with_io_manager_key(io_manager_key)],
        check_specs=check_specs(recipe.asset),
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
        config_schema=_launchpad(pipeline, recipe),
        required_resource_keys={"robo_home", io_manager_key},
    )
    def build(context: dg.AssetExecutionContext) -> Iterator[Any]:
        yield from run_asset(context, recipe.asset, getattr(context.resources, io_manager_key))

    return build


def _raw_asset(pipeline: Pipeline) -> dg.AssetsDefinition:
    spec = dg.AssetSpec(
        raw_key(pipeline),
        description=f"{pipeline.description} Observe it to find changes while sensors are off.",
        group_name=pipeline.name,
        kinds={"file"},
        partitions_def=dg.DynamicPartitionsDefinition(name=raw_partitions_name(pipeline)),
    )

    def observe(context: dg.AssetExecutionContext) -> Iterator[Any]:
        with as_failure(), pooled_connections(context.instance):
            config = load_config(context.resources.robo_home.find())
            assets = config.affected_assets(pipeline)
            step = context.op_execution_context
            yield from status_events(step, config, assets, read_limit_bytes=None)
        yield dg.ObserveResult(spec.key)

    with unstable_api():
        observed: dg.AssetsDefinition = dg.multi_observable_source_asset(
            specs=[spec], name=f"raw_{pipeline.source}", required_resource_keys={"robo_home"}
        )(observe)
    return observed


ASSETS = {
    recipe.asset: _asset(pipeline, recipe) for pipeline in PIPELINES for recipe in pipeline.recipes
}
RAW_ASSETS = [_raw_asset(pipeline) for pipeline in PIPELINES if pipeline.source]
JOBS = {
    asset: dg.define_asset_job(f"build_{asset}", [definition], run_tags={tags.ASSET: asset})
    for asset, definition in ASSETS.items()
}
