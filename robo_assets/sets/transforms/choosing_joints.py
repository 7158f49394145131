"""A set's `joints`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.episode.left_out import NOT_AMONG_JOINTS
from robo_assets.episode.stream import Conversion, Stream
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.transforms.joint_names import Joint, choices, find, is_number, labels
from robo_assets.sets.transforms.slices import absolute_places, slices_after


def choose_joints(candidates: Sequence[Candidate], wanted: Sequence[Joint], folder: Path) -> None:
    for candidate in candidates:
        episode = candidate.episode
        for name, places in _places(candidate, wanted, folder).items():
            signal = episode.signals[name]
            names = labels(signal)
            gone = (f"the {name}'s {one}" for at, one in enumerate(names) if at not in places)
            episode = episode.with_signal(only_joints(signal, places))
            episode = episode.leaving_out(gone, NOT_AMONG_JOINTS)
            kept = ", ".join(names[place] for place in places)
            episode = episode.noting(f"The {name} has only the joints {kept}.")
        candidate.episode = episode


def only_joints(signal: Stream, places: Sequence[int]) -> Stream:
    """`places` count the joints as they are read so far."""
    if list(places) == list(range(signal.dim or 0)):
        return signal
    done = signal.conversion or Conversion()
    conversion = Conversion(
        order=tuple(done.order[at] if done.order else at for at in places),
        scale=tuple(done.scale[at] for at in places if done.scale),
        offset=tuple(done.offset[at] for at in places if done.offset),
        recorded_dim=signal.recorded_dim or 0,
    )
    parts, absolute = slices_after(signal, places)
    if signal.control == "relative" and set(places) <= absolute_places(signal):
        signal, absolute = replace(signal, control="absolute"), []
    return replace(
        signal, shape=(len(places),), conversion=conversion, parts=parts, absolute_parts=absolute
    )


def _places(candidate: Candidate, wanted: Sequence[Joint], folder: Path) -> dict[str, list[int]]:
    """Of the state and of the action. A name may be of only one, and a number must be of both."""
    vectors = candidate.episode.vectors

    def refusal(fault: str) -> BadInput:
        cause = f"`joints` does not fit {candidate.row.episode_id}: {fault}."
        remedy = " ".join(map(choices, vectors.values()))
        return BadInput("transform_invalid", folder, cause, remedy)

    chosen: dict[str, list[int]] = {name: [] for name in vectors}
    for joint in wanted:
        found = {name: find(signal, joint, folder) for name, signal in vectors.items()}
        if not any(found.values()):
            raise refusal(f"it has no joint {joint!r}")
        for name, places in found.items():
            if is_number(joint) and not places:
                raise refusal(f"its {name} has no joint {joint}")
            chosen[name] += places
    for name, places in chosen.items():
        if not places:
            raise refusal(f"it names no joint of the {name}")
        [(place, count)] = Counter(places).most_common(1)
        if count > 1:
            raise refusal(f"it names the joint {labels(vectors[name])[place]} twice")
    return chosen
