"""Groups a set's episodes by how they differ, and describes the groups in messages."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from robo_assets.core.errors import BadInput
from robo_assets.core.names import counted
from robo_assets.sets.candidate import Candidate, some_datasets

T = TypeVar("T")

_GROUPS_SHOWN = 8


def grouped(
    candidates: Sequence[Candidate], key: Callable[[Candidate], T]
) -> dict[T, list[Candidate]]:
    """Groups the candidates by a key. The largest group comes first."""
    groups: dict[T, list[Candidate]] = defaultdict(list)
    for candidate in candidates:
        groups[key(candidate)].append(candidate)
    return dict(sorted(groups.items(), key=lambda item: -len(item[1])))


def describe_group(group: Sequence[Candidate]) -> str:
    datasets = some_datasets(candidate.dataset for candidate in group)
    return f"{counted(len(group), 'episode')} of {datasets}"


def describe_groups(groups: Mapping[str, Sequence[Candidate]]) -> str:
    sentences = [f"{name:.200}: {describe_group(group)}." for name, group in groups.items()]
    return first_groups(sentences)


def first_groups(sentences: Sequence[str]) -> str:
    """Joins the sentences about the first few groups, and counts the other groups."""
    shown = list(sentences[:_GROUPS_SHOWN])
    if len(sentences) > _GROUPS_SHOWN:
        shown.append(f"And {counted(len(sentences) - _GROUPS_SHOWN, 'more group')}.")
    return " ".join(shown)


def mixed_set(
    folder: Path, fault: str, groups: Mapping[str, Sequence[Candidate]], remedy: str
) -> BadInput:
    """The error of a set whose episodes differ in something that they must share."""
    cause = f"The set's episodes have {fault}. {describe_groups(groups)}"
    return BadInput("set_mixed", folder, cause, remedy)
