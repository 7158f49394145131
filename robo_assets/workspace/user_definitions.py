"""Loads the Python file that the config's `definitions` names."""

import importlib.util
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import dagster as dg

from robo_assets.config.loading import Config
from robo_assets.config.transform_names import definitions_file
from robo_assets.core.errors import BadInput, UsageError
from robo_assets.core.old_names import OLD_ASSET, RENAMED
from robo_assets.definitions import defs as built_in
from robo_assets.sets.user_transforms.allowances import allowed_code
from robo_assets.sets.user_transforms.loading import serve_for_good

_MODULE_NAME = "robo_assets_user_definitions"


def load_definitions(config: Config) -> dg.Definitions:
    """Ours, with the file's `defs`, or else with whatever it defines."""
    if not (path := definitions_file(config)):
        return built_in
    try:
        serve_for_good(allowed_code(config.home.config_file, str(config.general.definitions)))
    except BadInput as refusal:
        raise UsageError(refusal.finding.message) from None
    try:
        merged = _with_built_in(_imported(path))
        _refuse_old_name(merged)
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


def _refuse_old_name(definitions: dg.Definitions) -> None:
    """Dagster would take a dependency of that name for an external asset, which never changes."""
    keys: set[dg.AssetKey] = set()
    for asset in definitions.assets or ():
        if isinstance(asset, dg.AssetsDefinition):
            keys |= {*asset.keys, *asset.dependency_keys}
        elif isinstance(asset, dg.AssetSpec):
            keys |= {asset.key, *(dependency.asset_key for dependency in asset.deps)}
    for check in definitions.asset_checks or ():
        keys |= {key.asset_key for key in check.check_keys}
    if dg.AssetKey(OLD_ASSET) in keys:
        raise UsageError(RENAMED)


def _imported(path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(_MODULE_NAME, path)
    assert spec and spec.loader
    sys.modules[_MODULE_NAME] = module = importlib.util.module_from_spec(spec)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))  # leaves no __pycache__
    return module


def _with_built_in(module: ModuleType) -> dg.Definitions:
    """Adds whichever of our parts the file's definitions lack."""
    defs = getattr(module, "defs", None)
    if not isinstance(defs, dg.Definitions) or defs is built_in:
        defs = _collected(module)

    def lacking(ours: Iterable[Any] | None, theirs: Iterable[Any] | None) -> list[Any]:
        present = set(map(id, theirs or ()))
        return [part for part in ours or () if id(part) not in present]

    resources = dict(built_in.resources or {}).items()
    rest = dg.Definitions(
        assets=lacking(built_in.assets, defs.assets),
        jobs=lacking(built_in.jobs, defs.jobs),
        sensors=lacking(built_in.sensors, defs.sensors),
        resources={key: value for key, value in resources if key not in (defs.resources or {})},
        executor=None if defs.executor else built_in.executor,
    )
    return dg.Definitions.merge(rest, defs)


def _collected(module: ModuleType) -> dg.Definitions:
    """The assets, checks, schedules and sensors that a file defines, also in lists."""
    values = (value if isinstance(value, list) else [value] for value in vars(module).values())
    members = {id(member): member for listed in values for member in listed}.values()

    def of_type(kind: Any) -> list[Any]:
        return [member for member in members if isinstance(member, kind)]

    return dg.Definitions(
        assets=of_type(dg.AssetsDefinition | dg.AssetSpec),
        schedules=of_type(dg.ScheduleDefinition),
        sensors=of_type(dg.SensorDefinition),
    )
