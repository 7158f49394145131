"""A set's `crop` and `rotate`."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.episode.stream import Stream
from robo_assets.readers.cropped_camera import Box, cropped
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.index import camera_key


def crop_and_rotate(
    candidates: Sequence[Candidate],
    boxes: Mapping[str, Sequence[int]],
    angles: Mapping[str, int],
    folder: Path,
) -> None:
    """The candidates have the set's cameras, by its names."""
    known = [camera.name for camera in candidates[0].episode.cameras]
    for key, names in (("crop", boxes), ("rotate", angles)):
        if unknown := [name for name in names if name not in known]:
            cause = f"`{key}` names the camera {unknown[0]!r}, which the set does not have."
            remedy = f"Its cameras, by the set's own names, are: {', '.join(known) or 'none'}."
            raise BadInput("transform_invalid", folder, cause, remedy)
    for candidate in candidates if boxes or angles else ():
        cameras, changes = [], []
        for camera, recorded in zip(
            candidate.episode.cameras, candidate.recorded_cameras, strict=True
        ):
            if camera.name in boxes or camera.name in angles:
                box = _box(candidate, camera, boxes.get(camera.name), folder)
                degrees = angles.get(camera.name, 0)
                changes.append(_described(camera, box if camera.name in boxes else None, degrees))
                if _is_spoken_of(candidate, {camera_key(recorded), *camera.recorded_as}):
                    changes.append(
                        f"The language about the camera {camera.name} is unchanged, so any pixel "
                        "coordinates in it are those of the recorded picture."
                    )
                camera = cropped(camera, box, degrees)
            cameras.append(camera)
        candidate.episode = candidate.episode.with_cameras(cameras).noting(*changes)


def _box(candidate: Candidate, camera: Stream, box: Sequence[int] | None, folder: Path) -> Box:
    subject = f"the camera {camera.name} of {candidate.row.episode_id}"
    if not camera.size:
        cause = f"The size of {subject} is not known, so it cannot be cropped or turned."
        raise BadInput("transform_invalid", folder, cause, "Leave it out of `crop` and `rotate`.")
    rows, columns = camera.size
    top, left, height, width = box or (0, 0, rows, columns)
    if top + height > rows or left + width > columns:
        cause = (
            f"The crop {[top, left, height, width]} does not fit {subject}, whose pictures are "
            f"{rows} high and {columns} wide."
        )
        remedy = (
            f"A crop is [top, left, height, width], before `rotate` and `size`. Keep top + height "
            f"within {rows}, and left + width within {columns}."
        )
        raise BadInput("transform_invalid", folder, cause, remedy)
    return top, left, height, width


def _described(camera: Stream, box: Box | None, degrees: int) -> str:
    done = []
    if box and camera.size:
        (top, left, height, width), (rows, columns) = box, camera.size
        done.append(
            f"cropped from {rows}x{columns} to {height}x{width}, at top {top} and left {left}"
        )
    if degrees:
        done.append(f"turned by {degrees} degrees clockwise")
    return f"The camera {camera.name} is {', and then '.join(done)}."


def _is_spoken_of(candidate: Candidate, keys: set[str]) -> bool:
    return any(keys.intersection(signal.cameras) for signal in candidate.episode.signals.values())
