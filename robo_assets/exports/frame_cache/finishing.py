"""The last step of a cache: names its files, says what each holds, and writes cache.json."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from robo_assets.core.findings import Finding, warning
from robo_assets.core.manifest import Frames, Origin
from robo_assets.core.names import counted, human_bytes
from robo_assets.core.plan import Outcome, Output, Result, Unit
from robo_assets.exports.frame_cache.index import (
    CACHE_FILE,
    FRAMES_SUFFIX,
    ROWS_SUFFIX,
    CachedEpisode,
    CacheIndex,
    Place,
    Psnr,
    frames_content,
    rows_content,
    segment_key,
)
from robo_assets.exports.frame_cache.jobs import RECORDS, CachedFrames, WriteFrames, WriteRows
from robo_assets.sets.contents import Entry
from robo_assets.sets.index import camera_key
from robo_assets.sets.lineage import lineage, signal_lineage
from robo_assets.sets.reading import Files


def finish_cache(
    name: str,
    codec: Literal["lossless", "jpeg"],
    entries: Sequence[Entry],
    sizes: list[tuple[int, int]],
    files: Files,
    units: Sequence[Unit],
    outcomes: Sequence[Outcome],
    scratch: Path,
) -> Result:
    done = [(unit.job, outcome) for unit, outcome in zip(units, outcomes, strict=True)]
    rows = [(job, outcome) for job, outcome in done if isinstance(job, WriteRows)]
    filmed = [(job, outcome) for job, outcome in done if isinstance(job, WriteFrames)]
    ids = [entry.episode.id for entry in entries]
    owners = [number for number in range(len(entries)) for _ in sizes]
    faults = [outcome.rejected for _, outcome in rows if outcome.rejected]
    for owner, (_, outcome) in zip(owners, filmed, strict=True):
        faults += [outcome.rejected.or_exclude(ids[owner])] if outcome.rejected else []
    if faults:
        return Result([], findings=faults, failure=faults[0])

    def hash_of(path: str) -> str:
        return files[path][1]

    # By name, as copies of an episode share their files.
    paths: dict[str, Path] = {}
    sources: dict[str, list[Frames]] = defaultdict(list)
    places: list[list[Place]] = []  # of each episode: its rows, then its cameras
    for group, outcome in rows:
        paths[file := group.key + ROWS_SUFFIX], start = outcome.files[RECORDS], 0
        for record, member in enumerate(group.members):
            for signal in member.episode.signals.values():
                sources[file] += signal_lineage(ids[len(places)], member, signal, start)
            places.append([Place.sealed(group.key, record, 1, rows_content(member, hash_of))])
            start += member.num_steps
    findings: list[Finding] = []
    cameras: dict[str, tuple[int, CachedFrames]] = {}
    for owner, (job, outcome) in zip(owners, filmed, strict=True):
        episode_id, camera, first = ids[owner], job.camera, job.positions.start
        paths[file := job.key + FRAMES_SUFFIX], count = outcome.files[RECORDS], len(job.positions)
        shown = lineage(camera_key(camera.name), 0, episode_id, camera, job.positions)
        sources[file] += [one for one in shown if one not in sources[file]]  # segments share it
        content = frames_content(camera, job.size, hash_of)
        places[owner].append(Place.sealed(job.key, first, count, content))
        written = msgspec.convert(outcome.data, CachedFrames)
        cameras[job.key] = count - len(written.undecodable), written
        findings += _undecodable(job, written, entries[owner])

    frames = sum(count for count, _ in cameras.values())
    psnr = None
    if codec == "jpeg" and frames:
        overall = sum(written.summed_error for _, written in cameras.values()) / frames
        worst = max(written.worst_error for _, written in cameras.values())
        psnr = Psnr(_decibels(overall), _decibels(worst))
    counts = Counter(ids)
    episodes = {
        name if counts[name] == 1 else segment_key(entry): CachedEpisode(own[0], tuple(own[1:]))
        for name, entry, own in zip(ids, entries, places, strict=True)
    }
    index = CacheIndex(codec=codec, psnr_db=psnr, sizes=sizes, episodes=episodes)
    (scratch / CACHE_FILE).write_bytes(msgspec.json.encode(index) + b"\n")
    origins = [Origin(one.episode_id, one.source_path) for own in sources.values() for one in own]
    outputs = [Output(file, path, frames=sources[file]) for file, path in paths.items()]
    outputs.append(Output(CACHE_FILE, scratch / CACHE_FILE, origins, entry=True))
    size = sum(path.stat().st_size for path in paths.values())
    return Result(outputs, findings=findings, summary=_summary(name, index, frames, size))


def _undecodable(job: WriteFrames, written: CachedFrames, entry: Entry) -> Iterator[Finding]:
    """Those that a trim has cut off do not count."""
    lost = {job.positions[record] for record in written.undecodable}
    steps, episode_id = map(entry.raw_step, range(entry.member.num_steps)), entry.episode.id
    if shown := lost and lost.intersection(map(job.camera.position, steps)):
        cause = (
            f"{counted(len(shown), 'frame')} from frame {min(shown):,} on cannot be decoded, so "
            "the cache lacks them, and their samples fail as they would without it."
        )
        remedy = f"Copy the video again, or trim or exclude {episode_id}."
        yield warning("frames_not_cached", job.camera.path, cause, remedy).about(episode_id)


def _decibels(squared_error: float) -> float | None:
    return round(10 * math.log10(255**2 / squared_error), 1) if squared_error else None


def _summary(name: str, index: CacheIndex, frames: int, size: int) -> dict[str, object]:
    summary: dict[str, object] = {"episodes": len(index.episodes), "pictures": frames}
    held = f"{counted(frames, 'picture')} in {human_bytes(size)}, {index.codec}"
    if (psnr := index.psnr_db) and psnr.overall:
        summary |= {"psnr_db": psnr.overall, "worst_frame_psnr_db": psnr.worst_frame}
        held += f" at a PSNR of {psnr.overall} dB ({psnr.worst_frame} dB in the worst frame)"
    return summary | {"codec": index.codec, "headline": f"The cache of {name} holds {held}."}
