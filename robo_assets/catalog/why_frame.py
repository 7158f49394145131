"""The raw frames and rows behind one frame of an output.

Manifests record where pictures came from. The rows of actions and states follow from that and
from each output's layout, so they are worked out here, for old builds too.
"""

import json
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from duckdb import DuckDBPyConnection
from msgspec.structs import replace

from robo_assets.catalog.queries import Answer, ask, column
from robo_assets.catalog.why import Output
from robo_assets.core.errors import RoboAssetsError, UsageError, did_you_mean
from robo_assets.core.home import Home
from robo_assets.core.manifest import Frames
from robo_assets.core.names import printable
from robo_assets.formats.lerobot.keys import ACTION, STATE
from robo_assets.labs.so100 import index_format
from robo_assets.labs.yor.layout import CAMERAS, ROBOT_LOG
from robo_assets.readers.episode_reader import places_of
from robo_assets.records import manifests
from robo_assets.sets.index import INDEX_FILE, SetIndex, camera_key, feature_key, upgraded_index
from robo_assets.sets.lineage import lineage
from robo_assets.storage.file_hash import hash_file

_ACTION = "action"


def frame_origins(
    catalog: DuckDBPyConnection, home: Home, output: Output, frame: int, stream: str | None = None
) -> Answer:
    """A row in the columns of `frame_lineage` for each stream that has this frame."""
    ranges = frame_ranges(catalog, home, output, frame)
    lengths: dict[str, int] = defaultdict(int)
    for frames in ranges:
        lengths[frames.stream] = max(lengths[frames.stream], frames.output_start + frames.count)
    if not lengths:
        raise UsageError(f"{output.path} holds no frames. Ask without --frame.")
    if stream is not None and stream not in lengths:
        raise UsageError(f"{output.path} has no stream {stream!r}. {did_you_mean(stream, lengths)}")
    length = max(lengths.values()) if stream is None else lengths[stream]
    if not 0 <= frame < length:
        raise UsageError(f"{output.path} has frames 0 to {length - 1}, so no frame {frame}.")
    rows = []
    for frames in ranges:
        step = frame - frames.output_start
        if 0 <= step < frames.count and stream in (None, frames.stream):
            place = frames.positions[step] if frames.positions else frames.source_start + step
            source = frames.episode_id, frames.source_path, place, frames.topic or None
            rows.append((*output.key.values(), frames.stream, frame, *source))
    return Answer(ask(catalog, "FROM frame_lineage_history LIMIT 0").columns, rows)


def frame_ranges(
    catalog: DuckDBPyConnection, home: Home, output: Output, frame: int
) -> list[Frames]:
    """All of the file's. In an index, only those that have `frame` are sure to have positions."""
    build = _Build(catalog, home, output, frame)
    ranges = build.pictures(output.output_path)
    return [*ranges, *(_SIGNALS[build.asset](build) if build.asset in _SIGNALS else ())]


class _Build:
    """What the catalog knows of the build that wrote `output`."""

    def __init__(self, catalog: DuckDBPyConnection, home: Home, output: Output, frame: int) -> None:
        self.catalog, self.home, self.output, self.frame = catalog, home, output, frame
        self.id = output.materialization_id
        self.file_name = posixpath.basename(output.output_path)
        query = "SELECT asset, settings FROM materializations WHERE materialization_id = $id"
        [(self.asset, settings)] = ask(catalog, query, id=self.id).rows
        self.settings = json.loads(settings)

    def pictures(self, path: str) -> list[Frames]:
        query = """
            SELECT stream, output_start, "count", episode_id, source_path, source_start, positions,
                topic
            FROM stored.frames WHERE record = $id AND output_path = $path
            ORDER BY length(stream), stream, output_start, topic
        """
        return [Frames(*row) for row in ask(self.catalog, query, id=self.id, path=path).rows]

    def is_intact(self) -> bool:
        path = self.home.absolute(self.output.path)
        return path.is_file() and hash_file(path) == self.output.hash

    def index_path(self) -> Path:
        if not self.is_intact():
            raise RoboAssetsError(
                f"{self.output.path} is not as it was built, and only it says where its frames "
                "are. Run `robo-assets verify`."
            )
        return self.home.absolute(self.output.path)


def _yor_rows(build: _Build) -> Iterator[Frames]:
    """actions.pth has a stream for each episode, named as its file of observations."""
    query = """
        SELECT output_path, "count", episode_id, source_path,
            try_cast(regexp_extract(edits[episode_id], '^keep ([0-9]+):', 1) AS BIGINT)
        FROM stored.frames JOIN stored.materializations USING (record)
        WHERE record = $id AND stream = $camera ORDER BY length(output_path), output_path
    """
    stride = build.settings["stride"]
    episodes = ask(build.catalog, query, id=build.id, camera=CAMERAS[0].view).rows
    for path, count, episode_id, video, keep_from in episodes:
        if build.file_name == "actions.pth" or path == build.output.output_path:
            name = posixpath.basename(path).removesuffix(".pth")
            stream = _ACTION if path == build.output.output_path else name
            log = posixpath.join(posixpath.dirname(video), ROBOT_LOG)
            first = -(-(keep_from or 0) // stride) * stride
            rows = [*range(first, first + count * stride, stride)]
            yield Frames(stream, 0, count, episode_id, log, first, rows)


def _label_rows(build: _Build) -> Iterator[Frames]:
    """The labels run on through all of a task's shards."""
    query = """
        SELECT source_path FROM stored.origins WHERE record = $id AND episode_id IS NULL
        EXCEPT SELECT path FROM stored.findings WHERE record = $id AND rule = 'labels_not_compared'
    """
    labels = column(build.catalog, query, id=build.id)
    query = """
        SELECT coalesce(sum("count"), 0) FROM stored.frames
        WHERE record = $id AND (length(output_path), output_path) < (length($output), $output)
    """
    [earlier] = column(build.catalog, query, **build.output.key)
    for frames in build.pictures(build.output.output_path) if labels else ():
        row = earlier + frames.output_start
        yield replace(frames, stream=_ACTION, source_path=labels[0], source_start=row)


def _demo_rows(build: _Build) -> Iterator[Frames]:
    """A demo's arrays all start at its first kept step. Only the file tells their lengths."""
    from robo_assets.formats import hdf5

    demos = build.pictures(build.output.output_path)
    yield from (replace(demo, stream=f"{demo.stream}/actions") for demo in demos)
    if build.is_intact():
        with hdf5.open_hdf5(build.home.absolute(build.output.path)) as file:
            for demo in demos:
                stream = f"{demo.stream}/states"
                if shape := getattr(file["data"].get(stream), "shape", None):
                    yield replace(demo, stream=stream, count=shape[0])


def _indexed_rows(build: _Build) -> Iterator[Frames]:
    """Frames count through all episodes of the set, in the index's order."""
    if build.file_name != INDEX_FILE:
        return
    index = manifests.read(build.index_path(), index_format.Index)
    paths = [f"/{printable(file.path)}" for file in index.files]
    query = """
        SELECT source_path FROM stored.origins WHERE record = $id AND ends_with(source_path, $path)
        ORDER BY length(source_path) LIMIT 1
    """
    root = column(build.catalog, query, id=build.id, path=paths[0])[0].removesuffix(paths[0])
    start = 0
    for episode in index.episodes:
        assert episode.data_file is not None
        episode_id = f"{index.datasets[episode.dataset].id}#{episode.episode_index}"
        span = start, episode.num_frames, episode_id
        for camera, footage in zip(index_format.CAMERAS, episode.footage, strict=True):
            yield Frames(
                camera, *span, root + paths[footage.file], footage.first, footage.positions
            )
        for signal in (STATE, ACTION):
            yield Frames(signal, *span, root + paths[episode.data_file], episode.first_row)
        start += episode.num_frames


def _set_rows(build: _Build) -> Iterator[Frames]:
    """As `_indexed_rows`. The index's paths start at the home, as the catalog's do."""
    if build.file_name != INDEX_FILE:
        return
    index, start = manifests.read(build.index_path(), SetIndex, upgraded_index), 0
    for member in index.episodes:
        episode, frame = member.episode, build.frame - start
        streams = {camera_key(camera.name): camera for camera in episode.cameras}
        # A column that the set adds, such as next.truncated, has no raw row.
        signals = episode.signals
        streams |= {feature_key(name): signals[name] for name in index.features if name in signals}
        for key, stream in streams.items():
            # Only the episode that is asked about needs its positions.
            is_asked = 0 <= frame < member.num_steps
            if is_asked and episode.topics:
                yield from lineage(key, start, episode.id, stream, member.positions(stream))
                continue
            places = places_of(stream, member.positions(stream)) if is_asked else []
            path, rows = places[frame][0] if places else stream.path, [row for _, row in places]
            yield Frames(key, start, member.num_steps, episode.id, path, 0, rows)
        start += member.num_steps


_SIGNALS: dict[str, Callable[[_Build], Iterator[Frames]]] = {
    "yor_patch_dataset": _yor_rows,
    "frame_shards": _label_rows,
    "gen_shards": _demo_rows,
    "so100_index": _indexed_rows,
    "training_set": _set_rows,
}
