"""From the local times in file names to true epochs."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo
from typing import Literal

from msgspec import Struct

from robo_assets.core.errors import BadInput
from robo_assets.labs.mimicgen.campaign import TIMES_FILE, MimicGenScope
from robo_assets.labs.mimicgen.settings import zone_named
from robo_assets.labs.mimicgen.times_file import Sighting, TimesFile, read_times_file
from robo_assets.storage import is_present

_ZONE_STEP = 900  # every zone is a whole number of quarter hours from UTC
_MTIME_LAG = range(-90, 451)  # seconds after the name's time: a file server's skew, a slow write

Doubt = Literal["offset_borrowed", "offset_unknown", "zone_contradicted"]


class WorkerTimes(Struct, frozen=True):
    epochs: list[float] = []  # of its successes, ascending
    doubt: Doubt | None = None


def times_file(scope: MimicGenScope) -> TimesFile:
    path = scope.raw / TIMES_FILE
    if not is_present(path):
        raise BadInput(
            "times_missing",
            path,
            "It does not exist, and nothing else records when each episode was made.",
            "Copy it here; `robo-assets watch` writes it while a campaign runs. With an empty "
            "file, episodes are ordered by when their workers finished.",
        )
    times = scope.once("times file", lambda: read_times_file(path))
    if times.problem:
        raise BadInput.of(times.problem)
    return times


def worker_times(scope: MimicGenScope, worker: str) -> WorkerTimes:
    name = scope.settings.timezone
    times = scope.once(
        f"times in {name}",
        lambda: true_times(times_file(scope).successes, zone_named(name) if name else None),
    )
    return times.get(worker, WorkerTimes())


def true_times(
    successes: Mapping[str, Mapping[str, Sighting]], zone: tzinfo | None
) -> dict[str, WorkerTimes]:
    offsets = _trusted_offsets(
        [sighting for names in successes.values() for sighting in names.values()]
    )
    ordered = sorted(offsets, key=lambda sighting: (sighting.wall_clock, offsets[sighting]))

    def epoch(sighting: Sighting) -> tuple[float, Doubt | None]:
        if zone:
            time = _in_zone(sighting, zone)
            agrees = sighting not in offsets or time == sighting.wall_clock - offsets[sighting]
            return time, None if agrees else "zone_contradicted"
        if sighting in offsets:
            return sighting.wall_clock - offsets[sighting], None
        if not ordered:
            return sighting.wall_clock, "offset_unknown"
        place = bisect_left(ordered, sighting.wall_clock, key=lambda other: other.wall_clock)
        around = ordered[max(place - 1, 0) : place + 1]
        nearest = min(around, key=lambda other: abs(other.wall_clock - sighting.wall_clock))
        return sighting.wall_clock - offsets[nearest], "offset_borrowed"

    times = {}
    for worker, names in successes.items():
        epochs = [epoch(sighting) for sighting in names.values()]
        doubt = next((doubt for _, doubt in epochs if doubt), None)
        times[worker] = WorkerTimes(sorted(float(time) for time, _ in epochs), doubt)
    return times


def _trusted_offsets(sightings: list[Sighting]) -> dict[Sighting, int]:
    """Seconds east of UTC, for the names whose mtime shows them.

    Most must agree up to whole hours, by which summer time or a container's clock differs.
    Otherwise the column does not hold what we take it for.
    """
    offsets = {}
    timed = {sighting: sighting.mtime for sighting in sightings if sighting.mtime is not None}
    for sighting, mtime in timed.items():
        steps = (sighting.wall_clock - mtime + _MTIME_LAG[-1]) // _ZONE_STEP
        if mtime - (sighting.wall_clock - steps * _ZONE_STEP) in _MTIME_LAG:
            offsets[sighting] = steps * _ZONE_STEP
    for minutes, votes in Counter(offset % 3600 for offset in offsets.values()).items():
        if 2 * votes > len(timed):
            return {
                sighting: offset for sighting, offset in offsets.items() if offset % 3600 == minutes
            }
    return {}


def _in_zone(sighting: Sighting, zone: tzinfo) -> float:
    """When summer time ends an hour comes twice, and the mtime tells which is meant."""
    local = datetime.fromtimestamp(sighting.wall_clock, UTC)
    readings = [local.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1)]
    return min(readings, key=lambda reading: abs(reading - (sighting.mtime or 0)))
