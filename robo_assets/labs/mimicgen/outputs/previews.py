"""`previews`: a small video of each selected demo, under its name in the render plan."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from robo_assets.core.digest import digest
from robo_assets.core.findings import warning
from robo_assets.core.manifest import Frames, Manifest
from robo_assets.core.plan import Outcome, Output, Plan, Result, SharedStep, Unit
from robo_assets.core.recipe import Recipe, Request, Upstream
from robo_assets.labs.mimicgen import campaign
from robo_assets.labs.mimicgen.campaign import CAMPAIGN, MimicGenScope
from robo_assets.labs.mimicgen.outputs.jobs import PREVIEW, ConfirmRun, WritePreview, reads
from robo_assets.labs.mimicgen.outputs.order import episode_names
from robo_assets.labs.mimicgen.outputs.preview_records import Preview, PreviewRequest
from robo_assets.labs.mimicgen.outputs.selection import selected
from robo_assets.labs.mimicgen.records import Success
from robo_assets.labs.mimicgen.settings import MimicGenSettings
from robo_assets.readers.video_file import whole_video

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_BYTES_PER_STEP = 1000  # roughly, at the default size
_REPLAY_BYTES = 1 << 30  # a robosuite scene in Mesa


class Previews(Recipe[MimicGenSettings]):
    asset = "previews"
    description = "A video of each selected demo, from its own pictures or replayed in MuJoCo."
    version = 1
    format = "json"  # only names the IO manager, and all of them commit alike
    partitioned_by = "campaign"
    uses = ("preview_size", "preview_stride", "preview_cameras", "asset_folders")
    upstream = ("selection",)

    def is_on_request(self, scope: MimicGenScope, upstream: Upstream) -> bool:
        return not scope.settings.previews

    def partitions(self, scope: MimicGenScope, upstream: Upstream) -> Sequence[str]:
        is_awaited = any(parent.is_unbuilt for parent in upstream["selection"])
        return [CAMPAIGN] if is_awaited or selected(upstream).kept else []

    def folder(self, scope: MimicGenScope, name: str) -> Path:
        return campaign.out_folder(scope) / "previews"

    def plan(self, request: Request[MimicGenSettings]) -> Plan:
        scope, settings = request.scope, request.scope.settings
        selection = selected(request.upstream)
        paths = {name: scope.home.absolute(run.path) for name, run in selection.runs.items()}
        confirmations = {
            name: SharedStep(paths[name], ConfirmRun(paths[name], run.hash))
            for name, run in selection.runs.items()
        }
        folders = [str(scope.path(folder)) for folder in settings.asset_folders]
        looks = settings.preview_size, settings.preview_stride, settings.preview_cameras

        def unit(success: Success) -> Unit:
            path, run = paths[success.worker], selection.runs[success.worker]
            return Unit(
                # The file's hash, as a demo's own leaves out its pictures and its model.
                digest(self.version, run.hash, success.demo, looks, settings.asset_folders),
                path,
                WritePreview(PreviewRequest(path, success.demo, *looks, folders)),
                reads(path, run.hash),
                [confirmations[success.worker]],
                success.num_frames * _BYTES_PER_STEP,
                _REPLAY_BYTES,
            )

        def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
            outputs, findings, replayed = [], [], 0
            names = episode_names(selection.kept, selection.runs)
            for success, name, outcome in zip(selection.kept, names, outcomes, strict=True):
                path, episode_id = str(paths[success.worker]), success.episode_id
                if fault := outcome.rejected:
                    cause = f"There is no {name}.mp4 of {success.demo}. {fault.cause}"
                    skipped = warning("preview_skipped", path, cause, fault.remedy)
                    findings.append(skipped.about(episode_id))
                    continue
                preview = msgspec.convert(outcome.data, Preview)
                steps = list(range(0, preview.num_steps, preview.stride))
                positions = steps if preview.stride > 1 else None
                frames = [
                    Frames(camera, 0, len(steps), episode_id, path, 0, positions)
                    for camera in preview.cameras
                ]
                origins = selection.origins([success])
                outputs.append(Output(f"{name}.mp4", outcome.files[PREVIEW], origins, frames))
                replayed += preview.is_replayed
            summary = {"videos": len(outputs), "replayed": replayed, "skipped": len(findings)}
            return Result(outputs, findings=findings, summary=summary)

        return Plan(list(map(unit, selection.kept)), finish)

    def pictures(self, scope: MimicGenScope, manifest: Manifest) -> "Sequence[NDArray[np.uint8]]":
        from robo_assets.episode.record import Episode
        from robo_assets.readers.episode_reader import first_pictures

        paths = [str(scope.home.absolute(output.file.path)) for output in manifest.files[:6]]
        return first_pictures([Episode(streams=[whole_video(path)]) for path in paths])
