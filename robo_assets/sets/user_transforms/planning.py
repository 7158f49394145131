"""A set's first round of work: a unit for each episode, which runs the user's transforms."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from robo_assets.core.digest import digest
from robo_assets.core.errors import TransientError
from robo_assets.core.findings import Finding, error
from robo_assets.core.manifest import Origin
from robo_assets.core.names import counted, some
from robo_assets.core.plan import Outcome, Output, Plan, Result, Unit
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Stream
from robo_assets.sets.candidate import Candidate
from robo_assets.sets.index import COMPUTED_PREFIX, Member
from robo_assets.sets.membership import Membership
from robo_assets.sets.preset import Preset
from robo_assets.sets.reading import Files, content_key
from robo_assets.sets.reward_values import combination
from robo_assets.sets.user_transforms.allowances import code_of_home
from robo_assets.sets.user_transforms.code import Code
from robo_assets.sets.user_transforms.data_files import DataFiles, digest_of
from robo_assets.sets.user_transforms.job import ROWS, RunTransforms, Stored
from robo_assets.sets.user_transforms.streams import with_stored

_VERSION = 2
_BYTES_PER_VALUE = 8


def plan_transforms(preset: Preset, membership: Membership, rest: Callable[[], Plan]) -> Plan:
    """`rest` plans the set, once its episodes have the streams that the transforms return."""
    home, names = preset.request.scope.home, preset.settings.transforms
    data = [DataFiles(home, preset.folder, code_of_home(home, name)) for name in names]
    planned = [(one, one.hashes()) for one in data]
    codes = [replace(one.code, data_hash=digest_of(hashes)) for one, hashes in planned]
    files = membership.files()
    units = [_unit(candidate, codes, files) for candidate in membership.candidates]

    def next_round(outcomes: Sequence[Outcome]) -> Plan:
        if faults := _faults(membership.candidates, codes, outcomes):
            failed = Result([], findings=faults, failure=faults[0])
            return Plan([], lambda outcomes, scratch: failed)
        _require_data_as_planned(planned, outcomes)
        episodes: dict[str, list[Episode]] = {}  # by the path of their stored rows
        for candidate, unit, outcome in zip(membership.candidates, units, outcomes, strict=True):
            stored, path = msgspec.convert(outcome.data, Stored), str(outcome.files.get(ROWS))
            if stored.file:
                membership.computed_files[path] = stored.file
                preset.computed_places[path] = f"{COMPUTED_PREFIX}{unit.key}.parquet"
                episodes.setdefault(path, []).append(candidate.episode)
            candidate.episode = with_stored(candidate.episode, codes, stored, path)
        plan = rest()
        return replace(plan, finish=partial(_finish, plan, preset.computed_places, episodes))

    return Plan.in_two_rounds(units, next_round)


def _require_data_as_planned(
    planned: Sequence[tuple[DataFiles, Mapping[str, str]]], outcomes: Sequence[Outcome]
) -> None:
    """If a file is only now known to be read, the build starts again by itself, and hashes it."""
    runs = [msgspec.convert(one.data, Stored).opened for one in outcomes]
    for place, (files, _) in enumerate(planned):
        files.note(opened[place] for opened in runs)
    for files, hashes in planned:
        if changed := sorted({path for path, _ in hashes.items() ^ files.hashes().items()}):
            cause = f"What {files.code.name} may read keeps changing: {some(changed)}."
            remedy = "Build again once it is quiet. Keep what it writes apart from what it reads."
            raise TransientError("input_changed", files.code.module_file, cause, remedy)


def _unit(candidate: Candidate, codes: Sequence[Code], all_files: Files) -> Unit:
    """No cut is in its key, so an edit runs nothing again."""
    episode, num_steps = candidate.episode, candidate.recorded_steps
    seen = [one for one in episode.signals.values() if one.kind != "language" and not one.text_list]
    bare = Episode(
        fps=episode.fps, robot_type=episode.robot_type, num_steps=num_steps, streams=seen
    )
    fixed = sorted(name for name, one in episode.signals.items() if _is_fixed(one, candidate))
    files = {path: all_files[path] for path in bare.paths}
    content = content_key([Member(bare, "", num_steps)], files)
    vectors = (one for one in seen if one.name in (STATE, ACTION))
    versions = [(one.name, one.hash, one.data_hash) for one in codes]
    return Unit(
        key=digest("transforms", _VERSION, versions, content, fixed),
        base=Path(episode.signals[ACTION].path),
        job=RunTransforms(codes, bare, fixed, files),
        output_bytes=num_steps * sum(one.dim or 0 for one in vectors) * _BYTES_PER_VALUE,
    )


def _is_fixed(signal: Stream, candidate: Candidate) -> bool:
    """A reward may go on in rows after the last step, which a transform would drop."""
    if signal.dtype == "string" or signal.text_list:
        return True
    if not combination(signal.name):
        return False
    listed = (one.positions for one in candidate.episode.signals.values() if one.positions)
    is_paired_anew = any(len(positions) < candidate.recorded_steps for positions in listed)
    return is_paired_anew or candidate.episode.final_rows > 0


def _faults(
    candidates: Sequence[Candidate], codes: Sequence[Code], outcomes: Sequence[Outcome]
) -> list[Finding]:
    """One for each episode. The first is the set's reason, and counts the others."""
    faults: dict[str, Finding] = {}
    for candidate, outcome in zip(candidates, outcomes, strict=True):
        if not (fault := outcome.rejected):
            continue
        episode_id, cause, remedy = candidate.row.episode_id, fault.cause, fault.remedy
        if fault.rule != "transform_failed":  # such as a crash or a timeout
            cause = f"{', '.join(code.name for code in codes)} did not finish. {cause}"
            remedy = f"Check the transform first. Else: {remedy}"
        finding = error("transform_failed", fault.path, f"On {episode_id}, {cause}", remedy)
        faults[episode_id] = finding.about(episode_id)
    if not faults:
        return []
    (episode_id, first), *others = faults.items()
    if others:
        cause = f"{first.cause} It fails on {counted(len(others), 'more episode')}."
        first = msgspec.structs.replace(first, cause=cause)
    else:
        first = first.or_exclude(episode_id)
    return [first, *(finding for _, finding in others)]


def _finish(
    plan: Plan,
    places: Mapping[str, str],
    episodes: Mapping[str, Iterable[Episode]],
    outcomes: Sequence[Outcome],
    scratch: Path,
) -> Result:
    """Publishes the stored rows beside the index. They are outputs, so they are no origins."""
    result = plan.finish(outcomes, scratch)
    if not result.outputs:
        return result
    outputs = [
        Output(places[path].removeprefix("./"), Path(path), _origins(its))
        for path, its in episodes.items()
    ]
    for output in result.outputs:
        raw = [origin for origin in output.origins if origin.path not in places]
        outputs.append(replace(output, origins=raw))
    return replace(result, outputs=outputs)


def _origins(episodes: Iterable[Episode]) -> list[Origin]:
    return [
        Origin(episode.id, path)
        for episode in episodes
        for signal in episode.signals.values()
        for path in signal.paths
    ]
