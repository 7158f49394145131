"""What all episodes of a dataset share. A set takes it from the table's manifest."""

from pathlib import Path

import msgspec
from msgspec import Struct

from robo_assets.core.errors import BadInput
from robo_assets.core.findings import Finding, warning
from robo_assets.episode.record import ACTION, STATE
from robo_assets.formats.json_files import read_json
from robo_assets.formats.lerobot.info import DatasetInfo
from robo_assets.formats.lerobot.keys import Columns
from robo_assets.sources.lerobot.columns import declared_vector
from robo_assets.sources.lerobot.license import dataset_license

Parts = dict[str, tuple[int, int]]


class Description(Struct, frozen=True):
    names: dict[str, tuple[str, ...]] = {}  # of each signal's dimensions
    parts: dict[str, Parts] = {}  # of the state and the action, from GR00T's modality.json
    camera_features: list[str] = []
    license: str | None = None
    delta_parts: list[str] = []  # of the action
    only_keyframes_checked: bool = False


class _Slice(Struct):
    start: int
    end: int
    original_key: str | None = None
    absolute: bool = True


class _Modality(Struct):
    state: dict[str, _Slice] = {}
    action: dict[str, _Slice] = {}


def describe(
    dataset: Path, declared: DatasetInfo, columns: Columns, findings: list[Finding]
) -> Description:
    names = {column: vector.names for column, vector in declared.vectors.items() if vector.names}
    names[STATE] = declared_vector(declared, columns.state).names
    names[ACTION] = declared_vector(declared, columns.action).names
    slices = _slices(dataset / "meta/modality.json", findings) if columns == Columns() else {}
    parts = {
        signal: {name: (part.start, part.end) for name, part in own.items()}
        for signal, own in slices.items()
    }
    deltas = [name for name, part in slices.get(ACTION, {}).items() if not part.absolute]
    cameras = [*declared.videos, *declared.images]
    return Description(names, parts, cameras, dataset_license(dataset), deltas)


def _slices(path: Path, findings: list[Finding]) -> dict[str, dict[str, _Slice]]:
    try:
        modality = (
            msgspec.convert(read_json(path), _Modality, strict=False)
            if path.exists()
            else _Modality()
        )
    except (BadInput, msgspec.ValidationError):
        cause = "It does not name slices as GR00T does, so exports name their own."
        findings.append(warning("modality_unreadable", path, cause, "Mend it, or remove it."))
        return {}
    usual = Columns()
    return {
        signal: slices
        for signal, slices, (column,) in (
            (STATE, modality.state, usual.state),
            (ACTION, modality.action, usual.action),
        )
        if all(part.original_key in (None, column) for part in slices.values())
    }
