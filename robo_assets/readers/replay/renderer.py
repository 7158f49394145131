"""Renders the steps of one demo."""

import re
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput, TransientError, did_you_mean
from robo_assets.episode.stream import Stream
from robo_assets.readers.base import Picture, Reader
from robo_assets.readers.replay.assets import localise
from robo_assets.readers.replay.demo import (
    EXTRACT_PICTURES,
    SimulatedDemo,
    invalid_model,
    read_demo,
)
from robo_assets.readers.replay.opengl import no_opengl, open_context
from robo_assets.readers.replay.options import ReplayCamera
from robo_assets.readers.replay.sizes import limit_sizes

_DEFAULT_SIZE = 256
_MOST_DECORATIONS = 10_000  # shapes in a scene besides the geoms, such as a tendon's segments


class ReplayReader(Reader):
    """Keeps the last demo loaded: loading a model takes as long as dozens of frames."""

    why_slow = "each picture is rendered"

    def __init__(self) -> None:
        self._loaded: tuple[tuple[str, ...], _Scene] | None = None

    def pixels(self, stream: Stream, position: int) -> Picture:
        camera = stream.options(ReplayCamera)
        key = (stream.path, camera.demo, *camera.asset_folders)
        if not self._loaded or self._loaded[0] != key:
            self.close()
            self._loaded = key, _Scene(read_demo(stream.path, camera.demo), camera.asset_folders)
        size = stream.size or (_DEFAULT_SIZE, _DEFAULT_SIZE)
        return self._loaded[1].render(camera.model_camera, position, *size)

    def close(self) -> None:
        if self._loaded:
            self._loaded[1].free()
        self._loaded = None

    @classmethod
    def with_asset_folders(cls, stream: Stream, folders: Sequence[str]) -> Stream:
        return stream.with_options(ReplayCamera, asset_folders=folders)


class _Scene:
    def __init__(self, demo: SimulatedDemo, asset_folders: Sequence[str]) -> None:
        self._demo, self._gl = demo, open_context(demo.path)
        import mujoco

        self._model = model = _compile(demo, asset_folders)
        if demo.states.shape[1] - (1 + model.nq + model.nv) not in (0, model.na):
            raise self._invalid_states(
                f"have {demo.states.shape[1]} columns, but its model has a time, {model.nq} "
                f"positions and {model.nv} velocities"
            )
        self._data = mujoco.MjData(model)
        self._scene = mujoco.MjvScene(model, model.ngeom + _MOST_DECORATIONS)
        self._shown = mujoco.MjvOption()
        self._shown.sitegroup[:] = 0
        # robosuite keeps collision shapes in group 0. Other models may have everything there.
        self._shown.geomgroup[0] = not np.isin(model.geom_group, (1, 2)).any()
        try:
            self._gl.make_current()
            self._buffers = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        except mujoco.FatalError as cause:
            raise no_opengl(demo.path, cause) from None
        self.free = weakref.finalize(self, _free, self._gl, self._buffers)

    def render(self, camera_name: str, step: int, height: int, width: int) -> NDArray[np.uint8]:
        import mujoco

        model, data, buffers, demo = self._model, self._data, self._buffers, self._demo
        camera = mujoco.MjvCamera()
        camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        camera.fixedcamid = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, camera_name)
        if camera.fixedcamid < 0:
            cause = f"The model of {demo.name} has no camera {camera_name!r}."
            remedy = did_you_mean(camera_name, demo.cameras) if demo.cameras else EXTRACT_PICTURES
            raise BadInput("replay_camera_missing", demo.path, cause, remedy)
        if not 0 <= step < len(demo.states):
            raise self._invalid_states(f"have {len(demo.states):,} rows, so no step {step:,}")
        data.qpos[:] = demo.states[step, 1 : 1 + model.nq]
        if not np.isfinite(data.qpos).all():
            raise self._invalid_states(f"hold NaN or infinity at step {step:,}")
        # The part of mj_forward that places things. Contacts and forces do not show.
        for stage in ("kinematics", "comPos", "camlight", "flex", "tendon"):
            getattr(mujoco, f"mj_{stage}")(model, data)
        everything = mujoco.mjtCatBit.mjCAT_ALL
        mujoco.mjv_updateScene(model, data, self._shown, None, camera, everything, self._scene)

        picture, area = np.empty((height, width, 3), np.uint8), mujoco.MjrRect(0, 0, width, height)
        self._gl.make_current()
        if (buffers.offWidth, buffers.offHeight) != (width, height):
            mujoco.mjr_resizeOffscreen(width, height, buffers)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, buffers)
        mujoco.mjr_render(area, self._scene, buffers)
        mujoco.mjr_readPixels(picture, None, area, buffers)
        return picture[::-1].copy()  # OpenGL's first row is the lowest

    def _invalid_states(self, what: str) -> BadInput:
        cause = f"The `states` of {self._demo.name} {what}."
        remedy = "Generate the demo again, or exclude it."
        return BadInput("replay_states_invalid", self._demo.path, cause, remedy)


def _compile(demo: SimulatedDemo, asset_folders: Sequence[str]) -> Any:
    import mujoco

    limit_sizes(demo)
    files = localise(demo, asset_folders)
    try:
        return mujoco.MjModel.from_xml_string(ElementTree.tostring(demo.model, "unicode"))
    except (ValueError, mujoco.FatalError) as cause:
        reason = " ".join(str(cause).split())
    # MuJoCo names the file or the element that it could not load.
    named = (files.get(word, word) for word in re.findall(r"'([^']*)'", reason))
    if file := next((file for file in named if file in files.values()), None):
        raise TransientError(
            "replay_asset_invalid",
            file,
            f"MuJoCo cannot load it for {demo.name} ({reason}).",
            "Download it again, or install the MuJoCo version that recorded the demo.",
        )
    raise invalid_model(demo.path, demo.name, f"fails in MuJoCo {mujoco.__version__} ({reason})")


def _free(gl: Any, buffers: Any) -> None:
    """In its own context: in whichever is current, it would delete another reader's meshes."""
    with suppress(Exception):  # at exit, EGL may have ended already
        gl.make_current()
        buffers.free()
        gl.free()
