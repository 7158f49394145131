"""Which of one partition's episodes are excluded."""

from collections.abc import Sequence

from robo_assets.catalog.exclusion_targets import Present, exclusion_targets, present_episodes
from robo_assets.core.inputs import Input
from robo_assets.core.recipe import Upstream
from robo_assets.planning.inventory import Inventory, Partition


def excluded_episodes(
    inventory: Inventory, partition: Partition, inputs: Sequence[Input], upstream: Upstream
) -> dict[str, str]:
    """Each one's reason, by its id."""
    home, lines, recipe = inventory.home, inventory.exclusions, partition.recipe
    if not (lines and recipe.honours_exclusions):
        return {}
    parents = [parent.manifest for group in upstream.values() for parent in group]
    tables = [manifest for manifest in parents if manifest]
    present = present_episodes(home, lines, tables)
    if inputs:  # as they are now, and the other partitions' as they were last built
        others = inventory.excludable(partition.asset).items()
        present |= {name: seen for name, seen in others if seen.partition_key != partition.key}
    for source in inputs:
        files = {file.path: file.hash for file in source.files}
        content = recipe.trajectory_hash(source.content_hash, files) if files else None
        present[source.id] = Present(content, partition.asset, partition.key, source.id)
    targets = exclusion_targets(home, lines, present)
    reasons = {target.episode_id: lines[listed].reason for listed, target in targets.items()}
    ids = [source.id for source in inputs]
    ids += [episode.episode_id for table in tables for episode in table.episodes]
    return {episode_id: reasons[episode_id] for episode_id in ids if episode_id in reasons}
