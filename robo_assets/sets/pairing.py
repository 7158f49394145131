"""Whether a row holds what was seen before its action, as is usual, or after it, as in LIBERO."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from robo_assets.episode.record import ACTION, Episode, Pairing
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
            candidate.episode = _paired(candidate.episode, wanted)
            if wanted == "before":  # the last row's reward has moved up with its action
                candidate.recorded_steps -= 1


def _paired(episode: Episode, wanted: Pairing) -> Episode:
    steps = (episode.num_steps or 1) - 1

    def shifted(stream: Stream) -> Stream:
        # Rewards and flags are an action's outcome.
        goes_with_action = stream.name == ACTION or stream.name.startswith("next.")
        if (goes_with_action and not stream.is_camera) != (wanted == "before"):
            return stream
        if stream.is_camera:
            count = (stream.count or 1) - 1
            positions = [stream.position(step + 1) for step in range(count)]
            return replace(stream, positions=positions, count=count)
        # Observations list their rows, as the last reward is read one step beyond them.
        if stream.positions is None and goes_with_action:
            return replace(stream, first=stream.first + 1)
        return replace(stream, positions=[stream.position(step + 1) for step in range(steps)])

    return replace(
        episode,
        num_steps=steps,
        streams=list(map(shifted, episode.streams)),
        pairing=wanted,
        changes=[*episode.changes, _CHANGES[wanted]],
    )
