"""Describes one episode of any layout, and accounts for every array and attribute that it has."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import h5py
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.manifest import Fact
from robo_assets.episode import left_out
from robo_assets.episode.record import ACTION, STATE, Episode
from robo_assets.episode.stream import Stream
from robo_assets.formats import hdf5
from robo_assets.formats.json_values import json_value
from robo_assets.sources.hdf5.arrays import is_numeric
from robo_assets.sources.hdf5.cameras import Cameras
from robo_assets.sources.hdf5.fields import episode_fields
from robo_assets.sources.hdf5.further import (
    final_observation,
    further_columns,
    given_columns,
    repeats_observation,
    small_arrays,
)
from robo_assets.sources.hdf5.layout import Layout
from robo_assets.sources.hdf5.streams import Steps, is_of_sane_shape
from robo_assets.table import stated
from robo_assets.table.mapping import NEXT_STATE, with_control

_OTHER_RATE = 0.1  # a clock that is further off than this contradicts the stated rate
_SIGNS_SHOWN = 3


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
    arrays, last_rows = _free_arrays(steps, layout)
    small = small_arrays(steps, arrays)
    fields = episode_fields(steps, layout, small)
    cameras = Cameras(steps, layout, fields)
    pictures = cameras.take(_still_free(steps, arrays, small))
    signals |= further_columns(steps, layout, _still_free(steps, arrays, small), signals)
    signals = {name: _with_side(signal, layout) for name, signal in signals.items()}

    lacks = steps.ask_for_alignment() | cameras.lacks
    if given.state is None and STATE not in signals:
        lacks["state"] = f"{layout.about_state} Or name its arrays, or [] for none."
    fps, is_usual = given.fps, False
    if not fps:
        fps, is_usual = _rate(steps, layout, fields, [*signals.values(), *pictures], lacks)
    task, robot = _task(steps, layout, fields), stated.stated_robot(fields)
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
        task=task or layout.task,
        robot_type=robot or layout.robot_type,
        fps=fps,
        num_steps=steps.count,
        streams=[*(_with_stated_names(one, fields) for one in signals.values()), *pictures],
        metadata=dict(fields) | last_rows,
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


def _free_arrays(steps: Steps, layout: Layout) -> tuple[dict[str, hdf5.Node], dict[str, Any]]:
    """Those that nothing has taken yet and that are worth keeping, and `next_obs`'s last rows."""
    free, last_rows = {}, dict[str, Any]()
    for name, array in steps.arrays.items():
        if name in steps.taken:
            continue
        if steps.settings.ignores(name):
            steps.leave_out([name], left_out.IGNORED)
        elif array is None:
            steps.leave_out([name], left_out.UNREADABLE)
        elif name in layout.duplicates:
            steps.leave_out([name], left_out.DUPLICATE)
        elif repeats_observation(steps, name, array):
            last_row = final_observation(steps, name, array)
            last_rows |= last_row
            steps.leave_out([name], left_out.DUPLICATE if last_row else left_out.NEXT_OBSERVATION)
            steps.changes += (f"The last row of {name} is the field {key}." for key in last_row)
        else:
            free[name] = array
    return free, last_rows


def _still_free(
    steps: Steps, arrays: Mapping[str, hdf5.Node], fields: Mapping[str, Any]
) -> dict[str, hdf5.Node]:
    gone = steps.taken | steps.left_out.keys() | fields.keys()
    return {name: array for name, array in arrays.items() if name not in gone}


def _task(steps: Steps, layout: Layout, fields: stated.Levels) -> str:
    """What the file states, without what its layout has only by convention."""
    own = dict(_constant_texts(steps)) | dict(fields.maps[0])
    by_layout = "" if "task" in layout.conventions else layout.task
    return (
        stated.stated_instruction(own)
        or by_layout
        or stated.stated_task(ChainMap(own, *fields.maps[1:]))
    )


def _constant_texts(steps: Steps) -> Iterator[tuple[str, str]]:
    """Of the arrays that are named as a task, and repeat one text in every row."""
    for name, array in steps.arrays.items():
        key = name.rpartition("/")[2]
        if array is None or not stated.is_task_field(key) or steps.settings.ignores(name):
            continue
        with suppress(BadInput), hdf5.decoding(steps.path):
            is_text = array.ndim and h5py.check_string_dtype(array.dtype)
            if is_text and is_of_sane_shape(array.shape) and array.nbytes <= hdf5.MAX_ARRAY_BYTES:
                texts = set(array[()].flat)
                if len(texts) == 1:
                    yield key, json_value(texts.pop())


def _rate(
    steps: Steps,
    layout: Layout,
    fields: Mapping[str, Any],
    streams: Sequence[Stream],
    lacks: dict[str, str],
) -> tuple[float | None, bool]:
    """Also whether it is only the recorder's usual one. Without a rate, it asks in `lacks`."""
    rates = {"its layout": layout.fps} if layout.fps else {}
    # Beside a layout's rate, a `dt` is rather that of the physics.
    rates |= stated.stated_rates(steps.path, fields, "hdf5", by_period=not layout.fps)
    joints = [one for one in streams if not one.is_camera and one.name in (ACTION, STATE)]
    rates |= _rates_of_streams(steps, fields, joints)
    fps = next(iter(rates.values()), layout.usual_fps)

    # A camera's own rate may be that of the device, so it can only contradict.
    nested = _rates_of_streams(steps, fields, [one for one in streams if one.is_camera])
    for place in () if rates else steps.nodes:
        nested = stated.rates_at(fields, place) | nested
    signs = {f"Its {name} gives": rate for name, rate in nested.items() if name not in rates}
    signs |= {f"Its {clock} runs at": rate for clock, rate in _measured_rates(steps)}
    against = [sign for sign, rate in signs.items() if not fps or abs(rate / fps - 1) > _OTHER_RATE]
    shown = (against or list(signs))[:_SIGNS_SHOWN]
    evidence = "".join(f" {sign} {signs[sign]:.4g} a second." for sign in shown)
    if not fps:
        lacks["rate"] = layout.about_rate + evidence
    elif max(rates.values(), default=fps) > min(rates.values(), default=fps) * 1.001:
        listed = " and ".join(f"{rate:g} by {name}" for name, rate in rates.items())
        lacks["rate"] = f"It states {listed}.{evidence}"
    elif against:
        said = "It states" if rates else "Its recorder's usual rate is"
        lacks["rate"] = f"{said} {fps:g}.{evidence}"
    return (None, False) if "rate" in lacks else (fps, not rates)


def _rates_of_streams(
    steps: Steps, fields: Mapping[str, Any], streams: Sequence[Stream]
) -> dict[str, float]:
    """In steps a second, by the field that states each."""
    arrays = [name for one in streams for name in one.recorded_as if name not in steps.unaligned]
    return {
        name: rate / steps.rows_per_step.get(array, 1)
        for array in arrays
        for name, rate in stated.rates_of_array(fields, array).items()
    }


def _measured_rates(steps: Steps) -> Iterator[tuple[str, float]]:
    for name, array in steps.arrays.items():
        if array is None or not stated.is_clock(name) or steps.settings.ignores(name):
            continue
        with suppress(BadInput), hdf5.decoding(steps.path):
            is_single = is_numeric(array) and array.size == len(array)
            is_by_step = is_single and len(array) in (steps.count, steps.count + 1)
            if is_by_step and (rate := stated.measured_rate(name, array[()])):
                yield name, rate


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
