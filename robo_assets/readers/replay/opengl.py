"""Loads MuJoCo with an OpenGL that needs no display."""

import os
import subprocess
import sys
from contextlib import suppress
from ctypes.util import find_library
from glob import glob
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from robo_assets.core.errors import TransientError
from robo_assets.readers.replay.assets import INSTALL_MESHES

_HEADLESS = ("egl", "osmesa")


def open_context(path: str) -> Any:
    """A current GL context. Call it before importing mujoco, which reads $MUJOCO_GL only once."""
    if not find_spec("mujoco"):
        raise TransientError(
            "replay_unavailable",
            path,
            "Replaying its states needs MuJoCo, which is not installed.",
            f"Run `pip install 'robo-assets[sim]'`, and for the meshes `{INSTALL_MESHES}`.",
        )
    if sys.platform == "linux" and not os.environ.get("MUJOCO_GL"):
        os.environ["MUJOCO_GL"] = _choose_backend()
    # Each core has a worker already, and Mesa's threads would not survive a loader's fork.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    # PyTorch's optimizers import it, and it crashes if Mesa has loaded its own LLVM before.
    with suppress(Exception):
        import_module("triton")
    backend = os.environ.get("MUJOCO_GL", "").lower().strip()
    try:
        # By name, in case a trainer has imported mujoco before us.
        module = import_module(f"mujoco.{backend}" if backend in _HEADLESS else "mujoco")
        context = module.GLContext(1, 1)  # pictures go to a buffer of MuJoCo's own
        context.make_current()
    except Exception as cause:  # PyOpenGL reports a missing library in many ways
        raise no_opengl(path, cause) from None
    return context


def no_opengl(path: str, cause: Exception) -> TransientError:
    backend = os.environ.get("MUJOCO_GL", "")
    return TransientError(
        "replay_unavailable",
        path,
        f"MuJoCo cannot start OpenGL with MUJOCO_GL={backend!r} ({' '.join(str(cause).split())}).",
        "Install OSMesa (`apt-get install libosmesa6`), and unset MUJOCO_GL and PYOPENGL_PLATFORM "
        "if you set them.",
    )


def _choose_backend() -> str:
    if (platform := os.environ.get("PYOPENGL_PLATFORM")) in _HEADLESS:
        return platform
    has_gpu = glob("/dev/nvidia[0-9]*") or glob("/dev/dri/renderD*")
    return "egl" if (has_gpu or not find_library("OSMesa")) and _egl_works() else "osmesa"


def _egl_works() -> bool:
    """Containers often have a GPU without its EGL driver, and a process can try only one GL."""
    command = [sys.executable, "-P", "-c", "import mujoco; mujoco.GLContext(1, 1).make_current()"]
    environment = os.environ | {"MUJOCO_GL": "egl"}
    with suppress(subprocess.SubprocessError):
        subprocess.run(command, env=environment, capture_output=True, timeout=60, check=True)
        return True
    return False
