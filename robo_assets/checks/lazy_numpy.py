"""numpy, imported at its first use.

The catalog and a build with nothing to do import each check's file for what it declares, and
loading numpy would cost them a tenth of a second. So those files take `np` from here.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["np"]


class _LazyNumpy:
    def __getattr__(self, name: str) -> Any:
        value = getattr(import_module("numpy"), name)
        setattr(self, name, value)  # later uses find it without this method
        return value


if TYPE_CHECKING:
    import numpy as np
else:
    np = _LazyNumpy()
