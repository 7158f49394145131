"""features.json: the type, the shape and the encoding of all that an episode's record holds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import AnyPath
from robo_assets.formats.json_files import read_json

FEATURES_FILE = "features.json"
STEPS = "steps/"  # starts the key of each feature that has a value for every step

Encoding = Literal["none", "bytes", "zlib", "image", "png", "jpeg"]  # "image" is either of the two

_NUMBERS = {"bool", "float16", "float32", "float64"}
_NUMBERS |= {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
_CLASSES = "tensorflow_datasets.core.features."


class Feature(Struct, frozen=True, omit_defaults=True):
    key: str  # in the record, such as steps/observation/state
    dtype: str = ""  # numpy's name, or "string"; empty for a kind that is not read, such as audio
    shape: tuple[int, ...] = ()  # of one value; -1 is a side of a picture that is not declared
    encoding: Encoding = "none"
    # Of the sequences that it lies in, besides the steps; -1 is one that varies.
    lengths: tuple[int, ...] = ()

    @property
    def is_picture(self) -> bool:
        return self.encoding in ("image", "png", "jpeg")

    @property
    def is_by_step(self) -> bool:
        return self.key.startswith(STEPS)


class _Shape(Struct):
    dimensions: tuple[int, ...] = ()


class _Array(Struct, rename="camel"):
    dtype: str
    shape: _Shape = msgspec.field(default_factory=_Shape)
    encoding: Literal["none", "bytes", "zlib", ""] = "none"


class _Sequence(Struct):
    feature: "_Node"
    length: int = 0


class _Dictionary(Struct):
    features: "dict[str, _Node]" = {}


class _Node(Struct, rename="camel"):
    features_dict: _Dictionary | None = None
    sequence: _Sequence | None = None
    tensor: _Array | None = None
    image: _Array | None = None
    text: dict[str, Any] | None = None
    class_label: dict[str, Any] | None = None


def read_features(path: AnyPath) -> list[Feature]:
    """Sorted by key. Raises BadInput unless they are those of episodes with steps."""
    stored = read_json(path)
    if isinstance(stored, dict) and "type" in stored:
        cause = "It is in the form of an early tensorflow-datasets."
        remedy = "Write it anew with `builder.info.features.save_config(FOLDER)`."
        raise BadInput("rlds_metadata", path, cause, remedy)
    try:
        top = msgspec.convert(stored, _Node, strict=False)
    except msgspec.ValidationError as failure:
        raise BadInput("rlds_metadata", path, f"{failure}.", "Copy the file again.") from None
    nodes = dict(top.features_dict.features if top.features_dict else {})
    steps = nodes.pop("steps", None)
    if not (steps and steps.sequence and steps.sequence.feature.features_dict):
        cause = "It declares no sequence `steps`, so this dataset holds no RLDS episodes."
        raise BadInput("rlds_metadata", path, cause, "Move the dataset away.")
    nodes["steps"] = steps.sequence.feature
    leaves = (leaf for key, node in nodes.items() for leaf in _leaves(key, node, ()))
    return sorted(leaves, key=lambda feature: feature.key)


def _leaves(key: str, node: _Node, lengths: tuple[int, ...]) -> Iterator[Feature]:
    plain = Feature(key, lengths=lengths)
    if node.features_dict:
        for name, inner in node.features_dict.features.items():
            yield from _leaves(f"{key}/{name}", inner, lengths)
    elif node.sequence:
        yield from _leaves(key, node.sequence.feature, (*lengths, node.sequence.length or -1))
    elif node.text is not None:
        yield replace(plain, dtype="string")
    elif node.class_label is not None:
        yield replace(plain, dtype="int64")
    elif node.image and not lengths and len(node.image.shape.dimensions) == 3:
        yield Feature(key, node.image.dtype, node.image.shape.dimensions, "image")
    elif node.tensor and min(node.tensor.shape.dimensions, default=1) > 0:
        dtype = "string" if node.tensor.dtype in ("str", "object", "bytes") else node.tensor.dtype
        if dtype in (*_NUMBERS, "string"):
            shape, encoding = node.tensor.shape.dimensions, node.tensor.encoding or "none"
            plain = Feature(key, dtype, shape, encoding, lengths)
        yield plain
    else:
        yield plain


def features_json(features: Sequence[Feature], descriptions: Mapping[str, str]) -> dict[str, Any]:
    """What `read_features` reads, for features that lie in no sequence but the steps."""
    top = _dictionary()
    for feature in features:
        *groups, name = feature.key.split("/")
        nodes = top["featuresDict"]["features"]
        for group in groups:
            nodes = nodes.setdefault(group, _dictionary())["featuresDict"]["features"]
        nodes[name] = _leaf_json(feature)
        if feature.key in descriptions:
            nodes[name]["description"] = descriptions[feature.key]
    nodes = top["featuresDict"]["features"]
    nodes["steps"] = {
        "pythonClassName": f"{_CLASSES}dataset_feature.Dataset",
        "sequence": {"feature": nodes["steps"], "length": "-1"},
    }
    return top


def _dictionary() -> dict[str, Any]:
    return {
        "pythonClassName": f"{_CLASSES}features_dict.FeaturesDict",
        "featuresDict": {"features": {}},
    }


def _leaf_json(feature: Feature) -> dict[str, Any]:
    array = {"dtype": feature.dtype, "shape": {"dimensions": list(map(str, feature.shape))}}
    if feature.is_picture:
        image = array | {"encodingFormat": feature.encoding}
        return {"pythonClassName": f"{_CLASSES}image_feature.Image", "image": image}
    if feature.dtype == "string" and not feature.shape:
        return {"pythonClassName": f"{_CLASSES}text_feature.Text", "text": {}}
    tensor = array | {"encoding": feature.encoding}
    return {"pythonClassName": f"{_CLASSES}tensor_feature.Tensor", "tensor": tensor}
