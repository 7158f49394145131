"""A bag's cameras and depth maps, and which of their messages can give a picture."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.names import some
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.sources.bags.references import CORRECT_IT, resolved
from robo_assets.sources.bags.scanning import BagLog
from robo_assets.sources.bags.settings import BagMapping
from robo_assets.sources.bags.tracks import Track

_LOST_FRAME = 1.75  # periods between two messages


@dataclass(frozen=True)
class Camera:
    name: str
    track: Track
    depth: DepthFormat | None
    bgr: bool
    lacks: dict[str, str] = field(default_factory=dict)
    conventions: dict[str, str] = field(default_factory=dict)


def cameras_of(bag: BagLog, mapping: BagMapping) -> Iterator[Camera]:
    for name, text in ((mapping.cameras or {}) | (mapping.depth or {})).items():
        reference = resolved(bag, text)
        log = reference.log
        if reference.field or not (image := log.image):
            cause = f"{text} is no topic of pictures, but of {log.connection.type or 'others'}."
            raise BadInput("camera_unusable", bag.paths[0], cause, CORRECT_IT)
        depth = image.depth
        if len(log.formats) > 1:
            fault = f"changes between {some(sorted(log.formats))}"
        elif image.form == "video" and not log.keyframes:
            fault = "has no keyframe, from which its video could be decoded"
        elif not depth and name in (mapping.depth or {}):
            fault = f"holds {image.format}, which has no distances"
        else:
            track = Track(reference.topic, log, np.arange(log.count))
            yield _camera(name, track, depth, image.may_be_bgr and image.format, mapping)
            continue
        remedy = "Map another topic, or exclude the bag."
        raise BadInput("camera_unusable", bag.paths[0], f"{text} {fault}.", remedy)


def _camera(
    name: str, track: Track, depth: DepthFormat | None, doubt: str | bool, mapping: BagMapping
) -> Camera:
    if depth and depth.unit and not mapping.depth_unit:
        sentence = "Depth is in millimetres where it is whole and else in metres, as ROS has it."
        return Camera(name, track, depth, False, conventions={"depth_unit": sentence})
    if depth:
        return Camera(name, track, replace(depth, unit=mapping.depth_unit), False)
    if doubt and mapping.bgr is None:
        question = (
            f"{track.topic} is {doubt!r}, which some write with red and blue swapped. `bgr` is "
            "true if `robo-assets review` shows them so."
        )
        return Camera(name, track, None, False, lacks={"colour order": question})
    return Camera(name, track, None, bool(doubt and mapping.bgr))


def keep_decodable(track: Track) -> list[str]:
    """A video's frame needs all since its keyframe. Says so if it takes any from the track.

    After a lost message a decoder paints on without a word, so a gap in the times counts as one.
    """
    if not track.log.keyframes:
        return []
    order = np.argsort(track.numbers)
    numbers, times = track.numbers[order], track.times[order]
    beats = np.diff(times, prepend=times[0]) / (track.period_ns or 1)
    # A late message with an early one after it is jitter.
    follows_gap = beats - np.clip(1 - np.append(beats[1:], 1), 0, None) > _LOST_FRAME
    is_keyframe = np.isin(numbers, track.log.keyframes)
    places = np.arange(len(numbers))
    last_keyframe = np.maximum.accumulate(np.where(is_keyframe, places, -1))
    last_gap = np.maximum.accumulate(np.where(follows_gap, places, 0))
    is_decodable = last_keyframe >= last_gap
    track.keep(np.sort(order[is_decodable]))
    if is_decodable.all():
        return []
    return [f"The frames of {track.topic} that follow no keyframe, or a lost frame, are not used."]
