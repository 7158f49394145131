"""What the numbers of a depth map mean. It loads no numpy, as every episode's record uses it."""

from typing import Literal

from msgspec import Struct

DepthUnit = Literal["mm", "m"]


class Quantization(Struct, frozen=True):
    """How lerobot maps metres to the 4,096 codes of a 12-bit video. The defaults are its own."""

    depth_min: float = 0.01
    depth_max: float = 10.0
    shift: float = 3.5
    use_log: bool = True


class DepthFormat(Struct, frozen=True, omit_defaults=True):
    dtype: Literal["uint16", "float32"] = "uint16"
    unit: DepthUnit | None = None  # None where nothing states it
    quantization: Quantization | None = None  # of a video that holds lerobot's codes


def depth_unit(stated: object) -> DepthUnit | None:
    """The unit that a recording's word stands for."""
    word = str(stated).strip().lower().removesuffix("s")
    if word in ("mm", "millimeter", "millimetre"):
        return "mm"
    return "m" if word in ("m", "meter", "metre") else None
