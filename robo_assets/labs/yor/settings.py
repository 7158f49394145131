"""The [yor] table of robo_assets.toml."""

from typing import Annotated

from msgspec import Meta, field

from robo_assets.core.settings import Names, Only, Settings, require_below_raw


class YorSettings(Settings, frozen=True, kw_only=True):
    stride: Annotated[
        int, Meta(ge=1, le=100_000, description="Keep every n-th row of robot_data.csv.")
    ] = 3
    img_size: Annotated[
        int, Meta(ge=1, le=4096, description="Side of the square pictures, in pixels.")
    ] = 224
    frame_tolerance: Annotated[
        int,
        Meta(
            ge=0,
            le=1_000_000,
            description="Frames by which a video and its log may differ before the episode is "
            "quarantined.",
        ),
    ] = 2
    max_sync_gap_ms: Annotated[
        float,
        Meta(gt=0, le=1e9, description="A tick further from its frame quarantines the episode."),
    ] = 200.0
    zero_columns: Annotated[
        list[str],
        Meta(
            description="Action columns that are 0 where a log lacks them, or until their first "
            "value. * matches any text."
        ),
    ] = field(default_factory=list)
    fill_blanks: Annotated[
        bool, Meta(description="Let a blank action cell repeat the value of the kept row above.")
    ] = False
    task: Annotated[
        Annotated[str, Meta(pattern=r"^(?!\.\.?$)[^/\x00]+$")] | None,
        Meta(
            description="Name of the only task, when `raw` holds ep_* folders directly. "
            "`out` is then the dataset's own folder.",
        ),
    ] = None
    only: Only = field(default_factory=list)
    names: Names = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_below_raw(self.only)
