"""The order of an episode's frames, and the gaps between them, read from their file names."""

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from itertools import pairwise, takewhile
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.names import counted

# A point belongs to the number only in a time: the whole name, or seconds since the epoch.
_NUMBER = re.compile(r"(^[0-9]+\.[0-9]+(?=\.png$)|[0-9]{9,}\.[0-9]+|[0-9]+)")
_ANY_NUMBER = re.compile(r"([0-9]+(?:\.[0-9]+)?)")
_POINTED = re.compile(r"([0-9]+)\.([0-9]+)")
_CAMERA = re.compile(r"(cam|camera|view)[-_ ]?$")
_GAP_STEPS = Decimal("1.5")  # clocks in names jitter, but less than this
_MOST_CAMERAS = 8
_DIGITS = "0123456789"

Numbers = tuple[Decimal, ...]


@dataclass(frozen=True)
class Numbering:
    runs: list[list[str]]  # the frames in order, parted at each gap
    unnumbered: list[str]  # pictures beside the numbered frames, which are left out


def number_frames(folder: Path, names: Sequence[str]) -> Numbering:
    """Raises BadInput unless the names form one series in which each frame has its own place."""
    by_form: dict[tuple[str, ...], dict[str, Numbers]] = defaultdict(dict)
    unnumbered = []
    number = _ANY_NUMBER if _are_seconds(names) else _NUMBER
    for name in names:
        parts = number.split(name.lower())
        if len(parts) == 1:
            unnumbered.append(name)
        else:
            by_form[tuple(parts[::2])][name] = tuple(map(Decimal, parts[1::2]))
    if not by_form:
        return Numbering([sorted(unnumbered)], [])
    series = [
        camera_frames
        for words, form in by_form.items()
        for camera_frames in _split_cameras(words, form)
    ]
    if len(series) > 1:
        raise _several_series(folder, [list(camera_frames) for camera_frames in series], names)
    numbers = series[0]
    ordered = sorted(numbers, key=numbers.__getitem__)
    for before, name in pairwise(ordered):
        if numbers[before] == numbers[name]:
            raise BadInput(
                "frame_number_repeated",
                folder / name,
                f"It has the same number as {before!r}.",
                "Remove one of the two.",
            )
    return Numbering(_runs(ordered, [numbers[name] for name in ordered]), unnumbered)


def _are_seconds(names: Sequence[str]) -> bool:
    """Tells t0.75, t1.0, t1.25, as floats print, from take1.9, take1.10."""
    pointed = [match for match in map(_POINTED.search, names) if match]
    fractions = {match[2] for match in pointed}
    return (
        len({match[1] for match in pointed}) > 1
        and len(set(map(len, fractions))) > 1
        and not any(fraction.endswith("0") for fraction in fractions - {"0"})
    )


def _split_cameras(words: Sequence[str], form: dict[str, Numbers]) -> list[dict[str, Numbers]]:
    """Tells c0_7.png from c1_7.png: a number with few values, under which the rest repeats.

    Cameras with clocks of their own repeat nothing, and show only by the word before the number.
    """
    columns = [len(set(column)) for column in zip(*form.values(), strict=True)]
    varying = [(values, i) for i, values in enumerate(columns) if values > 1]
    if len(varying) < 2:
        return [form]
    values, column = min(varying)
    rests = {numbers[:column] + numbers[column + 1 :] for numbers in form.values()}
    is_camera = len(rests) < len(form) or _CAMERA.search(words[column])
    if values > _MOST_CAMERAS or values == len(form) or not is_camera:
        return [form]
    cameras: dict[Decimal, dict[str, Numbers]] = defaultdict(dict)
    for name, numbers in form.items():
        cameras[numbers[column]][name] = numbers
    return list(cameras.values())


def _runs(names: list[str], numbers: list[Numbers]) -> list[list[str]]:
    """The counter is the first number that grows with every frame; with none, no gap shows."""
    for column in zip(*numbers, strict=True):
        steps = [after - before for before, after in pairwise(column)]
        if steps and min(steps) > 0:
            usual = sorted(steps)[(len(steps) - 1) // 4]
            gaps = [i + 1 for i, step in enumerate(steps) if step > _GAP_STEPS * usual]
            return [names[start:end] for start, end in pairwise([0, *gaps, len(names)])]
    return [names]


def _several_series(folder: Path, series: list[list[str]], names: Sequence[str]) -> BadInput:
    series.sort(key=lambda files: (-len(files), files[0]))
    shown = [
        f"{files[0]!r} ({counted(len(files), 'file')}{_hint(files, names)})" for files in series[:4]
    ]
    return BadInput(
        "several_series",
        folder,
        f"It holds {len(series)} series of pictures, like {' and '.join(shown)}.",
        "Set frame_glob to the one that holds the frames.",
    )


def _hint(series: list[str], names: Sequence[str]) -> str:
    """A frame_glob that picks exactly this series, if a simple one does."""
    start = _common_start(series).rstrip(_DIGITS)
    end = _common_start([name[len(start) :][::-1] for name in series])[::-1].lstrip(_DIGITS)
    width = len(series[0]) - len(start) - len(end)
    for middle in ("*", "[0-9]*", "*[0-9]", "[0-9]" * width):
        pattern = glob.escape(start) + middle + glob.escape(end)
        if [name for name in names if fnmatchcase(name.lower(), pattern.lower())] == series:
            return f", frame_glob {pattern!r}"
    return ""


def _common_start(names: list[str]) -> str:
    columns = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in columns)
