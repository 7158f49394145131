"""The last step that every set shares: its statistics, its two files and its records."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info
from robo_assets.core.manifest import Origin
from robo_assets.core.plan import Outcome, Output, Plan, Result
from robo_assets.episode.record import ACTION, STATE
from robo_assets.formats.so100_index import INDEX_FILE, STATS_FILE
from robo_assets.sets.cameras import camera_choices, recorded_cameras
from robo_assets.sets.headline import headline
from robo_assets.sets.idle import IdleRule, idle_findings, trimmed
from robo_assets.sets.index import Member
from robo_assets.sets.membership import Membership
from robo_assets.sets.membership_findings import nothing_to_train_on
from robo_assets.sets.ranges import ranges_apart, ranges_by_dataset
from robo_assets.sets.reading import Files, unit_groups
from robo_assets.sets.statistics import flat_quantiles
from robo_assets.sets.tallies import episode_extents, set_statistics, tally_units
from robo_assets.sets.value_agreement import ValueAgreement
from robo_assets.sets.weights import dataset_shares, share_lines

_INDEX_BYTES_PER_EPISODE = 1500


@dataclass(frozen=True)
class ChosenSet:
    folder: Path
    membership: Membership
    members: Sequence[Member]
    cameras: Sequence[str]
    joint_names: Mapping[str, Sequence[str]]  # by feature
    findings: Sequence[Finding]
    summary: Mapping[str, Any]
    idle: IdleRule | None = None


def plan_set(
    chosen: ChosenSet,
    index: Callable[[Sequence[Member], Files], object],
    *,
    compare_ranges: bool = False,
    agreement: ValueAgreement | None = None,
) -> Plan:
    """`index` gives the content of index.json. `agreement` judges the values once they are read."""
    membership, files = chosen.membership, chosen.membership.files()
    groups = list(unit_groups(chosen.members))

    def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
        members, findings = chosen.members, [*chosen.findings]
        if membership.is_emptied_by_exclusions:
            return Result([], findings=findings, set_entries=membership.entries([], []))
        rejected = next((outcome.rejected for outcome in outcomes if outcome.rejected), None)
        if rejected or not any(member.split == "train" for member in members):
            return Result(
                [], findings=findings, failure=rejected or nothing_to_train_on(membership)
            )
        vouched = agreement.vouched_for(membership) if agreement else set()
        if agreement:
            try:
                findings += agreement.compare_values(
                    membership.candidates, episode_extents(members[0], outcomes), vouched
                )
            except BadInput as refusal:
                return Result([], findings=_without_guesses(findings), failure=refusal.finding)
        if chosen.idle:
            cuts = [cut for outcome in outcomes for cut in outcome.data["cuts"]]
            findings += idle_findings(chosen.folder, members, cuts)
            members = list(map(trimmed, members, cuts))
        stats = set_statistics(members[0], outcomes)
        (scratch / STATS_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(stats)) + b"\n")
        (scratch / INDEX_FILE).write_bytes(msgspec.json.encode(index(members, files)) + b"\n")
        behind_index = [Origin(m.episode.id, path) for m in members for path in m.episode.paths]
        behind_stats = [
            Origin(member.episode.id, signal.path)
            for member in members
            for name, signal in member.episode.signals.items()
            if member.split == "train" and name in (STATE, ACTION)
        ]
        held_out = [member.episode.id for member in members if member.split == "validation"]
        flat = flat_quantiles(chosen.folder / STATS_FILE, stats, chosen.joint_names)
        shares, datasets = dataset_shares(members), [group[0].dataset for group in groups]
        ranges = ranges_by_dataset(datasets, outcomes)
        doubted = {member.dataset for member in members if member.episode.id not in vouched}
        compared = {dataset: own for dataset, own in ranges.items() if dataset in doubted}
        apart = ranges_apart(chosen.folder, compared, chosen.joint_names)
        return Result(
            outputs=[
                Output(STATS_FILE, scratch / STATS_FILE, behind_stats),
                Output(INDEX_FILE, scratch / INDEX_FILE, behind_index, entry=True),
            ],
            findings=[
                *findings,
                *_mapped_cameras(chosen),
                *flat,
                *(apart if compare_ranges else ()),
            ],
            summary={
                "episodes": len(members),
                "frames": sum(member.num_steps for member in members),
                "validation_episodes": len(held_out),
                "datasets": len({member.dataset for member in members}),
                "tasks": len(task_texts(members)),
                **chosen.summary,
                "left_out": membership.left_out,
                **({"shares": shares} if shares else {}),
                "headline": headline(membership, members, chosen.cameras) + share_lines(shares),
            },
            memory={
                "validation": held_out,
                # For the review page:
                "ranges": ranges,
                "joint_names": {key: list(names) for key, names in chosen.joint_names.items()},
                "cameras": list(chosen.cameras),
                "recorded_cameras": recorded_cameras(membership.candidates),
            },
            set_entries=membership.entries(members, chosen.members),
        )

    units = list(tally_units(groups, files, chosen.idle))
    return Plan(units, finish, finish_bytes=len(chosen.members) * _INDEX_BYTES_PER_EPISODE)


def _without_guesses(findings: Sequence[Finding]) -> list[Finding]:
    """A refusal has the better advice on units."""
    return [finding for finding in findings if finding.rule != "mixed_joint_units"]


def task_texts(members: Sequence[Member]) -> list[str]:
    """In the order in which they first occur."""
    texts = (text for m in members for _, text in ((0, m.episode.task), *m.episode.task_changes))
    return list(dict.fromkeys(texts))


def _mapped_cameras(chosen: ChosenSet) -> list[Finding]:
    remedy = "The `cameras` setting can change that."
    return [
        info("cameras_mapped", chosen.folder, f"In {dataset}, {choice}.", remedy)
        for choice, datasets in camera_choices(chosen.membership.candidates, chosen.cameras).items()
        for dataset in datasets
    ]
