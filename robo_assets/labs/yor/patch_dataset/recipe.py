"""The asset `yor_patch_dataset`: a partition for each task, a unit for each episode."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robo_assets.core.digest import digest
from robo_assets.core.edit import Edit
from robo_assets.core.home import Home
from robo_assets.core.inputs import Input, InputFiles
from robo_assets.core.manifest import EpisodeRow, Manifest, UnitRecord
from robo_assets.core.plan import Plan, SharedStep, Unit
from robo_assets.core.recipe import Request, Scope, Upstream
from robo_assets.episode.record import Episode
from robo_assets.labs.yor import tasks
from robo_assets.labs.yor.layout import ACTION_COLUMNS, CAMERAS, ROBOT_LOG
from robo_assets.labs.yor.patch_dataset.dataset import episode_order, finish
from robo_assets.labs.yor.patch_dataset.jobs import CameraJob, EpisodeJob
from robo_assets.labs.yor.patch_dataset.layout import OBSERVATIONS_GLOB, observations_name
from robo_assets.labs.yor.settings import YorSettings
from robo_assets.storage import open_file
from robo_assets.table.source import EpisodeSource, identified

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_SAMPLE_BYTES = 32 << 10  # of a log, to estimate its rows
_ONE = (
    "YOR's patch dataset holds only one range of a recording. Its trainers split off validation "
    "by position, and could put the ranges on both sides"
)


class YorPatchDataset(EpisodeSource[YorSettings]):
    asset = "yor_patch_dataset"
    description = (
        "One patch-policy dataset per task: three square views and a 58-dimensional action for "
        "each kept tick of each episode."
    )
    version = 2
    format = "pt"
    partitioned_by = "task"
    uses = (
        "stride",
        "img_size",
        "frame_tolerance",
        "max_sync_gap_ms",
        "zero_columns",
        "fill_blanks",
    )
    honours_exclusions = True
    honours_edits = ("keep",)

    def partitions(self, scope: Scope[YorSettings], upstream: Upstream) -> Sequence[str]:
        return tasks.task_names(scope)

    def covers(self, scope: Scope[YorSettings], name: str) -> bool:
        if scope.settings.only:
            return not tasks.is_narrowed_away(scope, name)
        return scope.settings.task in (None, name)

    def folder(self, scope: Scope[YorSettings], name: str) -> Path:
        out = scope.out(scope.settings.out, self.asset)
        return out if scope.settings.task == name and scope.settings.out else out / name

    def inputs(
        self, scope: Scope[YorSettings], name: str, previous: Manifest | None
    ) -> Sequence[InputFiles]:
        return tasks.task_sources(scope, name, previous)

    def recognised(self, scope: Scope[YorSettings]) -> Iterator[Path]:
        return tasks.recognised_paths(scope)

    def trajectory_hash(self, recording: Input) -> str | None:
        return tasks.log_hash(recording)

    def context(self, scope: Scope[YorSettings], name: str) -> Mapping[str, Any]:
        return tasks.misplaced_context(scope, name)

    def plan(self, request: Request[YorSettings]) -> Plan:
        settings = request.scope.settings
        known = request.previous.units if request.previous else {}
        usable = [
            episode
            for episode in request.inputs
            if not episode.problem and episode.id not in request.excluded
        ]
        # A new setting rarely mends an episode, and the run will tell if it does.
        rows = request.previous.episodes if request.previous else []
        bad = {(row.episode_id, row.content_hash) for row in rows if row.status == "quarantined"}
        units, lengths, edits_file = [], {}, request.scope.home.edits_file
        for episode in usable:
            used = [getattr(settings, name) for name in self.uses]
            keep = request.edits.get(episode.id, Edit()).one_range(edits_file, episode.id, _ONE)
            used += [keep.start, keep.stop] if keep else []
            key = digest(self.asset, self.version, episode.content_hash, used)
            length = _expected_length(episode, settings, keep, known.get(key))
            units.append(_unit(key, episode, settings, keep, length))
            if length and (key in known or (episode.id, episode.content_hash) not in bad):
                lengths[episode.path] = length
        misplaced = tasks.task_folder(request.scope, request.name).misplaced
        return Plan(
            units,
            partial(finish, request, usable, misplaced),
            layout=episode_order(lengths),
            claims=[OBSERVATIONS_GLOB],
            finish_bytes=len(lengths) * max(lengths.values(), default=0) * len(ACTION_COLUMNS) * 4,
        )

    def episode(self, home: Home, row: EpisodeRow, manifest: Manifest | None) -> Episode:
        from robo_assets.labs.yor.episode import read_episode

        settings = YorSettings(**manifest.fingerprint.settings) if manifest else YorSettings()
        return identified(read_episode(home.absolute(row.path), settings), row)

    def pictures(
        self, scope: Scope[YorSettings], manifest: Manifest
    ) -> "Sequence[NDArray[np.uint8]]":
        from robo_assets.formats.pt.tensors import read_pt

        folder = scope.home.absolute(manifest.fingerprint.folder)
        count = len(manifest.layout.items) if manifest.layout else 0
        episodes = (read_pt(folder / observations_name(at)) for at in range(min(count, 2)))
        return [view for episode in episodes for view in episode[len(episode) // 2]]


def _unit(key: str, episode: Input, settings: YorSettings, keep: slice | None, length: int) -> Unit:
    """Each camera is a shared step, so that even a single episode uses several cores."""
    shared_steps = [
        SharedStep(episode.path / camera.video, CameraJob(episode.path, camera, settings, keep))
        for camera in CAMERAS
    ]
    return Unit(
        key,
        episode.path,
        EpisodeJob(episode.path, settings, keep),
        reads=episode.files,
        shared_steps=shared_steps,
        output_bytes=length * len(CAMERAS) * settings.img_size**2 * 3,
    )


def _expected_length(
    episode: Input, settings: YorSettings, keep: slice | None, built: UnitRecord | None
) -> int:
    """Kept ticks: 0 for an episode that is known to be bad, and estimated for a new one."""
    if built:
        return 0 if built.rejected else int(built.data["length"])
    try:
        with open_file(episode.path / ROBOT_LOG) as log:
            sample = log.read(_SAMPLE_BYTES)
            size = log.seek(0, 2)
    except OSError:
        return 1  # its unit will tell why
    rows = len(sample.splitlines()) * size // max(len(sample), 1)
    return max(len(range(rows)[keep or slice(None)]) // settings.stride, 1)
