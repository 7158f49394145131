"""Applies `[lerobot.files]`: before the checks to the cameras, and afterwards to the episodes."""

import dataclasses

from msgspec.structs import replace

from robo_assets.core.errors import BadInput, did_you_mean
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.lerobot.info import DatasetInfo
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.table.mapping import NEXT_STATE, FileMapping, with_control, with_given_facts
from robo_assets.table.success import SUCCESS


def with_chosen_cameras(
    declared: DatasetInfo, mapping: FileMapping
) -> tuple[DatasetInfo, dict[str, str]]:
    """So that a camera that is left out is not even checked. Also gives each with its reason."""
    features = {short_name(key): key for key in (*declared.videos, *declared.images)}
    for name in (*(mapping.cameras or {}).values(), *(mapping.depth or {}).values()):
        if short_name(name) not in features:
            cause = f"`files` in the config names the camera {name!r}, which it does not have."
            raise BadInput("camera_unknown", declared.path, cause, did_you_mean(name, features))
    depth = dict(declared.depth)
    for name in (mapping.depth or {}).values():
        depth.setdefault(features[short_name(name)], DepthFormat())

    reasons, named = {}, camera_names(mapping)
    for short, key in features.items():
        is_chosen_by = mapping.cameras
        if key in depth and mapping.cameras != {}:
            is_chosen_by = mapping.depth
        if short not in named and (mapping.ignores(key) or mapping.ignores(short)):
            reasons[key] = left_out.IGNORED
        elif short not in named and is_chosen_by is not None:
            reasons[key] = left_out.NOT_CHOSEN
    chosen = dataclasses.replace(
        declared,
        videos=tuple(key for key in declared.videos if key not in reasons),
        images=tuple(key for key in declared.images if key not in reasons),
        depth=depth,
    )
    return chosen, reasons


def camera_names(mapping: FileMapping) -> dict[str, str]:
    """The config's name of each camera that it names, by the dataset's."""
    pairs = (*(mapping.cameras or {}).items(), *(mapping.depth or {}).items())
    return {short_name(feature): name for name, feature in pairs}


def mapped(episode: Episode, mapping: FileMapping, place: str) -> Episode:
    """`place` is where a remedy's line goes in the config."""
    signals = episode.signals
    if mapping.action == NEXT_STATE:
        signals[ACTION] = replace(signals[STATE], name=ACTION, control="absolute")
        signals[ACTION] = replace(signals[ACTION], first=signals[STATE].first + 1)
        change = "Each step's action is the next state, so the last row is no step."
        changes = [*episode.changes, change]
        episode = replace(episode, num_steps=(episode.num_steps or 1) - 1, changes=changes)
    lacks = {} if mapping.control or mapping.action == NEXT_STATE else episode.lacks
    # A failed episode stays failed, whatever is ignored.
    ignored = [name for name in episode.metadata if mapping.ignores(name) and name != SUCCESS]
    episode = replace(
        episode.with_signals(signals.values()).leaving_out(ignored, left_out.IGNORED),
        fps=mapping.fps or episode.fps,
        metadata={name: value for name, value in episode.metadata.items() if name not in ignored},
        lacks=lacks,
    )
    return with_given_facts(with_control(episode, mapping), mapping, place)
