"""The raw frames and rows behind an output's `episode_index` and `frame_index`."""

import os
import posixpath
from collections.abc import Callable
from functools import cache
from pathlib import Path

from duckdb import DuckDBPyConnection

from robo_assets.catalog.lookup import recorded_path, typed_path
from robo_assets.catalog.queries import Answer, ask, column
from robo_assets.catalog.why import OUTPUTS, Output, find_output
from robo_assets.catalog.why_frame import frame_origins, frame_ranges
from robo_assets.core.errors import UsageError, did_you_mean
from robo_assets.core.home import Home
from robo_assets.core.manifest import Frames
from robo_assets.core.names import printable, some
from robo_assets.labs.yor.patch_dataset.layout import observations_name
from robo_assets.pipelines import registered_exports
from robo_assets.sets.index import INDEX_FILE
from robo_assets.storage.file_hash import hash_file


def entry_files() -> list[str]:
    """What a folder is known by: an export, a set, and a patch-policy dataset."""
    of_exports = (export.entry_file for export in registered_exports().values())
    return list(dict.fromkeys([*of_exports, INDEX_FILE, "actions.pth"]))


def find_dataset(catalog: DuckDBPyConnection, home: Home, typed: str) -> Output:
    """As `find_output`, but a dataset's folder will do, and stands for its entry file."""
    for name in entry_files():
        entry = os.path.join(typed, name)
        if recorded_path(catalog, home, entry, f"SELECT path FROM ({OUTPUTS})"):
            typed = entry
            break
    else:
        folder = Path(typed_path(home, typed))
        for export in registered_exports().values():
            if copy := _copied_export(catalog, home, folder, export.entry_file):
                return copy
        if folder.is_dir():
            raise UsageError(
                f"{printable(typed)} is not the folder of an export, a set or a patch-policy "
                f"dataset of {home.root}. Name one of those, or the home that built it with --home."
            )
    if output := find_output(catalog, home, typed):
        return output
    raise UsageError(
        f"{printable(typed)} is raw data, and --episode counts an output's episodes. "
        "Ask without it to see the outputs."
    )


def _copied_export(
    catalog: DuckDBPyConnection, home: Home, folder: Path, entry_file: str
) -> Output | None:
    """Builds with other episodes can have the same entry file, so the actions must agree too."""
    content = cache(lambda name: (folder / name).is_file() and hash_file(folder / name))
    if not content(entry_file):
        return None
    query = """
        SELECT f.path, f.record, f.bytes, f.hash
        FROM stored.files f JOIN stored.materializations m USING (record)
        WHERE f.hash = $hash ORDER BY m.finished_at DESC, f.path
    """
    files_of_actions = """
        SELECT path, hash FROM stored.files WHERE record = $id AND path IN (
            SELECT output_path FROM stored.frames
            WHERE record = $id AND stream = 'action' AND episode_id IN (
                SELECT episode_id FROM stored.origins WHERE record = $id AND output_path = $output
            )
        )
    """
    for row in ask(catalog, query, hash=content(entry_file)).rows:
        copy = Output(home.relative(folder / entry_file), *row)
        root = copy.output_path.removesuffix(entry_file)
        built = ask(catalog, files_of_actions, **copy.key).rows
        if built and all(content(path.removeprefix(root)) == own for path, own in built):
            return copy
    return None


def episode_frame_origins(
    catalog: DuckDBPyConnection,
    home: Home,
    output: Output,
    episode: int,
    frame: int,
    stream: str | None = None,
) -> Answer:
    """As `frame_origins`. A file that holds frames answers for itself, any other for its dataset.

    `output_frame` is the frame's place in the file that `output_path` names.
    """
    query = "SELECT asset FROM materializations WHERE materialization_id = $id"
    [asset] = column(catalog, query, id=output.materialization_id)
    origins_of = _of_export if asset in registered_exports() else _BY_ASSET.get(asset)
    if origins_of is None:
        raise UsageError(
            f"{output.path} is of {asset}, in which an episode_index names no one episode. Give "
            "a file and a frame of it, without an episode."
        )
    columns, rows = origins_of(catalog, home, output, episode, frame)
    place = columns.index("stream")
    streams = [row[place] for row in rows]
    if stream is not None and stream not in streams:
        raise UsageError(f"{output.path} has no stream {stream!r}. {did_you_mean(stream, streams)}")
    return Answer(columns, [row for row in rows if stream in (None, row[place])])


def _of_export(
    catalog: DuckDBPyConnection, home: Home, output: Output, episode: int, frame: int
) -> Answer:
    """The held-out share is a dataset of its own, whose episodes count from 0 again."""
    query = """
        WITH places AS (
            SELECT generate_subscripts(layout, 1) AS place,
                regexp_extract(
                    unnest(layout), '(?s)^(.*) ([a-z]+)([0-9]*)$',
                    ['episode_id', 'split', 'segment']
                ) AS item
            FROM stored.materializations WHERE record = $id
        )
        SELECT item.episode_id, ('0' || item.segment)::INT FROM places
        WHERE item.split IN (
            SELECT item.split FROM places WHERE item.episode_id IN (
                SELECT episode_id FROM stored.origins WHERE record = $id AND output_path = $output
            )
        )
        ORDER BY place
    """
    if not (episodes := ask(catalog, query, **output.key).rows):
        raise UsageError(f"{output.path} is of no episode. Name the export's folder.")
    _require_episode(output, episode, len(episodes))
    query = """
        SELECT output_path, stream, output_start, "count", episode_id, source_path, source_start,
            positions, topic
        FROM stored.frames WHERE record = $id AND episode_id = $episode AND segment = $segment
        ORDER BY stream, topic, output_start
    """
    name, segment = episodes[episode]
    found = ask(catalog, query, id=output.materialization_id, episode=name, segment=segment).rows
    ranges = [(path, Frames(*rest)) for path, *rest in found]
    query = "SELECT 1 FROM stored.frames WHERE record = $id AND output_path = $output LIMIT 1"
    if column(catalog, query, **output.key):
        holders = list(dict.fromkeys(path for path, _ in ranges))
        ranges = [(path, frames) for path, frames in ranges if path == output.output_path]
        if not ranges:
            raise UsageError(
                f"{output.path} does not hold episode {episode}, which is in {some(holders)}. "
                "Name the export's folder."
            )
    # A stream of a split bag has a range for each file, so they are counted from the first.
    starts: dict[str, int] = {}
    lengths: dict[str, int] = {}
    for _, frames in ranges:
        start = starts.setdefault(frames.stream, frames.output_start)
        lengths[frames.stream] = frames.output_start + frames.count - start
    _require_frame(output, episode, frame, min(lengths.values()))
    rows = [
        (
            output.materialization_id,
            path,
            frames.stream,
            frames.output_start + at,
            frames.episode_id,
            frames.source_path,
            frames.positions[at] if frames.positions else frames.source_start + at,
            frames.topic or None,
        )
        for path, frames in ranges
        if 0 <= (at := starts[frames.stream] + frame - frames.output_start) < frames.count
    ]
    return Answer(ask(catalog, "FROM frame_lineage_history LIMIT 0").columns, rows)


def _of_set(
    catalog: DuckDBPyConnection, home: Home, output: Output, episode: int, frame: int
) -> Answer:
    """As a loader's sample has them: episodes count through both splits."""
    index = _beside(catalog, output, INDEX_FILE)
    by_start = {frames.output_start: frames for frames in frame_ranges(catalog, home, index, -1)}
    episodes = list(by_start.values())
    _require_episode(output, episode, len(episodes))
    _require_frame(output, episode, frame, episodes[episode].count)
    return frame_origins(catalog, home, index, episodes[episode].output_start + frame)


def _of_patch_dataset(
    catalog: DuckDBPyConnection, home: Home, output: Output, episode: int, frame: int
) -> Answer:
    query = "SELECT count(DISTINCT output_path) FROM stored.frames WHERE record = $id"
    _require_episode(output, episode, column(catalog, query, id=output.materialization_id)[0])
    name = observations_name(episode)
    if posixpath.basename(posixpath.dirname(output.output_path)) != posixpath.dirname(name):
        output = _beside(catalog, output, name)
    elif not output.output_path.endswith(name):
        raise UsageError(f"{output.path} does not hold episode {episode}, which is in {name}.")
    return frame_origins(catalog, home, output, frame)


def _beside(catalog: DuckDBPyConnection, output: Output, name: str) -> Output:
    """Another file of the same build, from the folder that `output` lies in."""
    path, built = (
        posixpath.join(posixpath.dirname(own), name) for own in (output.path, output.output_path)
    )
    if built == output.output_path:
        return output
    query = "SELECT bytes, hash FROM stored.files WHERE record = $id AND path = $path"
    [content] = ask(catalog, query, id=output.materialization_id, path=built).rows
    return Output(path, built, output.materialization_id, *content)


def _require_episode(output: Output, episode: int, count: int) -> None:
    if not 0 <= episode < count:
        raise UsageError(
            f"The dataset of {output.path} has episodes 0 to {count - 1}, so no episode {episode}."
        )


def _require_frame(output: Output, episode: int, frame: int, length: int) -> None:
    if not 0 <= frame < length:
        raise UsageError(
            f"In the dataset of {output.path}, episode {episode} has frames 0 to {length - 1}, "
            f"so no frame {frame}."
        )


_BY_ASSET: dict[str, Callable[[DuckDBPyConnection, Home, Output, int, int], Answer]] = {
    "training_set": _of_set,
    "yor_patch_dataset": _of_patch_dataset,
}
