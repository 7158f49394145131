"""The asset `so100_index`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict

from robo_assets.core.manifest import Manifest
from robo_assets.core.names import partition_key
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Parent, Recipe, Request, Scope, TrainerUse, Upstream
from robo_assets.labs.so100.settings import DEFAULT_SET, INDEX_ASSET, So100Settings
from robo_assets.records import manifests
from robo_assets.sets.id_literals import id_context
from robo_assets.sets.index import relative_data_root
from robo_assets.sources.lerobot.arms import is_so_arm
from robo_assets.sources.lerobot.recipe import LeRobotEpisodes

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class So100Index(Recipe[So100Settings]):
    asset = INDEX_ASSET
    description = "A training set of SO-100 episodes, left in place: its index and statistics."
    version = 3
    format = "json"
    partitioned_by = "training set"
    uses = ("where", "fps", "height", "width", "validation_share")
    upstream = (LeRobotEpisodes.asset,)
    honours_exclusions = True
    honours_edits = ("keep", "task", "labels")
    trainer_use = TrainerUse(read_in_place=("",))

    def partitions(self, scope: Scope[So100Settings], upstream: Upstream) -> Sequence[str]:
        if not upstream[LeRobotEpisodes.asset]:
            return []
        return list(dict.fromkeys([DEFAULT_SET, *scope.settings.sets]))

    def is_on_request(self, scope: Scope[So100Settings], upstream: Upstream) -> bool:
        """In a home of other robots it would only list every episode as left out, at each build."""
        key = partition_key(scope.variant, DEFAULT_SET)
        if scope.settings.configures_any_set or manifests.history(scope.home, self.asset, key):
            return False
        return not any(_may_have_so_arm(scope, one) for one in upstream[LeRobotEpisodes.asset])

    def folder(self, scope: Scope[So100Settings], name: str) -> Path:
        out = scope.out(scope.settings.out, self.asset)
        return out if scope.settings.flat and name == DEFAULT_SET else out / name

    def settings(self, scope: Scope[So100Settings], name: str) -> Mapping[str, Any]:
        values = asdict(scope.settings.resolved_set(name))
        return {key: value for key, value in values.items() if value or key in self.uses}

    def context(self, scope: Scope[So100Settings], name: str) -> Mapping[str, Any]:
        way = relative_data_root(scope.raw, self.folder(scope, name))
        return {"the way from the index to the data": way} | id_context(self.settings(scope, name))

    def plan(self, request: Request[So100Settings]) -> Plan:
        from robo_assets.labs.so100.preset import So100Preset
        from robo_assets.sets.planning import SetPlanner

        return SetPlanner(So100Preset(request, self.folder(request.scope, request.name))).plan()

    def pictures(
        self, scope: Scope[So100Settings], manifest: Manifest
    ) -> "Sequence[NDArray[np.uint8]]":
        from robo_assets.labs.so100.index_reader import read_built, so100_contents
        from robo_assets.readers.episode_reader import evenly_spread, first_pictures

        if not manifest.files:
            return []
        contents = so100_contents(read_built(scope, manifest))
        entries = contents.entries(evenly_spread(range(len(contents.lengths))))
        return first_pictures([entry.episode for entry in entries])


def _may_have_so_arm(scope: Scope[So100Settings], dataset: Parent) -> bool:
    if dataset.manifest is None:
        return True
    given = scope.settings.of_dataset(scope.named(dataset.name)).robot_type
    return is_so_arm(given or dataset.manifest.summary.get("robot_type"))
