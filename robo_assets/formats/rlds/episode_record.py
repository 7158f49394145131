"""One episode's record, in which each feature has the values of all steps in one flat list."""

import json
import math
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.formats.json_values import json_value
from robo_assets.formats.rlds.example import Example, new_example
from robo_assets.formats.rlds.features import FEATURES_FILE, Feature
from robo_assets.formats.rlds.tfrecord import damaged, read_record


class EpisodeRecord:
    """Its checksum has been verified. Values that do not fit their feature raise BadInput."""

    def __init__(self, path: str, offset: int) -> None:
        content, example = read_record(path, offset), new_example()
        try:
            example.ParseFromString(content)
        except DecodeError:
            raise damaged(path, f"The record at byte {offset:,} is no tf.train.Example.") from None
        self.path, self.num_bytes, self._lists = path, len(content), example.features.feature

    def undeclared(self, features: Iterable[Feature]) -> list[str]:
        """The keys that none of these features accounts for."""
        keys = {feature.key for feature in features}
        return sorted(key for key in self._lists if not {key, key.rpartition("/")[0]} & keys)

    def has(self, feature: Feature) -> bool:
        return feature.key in self._lists or f"{feature.key}/ragged_flat_values" in self._lists

    def num_steps(self, features: Iterable[Feature]) -> int:
        """As most of its features have it. One that has another count fails when it is read."""
        plain = (one for one in features if one.is_by_step and one.dtype and not one.lengths)
        counts = Counter(len(self._stored(one)) // _items_per_value(one) for one in plain)
        return max(counts, key=lambda count: (counts[count], count), default=0)

    def picture(self, feature: Feature, step: int, steps: int) -> bytes:
        """A JPEG or a PNG file."""
        return bytes(self._of_count(feature, steps)[step])

    def at_steps(self, feature: Feature, wanted: range, steps: int) -> NDArray[Any]:
        """(len(wanted), *shape). A sequence whose length varies comes as a JSON text a step."""
        if not feature.lengths:
            items = _items_per_value(feature)
            stored = self._of_count(feature, steps)[wanted.start * items : wanted.stop * items]
            return self._decoded(feature, stored)
        rows = self._nested(feature, len(feature.lengths))
        if len(rows) != steps:
            raise self._unlike(feature, f"has {len(rows):,} steps, and the others have {steps:,}")
        rows = rows[wanted.start : wanted.stop]
        if -1 in feature.lengths:
            texts = (json.dumps(json_value(row), ensure_ascii=False) for row in rows)
            return np.array(list(texts), object)
        try:
            values = np.array(rows, object if feature.dtype == "string" else feature.dtype)
            return values.reshape(len(rows), *feature.lengths, *feature.shape)
        except ValueError:
            raise self._unlike(feature, "has sequences of other lengths") from None

    def field(self, feature: Feature) -> Any:
        """The value of a feature that is not by step, as JSON has it."""
        if len(feature.lengths) > 1:
            return json_value(self._nested(feature, len(feature.lengths) - 1))
        stored = self._stored(feature) if feature.lengths else self._of_count(feature, 1)
        values = self._decoded(feature, stored)
        return json_value(values if feature.lengths else values[0])

    def _nested(self, feature: Feature, depth: int) -> list[Any]:
        """Sequences within a sequence are stored flat, beside the lengths at each depth."""
        flat = self._stored(feature, "/ragged_flat_values")
        rows = list(self._decoded(feature, flat))
        for level in reversed(range(depth)):
            lengths = self._stored(Feature(feature.key, "int64"), f"/ragged_row_lengths_{level}")
            if sum(lengths) != len(rows) or min(lengths, default=0) < 0:
                raise self._unlike(feature, "has lengths that do not add up to its values")
            rows = [rows[start:stop] for start, stop in pairwise([0, *accumulate(lengths)])]
        return rows

    def _stored(self, feature: Feature, suffix: str = "") -> Sequence[Any]:
        stored = self._lists.get(feature.key + suffix)
        values: Sequence[Any] = getattr(stored, _list_name(feature)).value if stored else ()
        return values

    def _of_count(self, feature: Feature, count: int) -> Sequence[Any]:
        stored, needed = self._stored(feature), count * _items_per_value(feature)
        if len(stored) != needed:
            raise self._unlike(feature, f"has {len(stored):,} values where {needed:,} are due")
        return stored

    def _decoded(self, feature: Feature, stored: Sequence[Any]) -> NDArray[Any]:
        try:
            return _as_array(feature, stored).reshape(-1, *feature.shape)
        except UnicodeDecodeError:
            raise self._unlike(feature, "holds bytes that are no UTF-8 text") from None
        except (ValueError, zlib.error):
            declared = f"{feature.dtype} of shape {feature.shape}"
            raise self._unlike(feature, f"holds values that are no {declared}") from None

    def _unlike(self, feature: Feature, fault: str) -> BadInput:
        remedy = f"Check that {FEATURES_FILE} is this shard's own, or name the feature in `ignore`."
        return BadInput("rlds_feature_mismatch", self.path, f"{feature.key} {fault}.", remedy)


def put_values(example: Example, feature: Feature, values: Iterable[Any]) -> None:
    """Stores one value of a feature for each step, or its only one. Pictures are files."""
    stored = getattr(example.features.feature[feature.key], _list_name(feature)).value
    if feature.is_picture:
        stored.extend(values)
    elif feature.dtype == "string":
        stored.extend(text.encode() for text in np.asarray(values, object).flat)
    elif feature.encoding == "bytes":
        stored.extend(np.asarray(value, feature.dtype).tobytes() for value in values)
    else:
        kind = np.float32 if _list_name(feature) == "float_list" else np.int64
        stored.extend(np.asarray(values, feature.dtype).astype(kind).ravel().tolist())


def _list_name(feature: Feature) -> str:
    if feature.dtype == "string" or feature.encoding != "none":
        return "bytes_list"
    return "float_list" if feature.dtype.startswith("float") else "int64_list"


def _items_per_value(feature: Feature) -> int:
    return math.prod(feature.shape) if feature.encoding == "none" else 1


def _as_array(feature: Feature, stored: Sequence[Any]) -> NDArray[Any]:
    if feature.dtype == "string":
        return np.array([text.decode() for text in stored], object)
    dtype = np.dtype(feature.dtype)
    if feature.encoding != "none":
        size = math.prod(feature.shape) * dtype.itemsize
        if feature.encoding == "zlib":
            stored = [_unpacked(packed, size) for packed in stored]
        if any(len(value) != size for value in stored):
            raise ValueError
        return np.frombuffer(b"".join(stored), dtype)
    if dtype.kind == "f":
        return np.array(stored, np.float32).astype(dtype)
    whole = np.array(stored, np.int64)
    values = whole.astype(dtype)  # uint64 is stored with the same bits
    if (values.astype(np.int64) != whole).any():
        raise ValueError
    return values


def _unpacked(packed: bytes, size: int) -> bytes:
    """A byte more than is due is enough to refuse it."""
    unpacking = zlib.decompressobj()
    value = unpacking.decompress(packed, size + 1)
    return value if unpacking.eof else b""
