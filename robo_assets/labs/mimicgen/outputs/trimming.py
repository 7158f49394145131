"""A demo's copy with only the steps that an edit keeps."""

from robo_assets.formats.hdf5 import Node

_PER_SUBTASK = "src_demo_inds"  # whatever its length
_BLOCK_BYTES = 64 << 20


def copy_steps(demo: Node, parent: Node, name: str, steps: range) -> Node:
    """Never copies the rest, as HDF5 keeps the bytes of what is deleted from a file."""
    copy = parent.create_group(name)
    _copy_members(demo, copy, steps, len(demo["actions"]), [demo])
    copy.attrs["num_samples"] = len(steps)
    return copy


def _copy_members(group: Node, copy: Node, steps: range, length: int, above: list[Node]) -> None:
    copy.attrs.update(group.attrs)
    for name, member in group.items():
        shape = getattr(member, "shape", None)
        if hasattr(member, "items"):
            if member not in above:  # a link may lead back up
                _copy_members(member, copy.create_group(name), steps, length, [*above, member])
        # An array may have one more row, for the state after the last action.
        elif shape and shape[0] - length in (0, 1) and member.size and name != _PER_SUBTASK:
            _copy_rows(member, copy, name, range(steps.start, steps.stop + shape[0] - length))
        else:
            copy.copy(member, copy, name=name)


def _copy_rows(dataset: Node, parent: Node, name: str, rows: range) -> None:
    copy = parent.create_dataset(
        name,
        (len(rows), *dataset.shape[1:]),
        dataset.dtype,
        compression="gzip" if dataset.compression else None,
        track_times=False,
    )
    copy.attrs.update(dataset.attrs)
    block = max(1, _BLOCK_BYTES * len(dataset) // dataset.nbytes)
    for start in rows[::block]:
        stop = min(start + block, rows.stop)
        copy[start - rows.start : stop - rows.start] = dataset[start:stop]
