"""Checks or inspects one episode of named arrays."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace
from xxhash import xxh3_128

from robo_assets.checks.reading import check_episode
from robo_assets.core.errors import BadInput, FindingError
from robo_assets.core.limits import MAX_STEPS
from robo_assets.core.manifest import TRAJECTORY_HASH, Fact
from robo_assets.episode.control import apparent_control
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.table.arrays.describing import described
from robo_assets.table.arrays.recording import ArrayRecording
from robo_assets.table.arrays.roles import NO_ACTION, roles_of, vectors_among
from robo_assets.table.file_table import Checked
from robo_assets.table.inspection import Inspection, RecordedArray


def check_recording(recording: ArrayRecording, part: str) -> Checked:
    """A fault costs only this episode."""
    facts: dict[str, Fact] = {TRAJECTORY_HASH: _trajectory_hash(recording)}
    try:
        episode = described(recording)
        signals = episode.signals
        # No check looks at the further columns, which have just been read.
        joints = episode.with_signals(signals[name] for name in (ACTION, STATE) if name in signals)
        checked, quality = check_episode(recording.reader, joints)
        if signals[ACTION].control == "unknown":
            control = apparent_control(joints, recording.reader.signals(joints))
            checked = replace(checked, may_have_deltas=control != "absolute")
    except BadInput as failure:
        fields = Episode(metadata=recording.known.metadata)
        return Checked(fields, facts, [*recording.findings, failure.finding], part)
    facts = quality.facts | facts | {"layout": recording.layout.name or None}
    findings = [*recording.findings, *quality.findings]
    return Checked(checked.with_signals(signals.values()), facts, findings, part)


def _trajectory_hash(recording: ArrayRecording) -> str | None:
    """No mapping has any effect on it, so that decisions stay with the episode.

    It is of the layout's action and state. Without those, it is of all that could be them.
    """
    layout, hasher = recording.layout, xxh3_128()
    action = () if isinstance(layout.action, str) else layout.action
    arrays = [*action, *layout.state] if layout.action else vectors_among(recording.arrays)
    is_read = False
    for array in arrays if 0 < recording.rows <= MAX_STEPS else ():
        with suppress(BadInput):
            hasher.update(recording.values(array).tobytes())
            is_read = True
    return hasher.hexdigest() if is_read else None


def inspect_recording(found: Inspection, first: Callable[[], ArrayRecording]) -> Inspection:
    """`found` names a dataset, and `first` opens its first episode."""
    try:
        recording = first()
        arrays = {
            name: RecordedArray(array.dtype or "other", array.shape, recording.rows)
            for name, array in recording.arrays.items()
        }
        found = replace(found, arrays=arrays)
        episode = described(recording)
        found = replace(found, layout=recording.layout.name, task_array=roles_of(recording).task)
    except FindingError as failure:
        if failure.finding.rule == NO_ACTION:
            return replace(found, likely_mapping={"action": ["…"], "state": ["…"]})
        return replace(found, findings=[*found.findings, failure.finding])
    if recording.mapping.task:
        episode = episode.with_task(recording.mapping.task)
    return replace(found, episode=episode, findings=[*found.findings, *recording.findings])
