"""In a DataLoader's worker, puts pictures straight into the shared memory that carries a batch.

torch would stack them into a fresh mapping, page fault by page fault. Writing to the file behind
that mapping costs a little over half as much.
"""

import os
from collections.abc import Sequence
from typing import Any

import torch
import torch.multiprocessing
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map


class SharedBatch:
    def __init__(self, length: int, camera_keys: Sequence[str]) -> None:
        self._camera_keys = camera_keys
        self._length = length
        self._pictures: dict[str, torch.Tensor] = {}

    @staticmethod
    def is_possible() -> bool:
        strategy = torch.multiprocessing.get_sharing_strategy()  # type: ignore[no-untyped-call]
        return get_worker_info() is not None and strategy == "file_descriptor"

    def put(self, place: int, sample: dict[str, Any]) -> dict[str, Any]:
        """The same sample, with pictures that are views of the batch."""
        moved = _Member(sample)
        for key in self._camera_keys:
            picture = sample[key]
            if key not in self._pictures:
                storage = torch.UntypedStorage._new_shared(self._length * picture.nbytes)  # type: ignore[no-untyped-call]
                shape = (self._length, *picture.shape)
                self._pictures[key] = picture.new_empty(0).set_(storage, 0, shape)
            slot = self._pictures[key][place]
            if slot.shape == picture.shape:  # an index of the script's may mix sizes
                file = slot.untyped_storage()._get_shared_fd()  # type: ignore[attr-defined]
                if os.pwrite(file, picture.numpy().data, place * slot.nbytes) == slot.nbytes:
                    moved[key] = slot
        return moved


class _Member(dict[str, Any]):
    """A sample that torch's default collation hands to `_collate`."""


def _collate(samples: Sequence[_Member], **_: Any) -> dict[str, Any]:
    columns = {key: [sample[key] for sample in samples] for key in samples[0]}
    return {
        key: values[0]._base if _fill_base(values) else default_collate(values)
        for key, values in columns.items()
    }


def _fill_base(values: Sequence[Any]) -> bool:
    """Whether they are still the rows of one batch: a `collate_fn` may have changed any."""
    base = getattr(values[0], "_base", None)
    if base is None or base.shape[:1] != (len(values),):
        return False
    return all(
        isinstance(value, torch.Tensor) and value._base is base and value.is_set_to(row)
        for value, row in zip(values, base, strict=True)
    )


default_collate_fn_map[_Member] = _collate
