"""One array of a Zarr store. Zarr reads a chunk that is lost as zeros, and this refuses it."""

import json
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import product
from typing import Any, NoReturn

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, Store
from zarr.codecs import ShardingCodec
from zarr.core.buffer import Buffer, BufferPrototype

from robo_assets.core.errors import BadInput, FindingError
from robo_assets.formats.zarr.files import ARRAY_FILES, METADATA_FILES, StoreFiles
from robo_assets.storage import exists
from robo_assets.storage.listing import unreadable

_MAX_CHUNK_BYTES = 4 << 30
_ABSENT = 2**64 - 1  # in a shard's index
_INDEX_ENTRY_BYTES, _CHECKSUM_BYTES = 16, 4


class StoredArray:
    """Every fault raises BadInput. With `zeros_recorded`, an absent chunk is its fill value."""

    def __init__(self, files: StoreFiles, key: str, *, zeros_recorded: bool = False) -> None:
        self._files, self.key, self._zeros_recorded = files, key, zeros_recorded
        texts = {name: files.read(f"{key}/{name}") for name in ARRAY_FILES}
        name = next((name for name in texts if texts[name] is not None), None)
        self.path = files.path(f"{key}/{name or ARRAY_FILES[0]}")
        if not name:
            if not exists(files.path(key)):
                raise BadInput.of(unreadable(self.path, FileNotFoundError()))
            cause = f"{key} has no .zarray or zarr.json, so its chunks cannot be read."
            raise BadInput("zarr_damaged", self.path, cause, "Copy it again, with hidden files.")
        with self._decoding("cannot be opened"):
            stored = json.loads(texts[name] or b"")
            _prepare_codecs(json.dumps({**stored, "attributes": None}))
            store = _ReadOnlyStore(files, zeros_recorded, _outermost_codec(stored))
            version: Any = 2 if name == ".zarray" else 3
            self._array = zarr.open_array(store, path=key, mode="r", zarr_format=version)
            if math.prod(self._array.chunks) * self.dtype.itemsize > _MAX_CHUNK_BYTES:
                raise ValueError("a chunk has over 4 GiB")
        # All but its length, which grows with each episode. zarr 2 then adds the separator.
        self.form = {"dimension_separator": ".", **stored, "shape": stored["shape"][1:]}

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self._array.dtype)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def attributes(self) -> dict[str, Any]:
        return dict(self._array.attrs)

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    @property
    def rows_per_chunk(self) -> int:
        return self._array.chunks[0]

    @property
    def rows_per_file(self) -> int:
        return (self._array.shards or self._array.chunks)[0]

    def whole(self) -> NDArray[Any]:
        if self.shape:
            return self.rows(0, None)
        with self._decoding("is damaged"):
            return np.asarray(self._array[()])

    def rows(self, start: int, stop: int | None) -> NDArray[Any]:
        wanted = range(self.shape[0])[start:stop]
        with self._decoding(f"is damaged in rows {wanted.start:,} to {wanted.stop - 1:,}"):
            if self._array.shards:
                self._require_chunks_in_shards(wanted)
            return np.asarray(self._array[wanted.start : wanted.stop])

    def _require_chunks_in_shards(self, rows: range) -> None:
        """Version 3 can keep many chunks in one file, whose index marks those that it lacks."""
        array, metadata = self._array, self._array.metadata
        assert array.shards
        sharding, *others = metadata.codecs  # type: ignore[union-attr]
        assert isinstance(sharding, ShardingCodec)
        if others or any(isinstance(codec, ShardingCodec) for codec in sharding.codecs):
            raise ValueError("shards that are nested or packed again are not read")
        per_shard = [
            shard // chunk for shard, chunk in zip(array.shards, array.chunks, strict=True)
        ]
        size = math.prod(per_shard) * _INDEX_ENTRY_BYTES
        size += _CHECKSUM_BYTES * (len(sharding.index_codecs) - 1)
        place = (0, size) if sharding.index_location.value == "start" else (-size, None)
        extents = [rows, *map(range, self.shape[1:])]
        chunks = [
            range(extent.start // side, -(-extent.stop // side))
            for extent, side in zip(extents, array.chunks, strict=True)
        ]
        offsets: dict[str, NDArray[Any]] = {}
        for chunk in product(*chunks):
            shard, within = np.divmod(chunk, per_shard)
            key = f"{self.key}/{metadata.encode_chunk_key(tuple(shard.tolist()))}"
            if key not in offsets:
                offsets[key] = self._offsets_in(key, place, math.prod(per_shard)).reshape(per_shard)
            if offsets[key][tuple(within)] == _ABSENT and not self._zeros_recorded:
                raise _lost_chunk(self._files, key, f"The chunk {chunk} is missing from {key}")

    def _offsets_in(self, key: str, place: tuple[int, int | None], chunks: int) -> NDArray[Any]:
        """Of each chunk of a shard, by the index that lies at `place`."""
        if (index := self._files.read(key, *place)) is None:
            return np.full(chunks, _ABSENT, np.uint64)
        entries = np.frombuffer(index[: chunks * _INDEX_ENTRY_BYTES], "<u8").reshape(chunks, 2)
        end = max((int(at) + int(size) for at, size in entries if at != _ABSENT), default=1)
        if end >= 2**62 or not self._files.read(key, end - 1, end):
            raise _cut_off(self._files, key)
        return entries[:, 0]

    @contextmanager
    def _decoding(self, fault: str) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"):  # of codecs outside the specification
                yield
        except (FindingError, MemoryError):
            raise
        except Exception as failure:  # each codec has exceptions of its own
            cause = f"{self.key} {fault} ({str(failure)[:200] or type(failure).__name__})."
            remedy = "Copy it again. An array that no trainer needs can be named in `ignore`."
            raise BadInput("zarr_damaged", self.path, cause, remedy) from None


def group_attributes(files: StoreFiles, prefix: str) -> dict[str, Any]:
    """`prefix` is the group's key with a slash, or nothing for the root."""
    for name in (".zattrs", "zarr.json"):
        if (text := files.read(prefix + name)) is not None:
            try:
                stored = json.loads(text)
                return dict(stored if name == ".zattrs" else stored.get("attributes") or {})
            except (ValueError, TypeError, AttributeError, RecursionError):
                path, cause = files.path(prefix + name), f"{prefix}{name} holds no JSON object."
                raise BadInput("zarr_damaged", path, cause, "Copy it again.") from None
    return {}


def _prepare_codecs(metadata: str) -> None:
    if "pickle" in metadata:
        raise ValueError("it holds pickled objects, whose loading could run any code")
    if "imagecodecs_" in metadata:
        _register_image_codecs()


@cache
def _register_image_codecs() -> None:
    from imagecodecs.numcodecs import register_codecs

    register_codecs(force=False, verbose=False)


def _outermost_codec(metadata: dict[str, Any]) -> str:
    if "codecs" in metadata:
        return str(metadata["codecs"][-1]["name"])
    return str((metadata.get("compressor") or {}).get("id"))


def _is_whole(chunk: bytes, codec: str) -> bool:
    """Blosc would read on past the end of a chunk that is cut off, and JPEG would paint it over."""
    if codec.endswith("blosc"):
        return len(chunk) >= 16 and int.from_bytes(chunk[12:16], "little") == len(chunk)
    return not codec.endswith(("jpeg", "jpeg2k")) or chunk.rstrip(b"\0").endswith(b"\xff\xd9")


def _cut_off(files: StoreFiles, key: str) -> BadInput:
    cause = f"The chunk {key} is cut off or damaged."
    return BadInput("zarr_damaged", files.path(key), cause, "Copy it again.")


def _lost_chunk(files: StoreFiles, key: str, cause: str) -> BadInput:
    remedy = (
        "Copy the store again. If its writer left out the chunks that hold only zeros, as zarr 3 "
        "does, set zeros_recorded = true for it in [zarr.files]."
    )
    return BadInput("chunk_missing", files.path(key), f"{cause}, and would read as zeros.", remedy)


class _ReadOnlyStore(Store):
    """Lets zarr read through the storage."""

    supports_writes = supports_deletes = supports_listing = False

    def __init__(self, files: StoreFiles, zeros_recorded: bool, codec: str) -> None:
        super().__init__(read_only=True)
        self._files, self._zeros_recorded, self._codec = files, zeros_recorded, codec

    def __eq__(self, other: object) -> bool:
        return self is other

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        content = self._files.read(key, *_bounds(byte_range))
        if content is not None:
            if not (key.endswith(METADATA_FILES) or _is_whole(content, self._codec)):
                raise _cut_off(self._files, key)
            return prototype.buffer.from_bytes(content)
        if self._zeros_recorded or key.endswith(METADATA_FILES):
            return None
        raise _lost_chunk(self._files, key, f"The chunk {key} is missing")

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        return [await self.get(key, prototype, byte_range) for key, byte_range in key_ranges]

    async def exists(self, key: str) -> bool:
        return self._files.read(key, 0, 0) is not None

    def _unsupported(self, *arguments: object) -> NoReturn:
        raise NotImplementedError("It only reads the files that it is asked for.")

    set = delete = list = list_prefix = list_dir = _unsupported  # type: ignore[assignment]


def _bounds(request: ByteRequest | None) -> tuple[int, int | None]:
    if request is None:
        return 0, None
    if isinstance(request, RangeByteRequest):
        return request.start, request.end
    return (request.offset if isinstance(request, OffsetByteRequest) else -request.suffix), None
