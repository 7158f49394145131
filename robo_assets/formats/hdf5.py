"""HDF5 files: opened with clear errors, and never followed into another file."""

import errno
import json
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from robo_assets.core.errors import BadInput, TransientError
from robo_assets.core.findings import AnyPath
from robo_assets.core.names import human_bytes, printable
from robo_assets.storage import local_path
from robo_assets.storage.files import check_file

MAX_ARRAY_BYTES = 256 << 20
MAX_CHUNK_BYTES = 1 << 30  # a compressed chunk is unpacked whole
MAX_PIXELS = 8192 * 8192
MAX_MEMBERS = 100_000  # groups and datasets below one group
_MAX_SOFT_LINKS = 16  # in a row, as in HDF5 itself

_LIBRARY_ERRORS = (OSError, RuntimeError, KeyError, ValueError, TypeError)
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, 524)  # 524: Linux's own ENOTSUPP

Node = Any  # a file, a group or a dataset: h5py has no type annotations


@contextmanager
def open_hdf5(path: AnyPath) -> Iterator[Node]:
    """Read-only. Inside the block, damage raises BadInput, and a failing disk OSError."""
    check_file(path)
    with decoding(path), _open(path) as file:
        yield file


def open_for_frames(path: AnyPath) -> Node:
    """For a reader that closes it, uses it inside `decoding`, and keeps its own cache of chunks."""
    check_file(path)
    with decoding(path):
        return _open(path, rdcc_nbytes=0)


@contextmanager
def create_hdf5(path: AnyPath) -> Iterator[Node]:
    """The same content gives the same bytes. A full disk raises OSError."""
    try:
        with h5py.File(path, "w", locking=False) as file:  # noqa: TID251
            yield file
    except RuntimeError as cause:
        raise _system_error(path, cause) or cause from None


@contextmanager
def decoding(path: AnyPath) -> Iterator[None]:
    """Puts the library's errors in our terms. Use it around a part that may fail alone."""
    try:
        yield
    except _LIBRARY_ERRORS as cause:
        raise _system_error(path, cause) or _damage(path, str(cause)) from None


def _open(path: AnyPath, **options: Any) -> Node:
    with local_path(path) as local:
        try:
            return h5py.File(local, "r", **options)  # noqa: TID251
        except BlockingIOError:
            raise TransientError(
                "hdf5_locked",
                path,
                "Another program has it open for writing.",
                "Build again once that program has closed it.",
            ) from None
        except OSError as cause:
            if cause.errno in _NO_LOCKS:
                return h5py.File(local, "r", locking=False, **options)  # noqa: TID251
            raise


def _system_error(path: AnyPath, cause: Exception) -> OSError | None:
    """h5py often gives a failed read or write as a RuntimeError, with errno only in its text."""
    if isinstance(cause, OSError) and cause.errno:
        number = cause.errno
    elif match := re.search(r"errno = ([1-9]\d*)", str(cause)):
        number = int(match[1])
    else:
        return None
    return OSError(number, os.strerror(number), os.fspath(path))


def _damage(path: AnyPath, text: str) -> BadInput:
    if sizes := re.search(r"truncated file: eof = (\d+).*stored_eof = (\d+)", text):
        return BadInput(
            "hdf5_truncated",
            path,
            f"It is cut off: it has {int(sizes[1]):,} of its {int(sizes[2]):,} bytes.",
            "Copy it again.",
        )
    if "already open for write" in text:
        return BadInput(
            "hdf5_not_closed",
            path,
            "The program that wrote it has not closed it.",
            "Wait for that program; if it has crashed, run `h5clear -s` on the file.",
        )
    if "file signature not found" in text:
        return BadInput("hdf5_damaged", path, "It is not an HDF5 file.", "Copy it again.")
    detail = re.split(r"[(),:/\n]", text.partition("(")[2] or text)[0]  # stops short of any path
    return BadInput(
        "hdf5_damaged",
        path,
        f"HDF5 cannot read it ({printable(detail).strip()}).",
        "Copy it again; if its writer crashed, run that again.",
    )


def group_at(path: AnyPath, parent: Node, name: str) -> Node | None:
    """The group `name`, which may have slashes, if there is one. `path` is the file's."""
    node = _follow(path, parent.id, name.encode(errors="surrogateescape"))
    return h5py.Group(node) if isinstance(node, h5py.h5g.GroupID) else None


def members(group: Node | None) -> list[str]:
    """Their names. No link is followed."""
    return [] if group is None else [name.decode(errors="backslashreplace") for name in group.id]


def dataset_at(path: AnyPath, parent: Node, name: str) -> Node | None:
    """The dataset `name`, unread, if there is one. Its data is in this file and can be unpacked."""
    dataset = _dataset_id(path, parent, name)
    return None if dataset is None else h5py.Dataset(dataset, readonly=True)


def _dataset_id(path: AnyPath, parent: Node, name: str) -> Node | None:
    dataset = _follow(path, parent.id, name.encode(errors="surrogateescape"))
    if not isinstance(dataset, h5py.h5d.DatasetID) or dataset.shape is None:
        return None
    _check_storage(path, dataset)
    _check_filters(path, dataset)
    return dataset


def array_at(path: AnyPath, parent: Node, name: str) -> NDArray[Any] | None:
    """The whole dataset `name`, if there is one. Its size is checked before it is read."""
    if (dataset := _dataset_id(path, parent, name)) is None:
        return None
    require_readable_size(path, dataset)
    values = np.zeros(dataset.shape, dataset.dtype)
    dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return values


def require_readable_size(path: AnyPath, dataset: Node) -> None:
    """`dataset` is a low-level one, the `id` of the other kind."""
    if (size := math.prod(dataset.shape) * dataset.dtype.itemsize) > MAX_ARRAY_BYTES:
        raise too_large(
            path,
            f"{_name(dataset)} would take {human_bytes(size)}, and the limit is "
            f"{human_bytes(MAX_ARRAY_BYTES)}.",
        )


def too_large(path: AnyPath, cause: str) -> BadInput:
    return BadInput("hdf5_too_large", path, cause, "Check that the file is what you think it is.")


def picture_streams(path: AnyPath, parent: Node, name: str) -> dict[str, Node]:
    """The datasets of the group `name` that hold (T, H, W, 3) bytes. Links are followed."""
    group = group_at(path, parent, name)
    return {key: item for key, item in (group.items() if group else ()) if is_picture_stream(item)}


def is_picture_stream(node: Node) -> bool:
    return (
        getattr(node, "ndim", 0) == 4
        and (node.shape[3], node.dtype) == (3, np.uint8)
        and all(node.shape)
        and math.prod(node.shape[1:3]) <= MAX_PIXELS
    )


def is_encoded_stream(dataset: Node) -> bool:
    """Whether each row is a string of bytes, as a JPEG picture is."""
    if dataset.ndim == 2:
        return bool(dataset.dtype == np.uint8 and 0 < dataset.shape[1] <= MAX_ARRAY_BYTES)
    is_ragged = h5py.check_vlen_dtype(dataset.dtype) in (bytes, np.uint8)
    return bool(dataset.ndim == 1 and (is_ragged or dataset.dtype.kind == "S"))


def unpadded(row: Any) -> bytes:
    """A row of an encoded stream. Neither a JPEG nor a PNG picture ends in a zero."""
    return bytes(row).rstrip(b"\0")


def text_attribute(node: Node, name: str) -> str | None:
    """Text that is not UTF-8 counts as damage."""
    value = node.attrs.get(name)
    if isinstance(value, str):
        value = value.encode(errors="surrogateescape")
    return value.decode() if isinstance(value, bytes) else None


def json_attribute(node: Node, name: str) -> Any:
    """None where it is absent or no JSON."""
    try:
        return json.loads(text_attribute(node, name) or "")
    except (ValueError, RecursionError):
        return None


def check_self_contained(path: AnyPath, group: Node) -> list[Node]:
    """Refuses a group that `copy_group` could not copy whole from this file alone.

    Gives the datasets below it.
    """
    list(group.attrs.values())  # damage among them would show only in the copy
    pending, seen, datasets = [group.id], {group.id}, []
    for count, (parent, name) in enumerate(
        (group_id, name) for group_id in pending for name in group_id
    ):
        if count == MAX_MEMBERS:
            raise too_large(path, f"{_name(group.id)} has more than {MAX_MEMBERS:,} members.")
        member = _follow(path, parent, name)
        if member is None:
            raise _not_contained(path, _name(parent, name), "is a link that leads nowhere")
        if isinstance(member, h5py.h5d.DatasetID):
            _check_storage(path, member)
            datasets.append(h5py.Dataset(member, readonly=True))
        elif isinstance(member, h5py.h5g.GroupID) and member not in seen:
            seen.add(member)
            pending.append(member)
    return datasets


def copy_group(group: Node, parent: Node, name: str) -> Node:
    """Copies it whole, with what its soft links lead to. Compressed data is not unpacked."""
    parent.copy(group, parent, name=name, expand_soft=True)
    return parent[name]


def _follow(path: AnyPath, start: Node, name: bytes) -> Node | None:
    """Goes a link at a time, since HDF5 would open whatever file an external link names."""
    here, steps, soft_links = start, _steps(name), 0
    while steps:
        step = steps.pop()
        if not isinstance(here, h5py.h5g.GroupID) or not here.links.exists(step):
            return None
        kind = here.links.get_info(step).type
        if kind == h5py.h5l.TYPE_HARD:
            here = h5py.h5o.open(here, step)
        elif kind != h5py.h5l.TYPE_SOFT:
            raise _not_contained(path, _name(here, step), "is a link to another file")
        elif (soft_links := soft_links + 1) > _MAX_SOFT_LINKS:
            return None
        else:
            target = here.links.get_val(step)
            steps += _steps(target)
            here = h5py.h5o.open(here, b"/") if target.startswith(b"/") else here
    return here


def _steps(name: bytes) -> list[bytes]:
    return [step for step in reversed(name.split(b"/")) if step not in (b"", b".")]


def _check_storage(path: AnyPath, dataset: Node) -> None:
    properties = dataset.get_create_plist()
    if properties.get_layout() == h5py.h5d.VIRTUAL:
        raise _not_contained(path, _name(dataset), "is a virtual dataset")
    if properties.get_external_count():
        raise _not_contained(path, _name(dataset), "keeps its data in another file")
    if dataset.get_type().detect_class(h5py.h5t.REFERENCE):
        raise _not_contained(path, _name(dataset), "holds references, which a copy would lose")
    if properties.get_nfilters():
        size = math.prod(properties.get_chunk()) * dataset.get_type().get_size()
        if size > MAX_CHUNK_BYTES:
            raise too_large(
                path,
                f"{_name(dataset)} has chunks of {human_bytes(size)}, and the limit is "
                f"{human_bytes(MAX_CHUNK_BYTES)}.",
            )


def _check_filters(path: AnyPath, dataset: Node) -> None:
    """HDF5 reports a compression that it lacks as if the file were damaged."""
    properties = dataset.get_create_plist()
    for number, *_ in map(properties.get_filter, range(properties.get_nfilters())):
        if not h5py.h5z.filter_avail(number):
            raise TransientError(
                "hdf5_filter_missing",
                path,
                f"{_name(dataset)} is compressed with HDF5 filter {number}, which h5py lacks.",
                "Point $HDF5_PLUGIN_PATH at that plugin, or store it with gzip.",
            )


def _not_contained(path: AnyPath, name: str, what: str) -> BadInput:
    return BadInput(
        "hdf5_not_contained", path, f"{name} {what}.", "Store the data itself in its place."
    )


def _name(node: Node, *below: bytes) -> str:
    name = b"/".join([h5py.h5i.get_name(node) or b"", *below])
    return name.lstrip(b"/").decode(errors="backslashreplace")
