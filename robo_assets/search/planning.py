"""Plans `embeddings`: a unit for each episode with pictures, and one file for all of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from robo_assets.core.digest import digest
from robo_assets.core.findings import Finding, warning
from robo_assets.core.manifest import EpisodeRow
from robo_assets.core.plan import Outcome, Output, Plan, Result, Unit
from robo_assets.core.recipe import Parent, Request
from robo_assets.episode.record import Episode
from robo_assets.episode.stream import Stream
from robo_assets.exports.steps import Pictures
from robo_assets.search.job import VECTORS, EmbedEpisode
from robo_assets.search.model import Model
from robo_assets.search.settings import ASSET, SearchSettings
from robo_assets.search.vector_file import FILE_NAME, Frame, read_vectors, write_vectors
from robo_assets.sets.reading import Files
from robo_assets.table.reading import stored_episodes
from robo_assets.table.source import EpisodeTable

_TORCH_BYTES = 1 << 30  # a worker's memory without the weights
_USUAL_WEIGHTS_BYTES = 1 << 30  # until they have been downloaded
_USUAL_VECTOR_BYTES = 768 * 4


@dataclass(frozen=True)
class _Planned:
    episode_id: str
    frames: list[Frame]  # in the order of its unit's vectors
    unit: Unit


def plan_embeddings(
    request: Request[SearchSettings],
    sources: Sequence[EpisodeTable[Any]],
    model: Model,
    version: int,
) -> Plan:
    home, memory_bytes = request.scope.home, _memory_bytes(model)
    done = request.previous.units if request.previous else {}
    planned = []
    for source in sources:
        for parent in request.upstream[source.asset]:
            for row, cameras in _pictured(source, parent, request.scope.settings.frames):
                assert row.content_hash
                frames = [
                    Frame(row.episode_id, row.content_hash, _listed_name(shown.camera, row), step)
                    for shown in cameras
                    for step in shown.steps
                ]
                unit = Unit(
                    digest(ASSET, version, model.version, [shown.content for shown in cameras]),
                    home.absolute(row.path),
                    EmbedEpisode(model, cameras),
                    model.files,
                    output_bytes=len(frames) * _USUAL_VECTOR_BYTES,
                    memory_bytes=memory_bytes,
                )
                # A table that has failed or lost its files cannot be read, but its vectors are
                # kept. A mount that comes back then costs nothing.
                if parent.condition == "ok" or unit.key in done:
                    planned.append(_Planned(row.episode_id, frames, unit))
    units = [episode.unit for episode in planned]
    file_bytes = sum(unit.output_bytes for unit in units)
    return Plan(units, partial(_finish, model, planned), finish_bytes=file_bytes)


def spread_steps(num_steps: int, count: int) -> list[int]:
    """The middle step of each of `count` equal parts. A short episode gives each step once."""
    if num_steps <= count:
        return list(range(num_steps))
    return [(2 * part + 1) * num_steps // (2 * count) for part in range(count)]


def _pictured(
    source: EpisodeTable[Any], parent: Parent, count: int
) -> Iterator[tuple[EpisodeRow, list[Pictures]]]:
    """A table's episodes that have a colour camera, each with the frames to embed."""
    table, scope = parent.manifest, parent.scope
    if not (table and scope):
        return
    # Without a content hash, nothing would tell whether an id still means this recording.
    described = stored_episodes(table).keys()
    rows = [row for row in table.episodes if row.content_hash and row.episode_id in described]
    episodes = source.episodes(scope, table, rows, replay=False)
    files = table.input_files(scope.home)
    for row in rows:
        episode = episodes.get(row.episode_id)
        if episode and (cameras := list(_frames_to_embed(episode, count, files))):
            yield row, cameras


def _frames_to_embed(episode: Episode, count: int, files: Files) -> Iterator[Pictures]:
    for camera in episode.cameras:
        if camera.kind == "image" and camera.count and episode.num_steps:
            steps = spread_steps(min(camera.count, episode.num_steps), count)
            yield Pictures(camera, steps, {path: files[path] for path in camera.paths})


def _listed_name(camera: Stream, row: EpisodeRow) -> str:
    """As the catalog and the review page call it. For MimicGen that is its array's name."""
    listed = row.facts.get("cameras")
    names = [camera.name, *(array.rpartition("/")[2] for array in camera.recorded_as)]
    return next((name for name in names if isinstance(listed, list) and name in listed), names[0])


def _memory_bytes(model: Model) -> int:
    """Weights of 16 bits are loaded as 32, so they may take twice their files' size."""
    folder = model.local_folder()
    weights = [path for path in folder.glob("*.safetensors") if path.exists()] if folder else []
    return _TORCH_BYTES + 2 * (sum(path.stat().st_size for path in weights) or _USUAL_WEIGHTS_BYTES)


def _finish(
    model: Model, planned: Sequence[_Planned], outcomes: Sequence[Outcome], scratch: Path
) -> Result:
    path = scratch / "embeddings"
    earlier = cache(lambda file: read_vectors(file.read_bytes())[1])
    frames: list[Frame] = []
    vectors, findings, packed = [], [], {}
    for episode, outcome in zip(planned, outcomes, strict=True):
        if outcome.rejected:
            findings.append(_not_embedded(episode.episode_id, outcome.rejected))
            continue
        # A unit of an earlier build has no file of its own, but a first row in that build's file.
        file, first_row = outcome.files[VECTORS], outcome.data
        if first_row is None:
            vectors.append(np.load(file))
        else:
            vectors.append(earlier(file)[first_row : first_row + len(episode.frames)])
        packed[episode.unit.key] = path, len(frames)
        frames += episode.frames
    write_vectors(path, frames, vectors)
    summary: dict[str, Any] = {"episodes": len(vectors), "frames": len(frames), "model": model.name}
    if not frames:
        summary["caveat"] = "no episode has colour pictures that can be searched"
    return Result(
        [Output(FILE_NAME, path)],
        findings=findings,
        summary=summary,
        memory={"model": model.name, "model_version": model.version},
        packed_units=packed,
    )


def _not_embedded(episode_id: str, reason: Finding) -> Finding:
    cause = f"Search cannot find this episode. {reason.cause}"
    return warning("not_embedded", reason.path, cause, reason.remedy).about(episode_id)
