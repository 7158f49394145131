"""Finds a model's meshes and textures, which it names by the recording machine's paths."""

import os
import posixpath
from collections.abc import Sequence
from importlib.util import find_spec

from robo_assets.core.errors import TransientError
from robo_assets.core.names import counted, some
from robo_assets.readers.replay.demo import SimulatedDemo

# robosuite requires opencv-python, which would overwrite our headless OpenCV.
INSTALL_MESHES = "pip install --no-deps robosuite==1.4.1"
_SETTING = "`asset_folders` under [mimicgen] or [hdf5] (for `export`, in a --config file)"
_PACKAGES = ("robosuite", "robocasa", "mimicgen")  # each keeps its files below `models/`


def localise(demo: SimulatedDemo, folders: Sequence[str]) -> dict[str, str]:
    """Points each file of the model into `folders` or a package, so MuJoCo opens no other.

    Gives the files by the names of their meshes and textures.
    """
    compiler: dict[str, str] = {}
    for element in demo.model.iter("compiler"):
        for key in ("assetdir", "meshdir", "texturedir", "strippath"):
            if key in element.attrib:
                compiler[key] = element.attrib.pop(key)
    installed = {package: _installed_folders(package) for package in _PACKAGES}
    files, missing = {}, []
    for element in demo.model.iter():
        kind = "texturedir" if element.tag == "texture" else "meshdir"
        base = compiler.get(kind, compiler.get("assetdir", ""))
        for key, value in element.items():
            if key.lower().startswith("file") and value:  # a cube's faces are fileup, fileleft, …
                recorded = posixpath.normpath(posixpath.join(base, value).replace("\\", "/"))
                if found := _find(recorded, folders, installed):
                    element.set(key, found)
                    files[element.get("name", found)] = found
                else:
                    missing.append(recorded)
    if missing:
        raise _not_found(demo, list(dict.fromkeys(missing)), folders, installed)
    return files


def _installed_folders(package: str) -> list[str]:
    """Without importing it."""
    spec = find_spec(package)
    return list(spec.submodule_search_locations or ()) if spec else []


def _find(recorded: str, folders: Sequence[str], installed: dict[str, list[str]]) -> str | None:
    """Joins the end of the recorded path to each folder, the longest end first."""
    parts = [part for part in recorded.split("/") if part not in ("", "..")]
    # All that follows `assets` must match: many objects have a `visual/model.obj`.
    starts = [i + 1 for i, part in enumerate(parts[:-1]) if part == "assets"]
    last = max(starts, default=len(parts) - 1)
    candidates = [
        os.path.join(folder, *parts[start:]) for start in range(last + 1) for folder in folders
    ]
    for package, roots in installed.items():
        _, marker, tail = f"/{recorded}".rpartition(f"/{package}/models/")
        if marker:
            candidates += [os.path.join(root, "models", *tail.split("/")) for root in roots]
            # Two packages may each have a `textures/wood.png`.
            candidates.sort(key=lambda candidate: marker not in candidate)
    return next(map(os.path.abspath, filter(os.path.isfile, candidates)), None)


def _not_found(
    demo: SimulatedDemo, missing: list[str], folders: Sequence[str], installed: dict[str, list[str]]
) -> TransientError:
    cause = f"{demo.name} needs {counted(len(missing), 'file')} that no asset folder has: "
    cause += f"{some(missing)}."
    if absent := [folder for folder in folders if not os.path.isdir(folder)]:
        cause += f" Of `asset_folders`, these are no folders: {some(absent)}."
    if not any("robosuite/models/assets/" in file for file in missing):
        remedy = f"Add the folder of those assets to {_SETTING}, or exclude the demo."
    elif installed["robosuite"]:
        remedy = (
            "The installed robosuite is not the version that recorded it. Run `pip install "
            f"--no-deps --target FOLDER robosuite==VERSION`, and add FOLDER to {_SETTING}."
        )
    else:
        remedy = f"Run `{INSTALL_MESHES}`, or name the version that recorded it."
    return TransientError("replay_asset_missing", demo.path, cause, remedy)
