"""Chooses the one format of each of an export's cameras."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

from robo_assets.episode.stream import Stream
from robo_assets.formats.depth.values import CODE_PIXEL_FORMAT
from robo_assets.formats.video.format import VideoFormat
from robo_assets.sets.index import Member, SetIndex

_READABLE_CODECS = ("h264", "hevc", "av1")  # by lerobot
_OF_DEPTH = VideoFormat("hevc", CODE_PIXEL_FORMAT)


def camera_formats(
    index: SetIndex, codec: str | None, settled: Mapping[str, VideoFormat]
) -> dict[str, VideoFormat]:
    """That in which most frames can be kept as they are.

    A camera stays in its `settled` format while any episode has that, so that leaving episodes out
    never has the others encoded.
    """
    formats = {}
    for place, (camera, size) in enumerate(index.cameras.items()):
        frames: Counter[VideoFormat] = Counter()
        codecs, usual = [codec] if codec else _READABLE_CODECS, VideoFormat(codec or "h264")
        if camera in index.depth:
            codecs, usual = [_OF_DEPTH.codec], _OF_DEPTH
        for member in index.episodes:
            own = _keepable_format(member, member.episode.cameras[place], size)
            if own and own.codec in codecs:
                frames[own] += member.num_steps
        commonest = max(frames, key=frames.__getitem__, default=usual)
        formats[camera] = settled[camera] if settled.get(camera) in frames else commonest
    return formats


def _keepable_format(member: Member, camera: Stream, size: tuple[int, int]) -> VideoFormat | None:
    if not is_video_of_size(camera, size):
        return None
    is_plain = camera.positions is None and member.steps is None
    positions = () if is_plain else member.positions(camera)
    return camera.video_format if are_consecutive(positions) else None


def is_video_of_size(camera: Stream, size: tuple[int, int]) -> bool:
    """Only then may its frames be kept without encoding them again."""
    return camera.video_format is not None and camera.size == size


def are_consecutive(positions: Sequence[int]) -> bool:
    return all(later - earlier == 1 for earlier, later in pairwise(positions))
