"""Checks of the arguments that a trainer gives to a dataset. Each raises ValueError."""

import operator
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import did_you_mean


def check_choice(name: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{name}={value!r} is not known. {did_you_mean(str(value), choices)}")


def check_chunk_size(chunk_size: int) -> None:
    if operator.index(chunk_size) < 1:
        raise ValueError(f"{chunk_size=} must be 1 or more.")


def check_size(size: tuple[int, int] | None) -> None:
    if size is not None and (np.shape(size) != (2,) or min(size) < 1):
        raise ValueError(f"{size=} must be (height, width), each 1 or more.")


def checked_offsets(name: str, requested: Sequence[int]) -> NDArray[np.int64]:
    offsets = np.array(requested)
    if offsets.ndim != 1 or offsets.dtype.kind != "i":
        raise ValueError(f"{name}={requested!r} must be one or more whole numbers of frames.")
    return offsets
