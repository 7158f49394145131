"""How a camera is found in a simulated demo. It is apart from its reader, which loads HDF5."""

from collections.abc import Sequence

from robo_assets.core.findings import AnyPath
from robo_assets.episode.stream import Locator, ReaderOptions, Stream, camera_stream


class ReplayCamera(ReaderOptions, frozen=True):
    """Pictures that MuJoCo renders from a demo's states."""

    reader = "replay"

    demo: str  # the group in the stream's HDF5 file
    model_camera: str  # as the model names it, since a set may rename the stream
    asset_folders: Sequence[str] = ()  # further places to look for meshes and textures


def rendered_camera(
    path: AnyPath, camera: ReplayCamera, size: tuple[int, int], count: int
) -> Stream:
    data = Locator.of(path, camera)
    return camera_stream(camera.model_camera, data, size, count=count, is_rendered=True)
