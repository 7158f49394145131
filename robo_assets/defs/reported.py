"""What a Dagster instance was last told of each partition. It is a cache, and loads no Dagster."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from robo_assets.build.planning.inventory import Inventory, Partition
from robo_assets.build.planning.status import PartitionStatus
from robo_assets.core.digest import digest
from robo_assets.core.home import Home
from robo_assets.records.atomic_io import write_atomically
from robo_assets.records.locks import lock


class Reported(msgspec.Struct, frozen=True, array_like=True):
    status: str = ""  # see `status_hash`
    upstream: str = ""  # a hash of its upstream's `changed_in`, when it was last materialized
    # The ids of the runs that last did these to it. The UI needs them, so retention keeps them.
    changed_in: str = ""  # gave it a new data version
    materialized_in: str = ""
    failed_in: str = ""
    checked_in: str = ""
    check_number: int = 0  # the storage id of that last run, by which later runs are known

    @property
    def run_ids(self) -> set[str]:
        return {self.changed_in, self.materialized_in, self.failed_in, self.checked_in}


def status_hash(status: PartitionStatus) -> str:
    built = status.manifest and status.manifest.materialization_id
    return digest(built, status.state, status.why, status.findings)[:16]


def _path(dagster_folder: Path, asset: str) -> Path:
    return dagster_folder / "robo-assets" / f"{asset}.v2.json"


def read_reported(dagster_folder: Path, asset: str) -> dict[str, Reported]:
    """By partition key."""
    try:
        content = _path(dagster_folder, asset).read_bytes()
        return msgspec.json.decode(content, type=dict[str, Reported])
    except (OSError, msgspec.DecodeError):
        return {}


def update_reported(
    home: Home, dagster_folder: Path, asset: str, updates: Mapping[str, Reported | None]
) -> None:
    """None forgets a partition."""
    with suppress(OSError), lock(home, f"reported-{asset}"):
        merged = {**read_reported(dagster_folder, asset), **updates}
        content = msgspec.json.encode({key: entry for key, entry in merged.items() if entry})
        write_atomically(_path(dagster_folder, asset), content, durable=False)


def is_behind(
    inventory: Inventory, assets: Sequence[str], statuses: Sequence[PartitionStatus]
) -> bool:
    """Whether an existing instance shows something else. `ui` fills a new one when it starts."""
    folder = inventory.config.dagster_folder
    if not folder.is_dir():
        return False
    reported = {asset: read_reported(folder, asset) for asset in assets}
    for status in statuses:
        last = reported[status.partition.asset].pop(status.partition.key, None)
        if last is None or last.status != status_hash(status):
            return True
    unseen = (Partition(asset, key) for asset in assets for key in reported[asset])
    return any(_has_ended(inventory, partition) for partition in unseen)


def _has_ended(inventory: Inventory, partition: Partition) -> bool:
    is_listed = partition.name in inventory.listed(partition.asset, partition.variant)
    return not (is_listed or inventory.current(partition) or inventory.failed_attempt(partition))
