"""Episodes as format version 1 stored them: with `signals` and `cameras` of ten classes.

Tables and indexes of that version are upgraded as they are read, since a snapshot never changes.
The hashes that were made of those records cannot be upgraded, so streams are still hashed in that
form. It keeps every frame cache valid, and every exported video.
"""

from typing import Any

import msgspec

from robo_assets.episode.left_out import UNFIT_TYPE
from robo_assets.episode.stream import Regular, Stream

Record = dict[str, Any]

_SIGNAL_CLASSES = {"parquet": "ParquetSignal", "hdf5": "Hdf5Signal"}
_SIGNAL_CLASSES |= {"csv": "CsvSignal", "pt": "PtSignal"}
_CAMERA_CLASSES = {"video": "VideoTrack", "parquet": "ParquetTrack", "hdf5": "Hdf5Track"}
_CAMERA_CLASSES |= {"replay": "ReplayTrack", "png": "PngTrack", "pt": "ShardTrack"}
_READERS = {name: reader for reader, name in (*_SIGNAL_CLASSES.items(), *_CAMERA_CLASSES.items())}
# The fields that a stream still has under the same name.
_SIGNAL_FIELDS = ("names", "control", "dtype", "parts", "absolute_parts", "conversion")
_CAMERA_FIELDS = ("count", "first", "positions", "content_hash", "own_frames")
_FIELDS_IN_ORDER = """
    type columns is_clock datasets order other_columns stride filled key
    upright clock seconds own_frames column dataset encoded upside_down bgr
    demo model_camera asset_folders files pieces
    camera path count first first_row positions height width content_hash
    dim names control dtype parts absolute_parts conversion
"""
_FIELD_ORDER = {name: place for place, name in enumerate(_FIELDS_IN_ORDER.split())}


def upgraded_episode(stored: Record) -> Record:
    """The JSON of an episode, as version 2 stores it."""
    episode = dict(stored)
    if unread := episode.pop("unread_columns", None):
        episode["left_out"] = dict.fromkeys(unread, UNFIT_TYPE)
    signals = {name: _signal(name, one) for name, one in episode.pop("signals", {}).items()}
    cameras = [_camera(one) for one in episode.pop("cameras", [])]
    if seconds := episode.pop("seconds", None):  # only YOR had these, from its log of actions
        signals["action"]["clock"] = {"type": "Stamped", "seconds": seconds}
    return episode | {"streams": [*signals.values(), *cameras]}


def hashed_form(stream: Stream, path: str = "") -> msgspec.Raw:
    """What unit keys and a cache's seals hold of a stream, with `path` in place of its own.

    The caller blanks the fields that its hash must not depend on.
    """
    changed, reader = msgspec.to_builtins(stream), stream.data.reader  # no default is among them
    record: Record = {"path": path}
    if stream.is_camera:
        record |= {"type": _CAMERA_CLASSES.get(reader, reader), "camera": stream.name}
        record |= {name: changed[name] for name in _CAMERA_FIELDS if name in changed}
        if stream.size:
            record["height"], record["width"] = stream.size
        if isinstance(stream.clock, Regular):
            record["clock"] = msgspec.structs.astuple(stream.clock)
    else:
        record["type"] = _SIGNAL_CLASSES.get(reader, reader)
        fields = (*_SIGNAL_FIELDS, "positions", "relative_to")
        record |= {name: changed[name] for name in fields if name in changed}
        if stream.first:
            record["first_row"] = stream.first
        if stream.dim is not None:
            record["dim"] = stream.dim
    record |= {name: changed[name] for name in ("texts", "wording", "depth") if name in changed}
    record |= stream.data.options
    keys = sorted(record, key=lambda key: (_FIELD_ORDER.get(key, len(_FIELD_ORDER)), key))
    return msgspec.Raw(msgspec.json.encode({key: record[key] for key in keys}))


def _signal(name: str, stored: Record) -> Record:
    options = dict(stored)
    stream = {"name": name, "first": options.pop("first_row", 0)}
    stream |= {field: options.pop(field) for field in _SIGNAL_FIELDS if field in options}
    if (dim := options.pop("dim", None)) is not None:
        stream["shape"] = [dim]
    if stream.get("dtype") == "string":
        stream["kind"] = "text"
    if options["type"] == "CsvSignal":  # its columns are found by their names
        options["names"] = stream["names"]
    return stream | {"data": _locator(options)}


def _camera(stored: Record) -> Record:
    options = dict(stored)
    stream = {"name": options.pop("camera"), "kind": "image", "dtype": "uint8"}
    stream |= {field: options.pop(field) for field in _CAMERA_FIELDS if field in options}
    if "height" in options:
        stream["shape"] = [options.pop("height"), options.pop("width"), 3]
    if clock := options.pop("clock", None):
        stream["clock"] = {"type": "Regular", "start_seconds": clock[0], "period_seconds": clock[1]}
    stream["video_format"] = options.pop("format", None)
    stream["is_rendered"] = options["type"] == "ReplayTrack"
    return stream | {"data": _locator(options)}


def _locator(rest: Record) -> Record:
    options = {name: value for name, value in rest.items() if name not in ("type", "path")}
    return {"uri": rest["path"], "reader": _READERS[rest["type"]], "options": options}
