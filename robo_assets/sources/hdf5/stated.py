"""The rate, the colour order and the like, under the names by which recorders state them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.limits import RATES, is_rate
from robo_assets.formats.depth.format import DepthUnit, depth_unit
from robo_assets.sources.hdf5.attributes import GIVE_FPS
from robo_assets.table.success import as_flag

Fields = Mapping[str, Any]  # an episode's metadata

# Names count without their case, their separators, and a group such as `metadata` before them.
_GROUPS = re.compile(r"^(meta|metadata|info|config)/")
_RATE = re.compile(
    r"(control|ctrl|record|recording|sample|sampling|collect|collection|data|frame)?"
    r"(fps|hz|(rate|freq|frequency)(hz)?)|framespersecond"
)
_PERIOD = re.compile(r"(control|ctrl)?(dt|timestep)")
_FASTEST_BY_PERIOD = 200  # a shorter `dt` is rather that of a simulator's physics
_COLOUR_ORDER = re.compile(r"(colou?r|channel|image)?(order|format|space|encoding)")
_TASK = re.compile(r"task(description|text)?|(language|task)?instruction|language|lang|prompt")
_ROBOT = re.compile(r"robot(type|name)?")
_NAMES = re.compile(r"(joint|column|motor)?(names|columns)")

_CLOCK = re.compile(r"(?:^|[/_])(?:time|times|timestamps?|stamps?)(?:_(s|sec|ms|us|ns))?$", re.I)
_TICKS_PER_SECOND = {"s": 1, "sec": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_LIKELY_RATES = 1.5, 900  # within a factor of 1,000, so that at most one unit fits


def stated_rates(path: Path, fields: Fields) -> dict[str, float]:
    """Each that it states, by its field."""
    rates = {}
    for name, value in _named(fields, _RATE):
        if is_rate(rate := _number(value)):
            rates[name] = rate
        elif name == "fps":  # the other names may well mean something else
            cause = f"Its attribute `fps` is {value!s:.40}, not a rate {RATES}."
            raise BadInput("hdf5_rate", path, cause, GIVE_FPS)
    for name, value in () if rates else _named(fields, _PERIOD):
        if 1 / _FASTEST_BY_PERIOD <= (period := _number(value)) < 1:
            rates[name] = float(f"{1 / period:.6g}")
    return rates


def is_clock(array: str) -> bool:
    return bool(_CLOCK.search(array))


def measured_rate(array: str, stamps: NDArray[Any]) -> float | None:
    """Of a clock with a row for each step. Its unit may be inferred, so it is only evidence."""
    steps = np.diff(stamps.ravel().astype(np.float64))
    if not len(steps) or not (steps > 0).all():
        return None
    named = _CLOCK.search(array)
    if named and named[1]:
        return float(_TICKS_PER_SECOND[named[1].lower()] / np.median(steps))
    rates = (float(ticks / np.median(steps)) for ticks in _TICKS_PER_SECOND.values())
    return next((rate for rate in rates if _LIKELY_RATES[0] < rate < _LIKELY_RATES[1]), None)


def stated_bgr(fields: Fields, array: str) -> bool | None:
    """What the array's own attributes say of its colours, or else the episode's."""
    for own in (_of_array(fields, array), fields):
        for _, value in _named(own, re.compile("(is)?bgr")):
            return as_flag(value)
        for _, value in _named(own, _COLOUR_ORDER):
            if order := re.fullmatch(r"(rgb|bgr)a?8?", str(value).lower()):
                return order[1] == "bgr"
    return None


def stated_depth_unit(fields: Fields, array: str) -> DepthUnit | None:
    stated = [
        *_named(_of_array(fields, array), re.compile("(depth)?units?")),
        *_named(fields, re.compile("depthunits?")),
    ]
    return depth_unit(stated[0][1]) if stated else None


def stated_names(fields: Fields, array: str, dim: int) -> list[str]:
    """Those that the array's attributes give to its numbers, if they give one to each."""
    for _, names in _named(_of_array(fields, array), _NAMES):
        if isinstance(names, list) and len(names) == dim:
            return list(map(str, names))
    return []


def stated_task(fields: Fields) -> str:
    """The longest, as a file may have both a task's short name and its instruction."""
    return max(_texts(fields, _TASK), key=len, default="")


def stated_robot(fields: Fields) -> str | None:
    return next(_texts(fields, _ROBOT), None)


def _texts(fields: Fields, pattern: re.Pattern[str]) -> Iterator[str]:
    texts = (value.strip() for _, value in _named(fields, pattern) if isinstance(value, str))
    return filter(None, texts)


def _named(fields: Fields, pattern: re.Pattern[str]) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if pattern.fullmatch(re.sub(r"[ _-]", "", _GROUPS.sub("", name.lower()))):
            is_single = isinstance(value, list) and len(value) == 1 and pattern is not _NAMES
            yield name, value[0] if is_single else value


def _of_array(fields: Fields, array: str) -> dict[str, Any]:
    below = f"{array}/"
    return {name.removeprefix(below): fields[name] for name in fields if name.startswith(below)}


def _number(value: Any) -> float:
    with suppress(TypeError, ValueError):
        return 0 if isinstance(value, bool) else float(value)
    return 0
