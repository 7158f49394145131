"""The lines that `build` prints about a set."""

from collections.abc import Sequence

from robo_assets.core.names import counted, partition_key, some
from robo_assets.sets.cameras import camera_choices
from robo_assets.sets.candidate import some_datasets
from robo_assets.sets.index import Member
from robo_assets.sets.membership import Membership

_CAMERA_LINES = 10


def headline(membership: Membership, members: Sequence[Member], cameras: Sequence[str]) -> str:
    """Says what the set took, what it left out and why, and which cameras it renamed."""
    lines = [_totals(membership, members)]
    for objection, episodes in membership.left_out_episodes():
        datasets = some_datasets(episodes.datasets)
        lines.append(f"  {episodes.count:,} of {datasets}: {objection.reason}")
    choices = camera_choices(membership.candidates, cameras)
    for choice in list(choices)[:_CAMERA_LINES]:
        lines.append(f"  in {some(choices[choice])}, {choice}")
    if len(choices) > _CAMERA_LINES:
        more = counted(len(choices) - _CAMERA_LINES, "more choice")
        lines.append(f"  and {more}: see the findings cameras_mapped")
    return "\n".join(lines)


def _totals(membership: Membership, members: Sequence[Member]) -> str:
    key = partition_key(membership.request.scope.variant, membership.request.name)
    details = counted(sum(member.num_steps for member in members), "frame")
    held_out = sum(member.split == "validation" for member in members)
    if held_out:
        details += f", {held_out:,} held out"
    taken = counted(len(members), "episode")
    left_out = sum(membership.left_out.values())
    return f"The set {key} took {taken} ({details}), and left out {left_out:,}."
