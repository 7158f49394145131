"""The pickle inside a .pt file, for the plain case: a tensor, or a dict of tensors.

Nothing here calls an unpickler. `decode` steps through the opcodes and builds inert values, so
a file cannot name code that then runs.
"""

import math
import pickle
import pickletools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

_STORAGES = {
    "bool": "torch BoolStorage",
    "uint8": "torch ByteStorage",
    "int8": "torch CharStorage",
    "int16": "torch ShortStorage",
    "int32": "torch IntStorage",
    "int64": "torch LongStorage",
    "float16": "torch HalfStorage",
    "float32": "torch FloatStorage",
    "float64": "torch DoubleStorage",
}
_DTYPES = {storage: name for name, storage in _STORAGES.items()}
_REBUILD = "torch._utils _rebuild_tensor_v2"
_ORDERED_DICT = "collections OrderedDict"
_VALUES = {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "NONE"}
_TUPLES = {"EMPTY_TUPLE": 0, "TUPLE1": 1, "TUPLE2": 2, "TUPLE3": 3}


class TensorSpec(NamedTuple):
    shape: tuple[int, ...]
    dtype: DTypeLike

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


class Storage(NamedTuple):
    key: str  # its record is data/<key>
    dtype: str
    elements: int


class StoredTensor(NamedTuple):
    """A view of a storage. `offset` and `strides` count elements."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Global(NamedTuple):
    name: str


def encode(specs: TensorSpec | Mapping[str, TensorSpec]) -> bytes:
    """The i-th tensor's bytes are expected in the record data/<i>."""
    if isinstance(specs, TensorSpec):
        body = _tensor(specs, 0)
    else:
        items = (_text(key) + _tensor(spec, i) for i, (key, spec) in enumerate(specs.items()))
        body = pickle.EMPTY_DICT + pickle.MARK + b"".join(items) + pickle.SETITEMS
    return pickle.PROTO + b"\x02" + body + pickle.STOP


def _tensor(spec: TensorSpec, position: int) -> bytes:
    dtype = np.dtype(spec.dtype)
    if dtype.name not in _STORAGES or dtype != dtype.newbyteorder("<"):
        raise TypeError(f"dtype is {dtype}, but must be one of {', '.join(_STORAGES)}")
    shape = [int(size) for size in spec.shape]
    strides = [math.prod(max(size, 1) for size in shape[i + 1 :]) for i in range(len(shape))]
    storage = _tuple(
        _text("storage"),
        _global(_STORAGES[dtype.name]),
        _text(str(position)),
        _text("cpu"),
        _integer(math.prod(shape)),
    )
    arguments = _tuple(
        storage + pickle.BINPERSID,
        _integer(0),
        _tuple(*map(_integer, shape)),
        _tuple(*map(_integer, strides)),
        pickle.NEWFALSE,
        _global(_ORDERED_DICT) + pickle.EMPTY_TUPLE + pickle.REDUCE,
    )
    return _global(_REBUILD) + arguments + pickle.REDUCE


def _text(text: str) -> bytes:
    encoded = text.encode()
    return pickle.BINUNICODE + len(encoded).to_bytes(4, "little") + encoded


def _integer(number: int) -> bytes:
    return pickle.LONG1 + b"\x08" + number.to_bytes(8, "little")


def _tuple(*items: bytes) -> bytes:
    return pickle.MARK + b"".join(items) + pickle.TUPLE


def _global(name: str) -> bytes:
    return pickle.GLOBAL + name.replace(" ", "\n").encode() + b"\n"


def decode(data: bytes) -> StoredTensor | dict[str, StoredTensor]:
    """Raises ValueError for all else. What it accepts, `weights_only=True` accepts too."""
    try:
        value = _evaluate(data)
    except (IndexError, KeyError, TypeError) as cause:
        raise ValueError("its pickle is malformed") from cause
    if isinstance(value, StoredTensor):
        return value
    if isinstance(value, dict) and all(isinstance(item, StoredTensor) for item in value.values()):
        return value
    raise ValueError("it holds more than tensors")


def _evaluate(data: bytes) -> Any:
    stack: list[Any] = []
    below: list[list[Any]] = []  # the stacks that marks have set aside
    memo: dict[Any, Any] = {}
    for opcode, argument, _ in pickletools.genops(data):
        match opcode.name:
            case "PROTO" | "STOP":
                pass
            case name if name in _VALUES:
                stack.append(argument)
            case "NEWTRUE" | "NEWFALSE":
                stack.append(opcode.name == "NEWTRUE")
            case "GLOBAL" if argument in (_REBUILD, _ORDERED_DICT, *_DTYPES):
                stack.append(_Global(argument))
            case "BINPUT" | "LONG_BINPUT":
                memo[argument] = stack[-1]
            case "BINGET" | "LONG_BINGET":
                stack.append(memo[argument])
            case "MARK":
                below.append(stack)
                stack = []
            case "TUPLE":
                items, stack = stack, below.pop()
                stack.append(tuple(items))
            case name if name in _TUPLES:
                stack.append(tuple(reversed([stack.pop() for _ in range(_TUPLES[name])])))
            case "EMPTY_DICT":
                stack.append({})
            case "SETITEM":
                _set_items(stack[-3], stack[-2:])
                del stack[-2:]
            case "SETITEMS":
                items, stack = stack, below.pop()
                _set_items(stack[-1], items)
            case "BINPERSID":
                stack.append(_storage(stack.pop()))
            case "REDUCE":
                arguments = stack.pop()
                stack.append(_rebuild(stack.pop(), arguments))
            case _:
                raise ValueError("it holds more than tensors")
    return stack.pop()


def _set_items(target: dict[str, Any], items: list[Any]) -> None:
    for key, value in zip(items[::2], items[1::2], strict=True):
        if not isinstance(key, str):
            raise ValueError("its keys are not text")
        target[key] = value


def _storage(identity: Any) -> Storage:
    match identity:
        case ("storage", _Global(kind), str(key), str(), int(elements)):
            return Storage(key, _DTYPES[kind], elements)
    raise ValueError("its storage is not a plain one")


def _rebuild(function: Any, arguments: Any) -> StoredTensor | dict[str, Any]:
    match function, arguments:
        case _Global(name), () if name == _ORDERED_DICT:
            return {}
        case _Global(name), (Storage() as storage, offset, (*shape,), (*strides,), False, dict()):
            sizes = (offset, *shape, *strides)
            if name == _REBUILD and all(type(size) is int and size >= 0 for size in sizes):
                return StoredTensor(storage, offset, tuple(shape), tuple(strides))
    raise ValueError("it holds more than plain tensors")
