"""The camera that a finding speaks of."""

from collections.abc import Sequence

from robo_assets.episode.stream import Stream


def named_camera(cameras: Sequence[Stream], path: str, name: str | None) -> Stream | None:
    """`path` and `name` are the finding's. Where cameras share that file, the name decides."""

    def evidence(camera: Stream) -> tuple[bool, bool]:
        return camera.path == path, camera.name == name

    return max((camera for camera in cameras if any(evidence(camera))), key=evidence, default=None)
