"""Which keys are valid at one place in a table of settings."""

import re
from collections.abc import Iterator

from msgspec import inspect

# msgspec writes a place as `files[...].episodes` or `convert[0]`.
_STEP = re.compile(r"\[[^\]]*\]|[^.\[]+")


def keys_at(kind: type, place: str) -> set[str]:
    return {field.encode_name for field in _fields_at(kind, place)}


def tables_with(key: str, kind: type, place: str) -> list[str]:
    """The keys at that place whose own tables or rules take `key`."""
    return [
        field.encode_name
        for field in _fields_at(kind, place)
        if any(inner.encode_name == key for inner in _fields_within(field.type))
    ]


def _fields_at(kind: type, place: str) -> list[inspect.Field]:
    fields = list(_fields_within(inspect.type_info(kind)))
    for step in _STEP.findall(place):
        if not step.startswith("["):
            named = [field for field in fields if field.encode_name == step]
            fields = [inner for field in named for inner in _fields_within(field.type)]
    return fields


def _fields_within(kind: inspect.Type) -> Iterator[inspect.Field]:
    """Of a table, or of each table in a list or a mapping."""
    match kind:
        case inspect.StructType():
            yield from kind.fields
        case inspect.Metadata():
            yield from _fields_within(kind.type)
        case inspect.UnionType():
            for option in kind.types:
                yield from _fields_within(option)
        case inspect.DictType():
            yield from _fields_within(kind.value_type)
        case inspect.CollectionType():
            yield from _fields_within(kind.item_type)
