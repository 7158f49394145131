"""Finds the episodes that exclusions and edits concern, and opens no table that has none."""

import threading
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING

from robo_assets.catalog.exclusion_targets import Lines, Present, present_episodes, sought
from robo_assets.core.home import Home
from robo_assets.core.manifest import Manifest
from robo_assets.table.following import IN_A_BAG, marks

if TYPE_CHECKING:
    from robo_assets.records.hash_index import HashIndex


class EpisodeFinder:
    """For the length of one look at a home. `built` gives an asset's current builds."""

    def __init__(self, home: Home, built: Callable[[str], Iterable[Manifest]]) -> None:
        self._home, self._built = home, built
        self._present: dict[tuple[str, int], dict[str, Present]] = {}
        self._indexes: dict[str, HashIndex] = {}
        self._lock = threading.RLock()

    def present(self, asset: str, lines: Lines) -> dict[str, Present]:
        """The episodes that the asset has built and that these lines may stand for."""
        with self._lock:
            if (key := (asset, id(lines))) not in self._present:
                self._present[key] = self.present_in(self._built(asset), lines)
            return self._present[key]

    def present_in(self, builds: Iterable[Manifest], lines: Lines) -> dict[str, Present]:
        ids, hashes = sought(self._home, lines)
        tables = self.tables_with({*ids, *hashes, IN_A_BAG}, builds)
        return present_episodes(self._home, lines, tables)

    def tables_with(self, wanted: Collection[str], builds: Iterable[Manifest]) -> list[Manifest]:
        """Those builds that may list an episode with one of these `marks`."""
        from robo_assets.records.hash_index import HashIndex

        tables = [manifest for manifest in builds if manifest.num_episodes] if wanted else []
        without: set[str] = set()
        with self._lock:
            for asset in {table.asset for table in tables}:
                if asset not in self._indexes:
                    self._indexes[asset] = HashIndex(self._home, asset, "marks", marks)
                without |= self._indexes[asset].without(wanted)
        return [table for table in tables if table.materialization_id not in without]
