"""Plans a LeRobot export: a unit for each video and for each run of rows, then the datasets."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec

from robo_assets.core.advice import under
from robo_assets.core.digest import digest
from robo_assets.core.findings import Finding, info, warning
from robo_assets.core.manifest import Manifest
from robo_assets.core.names import counted
from robo_assets.core.plan import Outcome, Plan, Result, Unit
from robo_assets.episode.stream import Stream
from robo_assets.exports.clock import uneven_clock
from robo_assets.exports.lerobot.dataset import ExportedEpisode, place_videos, write_datasets
from robo_assets.exports.lerobot.depth import (
    IMAGES,
    ExportedImages,
    StoredImages,
    WriteDepthImages,
    depth_as_images,
)
from robo_assets.exports.lerobot.metadata import LAYOUTS
from robo_assets.exports.lerobot.packing import MOST_BYTES, StoredVideo
from robo_assets.exports.lerobot.refusals import require_even_float32_clock
from robo_assets.exports.lerobot.rows import ROWS, WriteRows, read_episodes
from robo_assets.exports.lerobot.video_formats import camera_formats, is_video_of_size
from robo_assets.exports.lerobot.videos import VIDEO, ExportedVideo, Target, WriteVideo
from robo_assets.exports.request import EpisodeUnit, ExportRequest
from robo_assets.exports.steps import Pictures, Signals
from robo_assets.formats.depth.format import DepthFormat
from robo_assets.formats.video.format import VideoFormat
from robo_assets.sets.index import Member, SetIndex
from robo_assets.sets.reading import unit_groups
from robo_assets.sets.settings import SetSettings
from robo_assets.sets.slow_reads import SLOW_KEYFRAME_INTERVAL
from robo_assets.storage.regular_files import read_regular

_VERSION = 2
_ENCODED_BYTES_PER_PIXEL = 0.04
_DEPTH_BYTES_PER_PIXEL = 1
_ENCODER_BYTES, _ENCODER_BYTES_PER_PIXEL = 100 << 20, 200


def plan_lerobot(request: ExportRequest, version: Literal["v2.1", "v3.0"]) -> Plan:
    index, settings, root = request.index, request.settings, request.root
    if version == "v2.1":
        require_even_float32_clock(index, root)
    stats = msgspec.json.decode(read_regular(request.stats_file))
    row_units = [_row_unit(group, index) for group in unit_groups(index.episodes)]
    formats = camera_formats(index, settings.codec, _settled_formats(request.previous, index))
    as_images = depth_as_images(index, version)
    video_units = [
        _video_unit(
            member, camera, index, _target(settings, index, camera, version, formats[camera.name])
        )
        for member in index.episodes
        for camera in member.episode.cameras
        if camera.name not in as_images
    ]
    image_units = [
        _image_unit(member, camera, index, as_images[camera.name])
        for member in index.episodes
        for camera in member.episode.cameras
        if camera.name in as_images
    ]

    def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
        rows = outcomes[: len(row_units)]
        videos = map(_stored, video_units, outcomes[len(row_units) :])
        images = map(_stored_images, outcomes[len(row_units) + len(video_units) :])
        distances = [seconds for outcome in rows for seconds in outcome.data]
        episodes = [
            ExportedEpisode(
                member,
                [next(videos) for camera in index.cameras if camera not in as_images],
                {camera: next(images) for camera in as_images},
                distance,
            )
            for member, distance in zip(index.episodes, distances, strict=True)
        ]
        episodes = place_videos(episodes, version, index.fps, scratch)
        dtypes = {name: feature.dtype for name, feature in index.features.items()}
        values = read_episodes([outcome.files[ROWS] for outcome in rows], dtypes)
        outputs, not_finite = write_datasets(request, stats, version, episodes, values, scratch)
        stored = [video for episode in episodes for video in episode.videos]
        written = [one.video for one in stored]
        return Result(
            outputs,
            findings=[
                *_without_statistics(not_finite),
                *uneven_clock(index, distances),
                *_about_videos(written, version, root),
            ],
            summary=_summary(written, version, request.home.relative(root)),
            memory={"formats": formats},
            packed_units={one.key: (one.path, one.video) for one in stored},
        )

    finish_bytes = sum(unit.output_bytes for unit in (*row_units, *image_units))
    if LAYOUTS[version].packs_videos:
        finish_bytes += _packing_bytes(video_units, request.previous, len(index.cameras))
    return Plan([*row_units, *video_units, *image_units], finish, finish_bytes=finish_bytes)


def _stored(unit: Unit, outcome: Outcome) -> StoredVideo:
    video = msgspec.convert(outcome.data, ExportedVideo)
    return StoredVideo(unit.key, outcome.files[VIDEO], video)


def _stored_images(outcome: Outcome) -> StoredImages:
    return StoredImages(outcome.files[IMAGES], msgspec.convert(outcome.data, ExportedImages))


def _image_unit(member: Member, camera: Stream, index: SetIndex, depth: DepthFormat) -> Unit:
    pictures, size = Pictures.of(index, member, camera), index.cameras[camera.name]
    return EpisodeUnit(
        episode_id=member.episode.id,
        key=digest("depth", _VERSION, *pictures.content, size, depth),
        base=Path(camera.path),
        job=WriteDepthImages(pictures, size, depth),
        output_bytes=member.num_steps * size[0] * size[1] * _DEPTH_BYTES_PER_PIXEL,
    )


def _row_unit(group: Sequence[Member], index: SetIndex) -> Unit:
    signals = Signals.of(index, group)
    row_bytes = 4 * sum(feature.dim for feature in index.features.values())
    return Unit(
        key=digest("rows", _VERSION, *signals.content),
        base=Path(next(iter(signals.files))),
        job=WriteRows(signals),
        output_bytes=row_bytes * sum(member.num_steps for member in group),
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
        crf=None if camera.depth else settings.crf,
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
    pictures = Pictures.of(index, member, camera)
    pixels = target.size[0] * target.size[1]
    is_copy = is_video_of_size(camera, target.size) and not camera.own_frames
    encoded_bytes = int(member.num_steps * pixels * _ENCODED_BYTES_PER_PIXEL)
    return EpisodeUnit(
        episode_id=member.episode.id,
        key=digest("video", _VERSION, *pictures.content, target),
        base=Path(camera.path),
        job=WriteVideo(pictures, target),
        output_bytes=pictures.file_bytes if is_copy else encoded_bytes,
        memory_bytes=_ENCODER_BYTES + _ENCODER_BYTES_PER_PIXEL * pixels,
    )


def _without_statistics(not_finite: Mapping[str, Member]) -> Iterator[Finding]:
    for column, member in not_finite.items():
        cause = f"{column} holds NaN or infinity, so the export has no statistics of it."
        remedy = f"If a policy reads it, mend it. The first such episode is {member.episode.id}."
        yield warning("column_not_finite", member.episode.paths[0], cause, remedy)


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


def _summary(written: Sequence[ExportedVideo], version: str, root: str) -> dict[str, object]:
    methods = Counter(f"{v.method} ({v.why})" if v.why else v.method for v in written)
    done = ", ".join(f"{count:,} {method}" for method, count in methods.most_common()) or "none"
    where = "" if root == "." else f" in {root}"
    return {
        "videos": dict(methods),
        "headline": f"The videos of the {version} export{where}: {done}.",
    }
