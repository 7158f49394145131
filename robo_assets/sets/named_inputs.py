"""The folders that an `export` command names must each give it an episode."""

from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from robo_assets.core.errors import BadInput
from robo_assets.core.manifest import SetEntry
from robo_assets.core.recipe import Parent


def require_episodes_of_each(
    parents: Sequence[Parent],
    left_out: Sequence[SetEntry],
    own_choices: Collection[str],
) -> None:
    """`own_choices` are the reasons for leaving an episode out that follow from the settings."""
    reasons = {entry.episode_id: entry.reason for entry in left_out}
    faults: dict[Path, Counter[str]] = {}
    giving: set[Path] = set()
    for parent in parents:
        if not (scope := parent.scope) or parent.condition == "orphaned":
            continue
        named = scope.read_roots
        table = parent.manifest if parent.condition == "ok" else None
        places = [
            (scope.home.absolute(row.path), reasons.get(row.episode_id))
            for row in (table.episodes if table else ())
        ]
        whole = "it lists no episode" if table else parent.reason.rstrip(".")
        for path, reason in places or [(scope.raw / parent.name, whole)]:
            for root in filter(path.is_relative_to, named):
                if reason is None or reason in own_choices:
                    giving.add(root)
                else:
                    faults.setdefault(root, Counter())[reason] += 1
    for root in sorted(faults.keys() - giving):
        why = "; ".join(f"{reason} ({count:,})" for reason, count in faults[root].most_common(3))
        remedy = "Mend what its findings name, or leave it out of the command."
        raise BadInput("input_unused", root, f"It gives the export no episode: {why}.", remedy)
