"""The parts of an export's README.md that are the same in every format."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from robo_assets.core.names import counted
from robo_assets.episode.record import ACTION, STATE
from robo_assets.exports.clock import EVEN_SECONDS
from robo_assets.exports.licenses import hub_license
from robo_assets.sets.conversion import described
from robo_assets.sets.index import Member, SetIndex
from robo_assets.sets.rewards import how_joined
from robo_assets.sets.weights import is_weighted

_NO_STATE = "none was recorded, so policies that need one, such as ACT, cannot train on it"
_NO_WEIGHTS = "The set has weights, which this dataset does not hold: all its frames count alike."
RELATIVE = (
    "Actions are already relative to the state of their own row, in the joints that are named "
    'under "Changed" in README.md. Do not subtract the state again: '
    "turn off lerobot's `use_relative_actions`, "
    "openpi's `DeltaActions` and GR00T's relative actions. Each action of a chunk is relative to "
    "its own step's state, so add the state of that moment to get the command."
)
_MARKUP = re.compile(r"[\\`*_{}\[\]<>()#+!|&~$:@]")


def opening(
    index: SetIndex, members: Sequence[Member], kind: str, hub_fields: Mapping[str, Any]
) -> list[str]:
    """The paragraphs on what it is and where it comes from. `kind` is like "A LeRobot dataset"."""
    claimed = hub_license(member.episode.license for member in members)
    front_matter: dict[str, Any] = {"license": claimed} if claimed else {}
    front_matter |= {"task_categories": ["robotics"], **hub_fields}
    frames = sum(member.num_steps for member in members)
    cameras = ", ".join(f"{plain(name)} ({h}x{w})" for name, (h, w) in index.cameras.items())
    query = "\n".join(f"    {line}" for line in index.where.strip().splitlines())
    state = index.features.get(STATE)
    return [
        f"---\n{yaml.safe_dump(front_matter, sort_keys=False)}---",
        f"# {plain(index.name)}{', held out' * (members[0].split == 'validation')}",
        f"{kind} of {counted(len(members), 'episode')} and "
        f"{counted(frames, 'frame')} at {index.fps:g} fps, exported by robo-assets.",
        f"- Robot: {plain(index.robot_type or 'several, or not named')}\n"
        f"- Cameras: {cameras or 'none'}\n"
        f"- State: {counted(state.dim, 'number') if state else _NO_STATE}\n"
        f"- Action: {counted(index.features[ACTION].dim, 'number')}",
        "## Sources",
        _sources(members),
        f"The set takes every usable episode{' of a MimicGen selection' * index.selection}"
        + (f" that meets this query:\n\n{query}" if query else "."),
        *[_NO_WEIGHTS] * is_weighted(index.episodes),
    ]


def _sources(members: Sequence[Member]) -> str:
    counts = Counter(
        (m.episode.id.partition("/")[0], m.dataset, m.episode.license) for m in members
    )
    rows = (
        f"| {plain(dataset)} | {plain(source)} | {count:,} | {plain(license or 'unknown')} |"
        for (source, dataset, license), count in counts.items()
    )
    return "\n".join(["| dataset | source | episodes | licence |", "|---|---|---|---|", *rows])


def account(
    index: SetIndex, members: Sequence[Member], clock_distance: float, own_changes: Sequence[str]
) -> list[str]:
    """All that was recorded is in the dataset, or is named here. `own_changes` are the format's."""
    told = index.account
    left_out = [f"{', '.join(names)}: {reason}." for reason, names in told.left_out.items()]
    if told.failures:
        left_out.append(f"{counted(told.failures, 'episode')}: marked as failed when recorded.")
    if told.other_splits:
        count = counted(told.other_splits, "episode")
        left_out.append(f"{count}: in a split of their dataset that the set does not take.")
    changes = [f"In {sentence}" for sentence in told.changes]
    if clock_distance > EVEN_SECONDS:
        worst = f"{clock_distance * 1000:,.1f} ms"
        changes.append(f"Timestamps are even. The recorded ones were up to {worst} off.")
    sections = {
        "Left out": left_out,
        "Changed": [*changes, *own_changes],
        "Taken by convention": [f"In {sentence}" for sentence in told.conventions],
    }
    paragraphs = []
    for heading, lines in sections.items():
        if lines:
            paragraphs += [f"## {heading}", "\n".join(f"- {plain(line)}" for line in lines)]
    return [*paragraphs, *_conversions(index, members), *_rewards(index, members)]


def _conversions(index: SetIndex, members: Sequence[Member]) -> list[str]:
    names = {name: feature.names for name, feature in index.features.items()}
    counts = Counter((member.dataset, described(member.episode, names)) for member in members)
    lines = [
        f"- {counted(count, 'episode')} of {plain(dataset)}. {plain(sentence)}"
        for (dataset, sentence), count in counts.items()
        if sentence
    ]
    lead = "These values differ from the recorded ones, by the set's rules. Joints count from 0."
    return ["## Conversions", lead, "\n".join(lines)] if lines else []


def _rewards(index: SetIndex, members: Sequence[Member]) -> list[str]:
    sentences = [how_joined(index.features)] * any(member.joins_steps for member in members)
    if cut := sum(member.truncated for member in members):
        sentences.append(f"Cuts end {counted(cut, 'episode')} early, as truncated.")
    words = plain(" ".join(sentences))
    return ["## Rewards and flags", words] if words else []


def plain(words: str) -> str:
    """Users' text stays text."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(words.split()))
