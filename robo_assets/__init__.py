"""Raw robot recordings to training datasets, with a catalog that traces every frame."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robo_assets.catalog import open_catalog
    from robo_assets.loaders import RobotDataset, RunSampler, SO100Dataset

__all__ = ["RobotDataset", "RunSampler", "SO100Dataset", "open_catalog"]
__version__ = "1.1.0"

# Loaded on first use, so that the command line never pays for torch.
_MODULES = {
    "RobotDataset": "loaders",
    "RunSampler": "loaders",
    "SO100Dataset": "loaders",
    "open_catalog": "catalog",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if _MODULES[name] == "loaders" and find_spec("torch") is None:
        raise ImportError(f"{name} needs PyTorch. Install torch: in a clone, run `make torch`.")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
