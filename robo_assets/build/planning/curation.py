"""Which of one partition's episodes are excluded, and which are edited."""

from collections.abc import Sequence

from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.catalog.edit_targets import edit_targets
from robo_assets.catalog.exclusion_targets import Lines, Present, exclusion_targets
from robo_assets.core.edit import Edit
from robo_assets.core.inputs import Input
from robo_assets.core.manifest import RECORDING_HASH, Manifest
from robo_assets.core.recipe import Upstream
from robo_assets.table.following import IN_A_BAG, bag_of

_OUTDATED = "Its line in edits.csv may have been made on another recording."
_SPLIT_ANEW = "A line for its bag was made before the bag's steps changed, and may mean it."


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
        found = inventory.episodes.present_in(tables, lines) if lines else {}
        # Its inputs count as they are now, and the other partitions' as they were last built.
        if partition.source and inputs and lines:
            others = inventory.episodes.present(partition.asset, lines).items()
            found |= {name: seen for name, seen in others if seen.partition_key != partition.key}
            for source in inputs:
                content = partition.source.trajectory_hash(source) if source.files else None
                found[source.id] = Present(content, partition.asset, partition.key, source.id)
        return found

    lines, kinds = inventory.edits, recipe.honours_edits
    edited = [
        target
        for target in (edit_targets(home, lines, present(lines)) if kinds else ())
        if target.edit.only(kinds).parts
    ]
    edits = {target.episode_id: target.edit.only(kinds) for target in edited}
    reasons = {name: _OUTDATED for name, edit in edits.items() if edit.is_outdated}
    targets = exclusion_targets(home, inventory.exclusions, present(inventory.exclusions))
    reasons |= {one.episode_id: inventory.exclusions[name].reason for name, one in targets.items()}
    doubted = [name for name, edit in edits.items() if edit.is_outdated]
    doubted += (
        target.episode_id
        for target in targets.values()
        if target.finding and target.finding.severity == "warning"
    )
    doubted += (name for target in edited for name in target.of_its_bag)
    doubted += (name for target in targets.values() for name in target.of_its_bag)
    of_bags = inventory.episodes.tables_with([IN_A_BAG], tables)
    reasons = _split_anew(of_bags, {*reasons, *edits}, doubted) | reasons
    ids = [source.id for source in inputs]
    decided = inventory.episodes.tables_with(list(filter(None, (*reasons, *edits))), tables)
    ids += [episode.episode_id for table in decided for episode in table.episodes]
    return (
        {episode_id: reasons[episode_id] for episode_id in ids if episode_id in reasons},
        {episode_id: edits[episode_id] for episode_id in ids if episode_id in edits},
    )


def _split_anew(
    tables: Sequence[Manifest], decided: set[str | None], doubted: Sequence[str | None]
) -> dict[str | None, str]:
    """A bag's mapping decides where its episodes end. So a decision that no longer fits one of them
    may be about any of the others, and all stay out.
    """
    parts = {
        row.episode_id for one in tables for row in one.episodes if RECORDING_HASH in row.facts
    }
    lost = {bag_of(name) for name in (*doubted, *(decided - parts)) if name}
    return {name: _SPLIT_ANEW for name in parts if bag_of(name) in lost}
