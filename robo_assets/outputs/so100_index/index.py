"""Plans one training set's statistics, and writes its index."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from robo_assets.core.digest import digest
from robo_assets.core.findings import Finding, error, info
from robo_assets.core.manifest import Origin
from robo_assets.core.names import counted, partition_key, some
from robo_assets.core.plan import Outcome, Output, Plan, Result, Unit
from robo_assets.core.recipe import Parent, Request
from robo_assets.formats.so100_index import (
    CAMERAS,
    FORMAT_VERSION,
    INDEX_FILE,
    JOINTS,
    STATS_FILE,
    Columns,
    Footage,
    Index,
    IndexedDataset,
    IndexedEpisode,
    IndexedFile,
    Summary,
)
from robo_assets.sets.membership import EXCLUDED, Member, Membership
from robo_assets.sets.statistics import exact_statistics, flat_quantiles
from robo_assets.sets.tally_job import TALLY_NAMES, FileRows, TallyRows
from robo_assets.settings.so100 import So100Settings
from robo_assets.settings.so100_cameras import short_name
from robo_assets.sources.lerobot.table import StoredRaw

EPISODES_PER_TALLY = 128
_TALLY_VERSION = 1
_CAMERA_LINES = 10
_INDEX_BYTES_PER_EPISODE = 800
_TALLY_BYTES_PER_FRAME = 108  # if no value ever repeats


def plan_index(
    request: Request[So100Settings],
    parents: Sequence[Parent],
    *,
    folder: Path,
    data_root: str,
) -> Plan:
    membership = Membership(request, parents, folder)
    members, raw = membership.members, request.scope.raw
    training = [member for member in members if member.split == "train"]

    def finish(outcomes: Sequence[Outcome], scratch: Path) -> Result:
        findings = membership.findings
        if not members and membership.left_out[EXCLUDED]:
            return Result([], findings=findings)
        if not training:
            return Result([], findings=findings, failure=_nothing_to_train_on(membership, folder))
        if rejected := next((outcome.rejected for outcome in outcomes if outcome.rejected), None):
            return Result([], findings=findings, failure=rejected)
        stats = {
            feature: exact_statistics([outcome.files[name] for outcome in outcomes], len(JOINTS))
            for feature, name in TALLY_NAMES.items()
        }
        index = _index(request, membership, data_root)
        (scratch / STATS_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(stats)) + b"\n")
        (scratch / INDEX_FILE).write_bytes(msgspec.json.encode(index) + b"\n")
        ids = [member.row.episode_id for member in members]
        behind_index, behind_stats = _origins(raw, index, ids)
        return Result(
            outputs=[
                Output(STATS_FILE, scratch / STATS_FILE, behind_stats),
                Output(INDEX_FILE, scratch / INDEX_FILE, behind_index, entry=True),
            ],
            findings=[
                *findings,
                *_mapped_cameras(raw, index),
                *flat_quantiles(folder / STATS_FILE, stats, JOINTS),
            ],
            summary=_summary(partition_key(request.scope.variant, request.name), index, membership),
            memory={"validation": [m.row.episode_id for m in members if m.split == "validation"]},
        )

    units = list(_tally_units(raw, training))
    return Plan(units, finish, finish_bytes=len(members) * _INDEX_BYTES_PER_EPISODE)


def _tally_units(raw: Path, training: Sequence[Member]) -> Iterator[Unit]:
    """Grouped by dataset and index, so that new episodes leave the other tallies as they are."""
    groups: dict[tuple[str, Columns | None, int], dict[StoredRaw, list[tuple[int, int]]]] = (
        defaultdict(dict)
    )
    for member in training:
        row, reading = member.row, member.reading
        group = groups[member.folder, reading.columns, row.episode_index // EPISODES_PER_TALLY]
        span = (reading.first_row, reading.first_row + reading.num_frames)
        group.setdefault(reading.data_file, []).append(span)
    for (dataset, columns, _), group in groups.items():
        base = raw / dataset
        files = [FileRows(f"{base}/{f.path}", f.hash, sorted(spans)) for f, spans in group.items()]
        frames = sum(stop - start for file in files for start, stop in file.spans)
        yield Unit(
            key=digest(
                _TALLY_VERSION,
                [(file.hash, file.spans) for file in files],
                *filter(None, [columns]),
            ),
            base=base,
            job=TallyRows(files, columns or Columns()),
            output_bytes=frames * _TALLY_BYTES_PER_FRAME,
        )


def _nothing_to_train_on(membership: Membership, folder: Path) -> Finding:
    if membership.members:
        cause = f"All of its {counted(len(membership.members), 'episode')} fell to validation."
        return error("set_empty", folder, cause, "Lower validation_share.")
    reasons = "; ".join(f"{reason} ({n:,})" for reason, n in membership.left_out.most_common(5))
    cause = f"No episode is in this set. Left out: {reasons or 'every dataset'}."
    remedy = " ".join(dict.fromkeys(membership.remedies.values()))
    return error("set_empty", folder, cause, remedy or "Mend what the datasets' findings name.")


def _index(request: Request[So100Settings], membership: Membership, data_root: str) -> Index:
    tasks: dict[str, int] = {}
    files: dict[IndexedFile, int] = {}
    datasets: dict[str, IndexedDataset] = {}

    def task_number(text: str) -> int:
        return tasks.setdefault(text, len(tasks))

    def file_number(dataset: str, file: StoredRaw, clock: tuple[float, float] | None) -> int:
        path = posixpath.join("" if dataset == "." else dataset, file.path)
        return files.setdefault(IndexedFile(path, file.bytes, file.hash, clock), len(files))

    episodes = []
    for member in membership.members:
        row, reading = member.row, member.reading
        if member.folder not in datasets:
            datasets[member.folder] = IndexedDataset(
                id=request.scope.episode_id(row.dataset),
                cameras={key: c.feature for key, c in zip(CAMERAS, member.cameras, strict=True)},
                robot_type=row.robot_type,
                format_version=row.format_version,
                columns=reading.columns,
            )
        episodes.append(
            IndexedEpisode(
                dataset=member.folder,
                episode_index=row.episode_index,
                task=row.task,
                task_index=task_number(row.task),
                num_frames=reading.num_frames,
                split=member.split,
                data_file=file_number(member.folder, reading.data_file, None),
                first_row=reading.first_row,
                footage=tuple(
                    Footage(
                        file_number(member.folder, camera.file, camera.clock),
                        camera.first,
                        camera.positions,
                    )
                    for camera in member.cameras
                ),
                task_changes=tuple((c.frame, task_number(c.task)) for c in reading.task_changes),
            )
        )
    held_out = [episode.num_frames for episode in episodes if episode.split == "validation"]
    training_set = request.scope.settings.training_set(request.name)
    return Index(
        format_version=FORMAT_VERSION,
        name=request.name,
        data_root=data_root,
        fps=int(training_set.fps) if training_set.fps % 1 == 0 else training_set.fps,
        height=training_set.height,
        width=training_set.width,
        summary=Summary(
            episodes=len(episodes),
            total_frames=sum(episode.num_frames for episode in episodes),
            validation_episodes=len(held_out),
            validation_frames=sum(held_out),
            joint_units=membership.joint_units,
        ),
        tasks=list(tasks),
        datasets=datasets,
        episodes=episodes,
        files=list(files),
    )


def _origins(raw: Path, index: Index, ids: Sequence[str]) -> tuple[list[Origin], list[Origin]]:
    """Those of the index and those of the statistics."""
    paths = [f"{raw}/{file.path}" for file in index.files]
    behind_index, behind_stats = [], []
    for episode_id, episode in zip(ids, index.episodes, strict=True):
        assert episode.data_file is not None
        rows = Origin(episode_id, paths[episode.data_file])
        behind_index += [
            rows,
            *(Origin(episode_id, paths[footage.file]) for footage in episode.footage),
        ]
        if episode.split == "train":
            behind_stats.append(rows)
    return behind_index, behind_stats


def _mapped_cameras(raw: Path, index: Index) -> Iterator[Finding]:
    for name, dataset in index.datasets.items():
        if tuple(dataset.cameras.values()) != CAMERAS:
            first, second = map(short_name, dataset.cameras.values())
            cause = f"Its camera {first!r} is the set's image, and {second!r} its image2."
            yield info(
                "cameras_mapped", raw / name, cause, "The `cameras` setting can change that."
            )


def _summary(key: str, index: Index, membership: Membership) -> dict[str, Any]:
    return {
        "episodes": index.summary.episodes,
        "frames": index.summary.total_frames,
        "validation_episodes": index.summary.validation_episodes,
        "datasets": len(index.datasets),
        "tasks": len(index.tasks),
        "fps": index.fps,
        "image_shape": [3, index.height, index.width],
        "joint_units": index.summary.joint_units,
        "left_out": dict(membership.left_out),
        "headline": "\n".join(_headline(key, index, membership)),
    }


def _headline(key: str, index: Index, membership: Membership) -> Iterator[str]:
    """What `build` says of the set."""
    summary, left_out = index.summary, membership.left_out
    held_out = f", {summary.validation_episodes:,} held out" if summary.validation_episodes else ""
    yield (
        f"The set {key} took {counted(summary.episodes, 'episode')} "
        f"({counted(summary.total_frames, 'frame')}{held_out}), and left out {left_out.total():,}."
    )
    for reason, count in left_out.most_common():
        yield f"  {count:,} {reason}, in {some(list(membership.datasets_by_reason[reason]))}"
    by_cameras: dict[str, dict[str, None]] = defaultdict(dict)
    for member in membership.members:
        first, second = (short_name(camera.feature) for camera in member.cameras)
        by_cameras[f"image is {first} and image2 is {second}"][member.row.dataset] = None
    for cameras, datasets in list(by_cameras.items())[:_CAMERA_LINES]:
        yield f"  {cameras}, in {some(list(datasets))}"
    if len(by_cameras) > _CAMERA_LINES:
        more = counted(len(by_cameras) - _CAMERA_LINES, "more choice")
        yield f"  and {more} of cameras: see the findings of the rule cameras_mapped"
