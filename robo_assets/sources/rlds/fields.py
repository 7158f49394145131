"""What a record says of its episode, beside the steps."""

import json
import math
from typing import Any

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.episode import left_out
from robo_assets.episode.record import Episode
from robo_assets.formats.rlds.episode_record import EpisodeRecord
from robo_assets.formats.rlds.keys import EPISODE_METADATA, LICENSE, OTHER_FIELDS, SOURCE_EPISODE
from robo_assets.sources.rlds.request import ShardRequest
from robo_assets.table.success import SUCCESS, as_flag

_MOST_VALUES = 1024
_DROID_OUTCOMES = {"success": True, "failure": False}


def record_fields(record: EpisodeRecord, request: ShardRequest, findings: list[Finding]) -> Episode:
    """With only its `metadata`, and what else is known without the steps."""
    features = request.features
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
                is_ignored = request.mapping.ignores(name)
                unread[name] = left_out.IGNORED if is_ignored else left_out.UNFIT_TYPE
                findings += [] if is_ignored else [replace(failure.finding, severity="warning")]
    episode = Episode(metadata=fields, left_out=unread)
    return _as_exported(record, episode) if request.description else _with_outcome(episode)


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


def _with_outcome(episode: Episode) -> Episode:
    """DROID and RT-1 keep their failed episodes, and mark them in ways of their own."""
    fields, outcomes = episode.metadata, set[Any]()
    if fields.keys() >= {"file_path", "recording_folderpath"}:
        outcomes = {_DROID_OUTCOMES.get(name) for name in str(fields["file_path"]).split("/")}
        sentence = "As in DROID, the folder in `file_path` says whether an episode succeeded."
    elif fields.get("aspects/has_aspects"):
        outcomes = {as_flag(fields.get("aspects/success"))}
        sentence = "As in RT-1, `aspects/success` says whether an episode succeeded."
    if SUCCESS in fields or len(known := outcomes - {None}) != 1:
        return episode
    return replace(
        episode, metadata=fields | {SUCCESS: known.pop()}, conventions={SUCCESS: sentence}
    )
