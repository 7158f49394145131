"""The assets `lerobot_v3` and `lerobot_v21`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from robo_assets.core.manifest import Manifest
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Recipe, Request, Scope, Upstream
from robo_assets.sets.recipe import TrainingSet
from robo_assets.sets.settings import VALIDATION_SUFFIX, SetsSettings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_USED = ("exact_cuts", "codec", "crf", "keyframe_interval", "without_weights")
_PICTURES = 6


class _Export(Recipe[SetsSettings]):
    version = 2
    format = "parquet"
    partitioned_by = TrainingSet.partitioned_by
    upstream = (TrainingSet.asset,)
    honours_edits = TrainingSet.honours_edits
    codebase_version: ClassVar[Literal["v2.1", "v3.0"]]

    def partitions(self, scope: Scope[SetsSettings], upstream: Upstream) -> Sequence[str]:
        return [name for name, table in scope.settings.sets.items() if self.asset in table.export]

    def _root(self, scope: Scope[SetsSettings], name: str) -> Path:
        table = scope.settings.sets.get(name)
        return scope.path(table.out) if table and table.out else scope.out(None, self.asset) / name

    def folder(self, scope: Scope[SetsSettings], name: str) -> Path:
        """The held-out share lies beside the dataset's root."""
        table, root = scope.settings.sets.get(name), self._root(scope, name)
        return root if table and table.out and not table.validation_share else root.parent

    def roots(self, scope: Scope[SetsSettings], name: str) -> Sequence[Path]:
        root = self._root(scope, name)
        return root, root.with_name(root.name + VALIDATION_SUFFIX)

    def derived_files(self) -> Mapping[str, Sequence[str]]:
        """GR00T N1.6 computes these from the rows, by the slices that modality.json names."""
        return {"meta/relative_stats.json": ("data", "meta/modality.json")}

    def settings(self, scope: Scope[SetsSettings], name: str) -> Mapping[str, Any]:
        return {key: getattr(scope.settings.sets[name], key) for key in _USED}

    def context(self, scope: Scope[SetsSettings], name: str) -> Mapping[str, Any]:
        root, held_out = map(scope.home.relative, self.roots(scope, name))
        context = {"the dataset's folder": root}
        if root == "." and scope.settings.sets[name].validation_share:  # a copy has another
            context["the held-out share's folder"] = held_out
        return context

    def plan(self, request: Request[SetsSettings]) -> Plan:
        from robo_assets.exports.lerobot.planning import plan_export

        place = request.scope, request.name
        return plan_export(request, self.codebase_version, self.folder(*place), *self.roots(*place))

    def pictures(
        self, scope: Scope[SetsSettings], manifest: Manifest
    ) -> "Sequence[NDArray[np.uint8]]":
        from robo_assets.episode.record import Episode
        from robo_assets.readers.episode_reader import first_pictures
        from robo_assets.readers.video_file import whole_video

        paths = [output.file.path for output in manifest.files if output.file.path.endswith(".mp4")]
        videos = [whole_video(scope.home.absolute(path)) for path in paths[:_PICTURES]]
        return first_pictures([Episode(streams=[video]) for video in videos])


class LeRobotV3(_Export):
    asset = "lerobot_v3"
    description = "A set as a LeRobot v3.0 dataset that stands alone."
    codebase_version = "v3.0"


class LeRobotV21(_Export):
    asset = "lerobot_v21"
    description = "A set as a LeRobot v2.1 dataset, with the files that GR00T and openpi read."
    codebase_version = "v2.1"
