"""Differences between two exports or snapshots, and their summary in words."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from robo_assets.core.names import counted, some


class Difference(NamedTuple):
    """One thing that differs. `old` and `new` are texts, or None on the side that lacks it."""

    kind: str
    change: str  # "added", "removed" or "changed"
    asset: str | None  # None between exports, as is the partition
    partition_key: str | None
    name: str | None
    old: str | None
    new: str | None

    @classmethod
    def of(cls, kind: str, name: str | None, old: str | None, new: str | None) -> "Difference":
        change = "added" if old is None else "removed" if new is None else "changed"
        return cls(kind, change, None, None, name, old, new)


def differing(kind: str, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Difference]:
    """Of facts by name."""
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield Difference.of(kind, name, old.get(name), new.get(name))


@dataclass(frozen=True)
class Diff:
    """What `diff` found. It is true if anything differs, and prints as sentences.

    Attributes:
        rows: Each difference, as `robo-assets diff --format json` lists them.
    """

    rows: Sequence[Difference]

    def __iter__(self) -> Iterator[Difference]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return "\n".join(self.sentences()) or "They hold the same data."

    def sentences(self) -> Iterator[str]:
        """One for each asset."""
        by_asset: dict[str | None, list[Difference]] = defaultdict(list)
        for row in self.rows:
            if row.kind != "pin":
                by_asset[row.asset].append(row)
        for asset, rows in by_asset.items():
            keys = some(list(dict.fromkeys(row.partition_key or "" for row in rows)))
            told = ", ".join(_phrases(rows)) or "only its files differ"
            yield f"{asset} [{keys}]: {told}." if asset else f"{told[0].upper()}{told[1:]}."
        if pins := sum(row.kind == "pin" for row in self.rows):
            yield f"{counted(pins, 'raw file')} that a loader reads in place changed."


def _phrases(rows: Sequence[Difference]) -> Iterator[str]:
    groups: dict[tuple[str, str], list[Difference]] = defaultdict(list)
    for row in rows:
        groups[row.kind, row.change].append(row)
    for (kind, change), group in sorted(groups.items()):
        names = sorted({row.name or "" for row in group})
        match kind:
            case "files":
                pass
            case "total" | "rate" | "robot":
                label = "frames" if kind == "total" else kind
                sides = dict.fromkeys((row.old or "unknown", row.new or "unknown") for row in group)
                yield f"{label} {some([f'from {old} to {new}' for old, new in sides])}"
            case "frames":
                yield f"{counted(len(names), 'episode')} of another length"
            case "task" | "split":
                yield f"{counted(len(names), 'episode')} with another {kind}"
            case "order":
                yield "the episodes in another order"
            case "values" | "pictures":
                streams = sorted({name.rpartition(": ")[2] for name in names})
                yield f"other {kind} in {some(streams)}"
            case "statistics":
                yield f"other statistics of {some(sorted({n.rpartition(' ')[0] for n in names}))}"
            case "altered":
                yield f"{counted(len(names), 'file')} altered since the build ({some(names)})"
            case "unreadable":
                yield "its contents could not be compared"
            case "setting" | "stream" | "detail":
                yield f"{counted(len(names), kind)} {change} ({some(names)})"
            case _:
                yield f"{counted(len(names), kind)} {change}"
