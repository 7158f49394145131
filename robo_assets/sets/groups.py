"""Groups a set's episodes by how they differ, and describes the groups in messages."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

from robo_assets.core.errors import BadInput
from robo_assets.core.names import counted
from robo_assets.sets.candidate import Candidate, some_datasets

T = TypeVar("T")

_GROUPS_SHOWN = 8


class Disagreement(BadInput):
    """A set cannot hold all of its episodes together."""

    groups: Sequence[Sequence[Candidate]] = ()  # it could hold any one of them; they may overlap
    fault: str = ""  # follows "The set's episodes have"

    def among(self, groups: Iterable[Sequence[Candidate]], fault: str) -> Self:
        self.groups, self.fault = list(groups), fault
        return self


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


def without_conflicts(
    groups: Mapping[T, Sequence[Candidate]], conflict: Callable[[T, T], bool]
) -> list[list[Candidate]]:
    """Joins each group with those that have no conflict with it, as unnamed joints have none."""
    return [
        [one for other, group in groups.items() if not conflict(key, other) for one in group]
        for key in groups
    ]


def mixed_set(
    folder: Path,
    fault: str,
    groups: Mapping[str, Sequence[Candidate]],
    remedy: str,
    agreeing: Iterable[Sequence[Candidate]] = (),
) -> Disagreement:
    """The error of a set whose episodes differ in something that they must share.

    `agreeing` are the episodes that could stay together, if those are not just the `groups`.
    """
    cause = f"The set's episodes have {fault}. {describe_groups(groups)}"
    refusal = Disagreement("set_mixed", folder, cause, remedy)
    return refusal.among(agreeing or groups.values(), fault)
