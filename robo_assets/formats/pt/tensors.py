"""Writes and reads .pt files without torch, whose import costs seconds and hundreds of MB.

A file holds one tensor or a dict of tensors. `torch.load` reads it with `weights_only=True` and
with `mmap=True`, and equal tensors always give equal bytes.
"""

import mmap
import os
import struct
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import IO, Any, Self

import numpy as np
from isal.isal_zlib import crc32
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.formats.pt import pickling, zip_archive
from robo_assets.formats.pt.pickling import StoredTensor, TensorSpec
from robo_assets.formats.writeback import start_writeback
from robo_assets.storage import local_path
from robo_assets.storage.regular_files import require_regular

__all__ = ["PtWriter", "TensorSpec", "read_pt", "write_pt"]

_WRITEBACK_BYTES = 4 << 20
_LARGEST_WRITE_BYTES = 1 << 30  # macOS refuses one of 2 GiB or more
_BLOCK_BYTES = 256 << 10  # stays in the CPU's cache between the read and the checksum
_MAX_PICKLE_BYTES = 1 << 20
_VERSION = b"3\n"


@dataclass
class _Slot:
    spec: TensorSpec
    record: zip_archive.Record
    appended: int = 0  # bytes
    crc: int = 0  # of those
    final_bytes: int = 0  # that the disk has not been told of


class PtWriter:
    """Streams tensors of known shapes into a file, which is sealed when the `with` block ends.

        with PtWriter(path, {"frames": TensorSpec((n, 3, 224, 224), np.uint8)}) as writer:
            writer.append(some_rows, "frames")

    A lone `TensorSpec` gives a bare tensor, which needs no key. Several processes may fill one
    file: each uses `seal=False` and `write_at`, and the last step is `seal_written()`.
    """

    def __init__(
        self, path: AnyPath, specs: TensorSpec | Mapping[str, TensorSpec], *, seal: bool = True
    ) -> None:
        keyed: Mapping[Any, TensorSpec] = {None: specs} if isinstance(specs, TensorSpec) else specs
        self._small = {
            "data.pkl": pickling.encode(specs),
            "byteorder": b"little",
            "version": _VERSION,
        }
        self._records = zip_archive.lay_out(
            {name: len(content) for name, content in self._small.items()}
            | {f"data/{i}": spec.nbytes for i, spec in enumerate(keyed.values())}
        )
        slots = map(_Slot, keyed.values(), self._records[len(self._small) :])
        self._slots: dict[str | None, _Slot] = dict(zip(keyed, slots, strict=True))
        self._seal_on_exit = seal
        self._descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)  # noqa: TID251

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        try:
            if self._seal_on_exit and failure is None:
                self._seal_appended()
        finally:
            os.close(self._descriptor)

    def append(self, rows: NDArray[Any], key: str | None = None) -> None:
        """Adds one row, or several, along the tensor's first axis."""
        slot = self._slots[key]
        row_shape = tuple(slot.spec.shape[1:])
        if rows.dtype != slot.spec.dtype or row_shape not in (rows.shape, rows.shape[1:]):
            raise ValueError(f"{rows.dtype} {rows.shape} are not rows of {slot.spec}")
        data = np.ascontiguousarray(rows).reshape(-1).view(np.uint8).data
        self.write_at(slot.appended, data, key)
        self.done_with(slot.appended, data.nbytes, key)
        slot.crc = crc32(data, slot.crc)
        slot.appended += data.nbytes

    def write_at(self, offset: int, data: memoryview, key: str | None = None) -> None:
        """Puts flat bytes `offset` bytes into the tensor."""
        record = self._slots[key].record
        if not 0 <= offset <= record.size - len(data):
            raise ValueError(f"{len(data)} bytes at {offset} lie outside {self._slots[key].spec}")
        self._write(record.start + offset, data)

    def done_with(self, offset: int, length: int, key: str | None = None) -> None:
        """Says that these bytes of the tensor are final, so that the disk can start on them."""
        slot = self._slots[key]
        slot.final_bytes += length
        if slot.final_bytes >= _WRITEBACK_BYTES:
            start = slot.record.start + offset + length - slot.final_bytes
            start_writeback(self._descriptor, max(start, 0), slot.final_bytes)
            slot.final_bytes = 0

    def seal_written(self) -> None:
        """Completes a file that `write_at` has filled, reading it back for the checksums."""
        self._seal([self._checksum(slot.record) for slot in self._slots.values()])

    def _seal_appended(self) -> None:
        for slot in self._slots.values():
            if slot.appended != slot.record.size:
                raise ValueError(f"only {slot.appended} bytes of {slot.spec} were appended")
        self._seal([slot.crc for slot in self._slots.values()])

    def _checksum(self, record: zip_archive.Record) -> int:
        crc, end = 0, record.start + record.size
        for position in range(record.start, end, _BLOCK_BYTES):
            wanted = min(_BLOCK_BYTES, end - position)
            block = os.pread(self._descriptor, wanted, position)
            if len(block) != wanted:
                raise ValueError(f"{record.name!r} was not written to its end")
            crc = crc32(block, crc)
        return crc

    def _seal(self, tensor_crcs: list[int]) -> None:
        crcs = [*map(crc32, self._small.values()), *tensor_crcs]
        for record, crc in zip(self._records, crcs, strict=True):
            self._write(record.header_start, zip_archive.local_header(record, crc))
        for record, content in zip(self._records, self._small.values(), strict=False):
            self._write(record.start, content)
        end = self._records[-1].start + self._records[-1].size
        directory = zip_archive.directory(self._records, crcs)
        self._write(end, directory)
        if os.fstat(self._descriptor).st_size > end + len(directory):  # it waits for the disk
            os.ftruncate(self._descriptor, end + len(directory))

    def _write(self, position: int, data: bytes | memoryview) -> None:
        while data:
            written = os.pwrite(self._descriptor, data[:_LARGEST_WRITE_BYTES], position)
            data, position = data[written:], position + written


def write_pt(path: AnyPath, content: NDArray[Any] | Mapping[str, NDArray[Any]]) -> None:
    """Writes an array as a bare tensor, or a dict of arrays as a dict of tensors."""
    if isinstance(content, np.ndarray):
        with PtWriter(path, TensorSpec(content.shape, content.dtype)) as writer:
            writer.append(content)
        return
    specs = {key: TensorSpec(array.shape, array.dtype) for key, array in content.items()}
    with PtWriter(path, specs) as writer:
        for key, array in content.items():
            writer.append(array, key)


def read_pt(path: AnyPath) -> Any:
    """A read-only array, or a dict of them, mapped from the file: no element is read yet.

    It reads our files and plain ones from `torch.save`, and raises BadInput for any other.
    """
    require_regular(path)
    with local_path(path) as local, open(local, "rb") as file:  # noqa: PTH123
        try:
            return _map_archive(file)
        except (
            EOFError,
            KeyError,
            OverflowError,
            RuntimeError,  # zipfile's word for encrypted records and unknown versions
            TypeError,
            ValueError,
            struct.error,
            zipfile.BadZipFile,
        ) as cause:
            raise BadInput(
                "pt_unreadable",
                path,
                f"It is not a whole .pt file of plain tensors ({cause}).",
                "Build it or copy it again.",
            ) from cause


def _map_archive(file: IO[bytes]) -> NDArray[Any] | dict[str, NDArray[Any]]:
    archive = zipfile.ZipFile(file)
    entries = {entry.filename.partition("/")[2]: entry for entry in archive.infolist()}
    size = file.seek(0, os.SEEK_END)
    if not all(0 <= entry.header_offset < size for entry in entries.values()):
        raise ValueError("its directory is damaged")
    if "constants.pkl" in entries:
        raise ValueError("it is a TorchScript archive")

    def read(name: str) -> bytes:
        entry = entries[name]
        if entry.compress_type != zipfile.ZIP_STORED or entry.file_size > _MAX_PICKLE_BYTES:
            raise ValueError(f"its {name} is compressed or too large")
        return archive.read(entry)

    if read("version") != _VERSION or ("byteorder" in entries and read("byteorder") != b"little"):
        raise ValueError("its version or byte order is unusual")
    content = pickling.decode(read("data.pkl"))
    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def view(tensor: StoredTensor) -> NDArray[Any]:
        dtype = np.dtype(tensor.storage.dtype)
        entry = entries[f"data/{tensor.storage.key}"]
        if entry.file_size != tensor.storage.elements * dtype.itemsize:
            raise ValueError("a tensor's record has the wrong size")
        storage = np.frombuffer(
            mapped, np.uint8, entry.file_size, zip_archive.data_start(file, entry)
        )
        if 0 in tensor.shape:
            return np.empty(tensor.shape, dtype)
        strides = [stride * dtype.itemsize for stride in tensor.strides]
        reach = sum((size - 1) * step for size, step in zip(tensor.shape, strides, strict=True))
        start = tensor.offset * dtype.itemsize
        if start + reach + dtype.itemsize > entry.file_size:
            raise ValueError("a tensor reaches past its record")
        return np.ndarray(tensor.shape, dtype, storage, start, strides)

    if isinstance(content, StoredTensor):
        return view(content)
    return {key: view(tensor) for key, tensor in content.items()}
