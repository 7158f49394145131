"""Raw robot recordings to training datasets, with a catalog that traces every frame."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robo_assets.api.comparing import diff
    from robo_assets.api.episode import Episode
    from robo_assets.api.errors import BuildError, RoboAssetsWarning
    from robo_assets.api.exporting import export
    from robo_assets.api.home import Home
    from robo_assets.api.publishing import publish
    from robo_assets.api.reading import Recordings, read
    from robo_assets.api.results import BuildResult, ExportResult
    from robo_assets.api.samples import Samples
    from robo_assets.catalog import open_catalog
    from robo_assets.catalog.differences import Diff, Difference
    from robo_assets.core.errors import BadInput, RoboAssetsError, UsageError
    from robo_assets.core.findings import Finding
    from robo_assets.loaders import RobotDataset, RunSampler, SO100Dataset
    from robo_assets.publishing.sending import PublishResult

__all__ = [
    "BadInput",
    "BuildError",
    "BuildResult",
    "Diff",
    "Difference",
    "Episode",
    "ExportResult",
    "Finding",
    "Home",
    "PublishResult",
    "Recordings",
    "RoboAssetsError",
    "RoboAssetsWarning",
    "RobotDataset",
    "RunSampler",
    "SO100Dataset",
    "Samples",
    "UsageError",
    "diff",
    "export",
    "open_catalog",
    "publish",
    "read",
]
__version__ = "2.0.0"

# Loaded on first use, so that the command line never pays for torch.
_MODULES = {
    "RobotDataset": "loaders",
    "RunSampler": "loaders",
    "SO100Dataset": "loaders",
    "open_catalog": "catalog",
    "export": "api.exporting",
    "publish": "api.publishing",
    "PublishResult": "publishing.sending",
    "read": "api.reading",
    "Recordings": "api.reading",
    "Episode": "api.episode",
    "Samples": "api.samples",
    "Home": "api.home",
    "BuildResult": "api.results",
    "ExportResult": "api.results",
    "diff": "api.comparing",
    "Diff": "catalog.differences",
    "Difference": "catalog.differences",
    "BuildError": "api.errors",
    "RoboAssetsWarning": "api.errors",
    "RoboAssetsError": "core.errors",
    "UsageError": "core.errors",
    "BadInput": "core.errors",
    "Finding": "core.findings",
}


def _load(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _MODULES[name] == "loaders" and find_spec("torch") is None:
        raise ImportError(f"{name} needs PyTorch. Install torch: in a clone, run `make torch`.")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


if not TYPE_CHECKING:  # which would take any misspelt name for one of ours
    __getattr__ = _load


def __dir__() -> list[str]:
    """For a notebook's completion."""
    return sorted({*globals(), *__all__})
