"""The asset `training_set`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robo_assets.core.errors import BadInput
from robo_assets.core.manifest import Manifest
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Pipeline, Recipe, Request, Scope, TrainerUse, Upstream
from robo_assets.sets.id_literals import id_context
from robo_assets.sets.index import read_set, relative_data_root
from robo_assets.sets.settings import SetsSettings
from robo_assets.sets.transform_rules import KEYS as TRANSFORM_KEYS
from robo_assets.sets.user_transforms.allowances import code_of_home
from robo_assets.sets.user_transforms.data_files import DataFiles
from robo_assets.table.source import EpisodeTable

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from robo_assets.sets.preset import Preset

_USED = ["where", "selection", "cameras", "size", "fps", "validation_share", "task", "replay"]
_USED += ["split_pauses_s", "split_subtasks"]
_USED += ["trim_idle", "idle_margin_s", "weights", "convert", "failures", "recorded_fps"]
_USED += ["pairing", "ignore", "source_splits"]


class TrainingSet(Recipe[SetsSettings]):
    asset = "training_set"
    description = "A set of episodes of any source, left in place: its index and statistics."
    version = 4
    format = "json"
    partitioned_by = "set"
    honours_exclusions = True
    honours_edits = ("keep", "task", "labels", "subtasks")
    trainer_use = TrainerUse(read_in_place=("",))

    def __init__(self, pipelines: Sequence[Pipeline], selection: str) -> None:
        self._pipelines, self._selection = pipelines, selection

    @cached_property
    def sources(self) -> list[EpisodeTable[Any]]:
        recipes = (recipe for pipeline in self._pipelines for recipe in pipeline.recipes)
        return [r for r in recipes if isinstance(r, EpisodeTable)]

    @cached_property
    def upstream(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*(source.asset for source in self.sources), self._selection)

    def partitions(self, scope: Scope[SetsSettings], upstream: Upstream) -> Sequence[str]:
        return list(scope.settings.sets)

    def folder(self, scope: Scope[SetsSettings], name: str) -> Path:
        return scope.out(scope.settings.out, "sets") / name

    def settings(self, scope: Scope[SetsSettings], name: str) -> Mapping[str, Any]:
        settings = scope.settings.sets[name]
        # Only where they are given, so that a set from before these keys stays fresh.
        given = [key for key in (*TRANSFORM_KEYS, "transforms") if getattr(settings, key)]
        return {key: getattr(settings, key) for key in (*_USED, *given)}

    def context(self, scope: Scope[SetsSettings], name: str) -> Mapping[str, Any]:
        way = relative_data_root(scope.home.root, self.folder(scope, name))
        cameras = list(scope.settings.sets[name].cameras or ())
        context = {"the way from the index to the data": way, "the order of `cameras`": cameras}
        for transform in scope.settings.sets[name].transforms:
            code = code_of_home(scope.home, transform)
            context[f"the code of {transform}"] = code.hash
            hashes = DataFiles(scope.home, self.folder(scope, name), code).hashes()
            context |= {f"the file {path} of {transform}": one for path, one in hashes.items()}
        return context | id_context(self.settings(scope, name))

    def own_episodes(self, request: Request[SetsSettings]) -> set[str] | None:
        if not request.scope.settings.sets[request.name].where.strip():
            return None
        if request.scope.home.embedded or self._has_decisions_as_built(request):
            return None
        from robo_assets.sets.own_episodes import own_episodes

        folder = self.folder(request.scope, request.name)
        return own_episodes(replace(request, is_trial=True), self.sources, folder)

    def _has_decisions_as_built(self, request: Request[SetsSettings]) -> bool:
        """That spares a query. It also keeps a set fresh whose record has all the home's decisions,
        as earlier releases wrote it. With another `where`, they may no longer be its own.
        """
        if not request.previous:
            return False
        built, where = request.previous.fingerprint, request.scope.settings.sets[request.name].where
        edits = {episode_id: str(edit) for episode_id, edit in request.edits.items()}
        is_same = built.excluded == request.excluded and built.edits == edits
        return is_same and built.settings.get("where") == where

    def plan(self, request: Request[SetsSettings]) -> Plan:
        from robo_assets.sets.planning import SetPlanner

        return SetPlanner(self.preset(request)).plan()

    def preset(self, request: Request[SetsSettings]) -> "Preset":
        from robo_assets.sets.draws import DRAWS, Draws
        from robo_assets.sets.preset import Preset
        from robo_assets.sets.remedies import Remedies

        scope, name = request.scope, request.name
        folder, settings = self.folder(scope, name), scope.settings.sets[name]
        remedies = Remedies(None if scope.home.embedded else name, settings)
        selection = _selected(request, self._selection, folder) if settings.selection else None
        preset = Preset(request, folder, self.sources, settings, remedies, selection)
        # A copy stays on its side when its original comes or goes.
        preset.draws = Draws(request.previous.memory.get(DRAWS) if request.previous else None)
        return preset

    def pictures(
        self, scope: Scope[SetsSettings], manifest: Manifest
    ) -> "Sequence[NDArray[np.uint8]]":
        from robo_assets.readers.episode_reader import evenly_spread, first_pictures

        members = read_set(scope.home, manifest).episodes
        spread = evenly_spread(members)
        return first_pictures([member.episode for member in spread])


def _selected(request: Request[SetsSettings], asset: str, folder: Path) -> list[str]:
    for parent in request.upstream[asset]:
        if parent.manifest and parent.condition == "ok":
            return [success["episode_id"] for success in parent.manifest.memory["kept"]]
    cause = "It asks for the MimicGen selection, and there is no good build of one."
    raise BadInput("set_empty", folder, cause, f"Build {asset}, or leave `selection` out.")
