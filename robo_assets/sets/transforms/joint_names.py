"""Finds the joints that a setting names, in a signal as `convert` and `joints` have left it."""

from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.names import some
from robo_assets.episode.stream import Stream
from robo_assets.sets.joints import names_as_read, plain_name

Joint = str | int  # a joint's name or number, or a slice's name


def labels(signal: Stream) -> list[str]:
    """Each joint's name, or else its number."""
    names, dim = names_as_read(signal), signal.dim or 0
    return list(names) if len(names) == dim else [str(place) for place in range(dim)]


def is_number(joint: Joint) -> bool:
    return isinstance(joint, int) or joint.isdecimal()


def find(signal: Stream, joint: Joint, folder: Path) -> list[int]:
    """The joint's place, or the slice's places. Empty if the signal has neither."""
    names = labels(signal)
    if isinstance(joint, int) or is_number(joint):
        return [int(joint)] if int(joint) < len(names) else []
    found = [place for place, name in enumerate(names) if name == joint]
    found = found or [at for at, name in enumerate(names) if plain_name(name) == plain_name(joint)]
    if len(found) > 1:
        cause = f"Several joints of the {signal.name} are called {joint!r}."
        remedy = f"Give its whole name, or its number. {choices(signal)}"
        raise BadInput("transform_invalid", folder, cause, remedy)
    return found or list(range(*signal.parts.get(joint, (0, 0))))


def choices(signal: Stream) -> str:
    """A sentence on all that can be named."""
    names = labels(signal)
    joints = f"the joints 0 to {len(names) - 1}"
    if names_as_read(signal):
        joints += f" ({some(names, 40)})"
    slices = f", and the slices {some(list(signal.parts), 20)}" if signal.parts else ""
    return f"The {signal.name} has {joints}{slices}."
