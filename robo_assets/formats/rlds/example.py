"""The protobuf message `tf.train.Example`: for each key, a list of bytes, floats or integers."""

from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Example = Any  # its class is made at run time

_Field = descriptor_pb2.FieldDescriptorProto
_LISTS = {
    "bytes_list": _Field.TYPE_BYTES,
    "float_list": _Field.TYPE_FLOAT,
    "int64_list": _Field.TYPE_INT64,
}


def new_example() -> Example:
    """`example.features.feature[key]` has one of `bytes_list`, `float_list` and `int64_list`."""
    return _example_class()()


@cache
def _example_class() -> Any:
    """In a pool of its own, as a trainer may have loaded TensorFlow's."""
    schema = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    feature = schema.message_type.add(name="Feature")
    feature.oneof_decl.add(name="kind")
    for number, (name, kind) in enumerate(_LISTS.items(), 1):
        values = schema.message_type.add(name=name.title())
        values.field.add(name="value", number=1, type=kind, label=_Field.LABEL_REPEATED)
        feature.field.add(name=name, number=number, type_name=f".{values.name}", oneof_index=0)

    features = schema.message_type.add(name="Features")
    entry = features.nested_type.add(name="FeatureEntry", options={"map_entry": True})
    entry.field.add(name="key", number=1, type=_Field.TYPE_STRING)
    entry.field.add(name="value", number=2, type_name=".Feature")
    features.field.add(
        name="feature", number=1, type_name=".Features.FeatureEntry", label=_Field.LABEL_REPEATED
    )
    example = schema.message_type.add(name="Example")
    example.field.add(name="features", number=1, type_name=".Features")

    pool = descriptor_pool.DescriptorPool()
    pool.Add(schema)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Example"))
