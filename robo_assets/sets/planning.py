"""Plans a set of any kind: takes its episodes, checks that they agree, and has them tallied."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding
from robo_assets.core.plan import Outcome, Plan, Result, Unit
from robo_assets.episode.left_out import WITH_ITS_STREAM
from robo_assets.episode.record import ACTION, FOLDER_TASK, STATE, TIMESTAMP
from robo_assets.episode.wording import without_embeddings
from robo_assets.formats.lerobot.keys import LANGUAGE
from robo_assets.sets.account import ignore, note_new_forms
from robo_assets.sets.agreement import Agreement
from robo_assets.sets.camera_agreement import shared_depth
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.conversion import convert_candidates
from robo_assets.sets.copies import copies_among, copy_findings
from robo_assets.sets.exported_parts import link_parts
from robo_assets.sets.finishing import ChosenSet, empty_set, finish_set
from robo_assets.sets.groups import Disagreement
from robo_assets.sets.idle import IdleRule
from robo_assets.sets.index import Feature, LanguageContext, Member, Split, Subtasks, camera_key
from robo_assets.sets.joint_order import take_one_order
from robo_assets.sets.membership import Membership
from robo_assets.sets.membership_findings import membership_findings
from robo_assets.sets.modality import shared_modality
from robo_assets.sets.named_inputs import require_episodes_of_each
from robo_assets.sets.objections import EXCLUDED, FAILED, NOT_CHOSEN, OTHER_SPLIT, Objection
from robo_assets.sets.pairing import take_one_pairing
from robo_assets.sets.preset import Preset
from robo_assets.sets.rate import give_recorded_rate
from robo_assets.sets.reading import unit_groups
from robo_assets.sets.recorded_subtasks import need_new_annotation, read_recorded_subtasks
from robo_assets.sets.rewards import reward_notes, with_room_for_rewards
from robo_assets.sets.rule_matches import require_same_matches, rule_matches
from robo_assets.sets.segments import segment_findings, segments_of
from robo_assets.sets.settings import SetSettings
from robo_assets.sets.slow_reads import slow_reads
from robo_assets.sets.steps import members_at_rate
from robo_assets.sets.subtasks import with_subtask_features
from robo_assets.sets.tallies import tally_here, tally_units
from robo_assets.sets.transforms.applying import apply_transforms
from robo_assets.sets.transforms.padding import padded
from robo_assets.sets.transforms.shapes import alike, shape_of
from robo_assets.sets.user_transforms.planning import plan_transforms
from robo_assets.sets.weights import weigh

T = TypeVar("T")

_OWN_CHOICES = (EXCLUDED.reason, NOT_CHOSEN.reason, FAILED.reason, OTHER_SPLIT.reason)
_INDEX_BYTES_PER_EPISODE = 1500


class SetPlanner:
    """A check raises BadInput. Where that is a Disagreement, the preset may settle it instead."""

    def __init__(self, preset: Preset) -> None:
        self._preset, self._settings, self._folder = preset, preset.settings, preset.folder
        self._membership = Membership(
            preset.request,
            preset.sources,
            preset.folder,
            preset.settings.where,
            selection=preset.selection,
            replay=preset.settings.replay,
            failures=preset.settings.failures,
            source_splits=preset.settings.source_splits,
        )
        self._matching = cache(self._membership.matching)  # each rule's `where` is asked twice
        self._findings: list[Finding] = []  # of the cameras and the conversions
        self._unit_numbers: dict[str, int] = {}  # by episode id

    @property
    def membership(self) -> Membership:
        """Until `plan` narrows it, it has all that `where` chooses and that can be read."""
        return self._membership

    def plan(self) -> Plan:
        preset, membership = self._preset, self._membership
        membership.filter(_lacks_action_or_rate)
        preset.draws.parts = link_parts(preset.request, preset.sources, membership.candidates)
        preset.choose_episodes(membership)
        give_recorded_rate(membership.candidates, self._settings.recorded_fps)
        _replace_folder_tasks(membership.candidates, self._settings.task)
        self._findings += ignore(membership.candidates, self._settings.ignore, self._folder)
        agreement = Agreement(self._settings, self._folder, preset.remedies)
        self._settled(lambda: agreement.require_complete(membership.candidates))
        self._settled(self._take_one_pairing)
        self._findings += preset.choose_cameras(membership)
        self._take_subtasks()
        preset.require_usable(membership)
        if membership.candidates and preset.remedies.are_flags:
            require_episodes_of_each(membership.parents, membership.entries(), _OWN_CHOICES)
        take_one_order(membership.candidates)
        self._findings += convert_candidates(
            membership.candidates, self._settings.convert, self._matching, self._folder
        )
        if self._settings.transforms and membership.candidates:
            return plan_transforms(preset, membership, self._plan_after_user_transforms)
        return self._plan_after_user_transforms()

    def _plan_after_user_transforms(self) -> Plan:
        candidates, remedies = self._membership.candidates, self._preset.remedies
        apply_transforms(candidates, self._settings, self._folder, remedies)
        return self._settled(self._plan_tallies)

    def _take_subtasks(self) -> None:
        membership, splits = self._membership, self._settings.split_subtasks
        candidates = membership.candidates
        if splits or any(one.subtasks for one in candidates) or need_new_annotation(candidates):
            read_recorded_subtasks(candidates, membership.files())
        if splits:
            membership.filter(_lacks_kept_subtask)
            for one in (one for one in membership.candidates if one.all_subtasks):
                one.episode = without_embeddings(one.episode)  # before the columns are compared

    def _take_one_pairing(self) -> None:
        candidates, wanted = self._membership.candidates, self._settings.pairing
        take_one_pairing(candidates, wanted, self._folder, self._preset.remedies)

    def _settled(self, check: Callable[[], T]) -> T:
        while True:
            try:
                return check()
            except Disagreement as disagreement:
                if not self._preset.settle(self._membership, disagreement):
                    raise

    def _plan_tallies(self) -> Plan:
        """Of the episodes that are left. It may be called again once some more are left out."""
        membership, share = self._membership, self._settings.validation_share or 0
        findings = [*self._findings, *self._preset.findings(membership.candidates)]
        copies = copies_among(membership.candidates)
        splits = self._preset.draws.split([one.row for one in membership.candidates], copies, share)
        findings += copy_findings(self._preset.request, membership.candidates, copies, splits)
        findings += membership_findings(membership, splits, share)
        if not membership.candidates:
            return Plan([], lambda outcomes, scratch: empty_set(self._preset, membership, findings))
        chosen = self._checked(splits, findings)
        units = list(tally_units(chosen.groups, membership.files(), chosen.idle, chosen.joints))
        index_bytes = len(chosen.members) * _INDEX_BYTES_PER_EPISODE
        return Plan(units, partial(self._finish, chosen, units), finish_bytes=index_bytes)

    def _checked(self, splits: Mapping[str, Split], findings: list[Finding]) -> ChosenSet:
        """Applies every check that needs no values."""
        preset, settings, folder = self._preset, self._settings, self._folder
        candidates = self._membership.candidates
        agreement = Agreement(settings, folder, preset.remedies)
        (features, own_joints), fps = agreement.features(candidates), agreement.rate(candidates)
        sizes, robot_type = agreement.sizes(candidates), agreement.robot_type(candidates)
        depth = shared_depth(candidates, folder)
        modality = shared_modality(candidates, features, folder, preset.remedies)
        note_new_forms(candidates, features)
        for group in alike(candidates):
            agreement.compare_units(group)
        agreement.note_given_task(candidates if settings.task else [])
        members = [
            member
            for one in candidates
            for member in _members(one, splits[one.row.episode_id], settings, fps, sizes, features)
        ]
        findings += segment_findings(folder, candidates, by_subtasks=settings.split_subtasks)
        if any(one.subtasks or one.recorded_subtasks for one in candidates):
            features = with_subtask_features(features)
            subtasks = {
                one.row.episode_id: Subtasks(fps, one.subtasks, one.recorded_subtasks)
                for one in candidates
            }
            members = [replace(one, subtasks=subtasks[one.episode.id]) for one in members]
        cuts_later = settings.trim_idle or bool(settings.split_pauses_s)
        findings += reward_notes(folder, features, members, trims_idle=cuts_later)
        features = with_room_for_rewards(
            features, members, trims_idle=cuts_later, splits=bool(settings.split_pauses_s)
        )
        members, unused = weigh(members, settings.weights, self._matching, folder)
        matches = rule_matches(settings, candidates, self._matching)
        require_same_matches(matches, preset.request.previous, folder)
        findings += [*agreement.findings, *unused]
        if not (settings.cache or preset.request.scope.home.embedded):
            findings += slow_reads(folder, candidates, preset.remedies.table)
        joints = {name: features[name] for name in (STATE, ACTION) if name in features}
        pause_steps = settings.split_pauses_s and math.ceil(settings.split_pauses_s * fps)
        margin_steps = round(settings.idle_margin_s * fps)
        idle = IdleRule(margin_steps, joints, settings.trim_idle, pause_steps or None)
        return ChosenSet(
            groups=self._groups(members),
            fps=fps,
            robot_type=robot_type,
            sizes=sizes,
            depth=depth,
            features=features,
            joints=own_joints,
            modality=modality,
            idle=idle if cuts_later else None,
            findings=findings,
            rule_matches=matches,
        )

    def _groups(self, members: Sequence[Member]) -> list[list[Member]]:
        """A member stays in its first unit, so that leaving one out changes no other unit."""
        for number, group in enumerate(unit_groups(members)):
            for member in group:
                self._unit_numbers.setdefault(member.episode.id, number)
        runs = groupby(members, lambda m: (self._unit_numbers[m.episode.id], shape_of(m.episode)))
        return [list(run) for _, run in runs]

    def _finish(
        self, chosen: ChosenSet, units: Sequence[Unit], outcomes: Sequence[Outcome], scratch: Path
    ) -> Result:
        try:
            return finish_set(self._preset, self._membership, chosen, outcomes, scratch)
        except BadInput as refusal:
            preset, membership = self._preset, self._membership
            if not (isinstance(refusal, Disagreement) and preset.settle(membership, refusal)):
                # The refusal has the better advice on units.
                findings = [one for one in chosen.findings if one.rule != "mixed_joint_units"]
                return Result([], findings=findings, failure=refusal.finding)
        smaller = self._settled(self._plan_tallies)
        done = {unit.key: outcome for unit, outcome in zip(units, outcomes, strict=True)}
        outcomes = [done.get(unit.key) or tally_here(unit, scratch) for unit in smaller.units]
        return smaller.finish(outcomes, scratch)


def _replace_folder_tasks(candidates: Sequence[Candidate], task: str | None) -> None:
    for candidate in candidates:
        if task and FOLDER_TASK in candidate.episode.conventions:
            candidate.episode = candidate.episode.with_task("")


def _lacks_kept_subtask(candidate: Candidate) -> Objection | None:
    if segments_of(candidate, by_subtasks=True):
        return None
    return Objection("no subtask in the kept steps", "Mark one there, or keep more steps.")


def _lacks_action_or_rate(candidate: Candidate) -> Objection | None:
    if ACTION not in candidate.episode.signals:
        return Objection("no actions", "A set takes only episodes that have them.")
    # Where the user can give the rate, the set goes on to ask for it.
    if candidate.episode.fps or "rate" in candidate.episode.lacks:
        return None
    return Objection("no known rate", "Mend their clock.")


def _members(
    candidate: Candidate,
    split: Split,
    settings: SetSettings,
    fps: float,
    sizes: dict[str, tuple[int, int]],
    features: dict[str, Feature],
) -> list[Member]:
    episode = padded(candidate.episode, candidate.pad_to)
    recorded = episode.signals
    # The set's features hold the names and the parts once.
    signals = [
        replace(recorded[name], names=(), parts={}, recorded_as=())
        for name in dict.fromkeys((*features, TIMESTAMP))
        if name in recorded
    ]
    cameras = [
        camera.sized(sizes[camera.name]) if camera.is_rendered else replace(camera, recorded_as=())
        for camera in episode.cameras
    ]
    language = None
    if recorded.keys() & LANGUAGE:
        pairs = zip(candidate.recorded_cameras, episode.cameras, strict=True)
        keys = {camera_key(theirs): camera_key(ours.name) for theirs, ours in pairs}
        keys |= {key: camera_key(one.name) for one in episode.cameras for key in one.recorded_as}
        language = LanguageContext(fps, keys)
        spoken_of = {key for name in LANGUAGE if name in recorded for key in recorded[name].cameras}
        unseen = (f"the language about {key}" for key in sorted(spoken_of - keys.keys()))
        episode = episode.leaving_out(unseen, WITH_ITS_STREAM)
    episode = replace(
        episode,
        task=episode.task or settings.task or "",
        streams=[*signals, *cameras],
        lacks={},
        dataset_fields={},
    )
    members = members_at_rate(candidate, episode, fps, split, by_subtasks=settings.split_subtasks)
    return [replace(member, language=language) for member in members]
