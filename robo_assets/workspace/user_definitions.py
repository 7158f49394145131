"""Loads the Python file that the config's `definitions` names."""

import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

import dagster as dg

from robo_assets.config.loading import Config
from robo_assets.core.errors import UsageError
from robo_assets.definitions import defs as built_in
from robo_assets.defs.assets import ASSETS

_MODULE_NAME = "robo_assets_user_definitions"


def load_definitions(config: Config) -> dg.Definitions:
    """Ours, with the file's `defs`, or else with the assets and checks that it defines."""
    if config.general.definitions is None:
        return built_in
    path = config.home.configured(config.general.definitions)
    if not (path.is_file() and path.suffix == ".py"):
        raise UsageError(
            f"{config.home.config_file}: `definitions` names {path}, which is no Python file. "
            "Mend the path, or remove the line."
        )
    try:
        merged = _with_built_in(_imported(path))
        dg.Definitions.validate_loadable(merged)
    except Exception as cause:
        place, description = failure_in(config, cause)
        raise UsageError(
            f"{place}: It does not load ({description}). "
            "Mend it, or take `definitions` out of the config."
        ) from None
    return merged


def failure_in(config: Config, cause: BaseException) -> tuple[str, str]:
    """The user's file, with the line that raised where that is known, and the error in words."""
    path = config.home.configured(config.general.definitions or "")
    frames = traceback.extract_tb(cause.__traceback__)
    lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
    place = config.home.relative(path) + "".join(lines[-1:])
    return place, f"{type(cause).__name__}: {cause}"


def _imported(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(_MODULE_NAME, path)
    assert spec and spec.loader
    if str(path.parent) not in sys.path:  # for the modules beside it
        sys.path.append(str(path.parent))
    sys.modules[_MODULE_NAME] = module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))  # leaves no __pycache__
    return module


def _with_built_in(module: ModuleType) -> dg.Definitions:
    user_defs = getattr(module, "defs", None)
    if not isinstance(user_defs, dg.Definitions) or user_defs is built_in:
        members = [value for value in vars(module).values() if not _is_built_in(value)]
        user_defs = dg.Definitions(
            assets=[member for member in members if isinstance(member, dg.AssetsDefinition)]
        )
    return (
        user_defs
        if any(map(_is_built_in, user_defs.assets or ()))
        else dg.Definitions.merge(built_in, user_defs)
    )


def _is_built_in(value: object) -> bool:
    return any(value is asset for asset in ASSETS.values())
