"""An asset of your own: the range of each action dimension in each YOR task."""

import dagster as dg

import robo_assets.definitions as robo

tasks = robo.defs.resolve_assets_def("yor_patch_dataset").partitions_def


@dg.asset(partitions_def=tasks, io_manager_key="pt_io_manager", code_version="1")
def action_range(yor_patch_dataset: robo.PtFiles):
    actions = yor_patch_dataset.load("actions.pth")
    return {"low": actions.amin((0, 1)), "high": actions.amax((0, 1))}


defs = dg.Definitions.merge(robo.defs, dg.Definitions(assets=[action_range]))
