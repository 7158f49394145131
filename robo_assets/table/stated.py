"""The rate, the colour order and the like, under the names by which recorders state them."""

import re
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robo_assets.core.advice import under
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.core.limits import RATES, is_rate
from robo_assets.table.success import as_flag

Fields = Mapping[str, Any]  # an episode's metadata
Levels = ChainMap[str, Any]  # the same, whose `maps` are its own and then the inherited

METADATA_GROUPS = ("meta", "metadata", "info", "config")

# Names count without their case, their separators, and a group such as `metadata` before them.
_GROUPS = re.compile(f"^({'|'.join(METADATA_GROUPS)})/")
_RATE = re.compile(
    r"(control|ctrl|record|recording|sample|sampling|collect|collection|data|frame)?"
    r"(fps|hz|(rate|freq|frequency)(hz)?)|framespersecond"
)
_PERIOD = re.compile(r"(control|ctrl)?(dt|timestep)")
_RULE_OF_A_BAD_RATE = {"hdf5": "hdf5_rate", "rlds": "rlds_rate", "zarr": "zarr_rate"}
_FASTEST_BY_PERIOD = 200  # a shorter `dt` is rather that of a simulator's physics
_COLOUR_ORDER = re.compile(r"(colou?r|channel|image)?(order|format|space|encoding)")
# In the order of their rank.
_INSTRUCTIONS = (
    re.compile(r"((natural)?language|task)?instruction|languageraw"),
    re.compile(r"task(description|text)|lang|language|prompt"),
)
_TASK_NAME = re.compile(r"task")
# What `language` holds where it tells which language is spoken: en-US, English or Français.
_A_LANGUAGE = re.compile(
    r"[a-z]{2,3}([-_]([a-z]{2}|\d{3}|han[st]|latn|cyrl))+(\.utf-?8)?|[a-zà-ÿ]+( \(.*\))?|"
    r"(american|british|us|uk) english|(simplified|traditional|mandarin) chinese|"
    r"(简体|繁體)?中文|英文|英语|日本語|한국어|русский",
    re.IGNORECASE,
)
_ABOUT_PICTURES = re.compile(r"depth|distance|cam|image|sensor", re.IGNORECASE)
_ROBOT = re.compile(r"robot(type|name)?")
_NAMES = re.compile(r"(joint|column|motor)?(names|columns)")

_CLOCK = re.compile(
    r"(?:^|[/_])(?:time|times|timestamps?|stamps?)(?:_(s|sec|ms|us|ns))?(?:/|$)", re.IGNORECASE
)
_TICKS_PER_SECOND = {"s": 1, "sec": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_LIKELY_RATES = 1.5, 900  # within a factor of 1,000, so that at most one unit fits


def stated_rates(
    path: AnyPath, fields: Fields, source: str, *, by_period: bool
) -> dict[str, float]:
    """Each that it states for the whole episode, by its field. `source` is its config table."""
    for name, value in _named(fields, _RATE):
        # The other names may well mean something else.
        if name == "fps" and not is_rate(_number(value)):
            cause = f"Its attribute `fps` is {value!s:.40}, not a rate {RATES}."
            remedy = "Give `fps` " + under(f'{source}.files."GLOB"') + "."
            raise BadInput(_RULE_OF_A_BAD_RATE[source], path, cause, remedy)
    return _rates(fields, by_period=by_period)


def rates_of_array(fields: Fields, array: str) -> dict[str, float]:
    """Those of its own attributes, or else of the nearest group within the episode to state one."""
    for place in _places(array):
        if rates := rates_at(fields, place):
            return rates
    return {}


def rates_at(fields: Fields, place: str) -> dict[str, float]:
    """Those that this very array or group states."""
    rates = _rates(_of_array(fields, place), by_period=True)
    return {f"{place}/{name}": rate for name, rate in rates.items()}


def _rates(fields: Fields, *, by_period: bool) -> dict[str, float]:
    rates = {name: _number(value) for name, value in _named(fields, _RATE)}
    rates = {name: rate for name, rate in rates.items() if is_rate(rate)}
    for name, value in _named(fields, _PERIOD) if by_period and not rates else ():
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


def stated_bgr(fields: Levels, array: str) -> bool | None:
    """What the array's own attributes say of its colours, or else the nearest group's above it."""
    for own in (*(_of_array(fields, place) for place in _places(array)), *fields.maps):
        for _, value in _named(own, re.compile("(is)?bgr")):
            return as_flag(value)
        for _, value in _named(own, _COLOUR_ORDER):
            if order := re.fullmatch(r"(rgb|bgr)a?8?", str(value).lower()):
                return order[1] == "bgr"
    return None


def stated_depth_unit(fields: Levels, array: str) -> str | None:
    """The nearest, in the file's own word. The plain `unit` of a group may be that of joints."""
    plain, of_depth = re.compile("(depth)?units?"), re.compile("depthunits?")
    for place in _places(array):
        is_its_own = place == array or _ABOUT_PICTURES.search(place)
        for _, unit in _named(_of_array(fields, place), plain if is_its_own else of_depth):
            return str(unit)
    return next((str(unit) for own in fields.maps for _, unit in _named(own, of_depth)), None)


def stated_names(fields: Fields, array: str, dim: int) -> list[str]:
    """Those that the array's attributes give to its numbers, if they give one to each."""
    for _, names in _named(_of_array(fields, array), _NAMES):
        if isinstance(names, list) and len(names) == dim:
            return list(map(str, names))
    return []


def stated_instruction(fields: Fields) -> str:
    return next((text for pattern in _INSTRUCTIONS for text in _texts(fields, pattern)), "")


def stated_task(fields: Levels) -> str:
    """An episode's own text outranks an inherited one, and then an instruction a task's name."""
    texts = (stated_instruction(own) or next(_texts(own, _TASK_NAME), "") for own in fields.maps)
    return next(filter(None, texts), "")


def is_task_field(name: str) -> bool:
    return bool(task_fields([name]))


def task_fields(names: Collection[str]) -> list[str]:
    """Those of these names or paths that may hold the task, the likeliest first."""
    return [
        name
        for pattern in (*_INSTRUCTIONS, _TASK_NAME)
        for name in names
        if pattern.fullmatch(_plain(name).rpartition("/")[2])
    ]


def stated_robot(fields: Levels) -> str | None:
    return next((robot for own in fields.maps for robot in _texts(own, _ROBOT)), None)


def as_task(name: str, value: object) -> str:
    """The text of a field that may hold the task. It is empty if that only names a language."""
    text = value.strip() if isinstance(value, str) else ""
    return "" if _plain(name) in ("lang", "language") and _A_LANGUAGE.fullmatch(text) else text


def _texts(fields: Fields, pattern: re.Pattern[str]) -> Iterator[str]:
    return filter(None, (as_task(name, value) for name, value in _named(fields, pattern)))


def _plain(name: str) -> str:
    return re.sub(r"[ _-]", "", _GROUPS.sub("", name.lower()))


def _places(array: str) -> list[str]:
    """The array, and then each group between it and its episode."""
    return [array, *map(str, PurePosixPath(array).parents[:-1])]


def _named(fields: Fields, pattern: re.Pattern[str]) -> Iterator[tuple[str, Any]]:
    for name, value in fields.items():
        if pattern.fullmatch(_plain(name)):
            is_single = isinstance(value, list) and len(value) == 1 and pattern is not _NAMES
            yield name, value[0] if is_single else value


def _of_array(fields: Fields, array: str) -> dict[str, Any]:
    below = f"{array}/"
    return {name.removeprefix(below): fields[name] for name in fields if name.startswith(below)}


def _number(value: Any) -> float:
    with suppress(TypeError, ValueError):
        return 0 if isinstance(value, bool) else float(value)
    return 0
