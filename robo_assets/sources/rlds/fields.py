"""What a record says of its episode, beside the steps."""

import json
import math
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.episode import left_out
from robo_assets.episode.record import Episode
from robo_assets.formats.rlds.episode_record import EpisodeRecord
from robo_assets.formats.rlds.features import Feature
from robo_assets.formats.rlds.keys import EPISODE_METADATA, LICENSE, OTHER_FIELDS, SOURCE_EPISODE
from robo_assets.table.success import SUCCESS

_MOST_VALUES = 1024
_DROID_OUTCOMES = {"success": True, "failure": False}


def record_fields(
    record: EpisodeRecord, features: Sequence[Feature], findings: list[Finding], *, is_ours: bool
) -> Episode:
    """With only its `metadata`, and what else is known without the steps."""
    fields: dict[str, Any] = {}
    unread = dict.fromkeys(record.undeclared(features), left_out.UNDECLARED)
    keys = {feature.key for feature in features}
    for feature in (feature for feature in features if not feature.is_by_step):
        name = feature.key.removeprefix(EPISODE_METADATA)
        name = feature.key if name in keys else name
        if not record.has(feature):
            unread[name] = left_out.NOT_RECORDED
        elif not feature.dtype or feature.is_picture or math.prod(feature.shape) > _MOST_VALUES:
            unread[name] = left_out.NOT_BY_STEP
        else:
            try:
                fields[name] = record.field(feature)
            except BadInput as failure:
                findings.append(replace(failure.finding, severity="warning"))
                unread[name] = left_out.DAMAGED
    episode = Episode(metadata=fields, left_out=unread)
    return _as_exported(record, episode) if is_ours else _with_droid_outcome(episode)


def _as_exported(record: EpisodeRecord, episode: Episode) -> Episode:
    fields = dict(episode.metadata)
    fields.pop(SOURCE_EPISODE, None)
    license, others = fields.pop(LICENSE, None), fields.pop(OTHER_FIELDS, "{}")
    try:
        fields |= json.loads(others)
    except (ValueError, TypeError):
        cause = f"{OTHER_FIELDS} holds no JSON object."
        raise BadInput("description_invalid", record.path, cause, "Export it again.") from None
    episode = episode.leaving_out([SOURCE_EPISODE], left_out.OF_AN_EXPORT)
    return replace(episode, metadata=fields, license=license or None)


def _with_droid_outcome(episode: Episode) -> Episode:
    """DROID keeps its failed episodes, and only the folder of each tells."""
    fields = episode.metadata
    if SUCCESS in fields or not fields.keys() >= {"file_path", "recording_folderpath"}:
        return episode
    folders = set(str(fields["file_path"]).split("/")) & _DROID_OUTCOMES.keys()
    if len(folders) != 1:
        return episode
    sentence = "As in DROID, the folder in `file_path` says whether an episode succeeded."
    outcome = {SUCCESS: _DROID_OUTCOMES[folders.pop()]}
    return replace(episode, metadata=fields | outcome, conventions={SUCCESS: sentence})
