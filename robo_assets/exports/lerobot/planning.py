"""Plans one export: a unit for each video and for each run of rows, then the datasets."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from robo_assets.core.advice import under
from robo_assets.core.digest import digest
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.manifest import Layout, Manifest
from robo_assets.core.names import counted
from robo_assets.core.plan import Outcome, Output, Plan, Result, Unit
from robo_assets.core.recipe import Request
from robo_assets.episode.record import TIMESTAMP
from robo_assets.episode.stream import Stream
from robo_assets.exports.lerobot import refusals
from robo_assets.exports.lerobot.changes import episode_changes
from robo_assets.exports.lerobot.dataset import ExportedEpisode, place_videos, write_datasets
from robo_assets.exports.lerobot.metadata import LAYOUTS
from robo_assets.exports.lerobot.packing import MOST_BYTES, StoredVideo
from robo_assets.exports.lerobot.rows import ROWS, WriteRows, read_episodes
from robo_assets.exports.lerobot.video_formats import camera_formats, is_video_of_size
from robo_assets.exports.lerobot.videos import VIDEO, ExportedVideo, Target, WriteVideo
from robo_assets.formats.so100_index import STATS_FILE
from robo_assets.formats.video.format import VideoFormat
from robo_assets.sets.index import Member, SetIndex, read_set
from robo_assets.sets.reading import camera_content, content_key, signals_only, unit_groups
from robo_assets.sets.settings import SetSettings, SetsSettings
from robo_assets.sets.slow_reads import SLOW_KEYFRAME_INTERVAL
from robo_assets.storage.regular_files import read_regular

_VERSION = 2
_ENCODED_BYTES_PER_PIXEL = 0.04
_ENCODER_BYTES, _ENCODER_BYTES_PER_PIXEL = 100 << 20, 200
_EVEN_SECONDS = 2e-3  # float32 stamps are this far off after some hours


def plan_export(
    request: Request[SetsSettings],
    version: Literal["v2.1", "v3.0"],
    folder: Path,
    root: Path,
    held_out: Path,
) -> Plan:
    home, settings = request.scope.home, request.scope.settings.sets[request.name]
    built = next((p.manifest for parents in request.upstream.values() for p in parents), None)
    if built is None:
        raise BadInput("set_empty", root, "Its set has not been built.", "Build training_set.")
    changes = episode_changes(request, built, root)
    if not built.files:  # exclusions have emptied it
        return Plan([], lambda outcomes, scratch: Result([], findings=changes))
    index = read_set(home, built)
    roots = {"train": root, "validation": held_out}
    refusals.require_no_feedback(index, roots.values())
    refusals.require_plain_camera_names(index, by_flags=home.embedded)
    if not settings.without_weights:
        refusals.require_no_weights(index, root, by_flags=home.embedded)
    if version == "v2.1":
        refusals.require_even_float32_clock(index, root)

    stats = msgspec.json.decode(read_regular(home.absolute(built.fingerprint.folder) / STATS_FILE))
    dtypes = {name: feature.dtype for name, feature in index.features.items()}
    row_units = [_row_unit(group, index, dtypes) for group in unit_groups(index.episodes)]
    formats = camera_formats(index, settings.codec, _settled_formats(request.previous, index))
    video_units = [
        _video_unit(
            member, camera, index, _target(settings, index, camera, version, formats[camera.name])
        )
        for member in index.episodes
        for camera in member.episode.cameras
    ]
    places = {split: os.path.relpath(path, folder) for split, path in roots.items()}
    # Trainers open videos by an episode's position.
    layout = Layout([f"{member.episode.id} {member.split}" for member in index.episodes], "append")

    def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
        rows, videos = outcomes[: len(row_units)], iter(outcomes[len(row_units) :])
        filmed = [[next(videos) for _ in index.cameras] for _ in index.episodes]
        faults = [outcome.rejected for outcome in rows if outcome.rejected]
        findings = []
        for member, cameras in zip(index.episodes, filmed, strict=True):
            faults += [
                one.rejected.or_exclude(member.episode.id) for one in cameras if one.rejected
            ]
            findings += [f.about(member.episode.id) for one in cameras for f in one.findings]
        if faults:
            return Result([], findings=faults, failure=faults[0])
        keys = (unit.key for unit in video_units)
        episodes = [
            ExportedEpisode(member, [_stored(next(keys), outcome) for outcome in cameras])
            for member, cameras in zip(index.episodes, filmed, strict=True)
        ]
        episodes = place_videos(episodes, version, index.fps, scratch)
        values = read_episodes([outcome.files[ROWS] for outcome in rows], dtypes)
        outputs, not_finite = write_datasets(
            index, stats, version, episodes, values, places, scratch
        )
        for column, member in not_finite.items():
            cause = f"{column} holds NaN or infinity, so the export has no statistics of it."
            remedy = (
                f"If a policy reads it, mend it. The first such episode is {member.episode.id}."
            )
            findings.append(warning("column_not_finite", member.episode.paths[0], cause, remedy))
        if root == home.root:  # the records lie inside it, and name this machine's folders
            (scratch / "ignore").write_text(f"{home.records.name}/\n")
            outputs.append(
                Output(os.path.normpath(f"{places['train']}/.gitignore"), scratch / "ignore")
            )
        stored = [video for episode in episodes for video in episode.videos]
        written = [one.video for one in stored]
        distances = [seconds for outcome in rows for seconds in outcome.data]
        findings += [*_uneven_clock(index, distances), *_about_videos(written, version, root)]
        return Result(
            outputs,
            findings=[*changes, *findings],
            layout=layout,
            summary=_summary(index, written, version, home.relative(root)),
            memory={"formats": formats},
            packed_units={one.key: (one.path, one.video) for one in stored},
        )

    claims = [
        os.path.normpath(f"{glob.escape(place)}/{pattern}")
        for place in places.values()
        if not place.startswith("..")
        for pattern in ("data/*/*.parquet", "meta/episodes/*/*.parquet", "videos/*/*/*.mp4")
    ]
    finish_bytes = sum(unit.output_bytes for unit in row_units)
    if LAYOUTS[version].packs_videos:
        finish_bytes += _packing_bytes(video_units, request.previous, len(index.cameras))
    return Plan([*row_units, *video_units], finish, layout, claims, finish_bytes)


def _stored(key: str, outcome: Outcome) -> StoredVideo:
    return StoredVideo(key, outcome.files[VIDEO], msgspec.convert(outcome.data, ExportedVideo))


def _row_unit(group: Sequence[Member], index: SetIndex, dtypes: dict[str, str]) -> Unit:
    bare = [signals_only(member, (*dtypes, TIMESTAMP)) for member in group]
    files = {path: index.files[path] for member in bare for path in member.episode.paths}
    row_bytes = 4 * sum(feature.dim for feature in index.features.values())
    return Unit(
        key=digest("rows", _VERSION, content_key(bare, files), dtypes, index.fps),
        base=Path(next(iter(files))),
        job=WriteRows(bare, dtypes, index.fps, files),
        output_bytes=row_bytes * sum(member.num_steps for member in bare),
    )


def _target(
    settings: SetSettings, index: SetIndex, camera: Stream, version: str, video_format: VideoFormat
) -> Target:
    size = index.cameras[camera.name]
    may_be_cut = is_video_of_size(camera, size)
    return Target(
        size=size,
        fps=index.fps,
        format=video_format,
        crf=settings.crf,
        keyframe_interval=settings.keyframe_interval,
        # v2.1 has no from_timestamp.
        exact_start=may_be_cut and (settings.exact_cuts or version == "v2.1"),
        exact_end=may_be_cut and settings.exact_cuts,
    )


def _settled_formats(previous: Manifest | None, index: SetIndex) -> dict[str, VideoFormat]:
    """Those of the last build, unless episodes have been added since."""
    if not (previous and previous.layout) or len(index.episodes) > len(previous.layout.items):
        return {}
    return msgspec.convert(previous.memory.get("formats", {}), dict[str, VideoFormat])


def _packing_bytes(units: Sequence[Unit], previous: Manifest | None, cameras: int) -> int:
    """New videos are written again when they are packed, and so is a file of each camera."""
    kept = sum(unit.output_bytes for unit in units if previous and unit.key in previous.units)
    new = sum(unit.output_bytes for unit in units) - kept
    return new + min(kept, cameras * MOST_BYTES)


def _video_unit(member: Member, camera: Stream, index: SetIndex, target: Target) -> Unit:
    size, file_hash = index.files[camera.path]
    content, origin = camera_content(camera, file_hash)
    positions = [camera.position(step) - origin for step in member.source_steps]
    pixels = target.size[0] * target.size[1]
    is_copy = is_video_of_size(camera, target.size) and not camera.own_frames
    return Unit(
        key=digest("video", _VERSION, content, positions, target),
        base=Path(camera.path),
        job=WriteVideo(camera, member.source_steps, target, {camera.path: (size, file_hash)}),
        output_bytes=size if is_copy else int(member.num_steps * pixels * _ENCODED_BYTES_PER_PIXEL),
        memory_bytes=_ENCODER_BYTES + _ENCODER_BYTES_PER_PIXEL * pixels,
    )


def _uneven_clock(index: SetIndex, distances: Sequence[float]) -> Iterator[Finding]:
    uneven = [
        pair for pair in zip(distances, index.episodes, strict=True) if pair[0] > _EVEN_SECONDS
    ]
    if uneven:
        worst, member = max(uneven, key=lambda pair: pair[0])
        cause = (
            f"In {counted(len(uneven), 'episode')}, the recording's clock is not the export's even "
            f"one. The worst distance is {worst * 1000:,.1f} ms, in {member.episode.id}."
        )
        report = warning if worst > 1 / index.fps else info
        remedy = "Each row keeps its own frame. Exclude an episode if its timing matters."
        yield report("clock_evened", member.episode.paths[0], cause, remedy)


def _about_videos(written: Sequence[ExportedVideo], version: str, root: Path) -> Iterator[Finding]:
    if spare := sum(video.frames_before + video.frames_after for video in written):
        cause = f"Its videos keep {counted(spare, 'frame')} of their recordings that no row shows."
        yield warning("trimmed_frames_kept", root, cause, "Leave `exact_cuts` out to cut them.")
    longest = max((video.keyframe_interval for video in written), default=0)
    if longest > SLOW_KEYFRAME_INTERVAL:
        cause = (
            f"Its videos have up to {longest:,} frames to a keyframe, so shuffled reads are slow."
        )
        remedy = f"`keyframe_interval = 2` {under('sets.<name>')} encodes them."
        yield info("long_keyframe_interval", root, cause, remedy)
    if version == "v2.1" and (others := {video.format.codec for video in written} - {"h264"}):
        cause = f"It has {' and '.join(sorted(others))} video, which GR00T's decoder may lack."
        remedy = f'`codec = "h264"` {under("sets.<name>")} encodes it.'
        yield info("codec_not_h264", root, cause, remedy)


def _summary(
    index: SetIndex, written: Sequence[ExportedVideo], version: str, root: str
) -> dict[str, object]:
    methods = Counter(f"{v.method} ({v.why})" if v.why else v.method for v in written)
    done = ", ".join(f"{count:,} {method}" for method, count in methods.most_common()) or "none"
    where = "" if root == "." else f" in {root}"
    return {
        "episodes": len(index.episodes),
        "frames": sum(member.num_steps for member in index.episodes),
        "videos": dict(methods),
        "headline": f"The videos of the {version} export{where}: {done}.",
    }
