"""Reads a set's signals in a worker, from files that must be as they were checked."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import groupby
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.inputs import Stamp
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Locator, Stream
from robo_assets.episode.version_1 import hashed_form
from robo_assets.formats.lerobot.keys import LANGUAGE
from robo_assets.readers import reader_class
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.sets.index import Member
from robo_assets.sets.reward_values import steps_to_read
from robo_assets.sets.rows import joins_steps, member_rows
from robo_assets.storage import stamp_of
from robo_assets.storage.file_hash import hash_file

Files = Mapping[str, tuple[int, str]]  # bytes and hash, by path

_EPISODES_PER_UNIT = 128


def unit_groups(members: Sequence[Member]) -> Iterator[list[Member]]:
    """Runs of one dataset, so that a change elsewhere leaves their units as they are."""
    for _, run in groupby(members, key=lambda member: member.dataset):
        group = list(run)
        for start in range(0, len(group), _EPISODES_PER_UNIT):
            yield group[start : start + _EPISODES_PER_UNIT]


def signals_only(member: Member, names: Iterable[str]) -> Member:
    """With nothing but what reading these signals takes."""
    recorded = member.episode.signals
    signals = {name: recorded[name] for name in names if name in recorded}
    bare = Episode(num_steps=member.episode.num_steps, streams=list(signals.values()))
    own = Member(bare, "", member.num_steps, steps=member.steps, first_step=member.first_step)
    if signals.keys() & LANGUAGE:
        own = replace(own, language=member.language)
    if joins_steps(signals):
        bare = replace(bare, final_rows=member.episode.final_rows)
        return replace(own, episode=bare, span=member.span, truncated=member.truncated)
    return own


def content_key(members: Sequence[Member], files: Files) -> str:
    """The same wherever the files lie."""

    def by_hash(signal: Stream) -> Stream:
        if signal.content_hash:  # so it is also the same when its file grows
            return replace(signal, data=Locator("", signal.data.reader))
        return signal.relocated(lambda path: files[path][1])

    episodes = (replace(m.episode, streams=list(map(by_hash, m.episode.streams))) for m in members)
    return digest([replace(m, episode=own) for m, own in zip(members, episodes, strict=True)])


def camera_content(camera: Stream, file_hash: str) -> tuple[object, int]:
    """The same wherever the file lies, and wherever the episode lies in a packed video.

    Also gives the position from which that content counts its frames.
    """
    content = replace(camera, name="", first=0, positions=None)
    origin = camera.first if camera.content_hash else 0
    if own := camera.own_frames:
        content, origin = replace(content, own_frames=(0, own[1] - own[0]), clock=None), own[0]
    return hashed_form(content, camera.content_hash or file_hash), origin


def member_signals(members: Sequence[Member], files: Files) -> Iterator[dict[str, NDArray[Any]]]:
    """Of each member, at its steps. Episodes that share their columns are read together."""
    reader = EpisodeReader()
    for _, run in groupby(enumerate(members), key=lambda pair: _shared_columns(pair[1]) or pair[0]):
        group = [member for _, member in run]
        starts = [member.episode.signals[ACTION].first for member in group]
        first = group[int(np.argmin(starts))].episode
        end = max(at + (steps_to_read(m) or 0) for at, m in zip(starts, group, strict=True))
        with verifying_unchanged(first.paths, files):
            values = reader.signals(replace(first, num_steps=end - min(starts)))
        for start, member in zip(starts, group, strict=True):
            own = member_rows(
                member, {name: rows[start - min(starts) :] for name, rows in values.items()}
            )
            for name in own.keys() & {STATE, ACTION}:
                _require_finite(member.episode.signals[name], own[name])
            yield own


def _require_finite(signal: Stream, values: NDArray[Any]) -> None:
    """MimicGen's selection keeps such a demo, with a warning."""
    if not np.isfinite(values).all():
        place = reader_class(signal.data.reader).name_in_file(signal) or "An episode"
        cause = f"{place} holds NaN or infinity, which would spoil the set's statistics."
        remedy = "Mend it, or exclude that episode."
        if signal.conversion and signal.conversion.scale:
            remedy += " Or `convert` has made it too large."
        raise BadInput("not_finite", signal.path, cause, remedy)


def _shared_columns(member: Member) -> list[Stream] | None:
    """It is equal for episodes whose signals differ only in the row at which they start."""
    signals = member.episode.signals
    if any(signal.positions is not None for signal in signals.values()):
        return None
    start = signals[ACTION].first
    return [
        replace(one, first=one.first - start, texts={}, wording="", cameras=())
        for one in signals.values()
    ]


@contextmanager
def verifying_unchanged(paths: Iterable[str], files: Files) -> Iterator[None]:
    """Transient, or a refusal would be kept for the bytes that were checked."""
    try:
        yield
    finally:  # a file that has changed explains any failure to read it
        for path in paths:
            if not is_unchanged(path, files[path][1]):
                cause = "It has changed or gone since its episodes were checked."
                raise TransientError("changed_since_check", path, cause, "Run `robo-assets build`.")


def is_unchanged(path: str, content_hash: str) -> bool:
    try:
        return _hash_once(path, stamp_of(path)) == content_hash
    except (FileNotFoundError, NotADirectoryError):
        return False


@lru_cache(maxsize=256)
def _hash_once(path: str, stamp: Stamp) -> str:
    """Many units read one packed file."""
    return hash_file(path)
