"""One demo's preview video."""

from contextlib import closing
from pathlib import Path

import cv2
import numpy as np

from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput, did_you_mean
from robo_assets.episode.record import Episode, PictureFormat
from robo_assets.episode.stream import Stream
from robo_assets.formats.video.encoding import Encoding, encode_video
from robo_assets.labs.mimicgen.episode import read_episode
from robo_assets.labs.mimicgen.outputs.preview_records import Preview, PreviewRequest
from robo_assets.readers.base import Picture
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.readers.replay.demo import read_demo
from robo_assets.readers.replay.options import ReplayCamera, rendered_camera

_REPLAY_STRIDE = 5
_MAX_WIDTH = 16_384  # the encoder's
# robosuite's and RoboCasa's views of the whole task, the best first.
_OVERVIEWS = ("agentview", "robot0_agentview_center", "robot0_agentview_left", "frontview")


def write_preview(path: Path, request: PreviewRequest) -> Preview:
    episode = read_episode(request.path, request.demo)
    cameras = _cameras(episode, request)
    is_replayed = any(camera.is_rendered for camera in cameras.values())
    stride = request.stride or (_REPLAY_STRIDE if is_replayed else 1)
    num_steps = min(camera.count or 0 for camera in cameras.values())
    steps = range(0, num_steps, stride)
    with closing(EpisodeReader()) as reader:
        _require_narrow(request, [reader.picture_format(camera) for camera in cameras.values()])
        streams = [reader.pictures(camera, steps, []) for camera in cameras.values()]
        pictures = (
            np.hstack([_scaled(picture, request.size) for _, picture in views])
            for views in zip(*streams, strict=True)
        )
        assert episode.fps
        encode_video(path, pictures, episode.fps / stride, Encoding(keyframe_interval=30))
    return Preview(list(cameras), num_steps, stride, is_replayed)


def _cameras(episode: Episode, request: PreviewRequest) -> dict[str, Stream]:
    """By camera: the demo's own pictures where it has them, else a replay."""
    own = {
        stream.name.removesuffix("_image"): stream
        for stream in episode.cameras
        if not stream.is_rendered
    }
    names = [name.removesuffix("_image") for name in request.cameras] or list(own)
    if names and own.keys() >= set(names):
        return {name: own[name] for name in names}

    try:
        demo = read_demo(str(request.path), request.demo)
    except BadInput:
        if own:  # the setting is the likelier fault
            _require_cameras(request, names, list(own))
        raise
    overviews = [name for name in (*_OVERVIEWS, *demo.cameras) if name in demo.cameras]
    names = names or overviews[:1]
    _require_cameras(request, names, list({*own, *demo.cameras}))

    def rendered(name: str) -> Stream:
        camera = ReplayCamera(f"data/{request.demo}", name, request.asset_folders)
        return rendered_camera(demo.path, camera, (request.size, request.size), len(demo.states))

    return {name: own.get(name) or rendered(name) for name in names}


def _require_cameras(request: PreviewRequest, names: list[str], known: list[str]) -> None:
    if not known:
        cause = "It has no pictures, and its model has no named camera."
        remedy = "Generate it again with a camera, or exclude the demo."
    elif unknown := [name for name in names if name not in known]:
        cause = f"It has no camera {unknown[0]!r}."
        remedy = f"Change `preview_cameras` {under('mimicgen')}. {did_you_mean(unknown[0], known)}"
    else:
        return
    raise BadInput("replay_camera_missing", request.path, cause, remedy)


def _require_narrow(request: PreviewRequest, cameras: list[PictureFormat]) -> None:
    width = sum(_width(camera.width, camera.height, request.size) for camera in cameras)
    if width > _MAX_WIDTH:
        raise BadInput(
            "video_too_large",
            request.path,
            f"Its cameras side by side are {width:,} pixels wide, and the limit is {_MAX_WIDTH:,}.",
            f"Lower `preview_size`, or name fewer `preview_cameras`, {under('mimicgen')}.",
        )


def _width(width: int, height: int, new_height: int) -> int:
    """An even one, as browsers play no other."""
    return 2 * max(1, round(width * new_height / height / 2))


def _scaled(picture: Picture, height: int) -> Picture:
    width = _width(picture.shape[1], picture.shape[0], height)
    method = cv2.INTER_AREA if height < picture.shape[0] else cv2.INTER_LINEAR
    return np.asarray(cv2.resize(picture, (width, height), interpolation=method), np.uint8)
