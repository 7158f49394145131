"""Describes one episode of named arrays, and accounts for every array and field that it has."""

from collections import ChainMap
from contextlib import suppress
from itertools import groupby

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.limits import MAX_STEPS
from robo_assets.core.names import counted
from robo_assets.episode import left_out
from robo_assets.episode.record import PAIRING, Episode
from robo_assets.table import stated
from robo_assets.table.arrays.cameras import with_cameras
from robo_assets.table.arrays.recording import ArrayRecording
from robo_assets.table.arrays.roles import Roles, listed, may_be_task, roles_of, vectors_among
from robo_assets.table.arrays.signals import with_columns, with_joints
from robo_assets.table.mapping import with_control
from robo_assets.table.success import SUCCESS

_OTHER_RATE = 0.1  # a clock that is further off than this contradicts the stated rate


def described(recording: ArrayRecording) -> Episode:
    """No picture is decoded. What is odd joins the recording's `findings`."""
    roles, given = roles_of(recording), recording.mapping
    episode = _with_steps(_with_fields(recording), recording, roles)
    episode = replace(episode, left_out=episode.left_out | roles.left_out)
    for add in (with_joints, with_columns, with_cameras, _with_task, _with_rate):
        episode = add(episode, recording, roles)
    if given.state is None and not (roles.state or recording.description):
        vectors = (name for name in vectors_among(recording.arrays) if name not in roles.action)
        question = (
            f"Its vectors are {listed(recording.arrays, vectors)}. Name some, or [] for none."
        )
        episode = replace(episode, lacks=episode.lacks | {"state": question})
    episode = replace(
        episode,
        conventions={**recording.layout.conventions, **episode.conventions},
        needs_no_camera=bool(recording.description) and not (roles.cameras or roles.depth),
    )
    return with_control(episode, given)


def _with_fields(recording: ArrayRecording) -> Episode:
    """A failed episode stays failed, whatever is ignored."""
    episode, description = recording.known, recording.description
    ignored = [name for name in episode.metadata if recording.mapping.ignores(name)]
    ignored = [name for name in ignored if name != SUCCESS]
    fields = {name: value for name, value in episode.metadata.items() if name not in ignored}
    return replace(
        episode.leaving_out(ignored, left_out.IGNORED),
        metadata=fields,
        robot_type=description.robot_type if description else stated.stated_robot(ChainMap(fields)),
        pairing="after" if episode.metadata.get(PAIRING) == "after" else "before",
    )


def _with_steps(episode: Episode, recording: ArrayRecording, roles: Roles) -> Episode:
    if recording.rows > MAX_STEPS:
        cause = f"It has {recording.rows:,} steps, and the limit is {MAX_STEPS:,}."
        raise BadInput("episode_steps", recording.path, cause, "Split it, or exclude it.")
    final_rows, changes = recording.final_rows(), list(episode.changes)
    if not roles.action:
        final_rows = max(final_rows, 1)
        changes.append("Each step's action is the next state, so the last row is no step.")
    elif final_rows:
        changes.append(
            "A row with is_last has no valid action, so it is no step. Its reward and its flags "
            "join the step before. `last_action_valid = true` keeps it."
        )
    if recording.rows <= final_rows:
        cause = f"It has {counted(recording.rows, 'row')}, and no step with a valid action."
        raise BadInput("episode_steps", recording.path, cause, "Exclude the episode.")
    steps = recording.rows - final_rows
    return replace(episode, num_steps=steps, final_rows=final_rows, changes=changes)


def _with_task(episode: Episode, recording: ArrayRecording, roles: Roles) -> Episode:
    """DROID has up to three wordings, and may lack the first."""
    if episode.task:
        return episode
    columns = [name for name in roles.columns.values() if may_be_task(recording.arrays[name])]
    wordings = [name for name in columns if name.startswith(f"{roles.task}_")]
    for array in filter(None, [roles.task, *wordings, *stated.task_fields(columns)]):
        texts = _texts(recording, array)[: episode.num_steps]
        spoken = [(step, text) for step, text in enumerate(texts) if text]
        if starts := [next(run) for _, run in groupby(spoken, lambda pair: pair[1])]:
            said = [f"A step whose {array} is empty has the nearest one before it, or the first."]
            changes = [*episode.changes, *said * (len(spoken) < len(texts))]
            return replace(episode, task=starts[0][1], task_changes=starts[1:], changes=changes)
    if task := stated.stated_task(ChainMap(episode.metadata)):
        return replace(episode, task=task)
    question = f"Its {roles.task} is empty." if roles.task else "It does not say its task."
    return replace(episode, lacks=episode.lacks | {"task": question})


def _texts(recording: ArrayRecording, array: str) -> list[str]:
    values = recording.values(array)
    if values.dtype == object:
        name = array.rpartition("/")[2]
        spoken = {text: stated.as_task(name, text) for text in set(values.flat)}
        return [spoken[text] for text in values[:, 0]]
    try:
        return [bytes(row[row != 0].tolist()).decode().strip() for row in values]
    except ValueError:
        cause = f"{array} holds numbers that are not the bytes of a text."
        raise BadInput("signal_missing", recording.path, cause, "Name it in `ignore`.") from None


def _with_rate(episode: Episode, recording: ArrayRecording, roles: Roles) -> Episode:
    description = recording.description
    if fps := recording.mapping.fps or (description.fps if description else recording.layout.fps):
        return replace(episode, fps=fps)
    rates = stated.stated_rates(recording.path, episode.metadata, recording.source, by_period=False)
    measured = {}
    for array in filter(stated.is_clock, roles.columns.values()):
        with suppress(BadInput):
            values = recording.values(array)
            if values.dtype != object and values.shape[1] == 1:
                measured[array] = stated.measured_rate(array, values)
    signs = [f"It states {rate:g} by {name}." for name, rate in rates.items()]
    signs += [f"Its {name} runs at {rate:.4g} a second." for name, rate in measured.items() if rate]
    if len(set(rates.values())) == 1:
        [fps] = set(rates.values())
        if all(abs(rate / fps - 1) <= _OTHER_RATE for rate in measured.values() if rate):
            return replace(episode, fps=fps)
    question = " ".join(signs if rates else [recording.about_rate, *signs])
    return replace(episode, lacks=episode.lacks | {"rate": question})
