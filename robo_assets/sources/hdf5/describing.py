"""Describes one episode of any layout, and accounts for every array and attribute that it has."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.manifest import Fact
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Stream
from robo_assets.formats import hdf5
from robo_assets.sources.hdf5 import stated
from robo_assets.sources.hdf5.arrays import is_numeric
from robo_assets.sources.hdf5.attributes import (
    SCENE,
    attributes,
    episode_metadata,
    inherited_metadata,
)
from robo_assets.sources.hdf5.cameras import Cameras
from robo_assets.sources.hdf5.further import (
    further_columns,
    given_columns,
    repeats_observation,
    small_arrays,
)
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.streams import Steps
from robo_assets.table.mapping import NEXT_STATE, with_control
from robo_assets.table.success import SUCCESS

_OTHER_RATE = 0.1  # a clock that is further off than this contradicts the stated rate


@dataclass(frozen=True)
class Hdf5Episode:
    episode: Episode
    layout: Layout
    steps: Steps
    trajectory: list[str]  # the datasets that tell it from any other, whatever the settings
    facts: dict[str, Fact] = field(default_factory=dict)  # that only this layout has


def mapped_episode(steps: Steps, layout: Layout) -> Hdf5Episode:
    """For a layout that is only a mapping."""
    signals = steps.action_and_state(layout)
    return Hdf5Episode(described(steps, layout, signals), layout, steps, steps.trajectory([]))


def described(steps: Steps, layout: Layout, signals: Mapping[str, Stream]) -> Episode:
    """`signals` are the action and the state."""
    given = steps.settings
    signals = {**signals, **given_columns(steps)}
    arrays = _free_arrays(steps, layout)
    small = small_arrays(steps, arrays)
    fields = _fields(steps, layout, small)
    cameras = Cameras(steps, layout, fields)
    pictures = cameras.take(_still_free(steps, arrays, small))
    signals |= further_columns(steps, layout, _still_free(steps, arrays, small), signals)
    signals = {name: _with_side(signal, layout) for name, signal in signals.items()}

    lacks = steps.ask_for_alignment() | cameras.lacks
    if given.state is None and STATE not in signals:
        lacks["state"] = f"{layout.about_state} Or name its arrays, or [] for none."
    fps, is_usual = given.fps, False
    if not fps:
        fps, is_usual = _rate(steps, layout, fields, lacks)
    task, robot = stated.stated_task(fields), stated.stated_robot(fields)
    if not (task or layout.task):
        lacks["task"] = "The file does not say its task."
    is_usual_action = given.action is None or signals[ACTION].control != "unknown"
    applies = {
        "fps": is_usual,
        "task": not task,
        "robot_type": not robot,
        "state": STATE in signals,
        "control": is_usual_action and given.action != NEXT_STATE,
        **{key: key in cameras.conventions_used for key in ("bgr", "upside_down", "depth_unit")},
    }
    episode = Episode(
        task=(task or layout.task) if "task" in layout.conventions else (layout.task or task),
        robot_type=robot or layout.robot_type,
        fps=fps,
        num_steps=steps.count,
        streams=[*(_with_stated_names(one, fields) for one in signals.values()), *pictures],
        metadata=fields,
        broken_cameras=cameras.broken,
        lacks=lacks,
        left_out=steps.left_out,
        conventions={
            key: text for key, text in layout.conventions.items() if applies.get(key, True)
        },
        changes=list(dict.fromkeys(steps.changes)),
        pairing=layout.pairing,
    )
    return with_control(episode, given)


def _free_arrays(steps: Steps, layout: Layout) -> dict[str, hdf5.Node]:
    """Those that nothing has taken yet, and that are worth keeping."""
    free = {}
    for name, array in steps.arrays.items():
        if name in steps.taken:
            continue
        if steps.settings.ignores(name):
            steps.leave_out([name], left_out.IGNORED)
        elif array is None:
            steps.leave_out([name], left_out.UNREADABLE)
        elif name in layout.duplicates or repeats_observation(steps, name, array):
            steps.leave_out([name], left_out.DUPLICATE)
        else:
            free[name] = array
    return free


def _still_free(
    steps: Steps, arrays: Mapping[str, hdf5.Node], fields: Mapping[str, Any]
) -> dict[str, hdf5.Node]:
    gone = steps.taken | steps.left_out.keys() | fields.keys()
    return {name: array for name, array in arrays.items() if name not in gone}


def _fields(steps: Steps, layout: Layout, small: Mapping[str, Any]) -> dict[str, Any]:
    """An attribute of an array or of a group is named by its path, as `obs/qpos/unit`."""
    path, group, findings = steps.path, steps.group, steps.findings
    fields = inherited_metadata(path, group, findings) | layout.metadata
    for name, node in steps.nodes.items():
        if node is not None and not steps.settings.ignores(name):
            own = attributes(path, node, findings)
            fields |= {f"{name}/{key}": value for key, value in own.items()}
    fields |= {**small, **episode_metadata(path, group, findings)}
    if SCENE in group.attrs:
        steps.leave_out([SCENE], left_out.SCENE)
    # A failed episode stays failed, whatever is ignored.
    ignored = [name for name in fields if steps.settings.ignores(name) and name != SUCCESS]
    steps.leave_out(ignored, left_out.IGNORED)
    return {name: value for name, value in fields.items() if name not in ignored}


def _rate(
    steps: Steps, layout: Layout, fields: Mapping[str, Any], lacks: dict[str, str]
) -> tuple[float | None, bool]:
    """Also whether it is only the recorder's usual one. Without a rate, it asks in `lacks`."""
    rates = {"its layout": layout.fps} if layout.fps else stated.stated_rates(steps.path, fields)
    fps = next(iter(rates.values()), layout.usual_fps)
    clock, measured = _measured_rate(steps)
    evidence = f" Its {clock} runs at {measured:.4g} a second." if measured else ""
    if not fps:
        lacks["rate"] = layout.about_rate + evidence
    elif max(rates.values(), default=fps) > min(rates.values(), default=fps) * 1.001:
        listed = " and ".join(f"{rate:g} by {name}" for name, rate in rates.items())
        lacks["rate"] = f"It states {listed}.{evidence}"
    elif measured and abs(measured / fps - 1) > _OTHER_RATE:
        said = "It states" if rates else "Its recorder's usual rate is"
        lacks["rate"] = f"{said} {fps:g}.{evidence}"
    return (None, False) if "rate" in lacks else (fps, not rates)


def _measured_rate(steps: Steps) -> tuple[str, float | None]:
    for name, array in steps.arrays.items():
        if array is None or not stated.is_clock(name) or steps.settings.ignores(name):
            continue
        with suppress(BadInput), hdf5.decoding(steps.path):
            is_by_step = is_numeric(array) and array.size == len(array) == steps.count
            if is_by_step and (rate := stated.measured_rate(name, array[()])):
                return name, rate
    return "", None


def _with_side(signal: Stream, layout: Layout) -> Stream:
    if signal.name in (ACTION, STATE):
        return signal
    top = signal.recorded_as[0].partition("/")[0]
    if top in layout.with_action:
        return replace(signal, side="action")
    return replace(signal, side="observation") if top in layout.with_observation else signal


def _with_stated_names(signal: Stream, fields: Mapping[str, Any]) -> Stream:
    if signal.kind != "vector" or signal.data.options.get("order"):
        return signal
    widths = [end - start for start, end in signal.parts.values()]
    if len(widths) != len(signal.recorded_as):
        widths = [signal.dim or 0] * len(signal.recorded_as)
    pairs = zip(signal.recorded_as, widths, strict=True)
    names = [name for array, dim in pairs for name in stated.stated_names(fields, array, dim)]
    return replace(signal, names=names) if len(names) == signal.dim else signal
