"""The assets `lerobot_v3` and `lerobot_v21`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from robo_assets.core.manifest import Manifest
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Scope, TrainerUse
from robo_assets.exports.base import Export
from robo_assets.exports.request import ExportRequest
from robo_assets.sets.settings import SetsSettings

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_PICTURES = 6


class _LeRobotExport(Export):
    version = 3
    format = "parquet"
    entry_file = "meta/info.json"
    data_globs = ("data/*/*.parquet", "meta/episodes/*/*.parquet", "videos/*/*/*.mp4")
    set_keys = ("exact_cuts", "codec", "crf", "keyframe_interval")
    # GR00T N1.6 computes these statistics from the rows, by the slices that modality.json names.
    trainer_use = TrainerUse(
        derived_files={"meta/relative_stats.json": ("data", "meta/modality.json")}
    )
    codebase_version: ClassVar[Literal["v2.1", "v3.0"]]

    def plan_files(self, request: ExportRequest) -> Plan:
        from robo_assets.exports.lerobot.planning import plan_lerobot

        return plan_lerobot(request, self.codebase_version)

    def pictures(
        self, scope: Scope[SetsSettings], manifest: Manifest
    ) -> "Sequence[NDArray[np.uint8]]":
        from robo_assets.episode.record import Episode
        from robo_assets.readers.episode_reader import first_pictures
        from robo_assets.readers.video_file import whole_video

        paths = [output.file.path for output in manifest.files if output.file.path.endswith(".mp4")]
        videos = [whole_video(scope.home.absolute(path)) for path in paths[:_PICTURES]]
        return first_pictures([Episode(streams=[video]) for video in videos])


class LeRobotV3(_LeRobotExport):
    asset = "lerobot_v3"
    title = "LeRobot v3.0"
    description = "A set as a LeRobot v3.0 dataset that stands alone."
    codebase_version = "v3.0"


class LeRobotV21(_LeRobotExport):
    asset = "lerobot_v21"
    title = "LeRobot v2.1, for openpi and GR00T"
    description = "A set as a LeRobot v2.1 dataset, with the files that GR00T and openpi read."
    codebase_version = "v2.1"
