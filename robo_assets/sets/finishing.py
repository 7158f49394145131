"""The last step of a set: the checks of its values, its statistics, its files and its records."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from robo_assets.core.findings import Finding, info
from robo_assets.core.manifest import Origin
from robo_assets.core.plan import Outcome, Output, Result
from robo_assets.episode.record import ACTION, STATE
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.sets.account import account_lines, account_of
from robo_assets.sets.cameras import camera_choices, recorded_cameras
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.features import Joints
from robo_assets.sets.fields import with_fields
from robo_assets.sets.headline import headline
from robo_assets.sets.idle import IdleRule, idle_findings
from robo_assets.sets.index import INDEX_FILE, STATS_FILE, Feature, Member, SetIndex, feature_key
from robo_assets.sets.membership import Idle, Membership
from robo_assets.sets.membership_findings import nothing_to_train_on
from robo_assets.sets.modality import shared_tools
from robo_assets.sets.preset import Preset
from robo_assets.sets.robot_tallies import by_shape, compared_ranges
from robo_assets.sets.rule_matches import RULE_MATCHES
from robo_assets.sets.segments import numbered
from robo_assets.sets.statistics import flat_quantiles
from robo_assets.sets.steps import without_idle_steps
from robo_assets.sets.tallies import episode_extents, set_statistics
from robo_assets.sets.value_agreement import ValueAgreement
from robo_assets.sets.weights import dataset_shares, share_lines


@dataclass(frozen=True)
class ChosenSet:
    """A set that has passed every check that needs no values."""

    groups: Sequence[Sequence[Member]]  # those of each unit
    fps: float
    robot_type: str | None
    sizes: dict[str, tuple[int, int]]  # by camera
    depth: dict[str, DepthFormat]
    features: dict[str, Feature]
    joints: Joints
    modality: dict[str, Any]
    idle: IdleRule | None
    findings: Sequence[Finding]
    rule_matches: dict[str, Any]

    @property
    def members(self) -> list[Member]:
        return [member for group in self.groups for member in group]


def empty_set(preset: Preset, membership: Membership, findings: Sequence[Finding]) -> Result:
    if not (membership.is_emptied_by_exclusions or preset.may_be_empty):
        return Result([], findings=findings, failure=nothing_to_train_on(membership))
    return Result(
        [],
        findings=findings,
        memory=preset.memory([]),
        set_entries=membership.entries(),
        unchosen_tables=membership.unchosen_tables,
        may_be_empty=preset.may_be_empty,
    )


def finish_set(
    preset: Preset,
    membership: Membership,
    chosen: ChosenSet,
    outcomes: Sequence[Outcome],
    scratch: Path,
) -> Result:
    """Raises BadInput if the episodes' values disagree."""
    folder, candidates = preset.folder, membership.candidates
    members, findings, cameras = chosen.members, list(chosen.findings), list(chosen.sizes)
    rejected = next((outcome.rejected for outcome in outcomes if outcome.rejected), None)
    if rejected or not any(member.split == "train" for member in members):
        return Result([], findings=findings, failure=rejected or nothing_to_train_on(membership))
    vouched = preset.vouched_for(membership)
    by_id = {one.row.episode_id: one for one in candidates}
    values = ValueAgreement(folder, preset.remedies, chosen.fps, candidates)
    robots = by_shape([by_id[one.episode.id] for one in members], chosen.groups, outcomes)
    for robot in robots.values():
        extents = episode_extents(members[0], robot.outcomes)
        findings += values.compare_values(robot.candidates, extents, vouched)
    idle = [(0, 0)] * len(members)
    if chosen.idle:
        cuts = [cut for outcome in outcomes for cut in outcome.data["cuts"]]
        findings += idle_findings(folder, chosen.idle, members, cuts)
        parts = list(map(without_idle_steps, members, cuts))
        idle = [pair for one in map(_idle_steps, members, parts) for pair in one]
        members = [member for own in parts for member in own]
    members = numbered(members)
    recordings = [by_id[member.episode.id] for member in members]

    stats = set_statistics(members[0], outcomes)
    index = _index(preset, chosen, with_fields(members, recordings, chosen.fps), membership)
    (scratch / STATS_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(stats)) + b"\n")
    stored = preset.stored_index(index, recordings)
    (scratch / INDEX_FILE).write_bytes(msgspec.json.encode(stored) + b"\n")

    names = {feature_key(name): list(feature.names) for name, feature in chosen.features.items()}
    doubted = {member.dataset for member in members if member.episode.id not in vouched}
    ranges, apart = compared_ranges(robots, chosen.joints, doubted, folder, preset.remedies)
    findings += _mapped_cameras(folder, candidates, cameras)
    findings += flat_quantiles(folder / STATS_FILE, stats, names)
    findings += apart
    return Result(
        outputs=_outputs(members, scratch),
        findings=findings,
        summary=_summary(membership, index),
        memory={
            "validation": [
                one.episode.id for one in members if one.split == "validation" and not one.segment
            ],
            RULE_MATCHES: chosen.rule_matches,
            # For the review page:
            "ranges": ranges,
            "joint_names": names,
            "cameras": cameras,
            "recorded_cameras": recorded_cameras(candidates),
            **preset.memory(candidates),
        },
        set_entries=membership.entries(members, idle),
        unchosen_tables=membership.unchosen_tables,
    )


def _idle_steps(whole: Member, parts: Sequence[Member]) -> list[Idle]:
    """A pause counts after the part that it ends."""
    starts = [*(part.first_step for part in parts[1:]), whole.source_steps[-1] + 1]
    return [
        (0 if number else part.first_step - whole.first_step, start - 1 - part.source_steps[-1])
        for number, (part, start) in enumerate(zip(parts, starts, strict=True))
    ]


def _index(
    preset: Preset, chosen: ChosenSet, members: list[Member], membership: Membership
) -> SetIndex:
    """With absolute paths, and with the tasks in the order in which they first occur."""
    texts = (text for m in members for _, text in ((0, m.episode.task), *m.episode.task_changes))
    return SetIndex(
        name=preset.request.name,
        data_root="",
        where=preset.settings.where,
        selection=preset.settings.selection,
        fps=chosen.fps,
        robot_type=chosen.robot_type,
        cameras=chosen.sizes,
        features=chosen.features,
        tasks=list(dict.fromkeys(texts)),
        episodes=list(map(_without_account, members)),
        files=membership.files(),
        depth=chosen.depth,
        modality=chosen.modality,
        tools=shared_tools(membership.candidates),
        account=account_of(members, membership.left_out),
    )


def _without_account(member: Member) -> Member:
    """The index holds it once for all."""
    return replace(member, episode=replace(member.episode, left_out={}, conventions={}, changes=()))


def _outputs(members: Sequence[Member], scratch: Path) -> list[Output]:
    behind_index = [Origin(m.episode.id, path) for m in members for path in m.episode.paths]
    behind_stats = [
        Origin(member.episode.id, path)
        for member in members
        for name, signal in member.episode.signals.items()
        if member.split == "train" and name in (STATE, ACTION)
        for path in signal.paths
    ]
    return [
        Output(STATS_FILE, scratch / STATS_FILE, behind_stats),
        Output(INDEX_FILE, scratch / INDEX_FILE, behind_index, entry=True),
    ]


def _summary(membership: Membership, index: SetIndex) -> dict[str, Any]:
    members = index.episodes
    shares = dataset_shares(members)
    return {
        "episodes": len(members),
        "frames": sum(member.num_steps for member in members),
        "validation_episodes": sum(member.split == "validation" for member in members),
        "datasets": len({member.dataset for member in members}),
        "tasks": len(index.tasks),
        "fps": index.fps,
        "cameras": {name: list(size) for name, size in index.cameras.items()},
        "left_out": membership.left_out,
        **({"shares": shares} if shares else {}),
        "headline": headline(membership, members, list(index.cameras))
        + account_lines(index.account)
        + share_lines(shares),
    }


def _mapped_cameras(
    folder: Path, candidates: Sequence[Candidate], cameras: Sequence[str]
) -> list[Finding]:
    remedy = "The `cameras` setting can change that."
    return [
        info("cameras_mapped", folder, f"In {dataset}, {choice}.", remedy)
        for choice, datasets in camera_choices(candidates, cameras).items()
        for dataset in datasets
    ]
