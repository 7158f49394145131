"""embeddings.parquet, which has a row for each embedded frame. An episode's rows are adjacent."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from robo_assets.search.encoder import Vectors

FILE_NAME = "embeddings.parquet"

_COLUMNS = pa.schema(
    {
        "episode_id": pa.string(),
        "content_hash": pa.string(),
        "camera": pa.string(),
        "step": pa.int64(),
    }
)


class Frame(NamedTuple):
    episode_id: str
    content_hash: str  # of the episode
    camera: str
    step: int


def write_vectors(path: Path, frames: Sequence[Frame], vectors: Sequence[Vectors]) -> None:
    """`vectors` has an array for each episode."""
    joined = np.concatenate(vectors) if vectors else np.empty((0, 1), np.float32)
    table = pa.Table.from_pylist([frame._asdict() for frame in frames], _COLUMNS)
    column = pa.FixedSizeListArray.from_arrays(joined.ravel(), joined.shape[1])
    pq.write_table(table.append_column("vector", column), path, use_dictionary=_COLUMNS.names)


def read_vectors(content: bytes) -> tuple[list[Frame], Vectors]:
    table = pq.ParquetFile(pa.BufferReader(content)).read()
    frames = list(map(Frame, *(table[name].to_pylist() for name in Frame._fields)))
    column = table["vector"].combine_chunks()
    return frames, column.flatten().to_numpy().reshape(len(frames), column.type.list_size)
