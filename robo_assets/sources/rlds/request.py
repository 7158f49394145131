"""All that decides the check of a shard, besides its content."""

from msgspec import Struct

from robo_assets.formats.export_description import ExportDescription
from robo_assets.formats.rlds.features import Feature
from robo_assets.sources.rlds.settings import RldsMapping


class ShardRequest(Struct, frozen=True):
    episodes: int  # as dataset_info.json lists them
    features: list[Feature]
    description: ExportDescription | None
    mapping: RldsMapping

    @property
    def last_action_valid(self) -> bool | None:
        """None if only `is_last` tells."""
        if self.mapping.last_action_valid is None and self.description:
            return self.description.last_action_valid
        return self.mapping.last_action_valid
