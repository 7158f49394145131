"""Many small records in one block of bytes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
from isal import isal_zlib

T = TypeVar("T")


class Records(ABC, Generic[T]):
    """A read-only list whose records are made when they are asked for."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, number: int) -> T: ...

    def __iter__(self) -> Iterator[T]:
        return map(self.__getitem__, range(len(self)))


class Packed(Records[T]):
    """It pickles small, and forked workers share it.

    They would copy a list of objects page by page, as reading one writes its reference count.
    """

    def __init__(self, records: Iterable[T], kind: type[T]) -> None:
        parts = list(map(msgspec.msgpack.Encoder().encode, records))
        self._kind = kind
        self._data = b"".join(parts)
        self._bounds = np.cumsum([0, *map(len, parts)])

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, number: int) -> T:
        record = self._data[self._bounds[number] : self._bounds[number + 1]]
        return msgspec.msgpack.decode(record, type=self._kind)

    def __getstate__(self) -> tuple[Any, ...]:
        return (
            self._kind,
            isal_zlib.compress(self._data),
            isal_zlib.compress(self._bounds.tobytes()),
        )

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._kind, data, bounds = state
        self._data = isal_zlib.decompress(data)
        self._bounds = np.frombuffer(isal_zlib.decompress(bounds), np.int64)
