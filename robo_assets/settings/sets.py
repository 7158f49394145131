"""The [sets.<name>] tables."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from robo_assets.core.settings import Folder, Settings
from robo_assets.settings.conversions import ConvertRule
from robo_assets.settings.weights import WeightRule

VALIDATION_SUFFIX = "_validation"  # of the folder of an export's held-out share

Rate = Annotated[float, Meta(gt=0, le=10_000)]
Side = Annotated[int, Meta(ge=1, le=8192)]
Share = Annotated[float, Meta(ge=0, lt=1)]
ExportFormat = Literal["lerobot_v3", "lerobot_v21"]
CacheCodec = Literal["lossless", "jpeg"]

_NAME = re.compile(r"\w[\w-]{0,63}")


def check_name(kind: str, name: str) -> None:
    if not _NAME.fullmatch(name):
        raise ValueError(f"Name the {kind} {name!r} with up to 64 letters, digits, _ and -")


class SetSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    where: str = ""
    selection: bool = False
    cameras: dict[str, str | list[str]] | None = None
    size: tuple[Side, Side] | None = None
    fps: Rate | None = None
    validation_share: Share = 0.0
    task: Annotated[str, Meta(min_length=1)] | None = None
    replay: bool = False
    trim_idle: bool = False
    idle_margin_s: Annotated[float, Meta(ge=0, le=3600)] = 0.5
    weights: list[WeightRule] = []
    convert: list[ConvertRule] = []
    cache: CacheCodec | None = None  # of its frame cache alone
    # Of its exports alone:
    export: list[ExportFormat] = []
    out: Folder | None = None
    exact_cuts: bool = False
    codec: Literal["h264", "av1"] | None = None
    crf: Annotated[int, Meta(ge=0, le=63)] | None = None
    keyframe_interval: Annotated[int, Meta(ge=1, le=10_000)] | None = None

    def __post_init__(self) -> None:
        for camera in self.cameras or ():
            check_name("camera", camera)
        if self.out and len(set(self.export)) != 1:
            raise ValueError("`out` is the folder of one export, so `export` must name exactly one")


class SetsSettings(Settings, frozen=True, kw_only=True):
    sets: dict[str, SetSettings] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.sets:
            check_name("set", name)
            if name + VALIDATION_SUFFIX in self.sets:
                raise ValueError(
                    f"The held-out share of {name} is exported as {name}{VALIDATION_SUFFIX}. "
                    "Give that set another name"
                )
