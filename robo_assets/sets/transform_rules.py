"""What can be said of a set's transforms before any episode is known."""

from collections.abc import Mapping, Sequence

FORMS = {  # for a value of the wrong type
    "crop": "crop = { CAMERA = [top, left, height, width] }, in whole pixels",
    "rotate": "rotate = { CAMERA = 90 }, or 180 or 270",
    "joints": 'joints = ["NAME", 5], with names of joints or slices, or numbers from 0',
    "relative_actions": 'relative_actions = ["NAME", 5], with the joints that become relative',
    "pad_to": "pad_to = 32",
}
KEYS = tuple(FORMS)


def check_cameras(boxes: Mapping[str, Sequence[int]], angles: Mapping[str, int]) -> None:
    for camera, box in boxes.items():
        if len(box) != 4 or min(box[:2]) < 0 or min(box[2:]) < 1:
            raise ValueError(
                f"`crop` of {camera} cannot be {list(box)}. Give [top, left, height, width] in "
                "pixels, with top and left from 0, and height and width from 1"
            )
    for camera, degrees in angles.items():
        if degrees not in (90, 180, 270):
            raise ValueError(
                f"`rotate` of {camera} cannot be {degrees}, only 90, 180 or 270 degrees clockwise"
            )


def check_joints(joints: Sequence[str | int] | None, relative: Sequence[str | int]) -> None:
    if joints is not None and not joints:
        raise ValueError("`joints` must name at least one joint. Leave it out to keep all")
    for key, listed in (("joints", joints or ()), ("relative_actions", relative)):
        for joint in listed:
            if isinstance(joint, int) and joint < 0:
                raise ValueError(f"`{key}` cannot hold {joint}. Give names, or numbers from 0")
