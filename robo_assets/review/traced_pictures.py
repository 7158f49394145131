"""The picture that an output holds at a frame, and the raw one that it is said to come from.

Each is read from its own file, so that a user can see whether the two agree. Where one cannot be
read, or cannot be told from another camera's, a note stands in its place.
"""

from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from duckdb import DuckDBPyConnection

from robo_assets.catalog.queries import ask, column
from robo_assets.catalog.why import OUTPUTS, Output, doubt
from robo_assets.core.home import Home
from robo_assets.formats.lerobot.keys import short_name
from robo_assets.formats.rlds.episode_record import EpisodeRecord
from robo_assets.formats.rlds.features import FEATURES_FILE, read_features
from robo_assets.readers.base import Picture
from robo_assets.readers.episode_reader import EpisodeReader, files_of
from robo_assets.readers.video_file import whole_video
from robo_assets.records import manifests
from robo_assets.review.browsing import DATASET
from robo_assets.review.footage import Recording
from robo_assets.review.opening import READ_FAILURES, failure_note
from robo_assets.review.thumbnails import as_jpeg, as_uri
from robo_assets.sets.index import read_set
from robo_assets.sets.recipe import TrainingSet

Shown = dict[str, str]  # its `picture`, or else a `note`

_SIZE = 480, 640


def raw_picture(recording: Recording, camera: str, step: int) -> Shown:
    names = [stream.name for stream in recording.episode.cameras]
    frames = recording.frames(names.index(camera), step, 1) if camera in names else []
    return frames[0] if frames else {"note": "The recording has no picture that can be shown."}


def recorded_camera(
    catalog: DuckDBPyConnection,
    home: Home,
    output: Output,
    origin: dict[str, Any],
    recording: Recording,
) -> str | None:
    """The name that the origin's stream has in the recording, if it is certainly one camera."""
    stream, cameras = origin["stream"], recording.episode.cameras
    if memory := _memory_of_set(catalog, home, output):
        if short_name(stream) == stream or short_name(stream) not in memory.get("cameras", ()):
            return None
        query = f"SELECT {DATASET} FROM episodes WHERE episode_id = $id"
        [dataset] = column(catalog, query, id=origin["episode_id"])
        place = 1 + memory["cameras"].index(short_name(stream))
        names = {row[place] for row in memory["recorded_cameras"] if row[0] == dataset}
        fitting = [camera.name for camera in cameras if camera.name in names]
    else:
        raw = str(home.absolute(origin["source_path"]))
        fitting = [
            camera.name
            for camera, positions in zip(cameras, recording.positions, strict=True)
            # Such a file holds the actions too, and only a set says which stream is a picture.
            if raw in files_of(camera, positions)
            and all(raw not in signal.paths for signal in recording.episode.signals.values())
        ]
    return fitting[0] if len(fitting) == 1 else None


def output_picture(
    catalog: DuckDBPyConnection, home: Home, output: Output, origin: dict[str, Any]
) -> Shown:
    """`output` may be a dataset's entry file. The origin then names the file with the frame."""
    if not (file := _file_beside(catalog, output, origin["output_path"])):
        return {"note": "The file with this frame is not listed."}
    if problem := doubt(home, file):
        return {"note": problem}
    try:
        picture = _read(catalog, home, file, origin["stream"], origin["output_frame"])
    except READ_FAILURES as failure:
        return {"note": failure_note(home, failure)}
    if picture is None or picture.dtype != np.uint8 or picture.shape[2:] != (3,):
        return {"note": "The page cannot show the pictures of this kind of file."}
    return {"picture": as_uri(as_jpeg(picture, *_SIZE, 88))}


def _read(
    catalog: DuckDBPyConnection, home: Home, file: Output, stream: str, frame: int
) -> Picture | None:
    path = home.absolute(file.path)
    if path.suffix == ".mp4":
        with closing(EpisodeReader()) as reader:
            return reader.picture(whole_video(path), frame)
    if path.name == ".zarray":
        return _of_zarr(path.parent, frame)
    if ".tfrecord-" in path.name:
        return _of_rlds(path, short_name(stream), frame)
    query = """
        SELECT partition_key FROM materializations
        WHERE materialization_id = $id AND asset = $asset AND is_current
    """
    keys = column(catalog, query, id=file.materialization_id, asset=TrainingSet.asset)
    return _of_set(home, keys[0], short_name(stream), frame) if keys else None


def _of_zarr(array: Path, frame: int) -> Picture:
    import zarr

    stored = zarr.open_array(array, mode="r", zarr_format=2)
    # Each picture is a file, and one that is missing would read as black.
    (array / ".".join([str(frame), *["0"] * (stored.ndim - 1)])).stat()
    return np.asarray(stored[frame])


def _of_rlds(shard: Path, camera: str, frame: int) -> Picture | None:
    """An export's shard holds one episode."""
    features = read_features(shard.with_name(FEATURES_FILE))
    for feature in features:
        if feature.key == f"steps/observation/{camera}" and feature.dtype == "uint8":
            record = EpisodeRecord(str(shard), 0)
            stored = record.picture(feature, frame, record.num_steps(features))
            bgr = cv2.imdecode(np.frombuffer(stored, np.uint8), cv2.IMREAD_COLOR)
            return None if bgr is None else np.asarray(cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB))
    return None


def _of_set(home: Home, key: str, camera: str, frame: int) -> Picture | None:
    """As its index leads a loader to it: cropped and turned, but not yet resized."""
    manifest = manifests.current(home, TrainingSet.asset, key)
    for member in read_set(home, manifest).episodes if manifest else ():
        if frame < member.num_steps:
            [stream] = [one for one in member.episode.cameras if one.name == camera]
            with closing(EpisodeReader()) as reader:
                return reader.picture(stream, member.positions(stream)[frame])
        frame -= member.num_steps
    return None


def _file_beside(catalog: DuckDBPyConnection, output: Output, built_as: str) -> Output | None:
    """In the same snapshot as `output`, if that is in one."""
    query = f"FROM ({OUTPUTS}) WHERE materialization_id = $id AND output_path = $output"
    rows = ask(catalog, query, id=output.materialization_id, output=built_as).rows
    files = [Output(*row) for row in rows]
    return next((file for file in files if _snapshot(file) == _snapshot(output)), None)


def _snapshot(file: Output) -> list[str]:
    return [] if file.path == file.output_path else file.path.split("/")[:2]


def _memory_of_set(catalog: DuckDBPyConnection, home: Home, output: Output) -> dict[str, Any]:
    """Of the set that the output is, or is made of."""
    query = """
        SELECT materialization_id, partition_key FROM materializations
        WHERE asset = $asset
            AND materialization_id IN (SELECT ancestor FROM stored.ancestors WHERE record = $id)
    """
    sets = ask(catalog, query, id=output.materialization_id, asset=TrainingSet.asset).rows
    for build, key in sets:
        for entry in manifests.history(home, TrainingSet.asset, key):
            if entry.materialization_id == build:
                return manifests.read_manifest(entry.path).memory
    return {}
