"""In a DataLoader's worker, puts pictures straight into the shared memory that carries a batch.

torch would stack them into a fresh mapping, page fault by page fault. Writing to the file behind
that mapping costs a little over half as much. Small tensors travel by value, as handing over a
mapping costs a connection between the processes.
"""

import os
from collections.abc import Sequence
from typing import Any

import torch
import torch.multiprocessing
from torch.utils.data import default_collate, get_worker_info
from torch.utils.data._utils.collate import default_collate_fn_map

_SMALL_BYTES = 256 << 10  # of one key of a batch
_BY_VALUE = (torch.float32, torch.float64, torch.int64, torch.bool)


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


class _Batch(dict[str, Any]):
    """It arrives as a plain dict."""

    def __reduce__(self) -> tuple[Any, ...]:
        arrays = {key: value.numpy() for key, value in self.items() if _is_small(value)}
        return _with_tensors, ({**self, **arrays}, list(arrays))


def _with_tensors(batch: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return batch | {key: torch.from_numpy(batch[key]) for key in keys}


def _is_small(value: Any, times: int = 1) -> bool:
    return (
        type(value) is torch.Tensor
        and value.dtype in _BY_VALUE
        and value.layout == torch.strided
        and value.is_cpu
        and not value.requires_grad
        and value.nbytes * times <= _SMALL_BYTES
    )


def _collate(samples: Sequence[_Member], **_: Any) -> dict[str, Any]:
    return _Batch({key: _stacked([sample[key] for sample in samples]) for key in samples[0]})


def _stacked(values: list[Any]) -> Any:
    if _fill_base(values):
        return values[0]._base
    return torch.stack(values) if _is_small(values[0], len(values)) else default_collate(values)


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
