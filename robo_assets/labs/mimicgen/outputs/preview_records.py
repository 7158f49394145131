"""What a preview's job is asked for, and what it reports."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct


class PreviewRequest(Struct, frozen=True):
    path: Path
    demo: str
    size: int
    stride: int | None
    cameras: Sequence[str]
    asset_folders: Sequence[str]


class Preview(Struct, frozen=True):
    """What a video shows: every `stride`-th of `num_steps`."""

    cameras: list[str]  # from left to right
    num_steps: int
    stride: int
    is_replayed: bool
