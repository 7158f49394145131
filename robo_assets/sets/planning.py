"""Plans one set of the config: its episodes, cameras, rate and columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.core.names import counted, some
from robo_assets.core.plan import Plan
from robo_assets.core.recipe import Request
from robo_assets.episode.record import ACTION, STATE, TIMESTAMP, relocated
from robo_assets.sets.agreement import Agreement
from robo_assets.sets.cameras import camera_names, first_matches, take_cameras
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.conversion import convert_candidates
from robo_assets.sets.copies import check_copies
from robo_assets.sets.finishing import ChosenSet, plan_set, task_texts
from robo_assets.sets.idle import IdleRule
from robo_assets.sets.index import (
    Feature,
    Member,
    SetIndex,
    feature_key,
    relative_data_root,
)
from robo_assets.sets.membership import Membership
from robo_assets.sets.membership_findings import membership_findings
from robo_assets.sets.named_inputs import require_episodes_of_each
from robo_assets.sets.objections import EXCLUDED, NOT_CHOSEN, Objection
from robo_assets.sets.rate import is_thinned
from robo_assets.sets.reading import Files
from robo_assets.sets.rewards import reward_notes, with_room_for_rewards, with_span
from robo_assets.sets.settings import SetSettings, SetsSettings
from robo_assets.sets.slow_reads import slow_reads
from robo_assets.sets.value_agreement import ValueAgreement
from robo_assets.sets.weights import weigh
from robo_assets.table.source import EpisodeSource

_OWN_CHOICES = (EXCLUDED.reason, NOT_CHOSEN.reason)


def plan_training_set(
    request: Request[SetsSettings],
    sources: Sequence[EpisodeSource[Any]],
    selection_asset: str,
    folder: Path,
) -> Plan:
    home, settings = request.scope.home, request.scope.settings.sets[request.name]
    selection = _selected(request, selection_asset, folder) if settings.selection else None
    membership = Membership(
        request, sources, folder, settings.where, selection=selection, replay=settings.replay
    )
    membership.filter(_lacks_action_or_rate)
    # A camera that ends early shortens its episode, whose last rewards must still count.
    lengths = {one.row.episode_id: one.episode.num_steps or 0 for one in membership.candidates}
    table_name = None if home.embedded else request.name
    agreement = Agreement(table_name, settings, folder)
    agreement.require_complete(membership.candidates)
    findings = _choose_cameras(membership, settings, agreement, folder)
    candidates, validation_share = membership.candidates, settings.validation_share or 0
    findings += check_copies(request, candidates, validation_share, move=True)
    findings += membership_findings(membership, validation_share)
    if not candidates:
        return plan_set(ChosenSet(folder, membership, [], [], {}, findings, {}), lambda *_: None)

    if home.embedded:
        parents = [parent for source in sources for parent in request.upstream[source.asset]]
        require_episodes_of_each(parents, membership.entries([], []), _OWN_CHOICES)
    findings += convert_candidates(candidates, settings.convert, membership.matching, folder)
    features, fps = agreement.features(candidates), agreement.rate(candidates)
    sizes, robot_type = agreement.sizes(candidates), agreement.robot_type(candidates)
    agreement.compare_units(candidates, can_convert=True)
    agreement.note_given_task(candidates if settings.task else [])
    members = [
        with_span(
            _member(one, settings, fps, sizes, features), one.keep, lengths[one.row.episode_id]
        )
        for one in candidates
    ]
    findings += reward_notes(folder, features, members, trims_idle=settings.trim_idle)
    features = with_room_for_rewards(features, members, trims_idle=settings.trim_idle)
    members, unused_weights = weigh(members, settings.weights, membership.matching, folder)

    def index(members: Sequence[Member], files: Files) -> SetIndex:
        return SetIndex(
            name=request.name,
            data_root=relative_data_root(home.root, folder),
            where=settings.where,
            selection=settings.selection,
            fps=fps,
            robot_type=robot_type,
            cameras=sizes,
            features=features,
            tasks=task_texts(members),
            episodes=[replace(m, episode=relocated(m.episode, home.relative)) for m in members],
            files={home.relative(path): file for path, file in files.items()},
        )

    names = {feature_key(name): feature.names for name, feature in features.items()}
    summary = {"fps": fps, "cameras": {name: list(size) for name, size in sizes.items()}}
    findings += [*agreement.findings, *unused_weights]
    if not (settings.cache or home.embedded):
        findings += slow_reads(folder, candidates, f"sets.{request.name}")
    joints = {name: features[name] for name in (STATE, ACTION) if name in features}
    idle = IdleRule(round(settings.idle_margin_s * fps), joints) if settings.trim_idle else None
    return plan_set(
        ChosenSet(folder, membership, members, [*sizes], names, findings, summary, idle),
        index,
        compare_ranges=True,
        agreement=ValueAgreement(table_name, settings, folder, fps),
    )


def _selected(request: Request[SetsSettings], asset: str, folder: Path) -> list[str]:
    for parent in request.upstream[asset]:
        if parent.manifest and parent.condition == "ok":
            return [success["episode_id"] for success in parent.manifest.memory["kept"]]
    cause = "It asks for the MimicGen selection, and there is no good build of one."
    raise BadInput("set_empty", folder, cause, f"Build {asset}, or leave `selection` out.")


def _lacks_action_or_rate(candidate: Candidate) -> Objection | None:
    if ACTION not in candidate.episode.signals:
        return Objection("no actions", "A set takes only episodes that have them.")
    return None if candidate.episode.fps else Objection("no known rate", "Mend their clock.")


def _choose_cameras(
    membership: Membership, settings: SetSettings, agreement: Agreement, folder: Path
) -> list[Finding]:
    if settings.cameras is None:
        shared = agreement.shared_cameras(membership.candidates) if membership.candidates else []
        membership.filter(
            lambda candidate: take_cameras(candidate, {name: name for name in shared})
        )
        return []
    patterns = {
        camera: [names] if isinstance(names, str) else names
        for camera, names in settings.cameras.items()
    }
    unmatched: dict[Objection, list[str]] = {}

    def choose(candidate: Candidate) -> Objection | None:
        names = camera_names(candidate.episode)
        chosen = first_matches(patterns, names)
        if lacking := [camera for camera in patterns if camera not in chosen]:
            remedy = f"They have {', '.join(sorted(names)) or 'none'}: add one to `cameras`."
            objection = Objection(f"no camera for {' and '.join(lacking)}", remedy)
            unmatched.setdefault(objection, []).append(candidate.dataset)
            return objection
        return take_cameras(candidate, chosen)

    membership.filter(choose)
    return [
        warning(
            "camera_unmatched",
            folder,
            f"Left out {counted(len(datasets), 'episode')} of {some([*dict.fromkeys(datasets)])}: "
            f"{reason}.",
            remedy,
        )
        for (reason, remedy), datasets in unmatched.items()
    ]


def _member(
    candidate: Candidate,
    settings: SetSettings,
    fps: float,
    sizes: dict[str, tuple[int, int]],
    features: dict[str, Feature],
) -> Member:
    episode = candidate.episode
    recorded = episode.signals
    # The set's features hold the names and the parts once.
    signals = [
        replace(recorded[name], names=(), parts={})
        for name in dict.fromkeys((*features, TIMESTAMP))
        if name in recorded
    ]
    cameras = [
        camera.sized(sizes[camera.name]) if camera.is_rendered else camera
        for camera in episode.cameras
    ]
    episode = replace(
        episode,
        task=episode.task or settings.task or "",
        streams=[*signals, *cameras],
        lacks={},
        unread_columns=(),
    )
    steps: Sequence[int] = candidate.kept_steps
    if is_thinned(episode.fps or 0, fps):
        nearest = np.floor(np.arange(len(steps)) * ((episode.fps or 0) / fps) + 0.5).astype(int)
        steps = (steps[0] + nearest[nearest < len(steps)]).tolist()
    split = candidate.split(settings.validation_share or 0)
    return Member(episode, candidate.dataset, 0, split).taking(steps)
