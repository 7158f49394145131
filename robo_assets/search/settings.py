"""The config's `[search]`, and the names of what it turns on."""

from typing import Annotated

from msgspec import Meta

from robo_assets.core.settings import Folder, Settings

ASSET, PARTITION = "embeddings", "all_episodes"
SUGGESTED_MODEL = "google/siglip-base-patch16-224"


class SearchSettings(Settings, frozen=True, kw_only=True):
    model: Annotated[
        Folder | None,
        Meta(description="A picture-and-text model: its name on the Hub, or its folder."),
    ] = None
    frames: Annotated[
        int, Meta(ge=1, le=64, description="Frames to embed of each camera of an episode.")
    ] = 3
