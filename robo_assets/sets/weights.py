"""A set's `weights`: how much likelier each training frame is to be drawn."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted
from robo_assets.sets.index import Member
from robo_assets.sets.weight_rules import WeightRule

Shares = dict[str, dict[str, float]]  # by dataset: its part of the "frames" and of the "draws"

_SHARE_LINES = 10


def weigh(
    members: Sequence[Member],
    rules: Sequence[WeightRule],
    matching: Callable[[str], set[str] | None],
    folder: Path,
) -> tuple[list[Member], list[Finding]]:
    """`matching` gives the ids that a condition holds for. Held-out episodes keep a weight of 1."""
    weights = {member.episode.id: 1.0 for member in members if member.split == "train"}
    findings = []
    for number, rule in enumerate(rules, 1):
        try:
            matched = weights.keys() & (matching(rule.where) or ())
        except BadInput as failure:
            fault = failure.finding
            cause = f"In rule {number} of `weights`: {fault.cause}"
            raise BadInput(fault.rule, folder, cause, fault.remedy) from None
        for episode_id in matched:
            weights[episode_id] *= rule.weight
        if not matched:
            cause = f"Rule {number} of `weights` matches no training episode: {rule.where.strip()}."
            remedy = "Mend its `where`, or remove it."
            findings.append(warning("weight_unused", folder, cause, remedy))
    for episode_id, weight in weights.items():
        if not 0 < weight < math.inf:
            cause = f"The `weights` that match {episode_id} multiply to {weight:g}."
            raise BadInput("weight_invalid", folder, cause, "Bring them nearer to 1.")
    return [replace(m, weight=weights.get(m.episode.id, 1.0)) for m in members], findings


def is_weighted(members: Sequence[Member]) -> bool:
    return any(member.weight != 1 for member in members)


def dataset_shares(members: Sequence[Member]) -> Shares:
    """Of the training episodes, the most drawn dataset first. Empty for a set without weights."""
    if not is_weighted(members):
        return {}
    training = [member for member in members if member.split == "train"]
    heaviest = max(member.weight for member in training)
    frames: dict[str, int] = defaultdict(int)
    draws: dict[str, float] = defaultdict(float)
    for member in training:
        frames[member.dataset] += member.num_steps
        draws[member.dataset] += member.num_steps * (member.weight / heaviest)
    all_frames, all_draws = sum(frames.values()), sum(draws.values())
    return {
        dataset: {"frames": frames[dataset] / all_frames, "draws": draws[dataset] / all_draws}
        for dataset in sorted(draws, key=lambda dataset: -draws[dataset])
    }


def share_lines(shares: Shares) -> str:
    """To follow the set's headline."""
    lines = [
        f"\n  {dataset} has {_percent(share['frames'])} of the training frames, and "
        f"{_percent(share['draws'])} of the draws"
        for dataset, share in list(shares.items())[:_SHARE_LINES]
    ]
    if rest := list(shares.values())[_SHARE_LINES:]:
        draws = _percent(sum(share["draws"] for share in rest))
        lines.append(f"\n  and {counted(len(rest), 'more dataset')}, with {draws} of the draws")
    return "".join(lines)


def _percent(share: float) -> str:
    return f"{share:.1%}" if share >= 0.001 else "under 0.1%"
