"""What a recording says of itself, as values that JSON can hold."""

import math
from typing import Any

import numpy as np

from robo_assets.core.names import printable


def json_value(value: Any) -> Any:
    """What JSON has no form for becomes text: bytes, a time, NaN or infinity."""
    if isinstance(value, np.ndarray):
        value = list(value) if value.ndim else value[()]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, dict):
        return {json_value(key): json_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_value(item) for item in value]
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    is_finite = isinstance(value, float) and math.isfinite(value)
    if value is None or isinstance(value, int) or is_finite:
        return value
    return printable(str(value))
