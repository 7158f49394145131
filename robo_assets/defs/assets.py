"""One asset for each recipe, and a source asset for each kind of recording."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from robo_assets.building.builder import Report, assess_group, is_due
from robo_assets.building.config import described
from robo_assets.building.policy import Policy
from robo_assets.building.staleness import Assessment
from robo_assets.building.survey import Partition, Survey
from robo_assets.core.errors import RoboAssetsError
from robo_assets.core.recipe import Pipeline, Recipe
from robo_assets.defs import checks, tags
from robo_assets.defs.partitions import PARTITIONS
from robo_assets.recipes import PIPELINES

_FLAGS = {
    "force": "Reuse nothing from earlier builds.",
    "strict": "Publish nothing that has a warning.",
    "replace": "Overwrite or remove files that robo-assets did not write.",
}
_FIELD_TYPES = {"integer": int, "number": float, "string": str, "boolean": bool}
_KINDS = {"pt": "pytorch", "hdf5": "hdf5", "parquet": "parquet", "json": "json"}


@dataclass
class Order:
    """An asset's output: the plans that its IO manager is to carry out."""

    survey: Survey
    policy: Policy
    group: list[Assessment]
    reports: list[Report] = field(default_factory=list)  # filled in by the IO manager


def _launchpad(pipeline: Pipeline, recipe: Recipe[Any]) -> dict[str, dg.Field]:
    """No field has a default here: one that is left out comes from the config."""
    schemas = described(pipeline.settings)
    fields = {
        name: dg.Field(
            _FIELD_TYPES.get(schemas[name].get("type", ""), dg.Any),
            is_required=False,
            description=schemas[name].get("description"),
        )
        for name in recipe.uses
    }
    flags = {
        name: dg.Field(bool, is_required=False, description=text) for name, text in _FLAGS.items()
    }
    return fields | flags


def _order(context: dg.AssetExecutionContext, partition: Partition) -> Order:
    survey = Survey.of(context.resources.robo_home.find())
    given = dict(context.op_execution_context.op_config or {})
    flags = {name: given.pop(name, False) for name in _FLAGS}
    if context.run.tags.get(tags.AUTOMATIC) and not given:
        policy = Policy(automatic=True, **flags)
    else:
        policy = Policy(always=True, overrides=given, **flags)
    known = survey.partitions(partition.asset)
    if partition not in known:
        raise RoboAssetsError(f"{partition.asset} has no partition {partition.key!r} in this home.")
    return Order(survey, policy, assess_group(survey, survey.with_siblings([partition]), policy))


def _asset(pipeline: Pipeline, recipe: Recipe[Any]) -> dg.AssetsDefinition:
    partitions = PARTITIONS[recipe.asset]
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        check = dg.AssetCheckSpec(
            checks.NAME,
            asset=recipe.asset,
            description=checks.DESCRIPTION,
            partitions_def=partitions,
        )
    upstream = [
        dg.AssetDep(name, partition_mapping=dg.AllPartitionMapping()) for name in recipe.upstream
    ]

    @dg.asset(
        name=recipe.asset,
        description=recipe.description,
        group_name=pipeline.name,
        kinds={_KINDS[recipe.format]},
        code_version=str(recipe.version),
        partitions_def=partitions,
        deps=upstream or [dg.AssetDep(["raw", pipeline.source])],
        config_schema=_launchpad(pipeline, recipe),
        io_manager_key=f"{recipe.format}_io_manager",
        required_resource_keys={"robo_home"},
        check_specs=[check],
        output_required=False,
    )
    def build(context: dg.AssetExecutionContext) -> Iterator[Any]:
        partition = Partition(recipe.asset, context.partition_key)
        try:
            order = _order(context, partition)
        except RoboAssetsError as cause:
            raise dg.Failure(str(cause), allow_retries=False) from None
        found = next(one for one in order.group if one.partition == partition)
        if is_due(order.group, order.policy):
            yield dg.Output(order, data_version=dg.DataVersion(found.basis_hash))
            report = next(one for one in order.reports if one.partition == partition)
        elif order.policy.automatic:
            report = Report.of(found)
            context.log.info(f"Nothing to do: {partition} is {found.state}.")
        else:
            raise dg.Failure(f"{partition} is {found.state}: {'; '.join(found.reasons)}.")
        yield checks.check_result(report)

    return build


ASSETS = {
    recipe.asset: _asset(pipeline, recipe) for pipeline in PIPELINES for recipe in pipeline.recipes
}
RAW_ASSETS = [
    dg.AssetSpec(
        ["raw", pipeline.source],
        description=pipeline.description,
        group_name=pipeline.name,
        kinds={"file"},
    )
    for pipeline in PIPELINES
]
