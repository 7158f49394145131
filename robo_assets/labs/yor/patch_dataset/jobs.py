"""What is sent to workers. Only they import the modules that do the work, with numpy and PyAV."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from robo_assets.core.plan import JobResult
from robo_assets.labs.yor.layout import Camera
from robo_assets.labs.yor.patch_dataset.layout import CameraReport
from robo_assets.labs.yor.settings import YorSettings


@dataclass(frozen=True)
class CameraJob:
    episode: Path
    camera: Camera
    settings: YorSettings
    keep: slice | None = None  # of the log's rows

    def run(self, folders: Mapping[str, Path]) -> CameraReport:
        from robo_assets.labs.yor.patch_dataset.convert import convert_camera

        (folder,) = folders.values()
        return convert_camera(self.episode, self.camera, self.settings, self.keep, folder)


@dataclass(frozen=True)
class EpisodeJob:
    episode: Path
    settings: YorSettings
    keep: slice | None = None

    def run(self, folder: Path, shared_results: Sequence[CameraReport]) -> JobResult:
        from robo_assets.labs.yor.patch_dataset.convert import assemble_episode

        return assemble_episode(self.episode, shared_results, self.settings, self.keep, folder)
