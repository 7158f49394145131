"""Whether a row holds what was seen before its action, as is usual, or after it, as in LIBERO."""

import re
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.episode.record import ACTION, STATE, TIMESTAMP, Episode, Pairing
from robo_assets.episode.stream import Stream
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.groups import grouped, mixed_set
from robo_assets.sets.remedies import Remedies

_CHANGES = {
    "before": "Each observation is paired with the next row's action, so the first action and the "
    "last observation are in no step.",
    "after": "Each action is paired with the next row's observation, so the first observation and "
    "the last action are in no step.",
}
_ACTION_WORD = re.compile(r"(?<![a-z])actions?(?![a-z])", re.IGNORECASE)
_EARLIER_WORD = re.compile(r"(?<![a-z])(last|prev|previous)(?![a-z])", re.IGNORECASE)


def take_one_pairing(
    candidates: Sequence[Candidate], wanted: Pairing | None, folder: Path, remedies: Remedies
) -> None:
    groups = grouped(candidates, lambda one: one.episode.pairing)
    if len(groups) > 1 and not wanted:
        described = {f"Seen {pairing} the action": group for pairing, group in groups.items()}
        remedy = (
            f"For the usual one: {remedies.under('pairing', 'before')}. "
            f"For LIBERO's: {remedies.line('pairing', 'after')}."
        )
        raise mixed_set(folder, "two pairings of observation and action", described, remedy)
    for candidate in candidates:
        if wanted and candidate.episode.pairing != wanted:
            if candidate.episode.signals[ACTION].control == "relative":
                cause = (
                    f"The actions of {candidate.row.episode_id} are relative to their own row's "
                    "state, and another `pairing` would put them beside another row's."
                )
                remedy = "Leave `pairing` out, or make the set from the original recordings."
                raise BadInput("transform_invalid", folder, cause, remedy)
            candidate.episode = _paired(candidate.episode, wanted)
            if wanted == "before":  # the last row's reward has moved up with its action
                candidate.recorded_steps -= 1


def _paired(episode: Episode, wanted: Pairing) -> Episode:
    steps = (episode.num_steps or 1) - 1

    def shifted(stream: Stream) -> Stream:
        goes_with_action = _side(stream) == "action"
        if goes_with_action != (wanted == "before"):
            return stream
        if stream.is_camera:
            count = (stream.count or 1) - 1
            positions = [stream.position(step + 1) for step in range(count)]
            return replace(stream, positions=positions, count=count)
        # Observations list their rows, as the last reward is read one step beyond them.
        if stream.positions is None and goes_with_action:
            return replace(stream, first=stream.first + 1)
        return replace(stream, positions=[stream.position(step + 1) for step in range(steps)])

    changes = [*episode.changes, _CHANGES[wanted]]
    if unknown := [stream.name for stream in episode.streams if not _side(stream)]:
        changes.append(
            "These columns are kept with their row's observation, though they may belong to its "
            f"action: {', '.join(unknown)}."
        )
    return replace(
        episode,
        num_steps=steps,
        streams=list(map(shifted, episode.streams)),
        pairing=wanted,
        changes=changes,
    )


def _side(stream: Stream) -> str | None:
    """Whether it belongs to its row's "action" or "observation". None if nothing tells."""
    if stream.is_camera or stream.name in (STATE, TIMESTAMP):
        return "observation"
    if stream.name == ACTION or stream.name.startswith("next."):  # an action's outcome
        return "action"
    if stream.side:
        return stream.side
    if stream.name.startswith("observation."):
        return "observation"
    names = " ".join([stream.name, *stream.recorded_as])
    return "action" if _ACTION_WORD.search(names) and not _EARLIER_WORD.search(names) else None
