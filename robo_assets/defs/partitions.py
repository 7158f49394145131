"""Each asset's dynamic partitions."""

import dagster as dg

from robo_assets.building.survey import RECIPES


def partitions_name(asset: str) -> str:
    return f"{asset}_by_{RECIPES[asset].partitioned_by.replace(' ', '_')}"


PARTITIONS = {
    asset: dg.DynamicPartitionsDefinition(name=partitions_name(asset)) for asset in RECIPES
}
