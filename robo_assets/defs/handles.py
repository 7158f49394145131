"""What a downstream asset is given: the published files, none of them opened yet."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from robo_assets.core.errors import did_you_mean

if TYPE_CHECKING:
    import h5py
    import pyarrow.dataset

_LEROBOT_METADATA = ("meta/tasks.parquet", "meta/episodes/chunk-*/file-*.parquet")


@dataclass(frozen=True)
class JsonFiles:
    """The files of one or more partitions. `files[key]` narrows them to one partition."""

    by_partition: Mapping[str, list[Path]]  # sorted by key; only those that are built
    suffixes: ClassVar[tuple[str, ...]] = (".json",)

    def __getitem__(self, partition_key: str) -> Self:
        return type(self)({partition_key: self.by_partition[partition_key]})

    @property
    def paths(self) -> list[Path]:
        """The files of this format, in the dataset's order."""
        return [path for path in self._all() if path.suffix in self.suffixes]

    def path(self, name: str | Path) -> Path:
        """The one file whose path ends in `name`."""
        tail = Path(name).parts
        matches = [path for path in self._all() if path.parts[-len(tail) :] == tail]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise KeyError(f"{len(matches)} files are named {name}. Choose a partition first.")
        names = {path.name for path in self._all()}
        raise KeyError(f"No file is named {name}. {did_you_mean(str(name), names)}")

    def json(self, name: str | Path) -> Any:
        return json.loads(self.path(name).read_bytes())

    def _all(self) -> list[Path]:
        return [path for paths in self.by_partition.values() for path in paths]


class PtFiles(JsonFiles):
    suffixes = (".pt", ".pth")

    def load(self, name: str | Path) -> Any:
        """The file's tensors, mapped rather than read."""
        import torch

        return torch.load(self.path(name), weights_only=True, mmap=True)


class Hdf5Files(JsonFiles):
    suffixes = (".hdf5",)

    def open(self, name: str | Path) -> "h5py.File":
        """Read-only. Use it in a `with` block."""
        import h5py

        return h5py.File(self.path(name), "r")


class ParquetFiles(JsonFiles):
    suffixes = (".parquet",)

    def dataset(self) -> "pyarrow.dataset.Dataset":
        """All the files as one table that is read on demand: `.to_table()`, `.to_batches()`.

        Of a LeRobot export, it takes the rows and not the metadata. A column that some files lack
        is null there.
        """
        import pyarrow.dataset
        import pyarrow.parquet

        files = [str(path) for path in self.paths if not any(map(path.match, _LEROBOT_METADATA))]
        schemas = [pyarrow.parquet.read_schema(file) for file in files]
        schema = pyarrow.unify_schemas(schemas, promote_options="permissive") if files else None
        return pyarrow.dataset.dataset(files, schema, format="parquet")
