"""Which columns of a LeRobot dataset are its state and its action."""

import json
import re
from collections.abc import Iterator, Sequence

from robo_assets.core.advice import under
from robo_assets.core.findings import Finding, info, warning
from robo_assets.formats.lerobot.info import DatasetInfo, Vector
from robo_assets.formats.lerobot.keys import ACTION, BOOKKEEPING, SOURCE_EPISODE, STATE, Columns
from robo_assets.sources.lerobot.arms import JOINTS
from robo_assets.sources.lerobot.settings import ColumnChoice
from robo_assets.table.mapping import NEXT_STATE

# By preference. A pattern counts only if exactly one column fits it.
_STATE_NAMES = (
    r"observation\.state",
    r"(obs(ervations?)?[._/])?states?",
    r"observation\.states?\..+",
)
_ACTION_NAMES = ("action", "actions", r"actions?\..+")


def choose_columns(
    declared: DatasetInfo, stored: Sequence[str], chosen: ColumnChoice, findings: list[Finding]
) -> Columns:
    of_state = tuple(chosen.state or [_recognised(stored, _STATE_NAMES) or STATE])
    of_action = tuple(chosen.action or [_recognised(stored, _ACTION_NAMES) or ACTION])
    if not chosen.state and of_action != (NEXT_STATE,) and _is_stateless_export(declared, stored):
        return Columns((), of_action)
    columns = Columns(of_state, of_state if of_action == (NEXT_STATE,) else of_action)
    if columns != Columns():
        state, action = (
            " and ".join(map(repr, names)) for names in (columns.state, columns.action)
        )
        cause = f"Its state is read from {state}, and its action from {action}."
        remedy = "The `columns` setting can change that."
        findings.append(info("columns_mapped", declared.path, cause, remedy))
    findings += _misordered_joints(declared, columns)
    return columns


def declared_vector(declared: DatasetInfo, columns: Sequence[str]) -> Vector:
    """Of these columns side by side."""
    parts = [declared.vectors.get(column, Vector()) for column in columns]
    sizes = [part.size or 0 for part in parts]
    names = tuple(name for part in parts for name in part.names)
    return Vector(sum(sizes) if all(sizes) else None, names)


def how_to_choose(declared: DatasetInfo, dataset: str) -> str:
    """The remedy for a state or an action that was not found."""
    known = ", ".join(name for name in declared.vectors if name not in BOOKKEEPING)
    line = f'{json.dumps(dataset, ensure_ascii=False)} = {{ state = ["…"], action = ["…"] }}'
    return f"Name the columns {under('lerobot.columns')}: {line}. It declares {known}."


def _is_stateless_export(declared: DatasetInfo, stored: Sequence[str]) -> bool:
    """As of YOR's recordings. Anyone else's dataset may have a state under a name of its own."""
    return SOURCE_EPISODE in stored and STATE not in (*stored, *declared.vectors)


def _recognised(stored: Sequence[str], patterns: Sequence[str]) -> str | None:
    for pattern in patterns:
        if len(fitting := [name for name in stored if re.fullmatch(pattern, name)]) == 1:
            return fitting[0]
    return None


def _misordered_joints(declared: DatasetInfo, columns: Columns) -> Iterator[Finding]:
    """An SO-100 set pools joints by position, whatever their names."""
    for keys in (columns.state, columns.action):
        names = declared_vector(declared, keys).names
        joints = [joint for name in names for joint in JOINTS if joint in name.lower()]
        if sorted(joints) == sorted(JOINTS) and tuple(joints) != JOINTS:
            cause = (
                f"{' and '.join(keys)} names its joints in the order {', '.join(joints)}. They are "
                f"read as stored, and an SO-100 set takes them for {', '.join(JOINTS)}."
            )
            remedy = "Leave the dataset out with `where`, or reorder them in a set's `convert`."
            yield warning("joint_order", declared.path, cause, remedy)
