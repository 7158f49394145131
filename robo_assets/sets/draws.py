"""The side of the validation split that each of a set's episodes falls on."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from robo_assets.checks.near_duplicates import Copy
from robo_assets.core.digest import digest
from robo_assets.core.manifest import RECORDING_HASH, EpisodeRow
from robo_assets.sets.exported_parts import Part
from robo_assets.sets.index import Split

DRAWS = "split_draws"  # where a set's record keeps them

_DIGESTS = 2**128  # how many different ones there are
_KEY_DIGITS = 12
_OWN = ""  # stored in place of an episode's own draw


class Draws:
    """An episode's *draw* is the hash that decides its side. A copy takes its original's.

    Given what an earlier build has `stored`, every episode of that build keeps its draw.
    """

    def __init__(self, stored: Mapping[str, str] | None = None) -> None:
        self._earlier = dict(stored or {})
        self._latest: dict[str, str] = {}
        self.parts: Mapping[str, Part] = {}  # the episodes that were cut from a recording, by id

    @property
    def stored(self) -> dict[str, str]:
        """Also those of absent episodes, which may come back."""
        return self._earlier | self._latest

    def keep_own(self, own_draws: Iterable[str]) -> None:
        """The episodes with these draws keep them, whatever they are copies of."""
        for draw in own_draws:
            self._earlier[draw[:_KEY_DIGITS]] = _OWN

    def split(
        self, rows: Sequence[EpisodeRow], copies: Sequence[Copy], validation_share: float
    ) -> dict[str, Split]:
        """Each episode's side, by its id. `copies` are in the order of `find_copies`."""
        if not validation_share:
            return {row.episode_id: "train" for row in rows}
        recordings, own = {}, {}
        for row in rows:
            recording, first = self.parts.get(row.episode_id, (row.episode_id, row))
            recordings[row.episode_id], own[row.episode_id] = recording, own_draw(first)
        keys = {row.episode_id: _key(row, own[row.episode_id]) for row in rows}
        kept = {}
        for name, draw in own.items():
            earlier = self._earlier.get(keys[name], self._earlier.get(draw[:_KEY_DIGITS]))
            if earlier is not None:
                kept[name] = earlier or draw
        shared, fixed = _by_recording(recordings, own, kept)
        joined = _joined(shared, fixed, _originals(recordings, copies))
        draws = {name: joined[recording] for name, recording in recordings.items()}
        self._latest = {
            keys[name]: _OWN if draw == own[name] else draw for name, draw in draws.items()
        }
        return {
            name: "validation" if int(draw, 16) / _DIGESTS < validation_share else "train"
            for name, draw in draws.items()
        }


def own_draw(row: EpisodeRow) -> str:
    """A hash of the episode alone, which neither a rename nor other episodes change."""
    if row.source != "lerobot":
        # The parts of one recording are too alike to be on different sides.
        return digest(row.facts.get(RECORDING_HASH) or row.trajectory_hash or row.episode_id)
    # Release 1.0.0 drew by the episode's first name, and users' held-out episodes must stay.
    facts = row.facts
    own_name = f"{facts['dataset']}#{facts['episode_index']}"
    return draw_of_name(str(facts.get("copy_of") or facts.get("first_seen_as") or own_name))


def draw_of_name(name: str) -> str:
    """`name` is that of a LeRobot episode: `<dataset>#<index>`."""
    dataset, _, index = name.rpartition("#")
    return digest(dataset, int(index))


def _key(row: EpisodeRow, draw: str) -> str:
    """The draw alone will not do, as a new recording may get the name of an earlier one."""
    return f"{draw[:_KEY_DIGITS]} {(row.trajectory_hash or '')[:_KEY_DIGITS]}"


def _by_recording(
    recordings: Mapping[str, str], own: Mapping[str, str], kept: Mapping[str, str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Each recording's own draw, and the draws of those that an earlier build has fixed.

    Parts that were on both sides go to training, as a model may have seen the recording.
    """
    fixed: dict[str, str] = {}
    for name, draw in kept.items():
        fixed[recordings[name]] = max(draw, fixed.get(recordings[name], draw))
    # An export may have the name of its source, so an id alone does not show the recording itself.
    draws = {name: own[name] for name, recording in recordings.items() if name == recording}
    for name, recording in recordings.items():
        draws.setdefault(recording, own[name])
    return draws, fixed


def _originals(recordings: Mapping[str, str], copies: Sequence[Copy]) -> dict[str, str]:
    """The recording that each goes with, as one of its parts is a copy. They form no circle.

    Two recordings may each hold the longer take of a part, or one may hold copies of several.
    """
    originals: dict[str, str] = {}
    for copy in copies:
        original = recordings[copy.original_id]
        *_, first = _ancestry(recordings[copy.episode_id], originals)
        if first not in _ancestry(original, originals):
            originals[first] = original
    return originals


def _ancestry(name: str, originals: Mapping[str, str]) -> Iterator[str]:
    """The recording, its original, that one's original, and so on."""
    yield name
    while name in originals:
        yield (name := originals[name])


def _joined(
    own: Mapping[str, str], kept: Mapping[str, str], originals: Mapping[str, str]
) -> dict[str, str]:
    """Gives a copy and its original one draw, unless both must keep theirs."""
    draws = dict(kept)
    for name in (name for name in originals if name in kept):
        # A new original comes over to a copy that must stay, and so does its own original.
        for original in _ancestry(originals[name], originals):
            if original in draws:
                break
            draws[original] = kept[name]
    for name in originals:
        line = _ancestry(name, originals)
        leader = next(one for one in line if one in draws or one not in originals)
        draws[name] = draws.get(leader, own[leader])
    return {**own, **draws}
