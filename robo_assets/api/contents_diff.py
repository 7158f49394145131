"""What differs between the contents of two datasets."""

import filecmp
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from robo_assets.api.contents import Contents, Part
from robo_assets.api.samples import Samples
from robo_assets.catalog.differences import Difference, differing
from robo_assets.core.names import counted, some
from robo_assets.formats.lerobot.keys import TRAIN

_SHOWN_NUMBERS = 8
_PICTURES_AT_ONCE = 16
_FORMAT_ROUNDING = 1e-9  # of sums over the same rows in another order


class _Pair(NamedTuple):
    name: str
    old: Part | None
    new: Part | None


def contents_differences(old: Contents, new: Contents) -> list[Difference]:
    filecmp.clear_cache()  # it would take a file of the same size and mtime for unchanged
    pairs = list(_pairs(old.parts, new.parts))
    totals = [f"{sum(part.frames for part in side.parts):,}" for side in (old, new)]
    rows = list(differing("total", {"frames": totals[0]}, {"frames": totals[1]}))
    of_all = list(_forms(old.parts, new.parts))
    rows += [*of_all, *_order(old, new, pairs)]
    told = {(row.kind, row.name) for row in of_all}
    for pair in pairs:
        rows += _of_episode(pair, told)
    # A trainer normalises with the stored ones, which need not be those of these rows.
    rows += list(_statistics(old.statistics, new.statistics)) or _statistics(
        old.stored_statistics, new.stored_statistics
    )
    if not rows and old.format == new.format:  # else these would only follow from the others
        rows += differing("statistics", *(_counts(side.stored_statistics) for side in (old, new)))
        rows += differing("detail", old.details(), new.details())
    return rows


def _forms(old: Sequence[Part], new: Sequence[Part]) -> Iterator[Difference]:
    """The rate, the robot and the streams."""
    for kind in ("rate", "robot"):
        before, after = (_either(getattr(part, kind) for part in side) for side in (old, new))
        if before != after:
            yield Difference.of(kind, None, before, after)
    yield from differing("stream", _streams(old), _streams(new))


def _streams(parts: Sequence[Part]) -> dict[str, str]:
    keys = dict.fromkeys(key for part in parts for key in part.streams)
    return {key: _either(part.streams.get(key) for part in parts) or "" for key in keys}


def _either(texts: Iterable[str | None]) -> str | None:
    return " or ".join(sorted(set(filter(None, texts)))) or None


def _pairs(old: Sequence[Part], new: Sequence[Part]) -> Iterator[_Pair]:
    """The parts of one recording pair up by their content where they can, and else in order."""
    by_source: dict[str, tuple[list[Part], list[Part]]] = defaultdict(lambda: ([], []))
    for side, parts in enumerate((old, new)):
        for part in parts:
            by_source[part.source_id][side].append(part)
    for source_id, (before, after) in by_source.items():
        partners: dict[int, int] = {}  # the place in `before` of each in `after`
        likenesses: list[Callable[[Part], object]] = [lambda part: part.identity, lambda part: None]
        free = list(range(len(before)))
        for likeness in likenesses:
            for place, part in enumerate(after):
                alike = next((at for at in free if likeness(before[at]) == likeness(part)), None)
                if place not in partners and alike is not None:
                    partners[place] = alike
                    free.remove(alike)
        has_parts = max(len(before), len(after)) > 1
        for place, part in enumerate(after):
            name = f"{source_id} (part {place + 1})" if has_parts else source_id
            yield _Pair(name, before[partners[place]] if place in partners else None, part)
        for place in free:
            name = f"{source_id} (part {place + 1})" if has_parts else source_id
            yield _Pair(name, before[place], None)


def _order(old: Contents, new: Contents, pairs: Sequence[_Pair]) -> Iterator[Difference]:
    kept = [one for one in pairs if one.old and one.new and one.old.split == one.new.split]
    names = {id(part): pair.name for pair in kept for part in (pair.old, pair.new)}
    before, after = ([names[id(p)] for p in side.parts if id(p) in names] for side in (old, new))
    for first, second in zip(before, after, strict=True):
        if first != second:
            yield Difference.of("order", "the first that differs", first, second)
            return


def _of_episode(pair: _Pair, told: Collection[tuple[str, str | None]]) -> Iterator[Difference]:
    """`told` has the kind and the name of what was said of the whole dataset."""
    name, old, new = pair
    if not (old and new):
        frames = [_size(part) if part else None for part in (old, new)]
        yield Difference.of("episode", name, *frames)
        return
    yield from differing("frames", {name: str(old.frames)}, {name: str(new.frames)})
    if old.frames == new.frames and old.steps != new.steps:
        yield Difference.of("range", name, old.steps, new.steps)
    yield from differing("task", {name: old.tasks}, {name: new.tasks})
    yield from differing("split", {name: old.split}, {name: new.split})
    for row in _forms([old], [new]):
        if (row.kind, row.name) not in told:
            yield row._replace(name=f"{name}: {row.name}" if row.name else name)
    for row in differing("field", old.fields, new.fields):
        yield row._replace(name=f"{name}: {row.name}")
    if old.frames != new.frames or old.episode is None or new.episode is None:
        return
    for key, before in old.episode.items():
        if key in new.episode and before.shape == new.episode[key].shape:
            compare = _pictures if before.stream.is_camera else _values
            yield from compare(f"{name}: {key}", before, new.episode[key])


def _size(part: Part) -> str:
    return counted(part.frames, "frame") + ("" if part.split == TRAIN else f" ({part.split})")


def _values(name: str, old: Samples, new: Samples) -> Iterator[Difference]:
    before, after = (side[:].reshape(len(side), -1) for side in (old, new))
    unequal = (before != after) & ((before == before) | (after == after))  # NaN is like NaN
    if unequal.any():
        frame, place = np.argwhere(unequal)[0]
        count = counted(int(unequal.any(axis=1).sum()), "frame")
        was = f"{before[frame, place]!s} at [{frame}, {place}]"
        yield Difference.of("values", name, was, f"{after[frame, place]!s}; {count} in all")


def _pictures(name: str, old: Samples, new: Samples) -> Iterator[Difference]:
    """The mean difference tells another encoding, of a level or two, from another picture."""
    if _are_same_bytes(old, new):
        return
    gaps: list[float] = []
    for start in range(0, len(old), _PICTURES_AT_ONCE):
        steps = slice(start, start + _PICTURES_AT_ONCE)
        for before, after in zip(old[steps], new[steps], strict=True):
            is_same = np.array_equal(before, after, equal_nan=True)
            gaps.append(0.0 if is_same else _mean_gap(before, after))
    if unequal := np.flatnonzero(gaps).tolist():
        worst = int(np.argmax(gaps))
        frames = f"{len(unequal):,} of {counted(len(gaps), 'frame')}"
        yield Difference.of(
            "pictures", name, frames, f"mean gap {gaps[worst]:.3g} at frame {worst}"
        )


def _mean_gap(before: Any, after: Any) -> float:
    """Never 0, also where two depth maps differ only in which values are missing."""
    gap = np.abs(np.nan_to_num(before.astype(float)) - np.nan_to_num(after.astype(float))).mean()
    return float(gap) or float(np.finfo(float).eps)


def _are_same_bytes(old: Samples, new: Samples) -> bool:
    """Then nothing needs decoding."""
    first, second = old.stream, new.stream
    if first.relocated(lambda path: "") != second.relocated(lambda path: ""):
        return False
    return all(
        os.path.isfile(one) and filecmp.cmp(one, other, shallow=False)
        for one, other in zip(first.paths, second.paths, strict=True)
    )


def _statistics(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[Difference]:
    """Of the streams that both have in one shape."""
    for name in (name for name in old if name in new and old[name].shape == new[name].shape):
        before, after = old[name], new[name]
        same = np.isclose(before, after, rtol=_FORMAT_ROUNDING, atol=1e-12, equal_nan=True)
        if not same.all():
            yield Difference.of("statistics", name, *_told_apart(before, after, int(same.argmin())))


def _counts(statistics: Mapping[str, Any]) -> dict[str, str]:
    return {name: counted(len(values), "number") for name, values in statistics.items()}


def _told_apart(before: Any, after: Any, place: int) -> list[str]:
    """With the digits that it takes to show a difference at this place, and from there if long."""
    digits = next(n for n in range(4, 18) if f"{before[place]:.{n}g}" != f"{after[place]:.{n}g}")
    start = 0 if place < _SHOWN_NUMBERS else place
    opening = f"from [{start}]: " if start else ""
    return [
        opening + some([f"{value:.{digits}g}" for value in side[start:]], _SHOWN_NUMBERS)
        for side in (before, after)
    ]
