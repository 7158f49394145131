"""Knows a padded export that is read again, so that its zeros are not taken for joints."""

from collections.abc import Sequence
from contextlib import closing

from msgspec.structs import replace

from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Stream
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.transforms.choosing_joints import only_joints
from robo_assets.sets.transforms.padding import MASKS


def take_padding_off(candidates: Sequence[Candidate]) -> int | None:
    """Leaves such episodes their real joints and no masks. Gives the width that they had."""
    widths = []
    with closing(EpisodeReader()) as reader:
        for candidate in candidates:
            for name, signal in candidate.episode.vectors.items():
                episode = candidate.episode
                if not (places := _real_places(reader, episode, signal)):
                    continue
                widths.append(signal.dim or 0)
                others = (one for one in episode.signals.values() if one.name != MASKS[name])
                episode = episode.with_signals(others)
                candidate.episode = episode.with_signal(only_joints(signal, places))
    return max(widths, default=None)


def _real_places(reader: EpisodeReader, episode: Episode, signal: Stream) -> list[int]:
    """Empty unless it has a mask as `pad_to` writes them: true for the first joints, throughout."""
    mask = episode.signals.get(MASKS[signal.name])
    if not mask or (mask.dtype, mask.dim) != ("bool", signal.dim):
        return []
    rows = reader.signals(replace(episode, streams=[mask]))[mask.name]
    count = int(rows[:1].sum())
    if not rows[:, :count].all() or rows[:, count:].any():
        return []
    order = (signal.conversion and signal.conversion.order) or range(signal.dim or 0)
    return [place for place, recorded in enumerate(order) if recorded < count]
