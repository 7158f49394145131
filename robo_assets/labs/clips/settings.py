"""The [clips] table."""

from typing import Annotated

from msgspec import Meta

from robo_assets.core.names import human_bytes
from robo_assets.core.settings import Settings

_MAX_CLIP_BYTES = 2_000_000_000


class ClipSettings(Settings, frozen=True, kw_only=True):
    clips_per_episode: Annotated[
        int, Meta(ge=1, le=100_000, description="Clips to take from each episode.")
    ] = 5
    num_frames: Annotated[int, Meta(ge=1, le=4096, description="Consecutive frames in a clip.")] = 8
    size: Annotated[int, Meta(ge=1, le=4096, description="Height and width of a clip.")] = 256
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1, description="Decides where clips start.")] = 0
    max_episodes: Annotated[
        Annotated[int, Meta(ge=1)] | None,
        Meta(description="Build only the first episodes, counted across tasks."),
    ] = None
    frame_glob: Annotated[
        str, Meta(min_length=1, description="Which PNG files of an episode are its frames.")
    ] = "*.png"

    def __post_init__(self) -> None:
        if "/" in self.frame_glob:
            raise ValueError("frame_glob matches file names, so it cannot hold a /")
        if self.clip_bytes > _MAX_CLIP_BYTES:
            raise ValueError(
                f"A clip of {self.num_frames:,} frames at size {self.size:,} takes "
                f"{human_bytes(self.clip_bytes)} of memory, and the limit is "
                f"{human_bytes(_MAX_CLIP_BYTES)}. Lower num_frames or size"
            )

    @property
    def clip_bytes(self) -> int:
        return 3 * self.num_frames * self.size**2 * 4
