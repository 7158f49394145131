"""Arrays in version 2 of Zarr, the only one that Diffusion Policy reads. A chunk is some rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numcodecs import Blosc, VLenUTF8, blosc
from numpy.typing import NDArray

_CHUNK_BYTES = 1 << 20
_TEXT_BYTES = 256  # a guess, for the size of a chunk
_COMPRESSOR = Blosc("zstd", clevel=1, shuffle=Blosc.SHUFFLE)

blosc.use_threads = False  # each worker has one core


@dataclass(frozen=True)
class ChunkedArray:
    dtype: str  # numpy's name, or "string"
    row_shape: tuple[int, ...]
    rows_per_chunk: int = 1

    @classmethod
    def of_signal(cls, dtype: str, row_shape: tuple[int, ...], rows: int) -> "ChunkedArray":
        item_bytes = _TEXT_BYTES if dtype == "string" else np.dtype(dtype).itemsize
        fitting = _CHUNK_BYTES // (item_bytes * math.prod(row_shape))
        return cls(dtype, row_shape, max(1, min(rows, fitting)))

    def metadata(self, rows: int) -> dict[str, Any]:
        """Its .zarray."""
        is_text = self.dtype == "string"
        return {
            "zarr_format": 2,
            "shape": [rows, *self.row_shape],
            "chunks": [self.rows_per_chunk, *self.row_shape],
            "dtype": "|O" if is_text else np.dtype(self.dtype).str,
            "order": "C",
            "fill_value": "" if is_text else np.zeros((), self.dtype).item(),
            "filters": [VLenUTF8().get_config()] if is_text else None,
            "compressor": _COMPRESSOR.get_config(),
        }

    def chunk_name(self, index: int) -> str:
        return str(index) + ".0" * len(self.row_shape)

    def encode(self, rows: NDArray[Any]) -> bytes:
        """The format wants the last chunk as large as the others. No reader sees its padding."""
        is_text = self.dtype == "string"
        shape = self.rows_per_chunk, *self.row_shape
        chunk = np.full(shape, "", object) if is_text else np.zeros(shape, self.dtype)
        chunk[: len(rows)] = rows.reshape(len(rows), *self.row_shape)
        return bytes(_COMPRESSOR.encode(VLenUTF8().encode(chunk) if is_text else chunk))
