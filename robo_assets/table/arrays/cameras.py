"""An episode's cameras and depth maps. A fault in one costs only that camera."""

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.episode.record import Episode
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.picture_arrays import UNUSABLE_REMEDY
from robo_assets.table.arrays.recording import ArrayRecording
from robo_assets.table.arrays.roles import Roles, holds_colour, holds_depth


def with_cameras(episode: Episode, recording: ArrayRecording, roles: Roles) -> Episode:
    cameras, broken, changes = [], {}, list(episode.changes)
    for name, array in (roles.cameras | roles.depth).items():
        stored = recording.arrays[array]
        depth = _depth_format(recording, array) if name in roles.depth else None
        try:
            if not (holds_depth if depth else holds_colour)(stored):
                kind = "depth maps" if depth else "colour pictures"
                cause = f"{array} holds {stored.dtype} of shape {stored.shape}, and no {kind}."
                raise BadInput("camera_unusable", recording.path, cause, UNUSABLE_REMEDY)
            camera = recording.camera(array, episode.num_steps or 0, depth)
        except BadInput as failure:
            broken[name] = failure.finding.cause
            recording.findings.append(replace(failure.finding, camera=name))
            continue
        cameras.append(replace(camera, name=name, recorded_as=[array]))
        if depth and depth.dtype != stored.dtype:
            changes.append(f"{array} is {stored.dtype}, and becomes {depth.dtype}.")
        if not depth and stored.dtype != "uint8":
            changes.append(f"{array} is {stored.dtype}, and becomes pictures of 8 bits.")
        if not depth and recording.mapping.is_bgr(array):
            changes.append(f"In {array}, red and blue are put in each other's place.")
    return replace(episode.with_cameras(cameras), broken_cameras=broken, changes=changes)


def _depth_format(recording: ArrayRecording, array: str) -> DepthFormat:
    described = recording.description.arrays.get(array) if recording.description else None
    stated_unit = described.depth.unit if described and described.depth else None
    unit = recording.mapping.depth_unit or stated_unit
    return DepthFormat("uint16" if recording.arrays[array].dtype == "uint16" else "float32", unit)
