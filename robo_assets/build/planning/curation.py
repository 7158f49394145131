"""Which of one partition's episodes are excluded, and which are edited."""

from collections.abc import Sequence

from msgspec.structs import replace

from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.catalog.edit_targets import edit_targets
from robo_assets.catalog.exclusion_targets import (
    Lines,
    Present,
    exclusion_targets,
    present_episodes,
)
from robo_assets.core.edit import Edit
from robo_assets.core.inputs import Input
from robo_assets.core.recipe import Upstream

_OUTDATED = "Its line in edits.csv may have been made on another recording."


def curation(
    inventory: Inventory, partition: Partition, inputs: Sequence[Input], upstream: Upstream
) -> tuple[dict[str, str], dict[str, Edit]]:
    """By episode id: the reason of each that is left out, and the edits that the asset honours."""
    home, recipe = inventory.home, partition.recipe
    if not (recipe.honours_exclusions and (inventory.exclusions or inventory.edits)):
        return {}, {}
    parents = [parent.manifest for group in upstream.values() for parent in group]
    tables = [manifest for manifest in parents if manifest]

    def present(lines: Lines) -> dict[str, Present]:
        found = present_episodes(home, lines, tables) if lines else {}
        # Its inputs count as they are now, and the other partitions' as they were last built.
        if partition.source and inputs and lines:
            others = inventory.present(partition.asset, lines).items()
            found |= {name: seen for name, seen in others if seen.partition_key != partition.key}
            for source in inputs:
                content = partition.source.trajectory_hash(source) if source.files else None
                found[source.id] = Present(content, partition.asset, partition.key, source.id)
        return found

    lines, kinds = inventory.edits, recipe.honours_edits
    edits = {
        target.episode_id: target.edit if "task" in kinds else _range_alone(target.edit)
        for target in (edit_targets(home, lines, present(lines)) if kinds else ())
        if "task" in kinds or target.edit.keep
    }
    reasons = {name: _OUTDATED for name, edit in edits.items() if edit.is_outdated}
    targets = exclusion_targets(home, inventory.exclusions, present(inventory.exclusions))
    reasons |= {one.episode_id: inventory.exclusions[name].reason for name, one in targets.items()}
    ids = [source.id for source in inputs]
    ids += [episode.episode_id for table in tables for episode in table.episodes]
    return (
        {episode_id: reasons[episode_id] for episode_id in ids if episode_id in reasons},
        {episode_id: edits[episode_id] for episode_id in ids if episode_id in edits},
    )


def _range_alone(edit: Edit) -> Edit:
    return replace(edit, task=None, labels={})
