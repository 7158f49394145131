"""Checks a few episodes against their files. This is what runs in a worker."""

from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import xxhash
from msgspec.structs import replace
from numpy.typing import NDArray

from robo_assets.checks.check import EpisodeData
from robo_assets.checks.intervals import mean_interval
from robo_assets.checks.result import QualityResult, combine
from robo_assets.checks.runner import run_checks
from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, of_camera, warning
from robo_assets.core.manifest import TRAJECTORY_HASH
from robo_assets.core.names import counted
from robo_assets.core.plan import JobResult
from robo_assets.episode.control import apparent_control
from robo_assets.episode.record import ACTION, STATE, TIMESTAMP, Episode
from robo_assets.formats.depth.images import holds_colour, holds_depth
from robo_assets.formats.lerobot.defects import Defects
from robo_assets.formats.lerobot.info import MAX_FPS
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.formats.lerobot.spans import VideoSpan
from robo_assets.formats.parquet import (
    integers,
    iter_images,
    open_parquet,
    read_rows,
    side_by_side,
    vector,
)
from robo_assets.readers.episode_reader import EpisodeReader
from robo_assets.sources.lerobot.arms import likely_units
from robo_assets.sources.lerobot.check_records import (
    CameraFrames,
    CheckedEpisode,
    EpisodeGroup,
    Rules,
    StoredColumn,
)
from robo_assets.sources.lerobot.footage import (
    CheckedCamera,
    Video,
    check_depth_images,
    check_images,
)
from robo_assets.sources.lerobot.matching import WALL_CLOCK_SHARE, Proof, check_timestamps
from robo_assets.sources.lerobot.pictures import PictureCheck
from robo_assets.sources.lerobot.placement import PlacedEpisode, require_sane_length
from robo_assets.sources.lerobot.stored_columns import stored_columns
from robo_assets.sources.lerobot.streams import lerobot_signals

FEWEST_FRAMES = 2
FPS_TOLERANCE = 0.05


def check_episodes(job: EpisodeGroup) -> JobResult:
    checked, findings = [], []
    with closing(EpisodeReader()) as reader:
        checker = _Checker(job, reader)
        for episode in job.episodes:
            try:
                result, episode_findings = checker.check(episode)
                checked.append(result)
            except BadInput as bad:
                # The last is given as the reason for the quarantine.
                others = [one for one in checker.defects(episode) if one != bad.finding]
                episode_findings = [*others, bad.finding]
            findings += [finding.about(str(episode.index)) for finding in episode_findings]
    return JobResult(msgspec.to_builtins(checked), findings)


def trajectory_hash(state: NDArray[Any], action: NDArray[Any]) -> str:
    return xxhash.xxh3_128_hexdigest(state.tobytes() + action.tobytes())


class _Checker:
    """Reads a file that episodes share only once."""

    def __init__(self, job: EpisodeGroup, reader: EpisodeReader) -> None:
        self._job, self._rules, self._reader = job, job.rules, reader
        self._pictures = PictureCheck(reader, job.earlier, every_frame=job.rules.every_frame)
        self._videos: dict[str, Video | BadInput] = {}
        self._shared_rows: tuple[int, pa.Table] | None = None  # the first row, and the rows

    def check(self, episode: PlacedEpisode) -> tuple[CheckedEpisode, list[Finding]]:
        path, columns = self._job.dataset / episode.data_file, self._rules.columns
        table = self._table(path, episode)
        stamps = _timestamps(table, path)
        state, action = (_finite(table, names, path) for names in (columns.state, columns.action))
        fps, rate_findings = self._rate(episode, stamps)
        first_row = episode.rows[0] if episode.rows else 0
        cameras, faults = self._cameras(
            episode, stamps, range(first_row, first_row + len(table)), fps
        )
        usable = min((len(camera.positions) for camera in cameras.values()), default=len(table))

        values: dict[str, NDArray[Any]] = {STATE: state, ACTION: action, TIMESTAMP: stamps}
        if not columns.state:
            del values[STATE]
        data = EpisodeData(self._as_episode(path, len(table), fps), values)
        quality = combine(
            QualityResult(
                {"fps": fps}, [*rate_findings, *_misnumbered(table, episode.index, path)]
            ),
            self._dimensions(path, state, action),
            *(_of_file(key, camera) for key, camera in cameras.items()),
            run_checks(data, [camera.watched for camera in cameras.values()]),
        )
        numbers = state.tobytes() + action.tobytes()
        facts = quality.facts | {TRAJECTORY_HASH: trajectory_hash(state, action)}
        if first := min(cameras.values(), key=lambda one: bool(one.depth), default=None):
            facts |= {"width": first.width, "height": first.height, "codec": first.codec}
        checked = CheckedEpisode(
            index=episode.index,
            num_rows=len(table),
            usable_frames=usable,
            content_hash=None if faults else _content_hash(numbers, list(cameras.values())),
            units=likely_units(state, action),
            facts=facts,
            shown={key: _shown(camera) for key, camera in cameras.items()},
            tasks=_task_runs(table, path),
            stored=[
                *stored_columns(table, path, self._rules.annotations),
                *_struct_columns(path, self._rules),
            ],
            examined=[(_file_of(episode, key), one.examined) for key, one in cameras.items()],
            apparent_control=apparent_control(data.episode, values),
        )
        return checked, [*quality.findings, *faults]

    def defects(self, episode: PlacedEpisode) -> list[Finding]:
        """All that can be found of an episode whose check has stopped at its first defect."""
        path, columns = self._job.dataset / episode.data_file, self._rules.columns
        defects, stamps = Defects(self._job.dataset), None
        with defects.noting():
            table = self._table(path, episode)
            for names in (columns.state, columns.action):
                with defects.noting():
                    _finite(table, names, path)
            stamps = _timestamps(table, path)
        if stamps is not None:
            first_row = episode.rows[0] if episode.rows else 0
            rows = range(first_row, first_row + len(stamps))
            return [*defects.found, *self._cameras(episode, stamps, rows, self._rules.fps)[1]]
        for key, span in episode.videos.items():  # without rows, a video can only be opened
            try:
                self._video(span.file)
            except BadInput as bad:
                defects.found.append(replace(bad.finding, camera=short_name(key)))
        return defects.found

    def _as_episode(self, path: Path, num_steps: int, fps: float) -> Episode:
        """Its signals. Their rows count from the episode's first, as its findings do."""
        signals = lerobot_signals(str(path), 0, self._rules.columns)
        for name, declared in ((STATE, self._rules.state), (ACTION, self._rules.action)):
            if name in signals:
                signals[name] = replace(signals[name], names=declared.names)
        return Episode(fps=fps, num_steps=num_steps, streams=list(signals.values()))

    def _table(self, path: Path, episode: PlacedEpisode) -> pa.Table:
        needed = [*self._rules.columns.state, *self._rules.columns.action, "timestamp"]
        if episode.rows is None:
            with open_parquet(path) as file:
                require_sane_length(path, file.metadata.num_rows)
            return read_rows(path, needed, optional=_without_pictures(path, self._rules))
        if self._shared_rows is None:
            bounds = [row for placed in self._job.episodes for row in placed.rows or ()]
            optional = _without_pictures(path, self._rules)
            table = read_rows(path, needed, min(bounds), max(bounds), optional=optional)
            self._shared_rows = min(bounds), table
        (first, table), (start, stop) = self._shared_rows, episode.rows
        return table.slice(start - first, stop - start)

    @cached_property
    def _proven_paces(self) -> dict[str, float]:
        """Of each camera that proves, here or in a witness, to write a frame for each row."""
        paces: dict[str, float] = {}
        for episode in self._job.episodes:
            if episode.videos.keys() <= paces.keys():
                continue
            with suppress(BadInput):  # its own check reports that
                path = self._job.dataset / episode.data_file
                stamps = _timestamps(self._table(path, episode), path)
                for key, span in episode.videos.items():
                    if (clocks := self._video(span.file).clocks(span, stamps)).prove_frame_per_row:
                        paces.setdefault(key, clocks.pace)
        for witness in self._job.witnesses:
            if not witness.videos.keys() <= paces.keys():
                alone = EpisodeGroup(self._job.dataset, self._rules, [witness])
                paces = _Checker(alone, self._reader)._proven_paces | paces
        return paces

    def _rate(
        self, episode: PlacedEpisode, stamps: NDArray[np.float64]
    ) -> tuple[float, list[Finding]]:
        path = self._job.dataset / episode.data_file
        declared, measured = self._rules.fps, min(1 / mean_interval(stamps), MAX_FPS)
        if abs(measured - declared) <= FPS_TOLERANCE * declared:
            return declared, []
        rates = []
        for span in episode.videos.values():
            with suppress(BadInput):  # the camera's own check reports that
                rates.append(1 / self._video(span.file).period)
        nominal = rates and np.allclose(rates, declared, FPS_TOLERANCE) and self._proven_paces
        if nominal and abs(measured - declared) <= WALL_CLOCK_SHARE * declared:
            cause = (
                f"Its timestamps run at {measured:.4g} fps. It counts as {declared:g} fps, which "
                "info.json and the videos declare."
            )
            remedy = "Exclude it if that matters: a policy replays it at the declared rate."
            return declared, [warning("fps_differs", path, cause, remedy)]
        cause = (
            f"Its timestamps run at {measured:.4g} fps, not at the {declared:g} that info.json "
            "declares. The timestamps count."
        )
        return float(f"{measured:.4g}"), [warning("fps_differs", path, cause, "Mend `fps`.")]

    def _dimensions(
        self, path: Path, state: NDArray[np.float32], action: NDArray[np.float32]
    ) -> QualityResult:
        findings = []
        for name, values, declared in (
            ("The state", state, self._rules.state.size),
            ("The action", action, self._rules.action.size),
        ):
            if declared not in (None, values.shape[1]):
                cause = f"{name} has {values.shape[1]} numbers; info.json declares {declared}."
                findings.append(warning("dimensions_differ", path, cause, "Mend its `shape`."))
        widths = {"state_dim": state.shape[1], "action_dim": action.shape[1]}
        return QualityResult({name: width for name, width in widths.items() if width}, findings)

    def _cameras(
        self, episode: PlacedEpisode, stamps: NDArray[np.float64], rows: range, fps: float
    ) -> tuple[dict[str, CheckedCamera], list[Finding]]:
        """The sound ones, and the faults of the others. Depth in colour is in neither."""
        cameras, faults, path = {}, [], self._job.dataset / episode.data_file
        for key in (*episode.videos, *self._rules.images):
            try:
                if key in episode.videos:
                    camera = self._footage(key, episode.videos[key], stamps)
                else:
                    camera = self._images(key, path, rows, fps)
                if camera:
                    cameras[key] = camera
            except BadInput as bad:
                faults.append(replace(bad.finding, camera=short_name(key)))
        return cameras, faults

    def _images(self, key: str, path: Path, rows: range, fps: float) -> CheckedCamera | None:
        declared, first = self._rules.depth.get(key), next(iter_images(path, key, rows[0], rows[1]))
        if declared and holds_colour(first):
            return None
        if declared or holds_depth(first):
            return check_depth_images(path, key, rows, fps, declared)
        return check_images(path, key, rows, fps, self._pictures)

    def _footage(
        self, key: str, span: VideoSpan, stamps: NDArray[np.float64]
    ) -> CheckedCamera | None:
        video, depth = self._video(span.file), self._rules.depth.get(key)
        if depth and not video.can_hold_depth:
            return None
        clocks = video.clocks(span, stamps)
        # Asking the other episodes costs reading them, so only where it can matter.
        in_doubt = len(clocks.times) not in (0, len(stamps)) and not clocks.agree
        proof = None
        if in_doubt and (paces := self._proven_paces):
            proof = Proof(paces.get(key, min(paces.values())), same_camera=key in paces)
        return video.check(key, span, stamps, self._rules.tolerance, proof, self._pictures, depth)

    def _video(self, name: str) -> Video:
        if name not in self._videos:
            try:
                self._videos[name] = Video(self._job.dataset / name, self._rules.fps, self._reader)
            except BadInput as bad:
                self._videos[name] = bad
        if isinstance(video := self._videos[name], BadInput):
            raise video
        return video


def _of_file(key: str, camera: CheckedCamera) -> QualityResult:
    facts = {"keyframe_interval": camera.keyframe_interval}
    return QualityResult(facts, of_camera(short_name(key), camera.findings))


def _file_of(episode: PlacedEpisode, camera: str) -> str:
    return episode.videos[camera].file if camera in episode.videos else episode.data_file


def _without_pictures(path: Path, rules: Rules) -> list[str]:
    with open_parquet(path) as file:
        fields = [field for field in file.schema_arrow if not pa.types.is_struct(field.type)]
    return [field.name for field in fields if field.name not in rules.images]


def _struct_columns(path: Path, rules: Rules) -> list[StoredColumn]:
    """They are not read, as they may be pictures."""
    with open_parquet(path) as file:
        names = [field.name for field in file.schema_arrow if pa.types.is_struct(field.type)]
    return [StoredColumn(name, None) for name in names if name not in rules.images]


def _timestamps(table: pa.Table, path: Path) -> NDArray[np.float64]:
    if len(table) < FEWEST_FRAMES:
        cause = f"It has {counted(len(table), 'frame')}, so it shows no motion."
        raise BadInput("episode_too_short", path, cause, "Record it again, or exclude it.")
    stamps = vector(table, "timestamp", path)
    check_timestamps(path, stamps)
    return stamps


def _finite(table: pa.Table, columns: Sequence[str], path: Path) -> NDArray[np.float32]:
    if not columns:
        return np.empty((len(table), 0), np.float32)
    values, column = side_by_side(table, columns, path), " or ".join(columns)
    if (bad := ~np.isfinite(values).all(axis=1)).any():
        cause = (
            f"{column} is blank, NaN or infinite in {counted(int(bad.sum()), 'frame')}, "
            f"first in frame {bad.argmax():,}."
        )
        remedy = "Mend the values, or record the episode again."
        raise BadInput("not_finite", path, cause, remedy).at_row(bad.argmax())
    return values


def _misnumbered(table: pa.Table, index: int, path: Path) -> list[Finding]:
    if "episode_index" not in table.column_names:
        return []
    numbers = vector(table, "episode_index", path)
    if not len(others := numbers[numbers != index]):
        return []
    cause = f"It is the file of episode {index}, but has rows of episode {others[0]:g}."
    remedy = "Check that it belongs with this episode's videos, and mend the column."
    return [warning("episode_index_differs", path, cause, remedy)]


def _task_runs(table: pa.Table, path: Path) -> list[tuple[int, int]]:
    if "task_index" not in table.column_names:
        return []
    tasks = integers(table, "task_index", path)
    starts = np.flatnonzero(np.diff(tasks, prepend=tasks[0] - 1))
    return list(zip(starts.tolist(), tasks[starts].tolist(), strict=True))


def _shown(camera: CheckedCamera) -> CameraFrames:
    positions, size = camera.positions, (camera.height, camera.width)
    listed = None if (np.diff(positions) == 1).all() else positions.tolist()
    return CameraFrames(
        int(positions[0]),
        listed,
        camera.clock,
        len(positions),
        size,
        camera.own_frames,
        camera.packets_hash,
        camera.format,
        camera.depth,
    )


def _content_hash(numbers: bytes, cameras: Sequence[CheckedCamera]) -> str:
    """Of values and not of files, so that it survives renumbering and conversion to v3.0."""
    pictures = "".join(sorted(camera.examined.pictures_hash for camera in cameras))
    return xxhash.xxh3_128_hexdigest(numbers + pictures.encode())
