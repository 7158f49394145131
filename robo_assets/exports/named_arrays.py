"""What RLDS and Zarr share: each stream is a named array, and a description tells the rest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from robo_assets.core.names import caseless
from robo_assets.episode.record import ACTION, TIMESTAMP
from robo_assets.exports import card
from robo_assets.exports.steps import Columns
from robo_assets.formats.export_description import DescribedArray, ExportDescription
from robo_assets.formats.lerobot.keys import LANGUAGE
from robo_assets.sets.index import Feature, Member, SetIndex, feature_key

SOURCE_STEP = "source_step"

_ACTIONS = {
    "absolute": "Actions are absolute.",
    "delta": "Actions are deltas.",
    "relative": card.RELATIVE,
    "unknown": "Not every source says whether its actions are absolute or deltas.",
}


@dataclass(frozen=True)
class ArrayNames:
    """The array of each of a set's signals and cameras."""

    signals: Mapping[str, str]
    cameras: Mapping[str, str]

    @classmethod
    def unique(
        cls, signals: Mapping[str, str], cameras: Mapping[str, str], taken: Iterable[str]
    ) -> "ArrayNames":
        """Of those that want one name, the first keeps it. Some file systems ignore case."""
        used = set(map(caseless, taken))

        def free(name: str) -> str:
            while caseless(name) in used:
                name += "_"
            used.add(caseless(name))
            return name

        own = {signal: free(name) for signal, name in signals.items()}
        return cls(own, {camera: free(name) for camera, name in cameras.items()})


def exported_features(index: SetIndex) -> dict[str, Feature]:
    """The set's, and the clock by which lerobot's language says when each of its texts holds."""
    has_language = any(name in index.features for name in LANGUAGE)
    return index.features | ({TIMESTAMP: Feature("float32", 1)} if has_language else {})


def by_signal(features: Mapping[str, Feature], columns: Columns, fps: float) -> Columns:
    """An episode's columns by the keys of `features`. A number that named no text is no text."""
    steps = len(columns[feature_key(ACTION)])
    columns = {TIMESTAMP: (np.arange(steps)[:, None] / fps).astype(np.float32), **columns}
    own = {name: columns[feature_key(name)] for name in features}
    for name in (name for name, feature in features.items() if feature.text_list):
        own[name] = np.frompyfunc(lambda text: text or "", 1, 1)(own[name])
    return own


def description_of(index: SetIndex, names: ArrayNames, added: Sequence[str]) -> ExportDescription:
    arrays = {
        names.signals[name]: _described(name, feature)
        for name, feature in exported_features(index).items()
    }
    for camera, size in index.cameras.items():
        described = DescribedArray(camera, "image", (*size, 3))
        if depth := index.depth.get(camera):
            described = DescribedArray(
                camera, "depth", size, depth=replace(depth, quantization=None)
            )
        arrays[names.cameras[camera]] = described
    return ExportDescription(fps=index.fps, robot_type=index.robot_type, arrays=arrays, added=added)


def _described(name: str, feature: Feature) -> DescribedArray:
    described = DescribedArray(
        name=name,
        kind="tensor" if feature.axes else "vector",
        shape=feature.shape,
        names=feature.names,
        control=feature.control,
        parts=feature.parts,
        absolute_parts=feature.absolute_parts,
    )
    if feature.dtype != "string":
        return described
    return replace(described, kind="language" if name in LANGUAGE else "text")


def card_text(
    index: SetIndex,
    members: Sequence[Member],
    *,
    kind: str,
    description: ExportDescription,
    layout: Sequence[str],
    changes: Sequence[str],
    clock_distance: float,
) -> str:
    """`layout` has the format's own paragraphs, and `changes` its sentences for the account."""
    features, rows = exported_features(index), []
    for array, one in description.arrays.items():
        holds, dtype = f"the camera {one.name}", "uint8"
        if one.depth:
            holds, dtype = f"{holds}, in {one.depth.unit or 'an unknown unit'}", one.depth.dtype
        elif one.kind != "image":
            holds, dtype = feature_key(one.name), features[one.name].dtype
        rows.append(f"| {card.plain(array)} | {card.plain(holds)} | {dtype} | {one.shape} |")
    fields = dict.fromkeys(name for member in members for name in member.episode.metadata)
    paragraphs = [
        *card.opening(index, members, kind, {}),
        "## Arrays",
        "\n".join(["| array | holds | type | shape |", "|---|---|---|---|", *rows]),
        f"{_ACTIONS[features[ACTION].control]} The last step's action is valid.",
        *[f"The episodes have the fields {card.plain(', '.join(fields))}."] * bool(fields),
        *layout,
        *card.account(index, members, clock_distance, [*changes, *_lost_forms(index)]),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _lost_forms(index: SetIndex) -> list[str]:
    sentences = []
    if numbered := [name for name, feature in index.features.items() if feature.text_list]:
        sentences.append(
            f"{', '.join(numbered)}: as texts in place of their numbers, and empty where a number "
            "named none."
        )
    if language := [name for name in LANGUAGE if name in index.features]:
        sentences.append(f"{', '.join(language)}: as JSON text, since no type of the format fits.")
    if index.modality or index.tools:
        sentences.append("Of GR00T's modality.json and lerobot's tools, only the slices are kept.")
    return sentences
